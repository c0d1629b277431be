//! One run of a colony's tests.

use std::collections::BTreeMap;
use std::fmt;

use githost::{ObjectId, RepoPath};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AgentName, ProposalId, RunId, text};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    pub id: RunId,
    pub kind: RunKind,
    pub result: RunResult,
    /// What happened, in words.
    pub summary: String,
    /// The trunk commit that was tested, or on which `proposals` were.
    pub commit: ObjectId,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub proposals: Vec<(ProposalId, AgentName)>,
    /// The test files, unless it was of all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<RepoPath>,
    /// The first of the tests that failed, or were lost.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<Failure>,
    /// Those that failed, and passed when run again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub flaky: Vec<String>,
    #[schemars(with = "String")]
    pub started_at: Timestamp,
    pub milliseconds: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum RunKind {
    /// Of a trunk commit.
    Certify,
    /// One step of the search for the first red landing.
    Bisect,
    /// Of a batch, before it lands.
    Gate,
    /// Of a few tests that a change reaches.
    Quick,
    /// Decides whether what a change read still holds.
    Reads,
    /// Whether a change that the red brake holds would mend trunk.
    Brake,
    /// For the person who is to decide a change.
    Review,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum RunResult {
    Passed,
    Failed,
    /// Nothing failed, and tests that should have run did not.
    Lost,
    /// It failed in a way that says nothing about the code that was to be judged.
    Inconclusive,
    /// The tests could not be run.
    Error,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Failure {
    /// The file or other group that it is counted under.
    pub suite: String,
    /// Empty for the suite as a whole.
    pub name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<RepoPath>,
    pub message: String,
}

/// How many tests ran in each suite.
pub type Roster = BTreeMap<String, u32>;

impl Failure {
    pub fn is_of_same_test(&self, other: &Self) -> bool {
        (&self.suite, &self.name) == (&other.suite, &other.name)
    }
}

impl Run {
    /// Its failures, a line each.
    pub fn detail(&self) -> String {
        self.failures.iter().map(|failure| format!("{failure}: {}\n", failure.message)).collect()
    }
}

impl From<&Run> for notes::TestRun {
    fn from(run: &Run) -> Self {
        Self {
            kind: format!("{:?}", run.kind).to_lowercase(),
            result: if run.result == RunResult::Passed { "passed" } else { "not_checked" }.into(),
            summary: run.summary.clone(),
            run: Some(run.id.to_string()),
            files: run.files.clone(),
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}{}{}", self.suite, if self.name.is_empty() { "" } else { " > " }, self.name)
    }
}

impl fmt::Display for Run {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let named = if self.failures.is_empty() {
            String::new()
        } else {
            format!(": {}", text::listed(&self.failures))
        };
        write!(out, "{}{named} (run {})", self.summary, self.id)
    }
}
