//! What a program prints, as far as it matters here: its session, its reads, its cost and its last words.

use std::path::{Path, PathBuf};

use colony::text;
use models::Money;
use serde_json::Value;

use super::{Kind, Program};
use crate::reads::{files_of_call, files_read_by};

/// Of one job, over all its tries.
#[derive(Default)]
pub struct Transcript {
    pub session: Option<String>,
    model: Option<String>,
    /// Of the runs before this one, and of this one.
    usage: [Usage; 2],
    /// The rest is of this run alone. These are the reads that no hook has recorded.
    pub files: Vec<PathBuf>,
    pub last_words: String,
    pub error: Option<String>,
    pub has_spent_share: bool,
    has_result: bool,
    /// What was no event.
    pub plain: Tail,
}

#[derive(Default, Clone, Copy)]
struct Usage {
    usd: Option<f64>,
    tokens: [u64; 2],
}

/// The end of a text of any length.
#[derive(Default)]
pub struct Tail(String);

/// A line of a program's last words that starts with one of these, and a colon, is for the launcher.
const MARKS: [&str; 4] = ["Cannot", "Cost", "Lesson", "Not verified"];

impl Transcript {
    pub fn begin_run(&mut self) {
        let (session, model) = (self.session.take(), self.model.take());
        *self = Self { session, model, usage: [self.total(), Usage::default()], ..Self::default() };
    }

    pub fn hear(&mut self, kind: &Kind, line: &str, folder: &Path) {
        match (kind, serde_json::from_str::<Value>(line).ok().filter(Value::is_object)) {
            (Kind::Claude, Some(event)) => self.hear_claude(&event),
            (Kind::Codex, Some(event)) => self.hear_codex(&event, folder),
            (Kind::Gemini, Some(event)) => self.hear_gemini(&event, folder),
            (Kind::Shell(_), _) if MARKS.iter().any(|mark| marked(line, mark).is_some()) => {
                self.last_words = format!("{}{}\n", text::bounded(&self.last_words), text::line(line));
                let usd = marked(line, "Cost")
                    .and_then(|usd| usd.trim_start_matches('$').split(' ').next()?.parse::<f64>().ok());
                let costs = usd.filter(|usd| (0.0..1e9).contains(usd)).into_iter().chain(self.usage[1].usd);
                self.usage[1].usd = costs.reduce(|sum, usd| sum + usd);
            }
            _ => self.plain.push(line),
        }
    }

    pub fn is_complete(&self, kind: &Kind) -> bool {
        self.has_result || matches!(kind, Kind::Shell(_))
    }

    pub fn is_cut_short(&self) -> bool {
        self.session.is_some() && !self.has_result
    }

    pub fn usd(&self, program: &Program) -> Money {
        self.cost(program).unwrap_or(0.0).into()
    }

    pub fn said(&self, mark: &str) -> Option<String> {
        self.last_words.lines().rev().find_map(|line| marked(line, mark)).map(text::line)
    }

    /// The commit message. It ends in a block of trailers, to which more can be added.
    pub fn message(&self, program: &Program, title: &str) -> String {
        let is_prose = |line: &&str| {
            !line.trim().to_lowercase().starts_with("ft-")
                && MARKS.iter().all(|mark| marked(line, mark).is_none())
        };
        let body = Vec::from_iter(self.last_words.lines().filter(is_prose)).join("\n").replace('\0', " ");
        let [input, output] = self.total().tokens;
        let trailers = [
            ("Model", self.model.as_deref().or(program.model.as_deref()).map(text::line)),
            ("Cost", self.cost(program).map(|usd| format!("{usd:.6}"))),
            ("Tokens", (input > 0).then(|| format!("{input}/{output}"))),
            ("Not-Verified", self.said("Not verified")),
            ("Lesson", self.said("Lesson")),
        ];
        let trailers: String =
            trailers.into_iter().filter_map(|(key, value)| Some(format!("FT-{key}: {}\n", value?))).collect();
        format!("{}\n\n{trailers}", format!("{title}\n\n{}", text::bounded(body.trim())).trim_end())
    }

    fn total(&self) -> Usage {
        let [earlier, now] = self.usage;
        let usd = [earlier.usd, now.usd].into_iter().flatten().reduce(|sum, usd| sum + usd);
        Usage { usd, tokens: [0, 1].map(|at| earlier.tokens[at].saturating_add(now.tokens[at])) }
    }

