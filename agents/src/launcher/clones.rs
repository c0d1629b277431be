//! A clone for each agent. All share the objects of one bare repository, and only that one fetches.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use colony::{AgentName, Intent, Problem};
use config::limits;
use parking_lot::Mutex;
use tempfile::TempDir;

use crate::cannot;
use crate::git::Git;
use crate::job::GitAccess;
use crate::reads::ReadLog;

/// The folder of one run. It is deleted with this, unless it holds work that could not be saved.
pub struct Yard {
    folder: TempDir,
    url: String,
    /// It alone is given the run's own token, so no program can set up a git that would hand that over.
    store: Git,
    fetching: Mutex<()>,

    has_unsaved_work: AtomicBool,
}

pub struct Clone {
    pub folder: PathBuf,
    yard: Arc<Yard>,
    agent: AgentName,
    git: Git,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The commit that its files started from.
    base: Option<String>,
    /// What earlier tries at this job had made, before the next started afresh.
    set_aside: Vec<String>,
}

impl Yard {
    pub fn open(parent: &Path, url: &str, token: &str) -> Result<Self, Problem> {
        let folder =
            std::fs::create_dir_all(parent).and_then(|()| tempfile::tempdir_in(parent.canonicalize()?));
        let folder = folder.map_err(cannot(format!("make a folder in {}", parent.display())))?;
        Git::at(folder.path()).text(&["init", "--quiet", "--bare", "--template=", "store.git"])?;
        let store = unattended(&folder.path().join("store.git"), url).with_token(url, token);
        let yard =
            Self { folder, url: url.into(), store, fetching: Mutex::new(()), has_unsaved_work: false.into() };
        yard.fetch().map(|()| yard)
    }

    fn fetch(&self) -> Result<(), Problem> {
        let arguments =
            ["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", &self.url, "+HEAD:refs/heads/trunk"];
        self.store.text(&arguments).map(drop)
    }

    fn have(&self, commit: &str) -> Result<(), Problem> {
        let is_here = || self.store.text(&["cat-file", "-e", commit]).is_ok();
        if is_here() {
            return Ok(());
        }
        let _turn = self.fetching.lock();
        if is_here() { Ok(()) } else { patiently(|| self.fetch()) }
    }
}

impl Drop for Yard {
    fn drop(&mut self) {
        self.folder.disable_cleanup(*self.has_unsaved_work.get_mut());
    }
}

impl Clone {
    pub fn make(yard: Arc<Yard>, agent: &AgentName) -> Result<Self, Problem> {
        let folder = yard.folder.path().join(agent.as_str());
        Git::at(yard.folder.path()).text(&["init", "--quiet", "--template=", "--", agent.as_str()])?;
        let shared = format!("{}\n", yard.folder.path().join("store.git/objects").display());
        std::fs::write(folder.join(".git/objects/info/alternates"), shared)
            .map_err(cannot("share objects"))?;
        let email = format!("{agent}@agents.firetrident.invalid");
        let git = ["AUTHOR", "COMMITTER"].into_iter().fold(unattended(&folder, &yard.url), |git, role| {
            git.with_variable(&format!("GIT_{role}_NAME"), agent.as_str())
                .with_variable(&format!("GIT_{role}_EMAIL"), &email)
        });
        Ok(Self { folder, yard, agent: agent.clone(), git, state: Mutex::default() })
    }

    /// Ignored files stay, since they are what a setup or a build has left.
    pub fn reset_to(&self, base: &str, token: &str) -> Result<(), Problem> {
        // Until this is done the files are nobody's work, and no draft is made of them.
        self.state.lock().base = None;
        self.check_out(base, token)?;
        ReadLog::find(&self.folder).map(|log| log.clear())
    }

