//! Puts into words what happened on trunk, so that an agent can repair a change without reading it all again.

use colony::{Code, Outcome, Reason, text::listed};
use config::limits;
use githost::tree::{self, Change};
use githost::{Entry, ObjectId, Objects, RepoPath, Result};

use crate::{History, text};

/// One way in which trunk has moved from under a change.
pub struct Obstacle {
    pub code: Code,
    /// What trunk did: `before` is what the change had, and `after` is what trunk has now.
    pub moved: Change,
    /// Follows the path in a sentence.
    pub what: String,
    /// Whether the agent is known to have had `before`. An id that it merely names could be anyone's.
    pub is_quoted: bool,
}

/// Why a change goes back, naming and quoting the landings that won. `obstacles` is not empty.
pub fn reason(objects: &dyn Objects, history: &dyn History, obstacles: &[Obstacle]) -> Result<Reason> {
    let (mut clauses, mut detail) = (Vec::new(), String::new());
    for Obstacle { moved, what, is_quoted, .. } in obstacles.iter().take(limits::QUOTED_FILES) {
        let winner = history.last_landing_on(&first_file(objects, moved)?)?;
        let by = winner.as_ref().map(|winner| format!(" ({} by {})", winner.proposal, winner.agent));
        clauses.push(format!("{} {what}{}", moved.path, by.unwrap_or_default()));

        detail += &format!(
            "{}: you had {}, trunk has {}\n",
            moved.path,
            version(moved.before),
            version(moved.after)
        );
        detail.extend(winner.as_ref().map(|winner| format!("  {}\n", describe(winner))));
        if *is_quoted {
            detail += &quote(&file_diff(objects, moved, 1)?);
        }
    }
    if let Some(more) = obstacles.get(limits::QUOTED_FILES..).filter(|more| !more.is_empty()) {
        clauses.push(format!("so did {}", listed(more.iter().map(|obstacle| &obstacle.moved.path))));
    }
    detail += "Catch up with trunk (`ft sync`, or take and read again), check your work against this, and propose it again.";
    Ok(Reason::new(obstacles[0].code, clauses.join("; ")).with_detail(detail))
}

/// A landing in one line: which, by whom, and for what.
pub fn describe(landing: &Outcome) -> String {
    let commit = landing.verdict.commit().map(|commit| format!(" as {commit:.12}")).unwrap_or_default();
    let model = landing.model.as_ref().map(|model| format!(" ({model})")).unwrap_or_default();
    format!("{} by {}{model} landed{commit}: {}", landing.proposal, landing.agent, landing.title)
}

/// `writes` as `git diff` would show them.
pub fn show_patch(objects: &dyn Objects, writes: &[Change]) -> Result<String> {
    let mut patch = String::new();
    for write @ Change { path, before, after } in writes {
        patch += &format!("diff --git a/{path} b/{path}\n");
        patch += &match (before, after) {
            (None, Some(after)) => format!("new file mode {}\n", after.mode),
            (Some(before), None) => format!("deleted file mode {}\n", before.mode),
            (Some(before), Some(after)) if before.mode != after.mode => {
                format!("old mode {}\nnew mode {}\n", before.mode, after.mode)
            }
            _ => String::new(),
        };
        let hunks = file_diff(objects, write, 3)?;
        if hunks.starts_with("@@") {
            let name = |side: &Option<Entry>, prefix| {
                side.map_or("/dev/null".into(), |_| format!("{prefix}/{path}"))
            };
            patch += &format!("--- {}\n+++ {}\n", name(before, "a"), name(after, "b"));
        }
        patch += &hunks;
    }
    Ok(patch)
}

fn file_diff(objects: &dyn Objects, change: &Change, context: usize) -> Result<String> {
    let shown = |side: Option<Entry>| match side {
        Some(entry) if entry.is_folder() => Ok(Some(listing(objects, entry.id)?.into())),
        Some(Entry { mode: githost::Mode::Submodule, id }) => {
            Ok(Some(format!("Subproject commit {id}\n").into()))
        }

        _ => text::content(objects, side.map(|entry| Entry::file(entry.id))),
    };
    Ok(match (shown(change.before)?, shown(change.after)?) {
        (Some(before), Some(after)) => text::unified(&before, &after, context),
        _ => format!("Binary files {} and {} differ\n", version(change.before), version(change.after)),
    })
}

/// The names in a folder, a line each.
pub fn listing(objects: &dyn Objects, folder: ObjectId) -> Result<Vec<u8>> {
    let mut names = Vec::new();
    for child in objects.tree(folder)?.children() {
        let child = child?;
        names.extend([child.name, if child.entry.is_folder() { b"/\n" } else { b"\n" }].concat());
    }
    Ok(names)
}

/// The path itself, or for a folder, a file in it that has come or gone.
fn first_file(objects: &dyn Objects, moved: &Change) -> Result<RepoPath> {
    let folder = |side: Option<Entry>| {
        side.filter(|entry| entry.is_folder()).map_or(ObjectId::EMPTY_TREE, |entry| entry.id)
    };
    let (old, new) = (objects.tree(folder(moved.before))?, objects.tree(folder(moved.after))?);
    let differences = tree::differences(&old, &new)?;
    match differences.into_iter().find(|child| child.before.is_none() || child.after.is_none()) {
        Some(child) => first_file(
            objects,
            &Change { path: moved.path.join(child.name), before: child.before, after: child.after },
        ),
        None => Ok(moved.path.clone()),
    }
}

fn version(entry: Option<Entry>) -> String {
    entry.map_or("nothing".into(), |entry| format!("{:.12}", entry.id))
}

fn quote(diff: &str) -> String {
    let mut lines = diff.lines();
    let cut =
        |line: &str| format!("  | {}\n", line.chars().take(limits::QUOTED_LINE_CHARS).collect::<String>());
    let shown: String = lines.by_ref().take(limits::QUOTED_LINES).map(cut).collect();
    match lines.count() {
        0 => shown,
        more => format!("{shown}  and {more} more lines\n"),
    }
}
