//! The policy keys for tests and modules.

use serde::{Deserialize, Serialize};

use crate::{Error, PathPatterns};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TestPolicy {
    /// Runs all the tests, by `sh -c` in the tree's root.
    pub command: String,
    /// Runs the test files that are given to it.
    pub file_command: String,
    /// A test module, which takes the place of both.
    pub module: String,
    /// The JUnit file, or folder of them, that the commands write.
    pub report: String,
    /// Fetches dependencies. It has the network, and what it leaves is kept.
    pub setup: String,
    /// The files on which that depends.
    pub setup_inputs: PathPatterns,
    /// Folders of the server's machine to be seen read-only.
    pub mounts: Vec<String>,
    /// Each as `NAME=value`.
    pub env: Vec<String>,
    /// The results from outside CI that `certified` needs.
    pub required_checks: Vec<String>,

    pub seconds: u32,
    pub setup_seconds: u32,
    pub memory_megabytes: u32,
    pub disk_megabytes: u32,
    pub output_megabytes: u32,
    pub processes: u32,
    /// How often a failed run is made again.
    pub retries: u8,

    /// How long the quick check before a landing may take. With 0 there is none.
    pub quick_seconds: f64,
    pub bisect: bool,
    pub brake: bool,
    pub auto_revert: bool,
    /// Whether nothing lands until the tests pass on it.
    pub gate: bool,
    /// How many batches the gate tests at once.
    pub gate_runs: u8,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModulePolicy {
    /// For a check on one change, or a recipe on one file.
    pub milliseconds: u32,
    pub memory_megabytes: u32,
}

impl TestPolicy {
    pub fn runs_tests(&self) -> bool {
        !self.command.is_empty() || !self.module.is_empty()
    }

    pub fn runs_files(&self) -> bool {
        self.runs_tests() && (!self.file_command.is_empty() || !self.module.is_empty())
    }

    /// Whether a result under `other` would say anything about these tests.
    pub fn runs_the_same_as(&self, other: &Self) -> bool {
        let texts = |it: &Self| [&it.command, &it.module, &it.report, &it.setup].map(String::clone);
        texts(self) == texts(other) && (&self.mounts, &self.env) == (&other.mounts, &other.env)
    }

    pub fn bounds(&self) -> [u32; 5] {
        [self.seconds, self.memory_megabytes, self.disk_megabytes, self.output_megabytes, self.processes]
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        let is_variable = |entry: &String| {
            entry.split_once('=').is_some_and(|(name, _)| !name.is_empty() && !name.contains(' '))
        };
        let is_plain = |path: &String| {
            path.starts_with('/') && !path.contains(':') && path.split('/').all(|name| name != "..")
        };
        let texts = [&self.command, &self.file_command, &self.setup, &self.report]
            .into_iter()
            .chain(&self.env)
            .chain(&self.mounts);
        let fault = if self.gate && !self.runs_tests() {
            "tests.gate needs tests.command or tests.module"
        } else if !self.command.is_empty() && !self.module.is_empty() {
            "set tests.command or tests.module, and leave the other empty"
        } else if !self.env.iter().all(is_variable) {
            "tests.env is a list such as [\"CI=1\", \"TZ=UTC\"]"
        } else if !self.mounts.iter().all(is_plain) {
            "tests.mounts is a list of whole paths such as [\"/opt/node\"], without ~, .. or a colon"
        } else if texts.into_iter().any(|text| text.contains(['\0', '\r'])) {
            "a test setting holds a NUL or a carriage return, which the shell would take for part of a word"
        } else {
            return Ok(());
        };
        Err(Error(fault.into()))
    }
}

impl Default for TestPolicy {
    fn default() -> Self {
        const MANIFESTS: &str = "package.json package-lock.json npm-shrinkwrap.json yarn.lock pnpm-lock.yaml \
            pnpm-workspace.yaml bun.lock .npmrc pyproject.toml setup.py setup.cfg requirements*.txt uv.lock poetry.lock \
            Cargo.toml Cargo.lock go.mod go.sum Gemfile Gemfile.lock pom.xml build.gradle* composer.json composer.lock";
        let manifests: Vec<_> = MANIFESTS.split_whitespace().map(String::from).collect();
        static INPUTS: std::sync::OnceLock<PathPatterns> = std::sync::OnceLock::new();
        Self {
            command: String::new(),
            file_command: String::new(),
            module: String::new(),
            report: String::new(),
            setup: String::new(),
            setup_inputs: INPUTS
                .get_or_init(|| manifests.try_into().expect("these are valid patterns"))
                .clone(),
            mounts: Vec::new(),
            env: Vec::new(),
            required_checks: Vec::new(),
            seconds: 900,
            setup_seconds: 1800,
            memory_megabytes: 4096,
            disk_megabytes: 4096,
            output_megabytes: 64,
            processes: 1024,
            retries: 1,
            quick_seconds: 2.0,
            bisect: true,
            brake: true,
            auto_revert: false,
            gate: false,
            gate_runs: 2,
        }
    }
}

impl Default for ModulePolicy {
    fn default() -> Self {
        Self { milliseconds: 1000, memory_megabytes: 256 }
    }
}
