//! What an agent says about its push, in push options or in trailers.

use colony::{IntentId, text};
use githost::{Error, ObjectId, RepoPath, Result};

use notes::Known;

use crate::message;

const ACCEPTED: &str = "intent=ID, read=PATH, read=PATH@BLOB, hooked=PATH@BLOB, model=NAME, not-verified=TEXT, lesson=TEXT, recipe=TEXT, cost=USD, tokens=IN/OUT, appeal, keep, draft and no-wait";
/// Trailers that the host writes. They come back on a commit that was picked from trunk.
const WRITTEN_BY_HOST: [&str; 4] = ["proposal", "agent", "head", "note"];

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Options {
    pub intent: Option<IntentId>,
    pub reads: Vec<DeclaredRead>,
    pub model: Option<String>,
    pub not_verified: Vec<String>,
    pub lesson: Option<String>,
    /// `rename OLD NEW`, or `module NAME`.
    pub recipe: Option<String>,
    pub usage: Option<notes::Usage>,
    pub keeps_lease: bool,
    pub is_appeal: bool,
    pub is_draft: bool,
    pub does_not_wait: bool,
    /// Whether the host made the head itself, from files sent inline. No push can say so.
    pub is_made_here: bool,
    /// `FT-` trailers that mean nothing, which the agent should hear about.
    pub unknown_trailers: Vec<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct DeclaredRead {
    pub path: RepoPath,
    /// What was read there, with the null id for nothing. If not given, what the base has.
    pub version: Option<ObjectId>,
    pub known: Known,
}

impl Options {
    pub fn parse(push_options: &[String]) -> Result<Self> {
        let mut options = Self::default();
        for option in push_options {
            let (key, value) = option.split_once('=').unwrap_or((option, ""));
            if !options.set(key, value)? {
                let key = text::line(key);
                return Err(Error::Invalid(format!(
                    "{key:?} is not a push option; the options are {ACCEPTED}"
                )));
            }
        }
        Ok(options)
    }

    /// Adds the trailers of one commit. They yield to push options, and flags count only on the head.
    pub(super) fn read_trailers(&mut self, message: &[u8], is_head: bool) -> Result<()> {
        let is_from_trunk = notes::seal_of(message).is_some();
        for (key, value) in message::host_trailers(message) {
            let is_passed_over = match key.as_str() {
                "intent" => is_from_trunk || self.intent.is_some(),
                "model" => self.model.is_some(),
                "appeal" | "keep" | "draft" | "no-wait" | "cost" | "tokens" => !is_head,
                other => WRITTEN_BY_HOST.contains(&other),
            };
            if !is_passed_over && !self.set(&key, &value)? {
                self.unknown_trailers.push(format!("FT-{key}"));
            }
        }
        Ok(())
    }

    /// Says whether `key` is an option.
    pub fn set(&mut self, key: &str, value: &str) -> Result<bool> {
        let invalid = |cause: &dyn std::fmt::Display| Error::Invalid(format!("the option {key}: {cause}"));
        let flag = || match value {
            "" | "true" | "yes" => Ok(true),
            "false" | "no" => Ok(false),
            _ => Err(invalid(&"it takes no value, true or false")),
        };
        match key {
            "appeal" => self.is_appeal = flag()?,
            "keep" => self.keeps_lease = flag()?,
            "cost" => {
                let usd = value.parse().ok().filter(|usd| (0.0..1e9).contains(usd));
                self.usage.get_or_insert_default().usd =
                    Some(usd.ok_or_else(|| invalid(&"write dollars, as in 0.25"))?);
            }
            "tokens" => {
                let counts =
                    value.split_once('/').and_then(|(read, made)| read.parse().ok().zip(made.parse().ok()));
                let (read, made) =
                    counts.ok_or_else(|| invalid(&"write those in and out, as in 12000/800"))?;
                let usage = self.usage.get_or_insert_default();
                (usage.input_tokens, usage.output_tokens) = (Some(read), Some(made));
            }
            "draft" => self.is_draft = flag()?,
            "no-wait" => self.does_not_wait = flag()?,
            "intent" | "read" | "hooked" | "model" | "not-verified" | "lesson" if value.trim().is_empty() => {
                return Err(invalid(&"it needs a value"));
            }
            "intent" => self.intent = Some(value.parse().map_err(|cause| invalid(&cause))?),
            "read" | "hooked" => {
                let known = if key == "read" { Known::Declared } else { Known::Hooked };
                self.reads.push(DeclaredRead::parse(value, known).map_err(|cause| invalid(&cause))?);
            }
            "recipe" => match value.split_whitespace().collect::<Vec<_>>()[..] {
                ref words @ (["rename", _, _] | ["module", _]) => {
                    self.recipe = Some(text::line(&words.join(" ")))
                }
                _ => return Err(invalid(&"write `rename OLD NEW` or `module NAME`")),
            },
            "model" => self.model = Some(text::line(value)),
            "not-verified" => self.not_verified.push(text::line(value)),
            "lesson" => self.lesson = Some(text::line(value)),
            _ => return Ok(false),
        }
        Ok(true)
    }
}

impl DeclaredRead {
    fn parse(text: &str, known: Known) -> Result<Self> {
        /// The fewest digits to which git abbreviates an id.
        const ABBREVIATED: usize = 7;
        let is_id =
            |suffix: &str| suffix.len() >= ABBREVIATED && suffix.bytes().all(|byte| byte.is_ascii_hexdigit());
        // Taking a short id for part of the path would guard a file that does not exist.
        match text.rsplit_once('@').filter(|(_, suffix)| is_id(suffix)) {
            Some((path, id)) => Ok(Self { path: RepoPath::parse(path)?, version: Some(id.parse()?), known }),
            None => Ok(Self { path: RepoPath::parse(text)?, version: None, known }),
        }
    }
}
