//! Architecture rules. Each file that breaks one has an intent, for as long as it does.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use config::limits;
use githost::RepoPath;
use jiff::Timestamp;
use regex::bytes::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::names::serde_as_text;
use crate::{
    AgentName, Area, Caller, Colony, Ending, Event, Finished, Intent, Origin, Parting, Past, Problem, Right,
    RuleId, text,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Rule {
    pub id: RuleId,
    /// The files that it holds for, and those among them that it does not.
    pub from: Vec<Area>,
    pub except: Vec<Area>,
    pub demand: Demand,
    pub why: String,
    pub approved_by: AgentName,
    #[schemars(with = "String")]
    pub approved_at: Timestamp,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Demand {
    /// Of files in the tree, or of packages from outside by their names.
    ForbidImport(Vec<Area>),
    /// On a script's relative imports, with its dot.
    RequireExtension(String),
    ForbidPattern(Pattern),
    MaxLines(u32),
}

#[derive(Debug, Clone)]
pub struct Pattern(Regex);

serde_as_text!(Pattern);

/// A rule as its owner writes it, with exactly one of the four demands.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct RuleDraft {
    /// Files, folders or globs.
    pub from: Vec<String>,
    pub except: Vec<String>,
    pub forbid_import: Vec<String>,
    pub require_extension: Option<String>,
    /// A regular expression.
    pub forbid_pattern: Option<String>,
    pub max_lines: Option<u32>,
    pub why: String,
}

/// How one file stands with one rule.
pub struct Audit {
    pub rule: Arc<Rule>,
    pub path: RepoPath,
    /// In words. Empty if the file keeps the rule.
    pub violations: Vec<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Rules {
    last: RuleId,
    standing: BTreeMap<RuleId, Arc<Rule>>,
}

impl Rules {
    pub fn insert(&mut self, rule: &Arc<Rule>) {
        self.last = rule.id;
        self.standing.insert(rule.id, rule.clone());
    }

    pub fn remove(&mut self, id: RuleId) {
        self.standing.remove(&id);
    }
}

impl RuleDraft {
    /// The rule, which has no id until [`Colony::add_rule`] gives it one.
    pub fn approve(self, caller: &Caller, now: Timestamp) -> Result<Rule, Problem> {
        caller.require(Right::Manage)?;
        let areas = |texts: &[String], field| Area::expand_all(texts).map_err(|problem| problem.about(field));
        let demand =
            match (&self.forbid_import[..], self.require_extension, self.forbid_pattern, self.max_lines) {
                (globs @ [_, ..], None, None, None) => Demand::ForbidImport(areas(globs, "forbid-import")?),
                ([], Some(ending), None, None) => match ending.trim().trim_start_matches('.') {
                    ending @ ("js" | "ts") => Demand::RequireExtension(format!(".{ending}")),
                    _ => return Err(Problem::validation("the extension to require is .js or .ts")),
                },
                ([], None, Some(pattern), None) => Demand::ForbidPattern(pattern.parse()?),
                ([], None, None, Some(lines @ 1..)) => Demand::MaxLines(lines),
                _ => {
                    return Err(Problem::validation("a rule makes exactly one demand").then(
                        "give forbid-import, require-extension, forbid-pattern, or a max-lines of 1 or more",
                    ));
                }
            };
        Ok(Rule {
            id: RuleId::default(),
            from: areas(&self.from, "from")?,
            except: if self.except.is_empty() { Vec::new() } else { areas(&self.except, "except")? },
            demand,
            why: text::line(&self.why),
            approved_by: caller.name.clone(),
            approved_at: now,
        })
    }
}

impl Rule {
    pub fn covers(&self, file: &RepoPath) -> bool {
        self.from.iter().any(|area| area.covers(file)) && !self.except.iter().any(|area| area.covers(file))
    }
}

impl Colony {
    /// Oldest first.
    pub fn rules(&self) -> impl Iterator<Item = &Arc<Rule>> {
        self.rules.standing.values()
    }

    pub fn rule(&self, id: RuleId) -> Result<&Arc<Rule>, Problem> {
        self.rules
            .standing
            .get(&id)
            .ok_or_else(|| Problem::not_found(format!("there is no rule {id}")).then("see `ft rule list`"))
    }

    /// How many files have an intent to keep this rule.
    pub fn violations_of(&self, rule: RuleId) -> usize {
        self.intents_of(rule).count()
    }

    /// Numbers a rule that `violations` files break.
    pub fn add_rule(&self, rule: Rule, violations: usize) -> Result<Arc<Rule>, Problem> {
        if let Some(known) = self
            .rules()
            .find(|it| (&it.from, &it.except, &it.demand) == (&rule.from, &rule.except, &rule.demand))
        {
            return Err(Problem::conflict(format!("{} already says that", known.id)));
        } else if self.rules().count() >= limits::RULES {
            return Err(Problem::validation(format!("a colony has at most {} rules", limits::RULES))
                .then("retract one"));
        } else if self.intents.live.len() + violations > limits::LIVE_INTENTS {
            let message = format!(
                "{violations} files break it, and a colony has at most {} unfinished intents",
                limits::LIVE_INTENTS
            );
            return Err(Problem::validation(message).then("narrow it"));
        }
        Ok(Arc::new(Rule { id: RuleId(self.rules.last.0 + 1), ..rule }))
    }

    /// Its intents are withdrawn with it.
    pub fn retract_rule(&self, caller: &Caller, id: RuleId, now: Timestamp) -> Result<Vec<Event>, Problem> {
        caller.require(Right::Manage)?;
        let mut events = vec![Event::RuleRetracted { rule: self.rule(id)?.id, by: caller.name.clone() }];
        for intent in self.intents_of(id) {
            events.extend(self.withdraw(
                caller,
                intent,
                &format!("{id} was retracted"),
                &Past::new(),
                now,
            )?);
        }
        Ok(events)
    }

    /// Opens an intent for each violation that has none. With the `ending` of the landing that was
    /// audited, also finishes those whose violation is gone.
    pub fn follow_audits(&self, audits: Vec<Audit>, ending: Option<&Ending>, now: Timestamp) -> Vec<Event> {
        let (mut events, mut opened) = (Vec::new(), Vec::new());
        for audit in audits {
            let live = self
                .intents
                .by_violation
                .get(&(audit.rule.id, audit.path.clone()))
                .and_then(|id| self.intent(*id));
            match (live, ending) {
                (None, _) if !audit.violations.is_empty() => {
                    opened.push(Arc::new(audit.into_intent(self.intents.upcoming_id(opened.len()), now)));
                }
                (Some(live), Some(ending)) if audit.violations.is_empty() => {
                    let holder = self.field.holder_of(live.intent.id).cloned();
                    events.extend(holder.map(|agent| Event::Released { agent, parting: Parting::Withdrawn }));
                    events.push(Event::Finished(Arc::new(Finished {
                        intent: live.intent.clone(),
                        ending: ending.clone(),
                    })));
                }
                _ => {}
            }
        }
        events.extend((!opened.is_empty()).then_some(Event::Declared(opened)));
        events
    }

    fn intents_of(&self, rule: RuleId) -> impl Iterator<Item = crate::IntentId> {
        let from_first = self.intents.by_violation.range((rule, RepoPath::default())..);
        from_first.take_while(move |((of, _), _)| *of == rule).map(|(_, intent)| *intent)
    }
}

impl Audit {
    fn into_intent(self, id: crate::IntentId, now: Timestamp) -> Intent {
        let Self { rule, path, violations } = self;
        let title = match &rule.demand {
            Demand::ForbidImport(areas) => format!("Stop {path} importing {}", text::listed(areas)),
            Demand::RequireExtension(ending) => format!("End the relative imports of {path} in {ending}"),
            Demand::ForbidPattern(pattern) => format!("Take what matches `{pattern}` out of {path}"),
            Demand::MaxLines(lines) => format!("Cut {path} to {lines} lines"),
        };
        let title = text::line(&title);
        let reason = if rule.why.is_empty() { String::new() } else { format!(" {}", rule.why) };
        let why = format!(
            "{} approved the rule {}: {rule}.{reason}\n\nThe file {}.",
            rule.approved_by,
            rule.id,
            text::listed(violations)
        );
        Intent {
            title: title[..title.floor_char_boundary(limits::TITLE_BYTES)].to_owned(),
            why: text::bounded(&why).to_owned(),
            acceptance: vec![format!("{path} keeps the rule {}", rule.id), "Behaviour is unchanged".into()],
            footprint: vec![path.clone().into()],
            ..Intent::blank(id, Origin::Rule { rule: rule.id, path }, now)
        }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "files in {}", text::listed(&self.from))?;
        if !self.except.is_empty() {
            write!(out, " other than {}", text::listed(&self.except))?;
        }
        match &self.demand {
            Demand::ForbidImport(areas) => write!(out, " must not import {}", text::listed(areas)),
            Demand::RequireExtension(ending) => write!(out, " must end their relative imports in {ending}"),
            Demand::ForbidPattern(pattern) => {
                write!(out, " must not match `{}`", text::line(pattern.0.as_str()))
            }
            Demand::MaxLines(lines) => write!(out, " must not be over {lines} lines long"),
        }
    }
}

impl Pattern {
    pub fn regex(&self) -> &Regex {
        &self.0
    }
}

impl FromStr for Pattern {
    type Err = Problem;

    fn from_str(pattern: &str) -> Result<Self, Problem> {
        const COMPILED_BYTES: usize = 1 << 20;
        match RegexBuilder::new(pattern).multi_line(true).crlf(true).size_limit(COMPILED_BYTES).build() {
            Ok(regex) if regex.is_match(b"") => Err(Problem::validation("that pattern matches everywhere")),
            Ok(regex) => Ok(Self(regex)),
            Err(cause) => Err(Problem::validation(cause.to_string())
                .then("put a backslash before each of ( ) [ ] { } . * + ? that stands for itself")),
        }
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.0.as_str())
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_str() == other.0.as_str()
    }
}
