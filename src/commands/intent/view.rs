use colony::text::counted;
use colony::{Intent, Origin, text};
use service::ops::IntentView;

use crate::output::{fields, word};

pub fn table(all: &[IntentView]) -> String {
    let width = all.last().map_or(0, |last| last.intent.id.to_string().len());
    let row = |IntentView { intent, status, .. }: &IntentView| {
        let footprint = if intent.footprint.is_empty() {
            String::new()
        } else {
            format!("  [{}]", text::listed(&intent.footprint))
        };
        format!("{:width$}  {:9}  {}{footprint}\n", intent.id.to_string(), word(status), intent.title)
    };
    if all.is_empty() {
        "There are no such intents. Declare one with `ft intent add`.".into()
    } else {
        all.iter().map(row).collect()
    }
}

pub fn card(view: &IntentView) -> String {
    let Intent {
        id,
        title,
        why,
        footprint,
        acceptance,
        priority,
        parent,
        after,
        places,
        declared_by,
        declared_at,
    } = &*view.intent;
    let declarer = match declared_by {
        Origin::Person(name) => name.to_string(),
        Origin::Agent { name, model, depth } => {
            format!("the agent {name} ({}), at depth {depth}", model.as_deref().unwrap_or("model unknown"))
        }
        Origin::Rule { rule, .. } => format!("the rule {rule}"),
        Origin::Upstream => "a conflict with upstream".into(),
        Origin::Issue { url, author } => format!("{}, in {url}", author.as_deref().unwrap_or("someone")),
        Origin::Repair => "the tests".into(),
        Origin::Megafile => "the megafile alarm".into(),
    };
    let by = view.by.as_ref().map(|by| format!(" by {by}")).unwrap_or_default();
    let rows = [
        ("status", format!("{}{by}", word(&view.status))),
        ("proposal", joined(view.proposal_id, "")),
        ("commit", joined(view.commit, "")),
        (
            "report",
            joined(
                view.report
                    .iter()
                    .map(|report| format!("{} ({}): {}", word(&report.kind), report.by, report.text)),
                "",
            ),
        ),
        ("withdrawn", joined(&view.withdrawn_because, "")),
        ("came back", joined((view.returns > 0).then(|| counted(view.returns as usize, "time")), "")),
        ("why", why.clone()),
        ("footprint", joined(footprint, "\n")),
        ("acceptance", joined(acceptance, "\n")),
        ("priority", priority.to_string()),
        ("parent", joined(parent, "")),
        ("contest", colony::text::listed(places)),
        ("after", joined(after, ", ")),
        ("declared", format!("{declared_at:.0} by {declarer}")),
    ];
    format!("{id}: {title}\n{}", fields(&rows))
}

fn joined<T: ToString>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}