    fn cost(&self, program: &Program) -> Option<f64> {
        let Usage { usd, tokens: [input, output] } = self.total();
        usd.or(program.price.map(|price| (input as f64 * price.input + output as f64 * price.output) / 1e6))
    }

    fn hear_claude(&mut self, event: &Value) {
        match event["type"].as_str() {
            Some("system") if event["subtype"] == "init" => self.open(&event["session_id"], &event["model"]),
            Some("result") => {
                let counts = ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"];
                let tokens = [
                    counts.iter().map(|key| count(&event["usage"][key])).sum(),
                    count(&event["usage"]["output_tokens"]),
                ];
                self.usage[1] = Usage { usd: event["total_cost_usd"].as_f64(), tokens };
                // The cost is the whole session's, and the tokens are this run's.
                if self.usage[1].usd >= self.usage[0].usd {
                    self.usage[0].usd = None;
                }
                (self.last_words, self.has_result) = (string(&event["result"]), true);
                self.has_spent_share = event["subtype"] == "error_max_budget_usd";
                let error = [&event["result"], &event["errors"][0], &event["subtype"]]
                    .into_iter()
                    .find_map(Value::as_str);
                self.error = error.filter(|_| event["is_error"] == true).map(String::from);
            }
            _ => {}
        }
    }

    fn hear_codex(&mut self, event: &Value, folder: &Path) {
        let item = &event["item"];
        match (event["type"].as_str(), item["type"].as_str()) {
            (Some("thread.started"), _) => self.open(&event["thread_id"], &event["model"]),
            (Some("item.completed"), Some("agent_message")) => self.last_words = string(&item["text"]),
            (Some("item.completed"), Some("command_execution")) => {
                self.files.extend(files_read_by(&string(&item["command"]), folder))
            }
            (Some("turn.completed"), _) => {
                // These are the whole thread's.
                let tokens = ["input_tokens", "output_tokens"].map(|key| count(&event["usage"][key]));
                self.usage = [Usage::default(), Usage { usd: None, tokens }];
                self.has_result = true;
            }
            (Some("turn.failed"), _) => self.error = Some(string(&event["error"]["message"])),
            _ => {}
        }
    }

    fn hear_gemini(&mut self, event: &Value, folder: &Path) {
        match event["type"].as_str() {
            Some("init") => self.open(&event["session_id"], &event["model"]),
            Some("message") if event["role"] == "assistant" => {
                self.last_words = format!("{}{}", text::bounded(&self.last_words), string(&event["content"]))
            }
            Some("tool_use") => {
                self.last_words.clear();
                self.files.extend(files_of_call(&string(&event["tool_name"]), &event["parameters"], folder));
            }
            Some("result") => {
                self.usage[1].tokens =
                    ["input_tokens", "output_tokens"].map(|key| count(&event["stats"][key]));
                self.has_result = true;
                self.error = (event["status"] != "success").then(|| string(&event["error"]["message"]));
            }
            _ => {}
        }
    }

    fn open(&mut self, session: &Value, model: &Value) {
        self.session = session.as_str().filter(|id| !id.starts_with('-')).map(String::from);
        self.model = model.as_str().filter(|model| !model.trim().is_empty()).map(String::from);
    }
}

impl Tail {
    const BYTES: usize = 500;

    pub fn push(&mut self, text: &str) {
        self.0 += text;
        self.0.drain(..self.0.ceil_char_boundary(self.0.len().saturating_sub(Self::BYTES)));
    }

    pub fn end(&self) -> Option<String> {
        Some(self.0.trim().to_owned()).filter(|text| !text.is_empty())
    }
}

/// What follows `mark` and a colon. Models like to set it in bold, and to fill it in though there is nothing to say.
fn marked<'a>(line: &'a str, mark: &str) -> Option<&'a str> {
    let rest = line
        .trim_start_matches(['*', '`', '-', ' '])
        .strip_prefix(mark)?
        .trim_start_matches('*')
        .strip_prefix(':')?;
    let rest = rest.trim_start_matches(['*', '`']).trim();
    Some(rest)
        .filter(|rest| !["", "none", "n/a", "nothing"].contains(&&*rest.trim_end_matches('.').to_lowercase()))
}

fn string(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0).min(u32::MAX.into())
}
