//! Makes again, for working out a base, a merge that the agent's git has made. It never fails:
//! where the sides clash, trunk's stands.

use std::collections::BTreeMap;

use githost::tree::{self, Change, Finder};
use githost::{Entry, Kind, ObjectId, Overlay, RepoPath, Result};

use crate::renames::renames;
use crate::text::{self, OnClash};
use crate::writer::collisions;

/// Merges the trees `trunk` and `other`, both made from `base`.
pub fn remerge(
    objects: &mut Overlay<'_>,
    base: ObjectId,
    trunk: ObjectId,
    other: ObjectId,
) -> Result<ObjectId> {
    if trunk == base || other == base || trunk == other {
        return Ok(if trunk == base { other } else { trunk });
    }
    let changes = tree::changes(objects, base, other)?;
    let mut finder = Finder::new(objects);
    let on_trunk = changes
        .iter()
        .map(|change| Ok(finder.lookup(trunk, &change.path)?.filter(|entry| !entry.is_folder())));
    let on_trunk = on_trunk.collect::<Result<Vec<_>>>()?;
    let contested = || {
        changes.iter().zip(&on_trunk).filter(|(change, now)| **now != change.before && **now != change.after)
    };

    // Renames are looked for only if one could matter.
    let (mut trunk_renames, mut own_renames) = (BTreeMap::new(), BTreeMap::new());
    if contested().any(|(_, now)| now.is_none()) {
        trunk_renames = renames(objects, &tree::changes(objects, base, trunk)?)?;
    }
    if contested().any(|(change, _)| change.after.is_none()) {
        own_renames = renames(objects, &changes)?;
    }

    let uncontested = changes.iter().zip(&on_trunk).filter(|(change, now)| **now == change.before);
    let mut edits: BTreeMap<RepoPath, Option<Entry>> =
        uncontested.map(|(change, _)| (change.path.clone(), change.after)).collect();
    for (Change { path, before, after }, _) in contested() {
        let (trunk_path, own_path) =
            (trunk_renames.get(path).unwrap_or(path), own_renames.get(path).unwrap_or(path));
        let theirs = tree::lookup(objects, trunk, trunk_path)?;
        let ours = if own_path == path { *after } else { tree::lookup(objects, other, own_path)? };
        if let (Some(before), Some(theirs), Some(ours)) = (*before, theirs, ours) {
            let merged = merge_file(objects, before, theirs, ours)?;
            edits.insert(trunk_path.clone(), None);
            edits.insert(if own_path == path { trunk_path } else { own_path }.clone(), Some(merged));
        }
    }
    loop {
        let merged = tree::edit(objects, trunk, edits.iter().map(|(path, entry)| (path, *entry)))?;
        let Some(collision) = collisions::find(objects, trunk, merged)? else { return Ok(merged) };
        edits.retain(|path, _| *path != collision.added && path.below(&collision.added).is_none());
    }
}

fn merge_file(objects: &mut Overlay<'_>, before: Entry, theirs: Entry, ours: Entry) -> Result<Entry> {
    if theirs == before {
        return Ok(ours);
    }
    let [base, trunk, other] = [before, theirs, ours].map(|entry| text::content(objects, Some(entry)));
    let (Some(base), Some(trunk), Some(other)) = (base?, trunk?, other?) else { return Ok(theirs) };
    let Ok(merged) = text::merge(&base, &trunk, &other, OnClash::TakeTrunk) else { return Ok(theirs) };
    let mode = if theirs.mode == before.mode { ours.mode } else { theirs.mode };
    Ok(Entry { mode, id: objects.write(Kind::Blob, merged.text, Some(theirs.id))? })
}
