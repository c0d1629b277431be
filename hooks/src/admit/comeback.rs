//! Catches a landed edit that someone else has undone, when a rebase or an amend brings it back
//! under a new commit id.

use colony::{AgentName, Code, EditId, Patch, Reason};
use foldhash::HashMap;
use githost::tree::{self, Change};
use githost::{Commit, Entry, ObjectId, Objects, Result};
use sha2::{Digest, Sha256};

use crate::{History, explain, text};

/// One commit's change to one file.
pub struct Edit {
    pub id: EditId,
    change: Change,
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
        let parent = objects.commit(parent)?;
        let is_whole_patch = parent.tree == patch.base_tree && commit.id == patch.head.1;
        let changes = if is_whole_patch {
            patch.writes.clone()
        } else {
            tree::changes(objects, parent.tree, commit.tree)?
        };
        for change in changes {
            if patch.writes.binary_search_by(|write| write.path.cmp(&change.path)).is_ok() {
                edits.push(Edit {
                    id: EditId(commit.author().time(), digest(objects, agent, &change)?),
                    change,
                });
            }
        }
    }
    Ok(edits)
}

pub fn check(
    objects: &dyn Objects,
    history: &dyn History,
    agent: &AgentName,
    edits: &[Edit],
) -> Result<Option<Reason>> {
    for Edit { id, change } in edits {
        let Some(landing) = history.landing_of(*id)? else { continue };
        let since = history.landings_on(&change.path);
        let mut since =
            since.take_while(|later| !later.as_ref().is_ok_and(|later| later.proposal == landing.proposal));
        let Some(other) =
            since.find(|later| !later.as_ref().is_ok_and(|later| later.agent == *agent)).transpose()?
        else {
            continue;
        };
        let Some(commit) = landing.verdict.commit() else { continue };
        let landed = objects.commit(commit)?;
        let at = |root| tree::lookup(objects, root, &change.path);
        let as_landed = Change {
            path: change.path.clone(),
            before: at(objects.commit(landed.parents[0])?.tree)?,
            after: at(landed.tree)?,
        };
        let latest = history
            .last_landing_on(&change.path)?
            .and_then(|latest| latest.verdict.commit())
            .unwrap_or(commit);
        if is_undone(objects, &as_landed, at(objects.commit(latest)?.tree)?)? {
            let message = format!(
                "your edit of {} landed as {}, and {} by {} has since undone it",
                change.path, landing.proposal, other.proposal, other.agent
            );
            let detail = format!(
                "{}\n{}\nDrop that edit from your branch. To make it again on purpose, put it in a new commit.",
                explain::describe(&landing),
                explain::describe(&other)
            );
            return Ok(Some(Reason::new(Code::AlreadyLanded, message).with_detail(detail)));
        }
    }
    Ok(None)
}

/// Whether the file, as it is `now`, has lost a line that `landed` added or regained one that it removed.
fn is_undone(objects: &dyn Objects, landed: &Change, now: Option<Entry>) -> Result<bool> {
    let [before, after, current] =
        [landed.before, landed.after, now].map(|entry| text::content(objects, entry));
    let mode = |entry: Option<Entry>| entry.map(|entry| entry.mode);
    let (Some(before), Some(after), Some(current)) = (before?, after?, current?) else {
        return Ok(now != landed.after);
    };
    let mut counts = HashMap::<&[u8], [usize; 3]>::default();
    for (version, content) in [&before, &after, &current].into_iter().enumerate() {
        text::lines(content).into_iter().for_each(|line| counts.entry(line).or_default()[version] += 1);
    }
    let went_back =
        |[before, after, now]: &[usize; 3]| after != before && after.cmp(before) == after.cmp(now);
    Ok(now != landed.after
        && (now == landed.before
            || (mode(landed.before) != mode(landed.after) && mode(now) != mode(landed.after))
            || counts.values().any(went_back)))
}

/// Covers the changed lines but not where they stand, which a rebase may change.
fn digest(objects: &dyn Objects, agent: &AgentName, change: &Change) -> Result<u64> {
    let mut hasher = Sha256::new();
    hasher.update([agent.as_str().as_bytes(), b"\0", change.path.as_bytes(), b"\0"].concat());
    let texts = match (change.before, change.after) {
        (Some(_), Some(_)) => {
            text::content(objects, change.before)?.zip(text::content(objects, change.after)?)
        }
        _ => None,
    };
    match texts {
        Some((before, after)) => {
            let (before, after) = (text::lines(&before), text::lines(&after));
            let hunks = text::hunks(&before, &after);
            let removed =
                hunks.iter().flat_map(|hunk| &before[hunk.before.clone()]).map(|line| (b'-', *line));
            let added = hunks.iter().flat_map(|hunk| &after[hunk.after.clone()]).map(|line| (b'+', *line));
            // Sorted, since the same insertion can be cut at another line in a changed file.
            let mut lines: Vec<_> = removed.chain(added).collect();
            lines.sort_unstable();
            for (sign, line) in lines {
                hasher.update([sign]);
                hasher.update(line);
            }
        }
        None => hasher.update(change.after.map_or(ObjectId::NULL, |after| after.id).as_bytes()),
    }
    Ok(hasher.finalize().first_chunk().map_or(0, |start| u64::from_le_bytes(*start)))
}
