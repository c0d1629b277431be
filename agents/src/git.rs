//! Runs the user's own git, for commands that work on the user's own repositories.

use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt as _;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use colony::Problem;

#[derive(Clone)]
pub struct Git {
    folder: PathBuf,
    variables: Vec<(String, OsString)>,
    /// Passed in the environment, where other users cannot read them.
    settings: Vec<(String, String)>,
    is_detached: bool,
}

impl Git {
    pub fn at(folder: impl AsRef<Path>) -> Self {
        Self {
            folder: folder.as_ref().to_owned(),
            variables: Vec::new(),
            settings: Vec::new(),
            is_detached: false,
        }
    }

    /// A git that the terminal's signals do not reach.
    pub fn detached(self) -> Self {
        Self { is_detached: true, ..self }
    }

    /// A git that no settings of this user or machine affect.
    pub fn isolated(folder: impl AsRef<Path>) -> Self {
        Self::at(folder)
            .with_variable("GIT_CONFIG_NOSYSTEM", "1")
            .with_variable("GIT_CONFIG_GLOBAL", "/dev/null")
    }

    pub fn with_variable(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.variables.push((name.to_owned(), value.into()));
        self
    }

    pub fn with_setting(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.settings.push((key.into(), value.into()));
        self
    }

    /// Sends `token` to the repository at `url`, and to no other.
    pub fn with_token(self, url: &str, token: &str) -> Self {
        let git =
            self.with_setting(format!("http.{url}.extraHeader"), format!("Authorization: Bearer {token}"));
        let is_local = url.parse().is_ok_and(|url| is_loopback(&url));
        if is_local { git.with_setting(format!("http.{url}.proxy"), "") } else { git }
    }

    pub fn command(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
        let mut command = Command::new("git");
        command.arg("-C").arg(&self.folder).args(arguments).envs(self.variables.clone()).stdin(Stdio::null());
        if self.is_detached {
            command.process_group(0);
        }
        // Inside a git hook these name the hook's repository, whatever the folder.
        command.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
        let inherited: usize =
            std::env::var("GIT_CONFIG_COUNT").ok().and_then(|count| count.parse().ok()).unwrap_or(0);
        for (number, (key, value)) in (inherited..).zip(&self.settings) {
            command
                .env(format!("GIT_CONFIG_KEY_{number}"), key)
                .env(format!("GIT_CONFIG_VALUE_{number}"), value);
        }
        command.env("GIT_CONFIG_COUNT", (inherited + self.settings.len()).to_string());
        command
    }

    /// What git printed, whether or not it succeeded.
    pub fn output(&self, arguments: &[&str]) -> Result<Output, Problem> {
        self.command(arguments).output().map_err(not_installed)
    }

    /// Standard output, trimmed. A failure is a problem that quotes git.
    pub fn text(&self, arguments: &[&str]) -> Result<String, Problem> {
        let Output { status, stdout, stderr } = self.output(arguments)?;
        if !status.success() {
            return Err(Problem::validation(format!(
                "git {} failed: {}",
                arguments[0],
                String::from_utf8_lossy(&stderr).trim()
            )));
        }
        Ok(String::from_utf8_lossy(&stdout).trim().to_owned())
    }

    /// Standard output, or `None` if git answers no.
    pub fn query(&self, arguments: &[&str]) -> Option<String> {
        self.text(arguments).ok().filter(|text| !text.is_empty())
    }

    /// The tip of the lineage notes, if this clone has them.
    pub fn notes(&self) -> Result<Option<githost::ObjectId>, Problem> {
        Ok(self
            .query(&["rev-parse", "--verify", "--quiet", notes::NOTES_REF])
            .map(|id| id.parse())
            .transpose()?)
    }

    /// Whether a `.gitattributes` on any ref has ever handed files to git-lfs.
    pub fn uses_lfs(&self) -> Result<bool, Problem> {
        let found = self.text(&[
            "log",
            "--all",
            "-1",
            "--format=%H",
            "-Sfilter=lfs",
            "--",
            ":(top,glob)**/.gitattributes",
        ])?;
        Ok(!found.is_empty())
    }

    /// Has git-lfs use the repository at `url`, whichever server a `.lfsconfig` names.
    pub fn with_lfs_at(self, url: &str) -> Self {
        ["lfs.url", "lfs.pushurl"]
            .into_iter()
            .fold(self, |git, key| git.with_setting(key, format!("{url}/info/lfs")))
    }

    pub fn lfs(&self, arguments: &[&str]) -> Result<(), Problem> {
        if self.query(&["lfs", "version"]).is_none() {
            return Err(Problem::validation("the repository keeps files in Git LFS")
                .then("install git-lfs, and try again"));
        }
        if self.run_aloud(["lfs"].iter().chain(arguments))? {
            return Ok(());
        }
        Err(Problem::validation("git-lfs could not copy every large file")
            .then("mend what it reports above; `git lfs fetch --all` gets those that a clone lacks"))
    }

    /// Lets git speak to the user, on standard error. Says whether it succeeded.
    pub fn run_aloud(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<bool, Problem> {
        Ok(self.command(arguments).stdout(std::io::stderr()).status().map_err(not_installed)?.success())
    }
}

pub fn not_installed(cause: std::io::Error) -> Problem {
    crate::cannot("run git")(cause).then("install it, and put it on PATH")
}

pub fn is_loopback(url: &reqwest::Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: std::net::IpAddr| address.is_loopback())
}
