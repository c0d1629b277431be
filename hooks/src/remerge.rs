//! Merges whole trees as git does, so an edit that both sides have made counts once. That is right for history which
//! has already happened: a merge that an agent's git has made, or upstream's commits.

use std::collections::BTreeMap;

use githost::tree::{self, Change, Finder};
use githost::{Entry, Kind, ObjectId, Overlay, RepoPath, Result};

use crate::renames::renames;
use crate::text::{self, Piece};
use crate::writer::collisions;

pub struct Remerged {
    pub tree: ObjectId,
    /// Where the sides clash. There, trunk's stands.
    pub clashes: Vec<RepoPath>,
}

/// Merges the trees `trunk` and `other`, both made from `base`.
pub fn remerge(
    objects: &mut Overlay<'_>,
    base: ObjectId,
    trunk: ObjectId,
    other: ObjectId,
) -> Result<Remerged> {
    if trunk == base {
        return Ok(Remerged { tree: other, clashes: Vec::new() });
    }
    merge_onto(objects, base, trunk, other)
}

/// As [`remerge`], and also where trunk has not moved, names that it cannot have side by side clash.
pub fn merge_onto(
    objects: &mut Overlay<'_>,
    base: ObjectId,
    trunk: ObjectId,
    other: ObjectId,
) -> Result<Remerged> {
    let mut clashes = Vec::new();
    if other == base || trunk == other {
        return Ok(Remerged { tree: trunk, clashes });
    }
    let changes = tree::changes(objects, base, other)?;
    let mut finder = Finder::new(objects);
    let on_trunk = changes
        .iter()
        .map(|change| Ok(finder.lookup(trunk, &change.path)?.filter(|entry| !entry.is_folder())));
    let on_trunk = on_trunk.collect::<Result<Vec<_>>>()?;
    // A file that both have taken away may have been moved.
    let contested = || {
        changes
            .iter()
            .zip(&on_trunk)
            .filter(|(change, now)| **now != change.before && (**now != change.after || now.is_none()))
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
    let moved_by_both =
        |path| own_renames.iter().any(|(from, to)| to == path && trunk_renames.get(from) == Some(to));
    for (Change { path, before, after }, _) in
        contested().filter(|(change, _)| change.before.is_some() || !moved_by_both(&change.path))
    {
        let (trunk_path, own_path) =
            (trunk_renames.get(path).unwrap_or(path), own_renames.get(path).unwrap_or(path));
        let theirs = tree::lookup(objects, trunk, trunk_path)?;
        let ours = if own_path == path { *after } else { tree::lookup(objects, other, own_path)? };
        let has_one_name = trunk_path == path || own_path == path || trunk_path == own_path;
        let is_clean = match (*before, theirs, ours) {
            (_, None, None) => true,
            (Some(before), Some(theirs), Some(ours)) if has_one_name => {
                let (merged, is_clean) = merge_file(objects, before, theirs, ours)?;
                edits.insert(trunk_path.clone(), None);
                edits.insert(if own_path == path { trunk_path } else { own_path }.clone(), Some(merged));
                is_clean
            }
            _ => {
                edits.remove(own_path);
                false
            }
        };
        clashes.extend([path, trunk_path, own_path].into_iter().filter(|_| !is_clean).cloned());
    }
    loop {
        let merged = tree::edit(objects, trunk, edits.iter().map(|(path, entry)| (path, *entry)))?;
        let Some(collision) = collisions::find(objects, trunk, merged)? else {
            clashes.sort();
            clashes.dedup();
            return Ok(Remerged { tree: merged, clashes });
        };
        let collides =
            |path: &RepoPath, _: &mut _| *path == collision.added || path.below(&collision.added).is_some();
        clashes.extend(edits.extract_if(.., collides).map(|(path, _)| path));
    }
}

/// Also says whether the two merge cleanly.
fn merge_file(objects: &mut Overlay<'_>, before: Entry, theirs: Entry, ours: Entry) -> Result<(Entry, bool)> {
    let mode = if theirs.mode == before.mode { ours.mode } else { theirs.mode };
    if theirs == before || ours == before || theirs == ours {
        return Ok((if theirs == before { ours } else { theirs }, true));
    } else if [before, theirs, ours].iter().all(|entry| entry.is_file())
        && (theirs.id == before.id || ours.id == before.id)
    {
        return Ok((Entry { mode, id: if theirs.id == before.id { ours.id } else { theirs.id } }, true));
    }
    let [base, trunk, other] = [before, theirs, ours].map(|entry| text::content(objects, Some(entry)));
    let (Some(base), Some(trunk), Some(other)) = (base?, trunk?, other?) else { return Ok((theirs, false)) };
    let (mut merged, mut is_clean) = (Vec::new(), true);
    for piece in text::pieces(&base, &trunk, &other) {
        merged.extend(match piece {
            Piece::Clean(lines) => lines,
            Piece::Contested { trunk, change, .. } => {
                is_clean &= trunk == change;
                trunk
            }
        });
    }
    Ok((Entry { mode, id: objects.write(Kind::Blob, merged.concat(), Some(theirs.id))? }, is_clean))
}
