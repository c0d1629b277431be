//! Whom a commit is to be credited to, and on what evidence.

use serde::Serialize;

use crate::Note;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Credit {
    pub kind: Kind,
    pub name: String,
    pub evidence: Evidence,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Agent,
    Bot,
    Person,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Evidence {
    /// By a note that matches the commit's seal.
    Sealed,
    /// By its author or a trailer.
    Claimed,
    /// By the name of the branch that it was merged from.
    Inferred,
}

/// Each coding agent's name, which also starts its branches, and what it signs with. A first name alone is no evidence.
const AGENTS: [(&str, &[&str]); 9] = [
    ("claude", &["noreply@anthropic.com", "claude[bot]"]),
    ("codex", &["codex@openai.com", "noreply@openai.com", "chatgpt-codex"]),
    ("copilot", &["copilot@", "copilot-swe-agent"]),
    ("cursor", &["cursoragent@", "cursor[bot]"]),
    ("devin", &["devin-ai-integration"]),
    ("jules", &["google-labs-jules"]),
    ("gemini", &["gemini-code-assist", "gemini-cli"]),
    ("aider", &["(aider)", "@aider.chat"]),
    ("openhands", &["openhands@"]),
];

/// `author` is a name and an address. `merged_from` is the agent whose branch brought the commit.
pub fn credit(note: Option<&Note>, author: &str, message: &str, merged_from: Option<&str>) -> Credit {
    let (lowered, credit) =
        (author.to_lowercase(), |kind, name: &str, evidence| Credit { kind, name: name.into(), evidence });
    let trailers = || message.lines().filter_map(|line| line.split_once(": "));
    let helpers = trailers()
        .filter(|(key, _)| key.eq_ignore_ascii_case("co-authored-by"))
        .map(|(_, value)| value.to_lowercase());
    let signed = [lowered.clone()]
        .into_iter()
        .chain(helpers)
        .find_map(|who| AGENTS.iter().find(|(_, marks)| marks.iter().any(|mark| who.contains(mark))));
    let claimed = trailers()
        .rfind(|(key, _)| *key == "FT-Agent")
        .map(|(_, name)| name)
        .or(signed.map(|(name, _)| *name));
    let name = author.split(" <").next().unwrap_or(author);
    match (note, claimed, merged_from) {
        (Some(note), ..) => credit(Kind::Agent, &note.agent.name, Evidence::Sealed),
        (_, Some(agent), _) => credit(Kind::Agent, agent, Evidence::Claimed),
        _ if lowered.contains("[bot]") || name.to_lowercase().rsplit([' ', '-']).next() == Some("bot") => {
            credit(Kind::Bot, name, Evidence::Claimed)
        }
        (.., Some(agent)) => credit(Kind::Agent, agent, Evidence::Inferred),
        _ => credit(Kind::Person, name, Evidence::Claimed),
    }
}

/// The agent whose branch a merge's subject names, as in `Merge pull request #7 from team/codex/fix`.
pub fn branch_agent(subject: &str) -> Option<&'static str> {
    let merged = subject.strip_prefix("Merge ")?.split(" into ").next()?;
    // Before the branch of a pull request stands the name of its owner.
    let branch = merged
        .split_once(" from ")
        .map_or_else(|| merged.split('\'').nth(1), |(_, from)| Some(from.split_once('/')?.1))?;
    let folder = branch.trim_start_matches("origin/").split_once('/')?.0;
    AGENTS.iter().map(|(name, _)| *name).find(|name| *name == folder)
}
