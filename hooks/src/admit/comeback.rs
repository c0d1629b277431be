//! Catches a commit that has landed when a rebase or an amend brings it back under a new id. Its
//! agent and its author date survive both.

use colony::{AgentName, Code, EditId, Outcome, Patch, Reason};
use foldhash::HashMap;
use githost::tree::{self, Change};
use githost::{Commit, Entry, Objects, Result};
use sha2::{Digest, Sha256};

use crate::{History, explain, text};

/// One commit's change to one file.
pub struct Edit {
    change: Change,
    by_path: EditId,
    /// For finding it after the file has been renamed.
    by_lines: Option<EditId>,
}

impl Edit {
    pub fn ids(&self) -> impl Iterator<Item = EditId> + use<> {
        [self.by_path].into_iter().chain(self.by_lines)
    }
}

/// The edits that `commits` make to the files that `patch` writes.
pub fn edits(
    objects: &dyn Objects,
    agent: &AgentName,
    patch: &Patch,
    commits: &[Commit],
) -> Result<Vec<Edit>> {
    let mut edits = Vec::new();
    for commit in commits {
        let [parent] = commit.parents[..] else { continue };
        let (parent, time) = (objects.commit(parent)?, commit.author().time());
        let is_whole_patch = parent.tree == patch.base_tree && commit.id == patch.head.1;
        let changes = if is_whole_patch {
            patch.writes.clone()
        } else {
            tree::changes(objects, parent.tree, commit.tree)?
        };
        for change in changes.into_iter().filter(|change| patch.write_of(&change.path).is_some()) {
            let by_path = id(time, agent, [change.path.as_bytes()]);
            let by_lines = changed_lines(objects, &change)?
                .map(|lines| id(time, agent, lines.iter().map(Vec::as_slice)));
            edits.push(Edit { change, by_path, by_lines });
        }
    }
    Ok(edits)
}

pub fn check(
    objects: &dyn Objects,
    history: &dyn History,
    patch: &Patch,
    edits: &[Edit],
) -> Result<Option<Reason>> {
    for edit in edits {
        let Some((landing, landed)) = earlier_landing(objects, history, patch, edit)? else { continue };
        let path = &edit.change.path;
        let now = match history.last_landing_on(path)?.and_then(|latest| latest.verdict.commit()) {
            Some(commit) => tree::lookup(objects, objects.commit(commit)?.tree, path)?,
            None => continue,
        };
        if let Some(other) = first_by_another(history, &landing, &landed)?
            && is_redone(objects, &landed, now, &edit.change)?
        {
            let message = format!(
                "your edit of {path} landed as {}, and {} by {} has since undone it",
                landing.proposal, other.proposal, other.agent
            );
            let next =
                "Drop that edit from your branch. To make it again on purpose, put it in a new commit.";
            let detail = [explain::describe(&landing), explain::describe(&other), next.into()].join("\n");
            return Ok(Some(Reason::new(Code::AlreadyLanded, message).with_detail(detail)));
        }
        // Trunk has this file, so the write would be dropped, and what the amend took out would stay.
        if edit.change == landed && landed.before.is_none() && now == landed.after {
            let message =
                format!("this rewrites a commit that has landed as {}, which added {path}", landing.proposal);
            let next =
                "A landing cannot be amended. Start from trunk, and put what is to change in a new commit.";
            return Ok(Some(
                Reason::new(Code::AlreadyLanded, message)
                    .with_detail(format!("{}\n{next}", explain::describe(&landing))),
            ));
        }
    }
    Ok(None)
}

/// The landing of an earlier version of the edit's commit, and what that did to the file.
fn earlier_landing(
    objects: &dyn Objects,
    history: &dyn History,
    patch: &Patch,
    edit: &Edit,
) -> Result<Option<(Outcome, Change)>> {
    for id in edit.ids() {
        let Some(landing) = history.landing_of(id)? else { continue };
        let Some(commit) = landing.verdict.commit() else { continue };
        let (old, new) = objects.trees_around(commit)?;
        if id == edit.by_path {
            let path = edit.change.path.clone();
            return Ok(Some((
                landing,
                Change {
                    before: tree::lookup(objects, old, &path)?,
                    after: tree::lookup(objects, new, &path)?,
                    path,
                },
            )));
        }
        // The same lines in a file that is still there were an edit of their own.
        for landed in tree::changes(objects, old, new)? {
            if tree::lookup(objects, patch.base_tree, &landed.path)?.is_none()
                && landed.before.is_some()
                && landed.after.is_some()
            {
                return Ok(Some((landing, landed)));
            }
        }
    }
    Ok(None)
}

/// The first landing by someone else on the file, after `landing`.
fn first_by_another(history: &dyn History, landing: &Outcome, landed: &Change) -> Result<Option<Outcome>> {
    let mut found = None;
    for later in history.landings_on(&landed.path) {
        match later? {
            later if later.proposal == landing.proposal => break,
            later if later.agent != landing.agent => found = Some(later),
            _ => {}
        }
    }
    Ok(found)
}

/// Whether `again` adds or removes a line as `landed` did, where the file as it is `now` has gone back on that.
fn is_redone(objects: &dyn Objects, landed: &Change, now: Option<Entry>, again: &Change) -> Result<bool> {
    let mode = |entry: Option<Entry>| entry.map(|entry| entry.mode);
    if mode(landed.before) != mode(landed.after)
        && mode(now) == mode(landed.before)
        && mode(again.after) == mode(landed.after)
    {
        return Ok(true);
    }
    let versions = [landed.before, landed.after, now, again.before, again.after]
        .map(|entry| text::content(objects, entry));
    let Some(versions) = versions.into_iter().collect::<Result<Option<Vec<_>>>>()? else {
        return Ok(now != landed.after && again.after == landed.after);
    };
    let mut counts = HashMap::<&[u8], [usize; 5]>::default();
    for (version, content) in versions.iter().enumerate() {
        text::lines(content).into_iter().for_each(|line| counts.entry(line).or_default()[version] += 1);
    }
    Ok(counts.values().any(|[before, after, now, old, new]| {
        after != before && [after.cmp(now), new.cmp(old)] == [after.cmp(before); 2]
    }))
}

/// Each changed line after its sign. Sorted, since a rebase may move them or cut them differently.
fn changed_lines(objects: &dyn Objects, change: &Change) -> Result<Option<Vec<Vec<u8>>>> {
    if change.before.is_none() || change.after.is_none() {
        return Ok(None);
    }
    let Some((before, after)) =
        text::content(objects, change.before)?.zip(text::content(objects, change.after)?)
    else {
        return Ok(None);
    };
    let (before, after) = (text::lines(&before), text::lines(&after));
    let hunks = text::hunks(&before, &after);
    let removed =
        hunks.iter().flat_map(|hunk| &before[hunk.before.clone()]).map(|line| [b"\0-", *line].concat());
    let added = hunks.iter().flat_map(|hunk| &after[hunk.after.clone()]).map(|line| [b"\0+", *line].concat());
    let mut lines: Vec<_> = removed.chain(added).collect();
    lines.sort_unstable();
    Ok(Some(lines))
}

fn id<'a>(time: u64, agent: &AgentName, parts: impl IntoIterator<Item = &'a [u8]>) -> EditId {
    let mut hasher = Sha256::new_with_prefix(format!("{agent} "));
    parts.into_iter().for_each(|part| hasher.update(part));
    EditId(time, hasher.finalize().first_chunk().map_or(0, |start| u64::from_le_bytes(*start)))
}