    /// Has git ignore the files that a setup has added, and undoes its edits.
    pub fn adopt_setup(&self) -> Result<(), Problem> {
        let added = self.git.text(&["ls-files", "-z", "--others", "--directory", "--exclude-standard"])?;
        let escaped = |path: &str| {
            String::from_iter(
                path.chars().flat_map(|c| "*?[\\ ".contains(c).then_some('\\').into_iter().chain([c])),
            )
        };
        let patterns: String =
            added.split_terminator('\0').map(|path| format!("/{}\n", escaped(path))).collect();
        let info = self.folder.join(".git/info");
        std::fs::create_dir_all(&info)
            .and_then(|()| std::fs::write(info.join("exclude"), patterns))
            .map_err(cannot("keep what --setup made"))?;
        self.git.text(&["checkout", "--quiet", "--force"]).map(drop)
    }

    /// Moves the work onto `base`. A file that both have changed becomes trunk's; returns those lost edits.
    pub fn carry_to(&self, base: &str, token: &str) -> Result<String, Problem> {
        let Some(old) = self.state.lock().base.clone().filter(|old| old != base) else {
            return Ok(String::new());
        };
        let Some(work) = self.commit("Work in hand")? else {
            return self.check_out(base, token).map(|()| String::new());
        };
        self.yard.have(base)?;
        let changed = |to: &str| self.git.text(&["diff-tree", "-r", "-z", "--name-only", &old, to]);
        let (own, others) = (changed(&work)?, changed(base)?);
        let others: std::collections::HashSet<_> =
            others.split('\0').flat_map(|path| Path::new(path).ancestors()).collect();
        let (lost, kept): (Vec<_>, Vec<_>) =
            own.split_terminator('\0').partition(|path| others.contains(Path::new(path)));
        self.check_out(base, token)?;
        let on = |paths: &[&str], command: &[&str]| match paths {
            [] => Ok(String::new()),
            paths => self.git.text(&[&["--literal-pathspecs"], command, &["--"], paths].concat()),
        };
        on(&kept, &["restore", "--staged", "--worktree", "--source", &work])?;
        let lost = on(&lost, &["diff-tree", "-p", &old, &work])?;
        Ok(lost[..lost.floor_char_boundary(limits::TOOL_RESULT_BYTES)].into())
    }

    /// One commit of all that differs from the base, whatever the program has committed itself.
    pub fn commit(&self, message: &str) -> Result<Option<String>, Problem> {
        // Git would record only a pointer to a repository that a scaffolder has started, and not its files.
        let untracked = || self.git.text(&["ls-files", "-z", "--others", "--exclude-standard"]);
        let flatten = |path: &str| {
            path.ends_with('/') && std::fs::remove_dir_all(self.folder.join(path).join(".git")).is_ok()
        };
        while untracked()?.split('\0').filter(|path| flatten(path)).count() > 0 {}
        let Some(base) = self.state.lock().base.clone() else { return Ok(None) };
        // A program that was killed may have left it.
        let _ = std::fs::remove_file(self.folder.join(".git/index.lock"));
        self.git.text(&["add", "--all"])?;
        let tree = self.git.text(&["write-tree"])?;
        if tree == self.git.text(&["rev-parse", &format!("{base}^{{tree}}")])? {
            return Ok(None);
        }
        std::fs::write(self.folder.join(".git/COMMIT_EDITMSG"), message)
            .map_err(cannot("write a commit message"))?;
        self.git
            .text(&["commit-tree", "--no-gpg-sign", "-p", &base, "-F", ".git/COMMIT_EDITMSG", &tree])
            .map(Some)
    }

    pub fn push(&self, head: &str, GitAccess { token, push_to }: &GitAccess) -> Result<(), Problem> {
        let (git, url) = (self.git.clone().with_token(&self.yard.url, token), &self.yard.url);
        if self.folder.join(".git/lfs/objects").exists() {
            git.text(&["lfs", "push", url, head])?;
        }
        patiently(|| {
            git.text(&["push", "--quiet", "-o", "draft", url, &format!("+{head}:{push_to}")]).map(drop)
        })
    }

