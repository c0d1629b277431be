//! Stock git, in a folder.

use std::fs;
use std::io::Write as _;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// What a program printed, and how it ended.
#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Ran {
    /// Standard output, trimmed, of a run that must have succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, 0, "{self:#?}");
        self.out.trim().to_owned()
    }

    /// Standard error of a run that must have failed.
    #[track_caller]
    pub fn refused(self) -> String {
        assert_ne!(self.code, 0, "{self:#?}");
        self.err
    }

    /// The words after `ft: <status> `, of a push that must have got that verdict.
    #[track_caller]
    pub fn verdict(&self, status: &str) -> Vec<String> {
        let line = self.err.lines().find_map(|line| line.strip_prefix(&format!("remote: ft: {status} ")));
        assert_eq!(self.code, i32::from(["returned", "rejected"].contains(&status)), "{self:#?}");
        line.unwrap_or_else(|| panic!("not {status}: {self:#?}"))
            .split_whitespace()
            .map(String::from)
            .collect()
    }
}

/// A program that sees nothing of this machine's user, and has `home` for its home.
pub fn program(name: impl AsRef<std::ffi::OsStr>, home: &Path) -> Command {
    let mut command = Command::new(name);
    command
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .env("HOME", home)
        .env("TMPDIR", home)
        .current_dir(home);
    command
        .env("GIT_CONFIG_NOSYSTEM", "1")
        .env("GIT_TERMINAL_PROMPT", "0")
        .env("GIT_EDITOR", "true")
        .env("LC_ALL", "C");
    for who in ["AUTHOR", "COMMITTER"] {
        command
            .env(format!("GIT_{who}_NAME"), "Author")
            .env(format!("GIT_{who}_EMAIL"), "author@example.test");
    }
    command
}

pub fn run(command: &mut Command, input: &[u8]) -> Ran {
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // A program may end without reading its input.
    let _ = child.stdin.take().unwrap().write_all(input);
    let done = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    Ran { code: done.status.code().unwrap_or(-1), out: text(&done.stdout), err: text(&done.stderr) }
}

pub struct Repo {
    pub path: PathBuf,
    pub ssh_command: String,
}

impl Repo {
    pub fn at(path: PathBuf) -> Self {
        Self { path, ssh_command: "false".into() }
    }

    pub fn init(path: PathBuf, files: &[(&str, &str)]) -> Self {
        fs::create_dir_all(&path).unwrap();
        let repo = Self::at(path);
        repo.git("init --quiet --initial-branch=main");
        repo.commit(files, "Start");
        repo
    }

    pub fn command(&self, name: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = program(name, self.path.parent().unwrap());
        command.current_dir(&self.path).env("GIT_SSH_COMMAND", &self.ssh_command);
        command
    }

    /// `arguments` are split at spaces.
    pub fn try_git(&self, arguments: &str) -> Ran {
        self.git_with(arguments, b"")
    }

    pub fn git_with(&self, arguments: &str, input: &[u8]) -> Ran {
        run(self.command("git").args(arguments.split_whitespace()), input)
    }

    #[track_caller]
    pub fn git(&self, arguments: &str) -> String {
        self.try_git(arguments).ok()
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path.join(path).parent().unwrap()).unwrap();
        fs::write(self.path.join(path), content).unwrap();
    }

    pub fn text(&self, path: &str) -> String {
        fs::read_to_string(self.path.join(path)).unwrap()
    }

    pub fn commit(&self, files: &[(&str, &str)], message: &str) -> String {
        files.iter().for_each(|(path, content)| self.write(path, content));
        self.git("add --all");
        self.git_with("commit --quiet --allow-empty --cleanup=verbatim --file=-", message.as_bytes()).ok();
        self.git("rev-parse HEAD")
    }

    /// Commits, and pushes with a plain `git push` and these further arguments.
    pub fn propose(&self, files: &[(&str, &str)], arguments: &str) -> Ran {
        self.commit(files, "Change");
        self.try_git(&format!("push {arguments}"))
    }

    /// Returns the landed commit.
    #[track_caller]
    pub fn land(&self, files: &[(&str, &str)]) -> String {
        self.propose(files, "").verdict("landed").remove(1)
    }

    pub fn reset_to_trunk(&self) -> &Self {
        self.git("fetch --quiet");
        self.git("reset --quiet --hard origin/main");
        self
    }

    pub fn fetch_notes(&self) -> &Self {
        self.git("fetch --quiet origin refs/notes/firetrident:refs/notes/firetrident");
        self
    }
}
