//! The small parts that pages share. Whatever text they are given stays text.

use std::fmt::Display;
use std::time::Duration;

use colony::{IntentId, Run, RunResult, text};
use githost::RepoPath;
use jiff::Timestamp;
use maud::{Html, ToHtml, html};
use serde::Serialize;

use super::visit::Desk;

/// How many rows a page has.
pub const ROWS: usize = 50;

pub fn heading(title: impl ToHtml, lead: impl ToHtml, actions: Html) -> Html {
    html! { header.heading { div { h1 { (title) } p.quiet { (lead) } } div.actions { (actions) } } }
}

pub fn panel(title: &str, body: Html) -> Html {
    html! { section.panel { h2 { (title) } (body) } }
}

/// A form that is seldom wanted. A live page stands still while one is open.
pub fn drawer(title: &str, body: Html) -> Html {
    html! { details.drawer { summary { (title) } (body) } }
}

/// What stands in for a list with nothing in it. `next` says what to do about that.
pub fn empty(what: &str, next: &str) -> Html {
    html! { div.empty { strong { (what) } p { (prose(next)) } } }
}

/// Our own words, in which backticks mark commands.
pub fn prose(words: &str) -> Html {
    html! { @for (at, part) in words.split('`').enumerate() { @if at % 2 == 1 { code { (part) } } @else { (part) } } }
}

/// A message, which is written to follow "error:", as a sentence.
pub fn sentence(message: &str) -> Html {
    let (first, rest) = message.split_at(message.ceil_char_boundary(1));
    let is_name = rest.starts_with(|c: char| c.is_ascii_digit())
        || rest.split(' ').next().is_some_and(|word| word.contains(['.', '/', '_']));
    prose(&text::printable(&format!(
        "{}{rest}{}",
        if is_name { first.into() } else { first.to_uppercase() },
        if rest.ends_with('.') { "" } else { "." }
    )))
}

/// Someone's own lines.
pub fn written(words: &str) -> Html {
    html! { p.written { (text::printable(&words.replace("\r\n", "\n"))) } }
}

pub fn commands(lines: &str) -> Html {
    html! { div.copyable { pre { (lines) } button.plain type="button" data-copy { "Copy" } } }
}

pub fn facts<'a>(rows: impl IntoIterator<Item = (&'a str, Option<Html>)>) -> Html {
    html! { dl.facts { @for (name, value) in rows { @if let Some(value) = value { dt { (name) } dd { (value) } } } } }
}

pub fn plain(value: impl Display) -> Option<Html> {
    Some(value.to_string()).filter(|text| !text.is_empty()).map(|text| written(&text))
}

pub fn field(label: &str, name: &str, value: &str, hint: &str) -> Html {
    html! { label { span { (label) } input name=(name) value=(value) placeholder=(hint) autocomplete="off"; } }
}

pub fn area(label: &str, name: &str, value: &str, hint: &str) -> Html {
    html! { label { span { (label) } textarea name=(name) rows="3" placeholder=(hint) { (value) } } }
}

pub fn choice(label: &str, name: &str, options: &[&str], chosen: &str) -> Html {
    html! { label { span { (label) } select name=(name) { @for option in options { option selected[*option == chosen] { (option) } } } } }
}

/// What JSON calls a variant.
pub fn word(value: &impl Serialize) -> String {
    serde_json::to_value(value).ok().and_then(|value| value.as_str().map(String::from)).unwrap_or_default()
}

pub fn badge(word: &str) -> Html {
    let tone = match word {
        "landed" | "done" | "passed" | "green" | "active" | "verified" | "admitted" | "autonomous" => "good",
        "failed" | "red" | "lost" | "rejected" | "error" | "denied" | "reverted" => "bad",
        "waiting" | "escalated" | "inconclusive" | "requested" | "audit" => "warn",
        "held" | "proposed" | "testing" | "running" | "person" => "busy",
        _ => "",
    };
    html! { span class={ "badge " (tone) } { (word.replace('_', " ")) } }
}

