//! An intent as its author writes it, and the checks that make it one.

use config::limits;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Intent;
use crate::{Area, IntentId, Problem, ProblemKind, text};

#[derive(Debug, Clone, Default, PartialEq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Draft {
    pub title: String,
    #[serde(default)]
    pub why: Option<String>,
    /// Files, folders or globs that the work is expected to write.
    #[serde(default)]
    pub footprint: Vec<String>,
    /// What must be true of a change that does it, a line each.
    #[serde(default)]
    pub acceptance: Vec<String>,
    /// From 0 to 10; 3 if not given. Higher is taken first.
    pub priority: Option<u8>,
    /// The intent that this is a part or a consequence of.
    pub parent: Option<String>,
    /// The intents that must be done first.
    #[serde(default)]
    pub after: Vec<String>,
    /// A name by which others in the same request can give this one as `parent` or in `after`.
    pub key: Option<String>,
    /// How many agents may race it, from 2 to 4.
    pub contest: Option<u8>,
}

/// The fields of an intent to replace.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Amendment {
    pub title: Option<String>,
    pub why: Option<String>,
    pub footprint: Option<Vec<String>>,
    pub acceptance: Option<Vec<String>>,
    pub priority: Option<u8>,
    pub after: Option<Vec<IntentId>>,
}

impl Draft {
    /// The finished intents that this may name.
    pub fn named_ids(&self) -> impl Iterator<Item = IntentId> {
        self.parent.iter().chain(&self.after).filter_map(|name| name.parse().ok())
    }
}

impl Intent {
    pub fn asks_the_same_as(&self, earlier: &Self) -> bool {
        Self { priority: earlier.priority, ..self.clone() } == *earlier
    }

    /// This intent with the given fields checked and put in.
    pub(crate) fn amended(mut self, amendment: Amendment) -> Result<Self, Problem> {
        let Amendment { title, why, footprint, acceptance, priority, after } = amendment;
        if let Some(title) = title {
            self.title = text::line(within("title", &title, limits::TITLE_BYTES)?);
            if self.title.trim().is_empty() {
                return Err(Problem::validation("title is empty").then("say in one line what is wanted"));
            }
        }
        if let Some(why) = why {
            within("why", &why, limits::TEXT_BYTES)?.trim().clone_into(&mut self.why);
        }
        if let Some(footprint) = footprint {
            self.footprint.clear();
            for text in at_most("footprint", &footprint)? {
                self.footprint.extend(
                    Area::expand(text, limits::INTENT_LIST_ITEMS)
                        .map_err(|problem| problem.about("footprint"))?,
                );
                at_most("footprint", &self.footprint)?;
            }
        }
        if let Some(acceptance) = acceptance {
            within("acceptance", &acceptance.concat(), limits::TEXT_BYTES)?;
            self.acceptance = at_most("acceptance", &acceptance)?
                .iter()
                .map(|line| text::line(line))
                .filter(|line| !line.is_empty())
                .collect();
        }
        self.priority = priority.unwrap_or(self.priority);
        if self.priority > limits::TOP_PRIORITY {
            return Err(Problem::validation(format!("priority runs from 0 to {}", limits::TOP_PRIORITY)));
        }
        if let Some(mut after) = after {
            at_most("after", &after)?;
            after.sort_unstable();
            after.dedup();
            self.after = after;
        }
        Ok(self)
    }
}

fn within<'a>(field: &str, text: &'a str, limit: usize) -> Result<&'a str, Problem> {
    if text.len() > limit {
        return Err(
            Problem::new(ProblemKind::TooLarge, format!("{field} is over {limit} bytes")).then("shorten it")
        );
    }
    Ok(text)
}

fn at_most<'a, T>(field: &str, items: &'a [T]) -> Result<&'a [T], Problem> {
    let limit = limits::INTENT_LIST_ITEMS;
    if items.len() > limit {
        return Err(Problem::new(ProblemKind::TooLarge, format!("{field} has over {limit} entries"))
            .then("split the intent"));
    }
    Ok(items)
}
