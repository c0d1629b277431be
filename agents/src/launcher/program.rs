//! How each agent program is started. Each is allowed to edit its own clone, and keeps all its other safety settings.

use std::path::PathBuf;
use std::time::Duration;

use colony::Problem;
use models::Money;
use serde_json::json;
use tokio::process::Command;

use super::transcript::Transcript;
use crate::job::Job;

#[derive(Debug, Clone, PartialEq)]
pub enum Kind {
    Claude,
    Codex,
    Gemini,
    /// Run by `sh -c`.
    Shell(String),
}

/// Dollars for a million tokens, for a program that counts them and does not price them.
#[derive(Debug, Clone, Copy)]
pub struct Price {
    pub input: f64,
    pub output: f64,
}

#[derive(Clone)]
pub struct Program {
    pub kind: Kind,
    pub model: Option<String>,
    pub price: Option<Price>,
    /// The user's own.
    pub arguments: Vec<String>,
    /// Run by `sh` in each clone, before its first job.
    pub setup: Option<String>,
    /// For one try.
    pub timeout: Duration,
    /// This very program, for its hook.
    pub ft: PathBuf,
}

impl Kind {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
            Self::Shell(_) => "sh",
        }
    }
}

impl Program {
    /// So that a program which is missing takes no intent.
    pub fn check(&self) -> Result<(), Problem> {
        let package = match self.kind {
            Kind::Claude => "@anthropic-ai/claude-code",
            Kind::Codex => "@openai/codex",
            Kind::Gemini => "@google/gemini-cli",
            Kind::Shell(_) => return Ok(()),
        };
        let (name, path) = (self.kind.name(), std::env::var_os("PATH").unwrap_or_default());
        if std::env::split_paths(&path).any(|folder| folder.join(name).is_file()) {
            return Ok(());
        }
        Err(Problem::not_found(format!("{name} is not on PATH"))
            .then(format!("run `npm install -g {package}`, and log in to it")))
    }

    pub(super) fn command(&self, so_far: &Transcript, allowance: Option<Money>, job: &Job) -> Command {
        let mut command = Command::new(self.kind.name());
        let unless_set = |flag: &'static str, value: &'static str, others: &[&str]| {
            let is_set =
                self.arguments.iter().any(|it| others.iter().chain([&flag]).any(|flag| it.starts_with(flag)));
            (!is_set).then_some([flag, value]).into_iter().flatten()
        };
        let session = so_far.session.iter().map(String::as_str);
        let model = self.model.iter().flat_map(|model| ["--model", model]);
        match &self.kind {
            Kind::Claude => command
                .args([
                    "--print",
                    "--verbose",
                    "--output-format",
                    "stream-json",
                    "--settings",
                    &self.claude_hooks(),
                ])
                .args(unless_set("--permission-mode", "acceptEdits", &["--dangerously-skip"]))
                .args(
                    allowance.iter().flat_map(|usd| ["--max-budget-usd".into(), f64::from(*usd).to_string()]),
                )
                .args(session.flat_map(|id| ["--resume", id]))
                .args(model)
                .args(&self.arguments),
            Kind::Codex => command
                .args(["exec", "--json"])
                .args(unless_set(
                    "--sandbox",
                    "workspace-write",
                    &["-s", "--approve-for-me", "--dangerously-bypass-approvals"],
                ))
                .args(model)
                .args(&self.arguments)
                .args(session.flat_map(|id| ["resume", id]))
                .arg("-"),
            Kind::Gemini => command
                .args(["--output-format", "stream-json"])
                .args(unless_set("--approval-mode", "auto_edit", &["-y", "--yolo"]))
                .args(session.flat_map(|id| ["--resume", id]))
                .args(model)
                .args(&self.arguments),
            Kind::Shell(script) => command.args(["-c", script, "sh"]).args(&self.arguments),
        };
        command.env("FT_INTENT", job.intent.id.to_string());
        command
    }

    fn claude_hooks(&self) -> String {
        let ft = self.ft.to_string_lossy();
        let command = format!("{} hook", shlex::try_quote(&ft).unwrap_or_default());
        let hooks = json!([{ "matcher": "*", "hooks": [{ "type": "command", "command": command }] }]);
        json!({ "hooks": { "PostToolUse": hooks, "PostToolUseFailure": hooks } }).to_string()
    }
}
