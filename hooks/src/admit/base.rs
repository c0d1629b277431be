//! What a head was made from.
//!
//! A landing is a new commit, so a head that has landed is not an ancestor of trunk. Were the base
//! only the newest trunk ancestor, an agent that keeps committing on its branch would propose its
//! landed work again, and bring back whatever others have since undone.

use colony::{Dated, Outcome, TrunkPoint};
use config::limits;
use githost::tree::{self, Change};
use githost::{Commit, Entry, Error, IdMap, Kind, ObjectId, Objects, Overlay, Result, history};

use crate::History;
use crate::text::{self, OnClash};
use crate::writer::collisions;

pub struct Base {
    /// The head's newest ancestor on trunk.
    pub point: TrunkPoint,
    /// Its tree, merged with every ancestor that is the head of a landed proposal.
    pub tree: ObjectId,
    /// The rest of the head's history, each commit after its parents.
    pub unlanded: Vec<Commit>,
}

pub fn find(objects: &mut Overlay<'_>, history: &dyn History, head: ObjectId) -> Result<Base> {
    let (mut on_trunk, mut landed, mut unlanded) =
        (Vec::new(), Vec::<(Outcome, ObjectId)>::new(), IdMap::default());
    let order = history::parents_first([head], |id| {
        let commit = objects.commit(id)?;
        if let Some(position) = history.position_of(Dated::from(&commit))? {
            on_trunk.push(TrunkPoint { commit: id, position });
        } else if let Some(outcome) = history.absorbed(Dated::from(&commit))? {
            on_trunk.push(outcome.base);
            landed.push((outcome, commit.tree));
        } else if unlanded.len() < limits::PROPOSAL_COMMITS {
            return Ok(Some(unlanded.entry(id).or_insert(commit).parents.clone()));
        } else {
            let limit = limits::PROPOSAL_COMMITS;
            return Err(Error::Invalid(format!(
                "a proposal has at most {limit} commits that are not on trunk"
            )));
        }
        Ok(None)
    })?;

    let point = newest(objects, &on_trunk)?;
    let mut tree = objects.commit(point.commit)?.tree;
    landed.sort_by_key(|(outcome, _)| std::cmp::Reverse(outcome.proposal));
    for (outcome, head_tree) in landed {
        tree = merge_preferring(objects, objects.commit(outcome.base.commit)?.tree, tree, head_tree)?;
    }
    Ok(Base { point, tree, unlanded: order.iter().filter_map(|id| unlanded.swap_remove(id)).collect() })
}

/// The point that descends from all the others.
fn newest(objects: &dyn Objects, points: &[TrunkPoint]) -> Result<TrunkPoint> {
    let Some(&last) = points.iter().max_by_key(|point| point.position) else {
        return Err(Error::Invalid(
            "these commits share no history with trunk; clone the colony and make the change there".into(),
        ));
    };
    if last.position > 0 || points.iter().all(|point| *point == last) {
        return Ok(last);
    }
    // Seeded history has no positions, and may fork.
    let commits: Vec<_> = points.iter().map(|point| point.commit).collect();
    for point in points {
        if history::between(objects, &[point.commit], &commits)?.is_empty() {
            return Ok(*point);
        }
    }
    Err(Error::Invalid("these commits join separate old lines of trunk; rebase them onto its tip".into()))
}

/// Merges the trees `trunk` and `other`, as the agent's git did. Where they clash, trunk's side stands.
fn merge_preferring(
    objects: &mut Overlay<'_>,
    base: ObjectId,
    trunk: ObjectId,
    other: ObjectId,
) -> Result<ObjectId> {
    if trunk == base {
        return Ok(other);
    }
    let mut edits = Vec::new();
    for Change { path, before, after } in tree::changes(objects, base, other)? {
        let current = tree::lookup(objects, trunk, &path)?;
        let merged = match (before, current, after) {
            _ if current.filter(|entry| !entry.is_folder()) == before => after,
            (Some(before), Some(current), Some(after)) if current != after => {
                Some(merge_file(objects, before, current, after)?)
            }
            _ => continue,
        };
        edits.push(Change { path, before: current, after: merged });
    }
    loop {
        let merged = tree::edit(objects, trunk, edits.iter().map(|edit| (&edit.path, edit.after)))?;
        let Some(collision) = collisions::find(objects, trunk, merged)? else { return Ok(merged) };
        edits.retain(|edit| edit.path != collision.added && edit.path.below(&collision.added).is_none());
    }
}

fn merge_file(objects: &mut Overlay<'_>, before: Entry, current: Entry, after: Entry) -> Result<Entry> {
    let [base, trunk, other] = [before, current, after].map(|entry| text::content(objects, Some(entry)));
    let (Some(base), Some(trunk), Some(other)) = (base?, trunk?, other?) else { return Ok(current) };
    let Ok(merged) = text::merge(&base, &trunk, &other, OnClash::TakeTrunk) else { return Ok(current) };
    let mode = if current.mode == before.mode { after.mode } else { current.mode };
    Ok(Entry { mode, id: objects.write(Kind::Blob, merged.text, Some(current.id))? })
}
