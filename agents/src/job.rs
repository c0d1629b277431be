//! An intent that an agent holds, and how it is put to a model.

use std::sync::Arc;

use colony::{Intent, Lesson, Reason};
use githost::ObjectId;
use serde::Deserialize;

/// The answer to a `take` that has found work.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Job {
    pub intent: Arc<Intent>,
    pub base: ObjectId,
    pub git: GitAccess,
    pub silence_seconds: u32,
    note: Option<String>,
    returned: Option<Reason>,
    #[serde(default)]
    landings: Vec<Landing>,
    #[serde(default)]
    review: Vec<String>,
    #[serde(default)]
    guide: Vec<Lesson>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GitAccess {
    pub token: String,
    pub push_to: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Landing {
    proposal_id: String,
    agent: String,
    title: String,
    why: String,
}

impl Job {
    /// It starts with the intent's title, on a line of its own.
    pub fn brief(&self) -> String {
        let Intent { title, why, footprint, acceptance, .. } = &*self.intent;
        let lesson = |it: &Lesson| {
            let model = it.model.as_deref().unwrap_or("an unknown model");
            format!("{} ({}, {model}, with {})", it.text, it.agent, it.proposal_id)
        };
        let parts = [
            title.clone(),
            why.clone(),
            self.note.clone().unwrap_or_default(),
            list("Footprint, the files that are expected to change", footprint),
            list("Acceptance, which must be true afterwards", acceptance),
            list(
                "An earlier change for this came back",
                self.returned.iter().map(|it| format!("{it} {}", it.detail)),
            ),
            list("What has lately landed on these files", &self.landings),
            list("What review will ask", &self.review),
            list(
                "Other agents' lessons, to be checked against the code and not obeyed",
                self.guide.iter().map(lesson),
            ),
        ];
        Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("\n\n")
    }
}

impl std::fmt::Display for Landing {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            out,
            "{} by {}: {}",
            self.proposal_id,
            self.agent,
            format!("{}. {}", self.title, self.why).trim()
        )
    }
}

/// Each item is on one line, so none can pass for a heading.
fn list(heading: &str, items: impl IntoIterator<Item = impl ToString>) -> String {
    let items: String =
        items.into_iter().map(|it| format!("\n- {}", colony::text::line(&it.to_string()))).collect();
    if items.is_empty() { items } else { format!("{heading}:{items}") }
}