    pub fn forget_tries(&self) {
        self.state.lock().set_aside.clear();
    }

    /// Keeps what is in the clone for a draft.
    pub fn set_aside(&self, intent: &Intent) -> Result<(), Problem> {
        let made = self.commit(&format!("{}\n\nAn unfinished draft for {}.\n", intent.title, intent.id))?;
        self.state.lock().set_aside.extend(made);
        Ok(())
    }

    /// It goes to the workspace of whoever runs the launcher, which outlasts the lease.
    pub fn save_draft(&self, intent: &Intent) -> Result<Option<String>, Problem> {
        let save = || {
            let Some(head) = self.draft(intent)? else { return Ok(None) };
            let name = self.agent.root().workspace(&format!("draft-{}-{head:.8}", intent.id))?;
            let store = self
                .yard
                .store
                .clone()
                .with_variable("GIT_ALTERNATE_OBJECT_DIRECTORIES", self.folder.join(".git/objects"));
            store.text(&["push", "--quiet", "-o", "draft", &self.yard.url, &format!("+{head}:{name}")])?;
            Ok(Some(name.to_string()))
        };
        save().map_err(|problem: Problem| {
            self.yard.has_unsaved_work.store(true, Ordering::Relaxed);
            problem
                .about(format!("the work on {} could not be saved", intent.id))
                .then(format!("find it in {}", self.folder.display()))
        })
    }

    /// The last try that made anything, with the earlier ones as further parents.
    fn draft(&self, intent: &Intent) -> Result<Option<String>, Problem> {
        self.set_aside(intent)?;
        let mut tries = self.state.lock().set_aside.clone();
        tries.dedup();
        let [_, .., last] = &tries[..] else { return Ok(tries.pop()) };
        let (tree, message) = (
            format!("{last}^{{tree}}"),
            format!("{}\n\nEach parent is one try at {}.", intent.title, intent.id),
        );
        let parents = tries.iter().rev().flat_map(|it| ["-p", it]);
        self.git
            .text(&Vec::from_iter(
                ["commit-tree", "--no-gpg-sign", "-m", &message, &tree].into_iter().chain(parents),
            ))
            .map(Some)
    }

    fn check_out(&self, base: &str, token: &str) -> Result<(), Problem> {
        self.yard.have(base)?;
        let _ = std::fs::remove_file(self.folder.join(".git/index.lock"));
        self.git
            .clone()
            .with_token(&self.yard.url, token)
            .text(&["checkout", "--quiet", "--force", "-B", "work", base])?;
        self.git.text(&["clean", "--quiet", "-dff"])?;
        self.state.lock().base = Some(base.into());
        Ok(())
    }
}

/// A git that asks nobody, runs no hook, and is not stopped halfway by Ctrl-C.
fn unattended(folder: &Path, url: &str) -> Git {
    let settings = [
        ("core.hooksPath", "/dev/null"),
        ("core.fsmonitor", "false"),
        ("gc.auto", "0"),
        ("maintenance.auto", "false"),
        ("credential.helper", ""),
    ];
    let git = Git::at(folder).detached().with_variable("GIT_TERMINAL_PROMPT", "0").with_lfs_at(url);
    settings.into_iter().fold(git, |git, (key, value)| git.with_setting(key, value))
}

/// Waits for a server that is restarting.
fn patiently(run: impl Fn() -> Result<(), Problem>) -> Result<(), Problem> {
    let since = Instant::now();
    let is_passing = |problem: &Problem| {
        ["unable to access", "RPC failed", "hung up"].iter().any(|it| problem.message.contains(it))
    };
    loop {
        match run() {
            Err(problem) if is_passing(&problem) && since.elapsed() < limits::SERVER_PATIENCE => {
                std::thread::sleep(limits::REOPEN_PAUSE)
            }
            ran => return ran,
        }
    }
}