pub fn ago(at: Timestamp) -> Html {
    let words = match Timestamp::now().duration_since(at).as_secs() {
        ..5 => "just now".into(),
        seconds @ ..60 => format!("{seconds} s ago"),
        seconds @ ..3600 => format!("{} min ago", seconds / 60),
        seconds @ ..172_800 => format!("{} h ago", seconds / 3600),
        _ => at.strftime("%-d %b %Y").to_string(),
    };
    html! { time datetime=(format!("{at:.0}")) title=(moment(at)) { (words) } }
}

pub fn moment(at: Timestamp) -> String {
    at.strftime("%-d %b %Y, %H:%M:%S UTC").to_string()
}

pub fn lasting(time: Duration) -> String {
    match time.as_secs() {
        0 => "< 1 s".into(),
        1..120 => format!("{:.1} s", time.as_secs_f64()),
        seconds @ 120..7200 => format!("{} min", seconds / 60),
        seconds => format!("{} h", seconds / 3600),
    }
}

pub fn grouped(number: impl Display) -> String {
    let digits = number.to_string();
    Vec::from_iter(digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy)).join(",")
}

pub fn query(pairs: &[(&str, &str)]) -> String {
    let pairs = Vec::from_iter(pairs.iter().filter(|(_, value)| !value.is_empty()));
    format!("?{}", serde_urlencoded::to_string(pairs).unwrap_or_default())
}

pub fn paths<T: Display>(all: &[T]) -> Html {
    const SHOWN: usize = 12;
    html! {
        span.paths {
            @for path in all.iter().take(SHOWN) { code { (text::printable(&path.to_string())) } " " }
            @if all.len() > SHOWN { span.quiet { "and " (all.len() - SHOWN) " more" } }
        }
    }
}

impl Desk {
    pub fn file_at(&self, page: &str, path: &RepoPath) -> String {
        self.at(page) + query(&[("path", &path.to_string())]).trim_end_matches('?')
    }

    pub fn unseeded(&self) -> Html {
        let push = format!("git push {}/git/{}.git HEAD:refs/heads/main", self.service.url(), self.colony());
        empty(
            "Trunk has no files yet.",
            &format!("Make an owner's token under Access, and give it as the password to `{push}`."),
        )
    }

    /// From the root down to `path`, each leading to `page`.
    pub fn crumbs(&self, page: &str, path: &RepoPath) -> Html {
        let steps = path.names().filter(|name| !name.is_empty()).scan(RepoPath::default(), |folder, name| {
            *folder = folder.join(name);
            Some(folder.clone())
        });
        html! {
            a href=(self.at(page)) { (self.colony()) }
            @for step in steps { span.quiet { " / " } a href=(self.file_at(page, &step)) { (name_of(&step)) } }
        }
    }

    /// One that was made from a commit message has no page.
    pub fn intent_link(&self, id: &str) -> Html {
        html! { @if let Ok(IntentId::Declared(_)) = id.parse() { a.id href=(self.at(format!("/intents/{id}"))) { (id) } } }
    }

    pub fn landing_link(&self, id: impl Display) -> Html {
        html! { a.id href=(self.at(format!("/landings/{id}"))) { (format!("{:.10}", id.to_string())) } }
    }

    pub fn test_result(&self, run: Option<&Run>) -> Html {
        html! {
            p.tests.failed[run.is_some_and(|run| run.result == RunResult::Failed)] {
                @if let Some(run) = run {
                    (badge(&word(&run.result))) " " a href=(self.at(format!("/tests/{}", run.id))) { (text::line(&run.to_string())) }
                } @else {
                    (badge("untested")) span.quiet { " No tests have been run on it." }
                }
            }
        }
    }
}

pub fn name_of(path: &RepoPath) -> String {
    text::printable(&String::from_utf8_lossy(path.file_name()))
}
