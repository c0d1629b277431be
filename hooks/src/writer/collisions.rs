//! Finds paths that cannot stand side by side in a checkout: a file against a folder, or two names
//! that differ only in case.

use std::cmp::Ordering;

use bstr::ByteSlice;
use githost::{Entry, ObjectId, Objects, RepoPath, Result, tree};

pub struct Collision {
    pub added: RepoPath,
    /// What it collides with.
    pub other: (RepoPath, Entry),
}

/// A collision in the tree `new` that involves a name which the tree `old` lacks.
pub fn find(objects: &dyn Objects, old: ObjectId, new: ObjectId) -> Result<Option<Collision>> {
    let mut folders = vec![(RepoPath::default(), old, new)];
    while let Some((folder, old, new)) = folders.pop() {
        let (old, new) = (objects.tree(old)?, objects.tree(new)?);
        let mut added = Vec::new();
        for difference in tree::differences(&old, &new)? {
            let Some(entry) = difference.after else { continue };
            added.extend(difference.before.is_none().then_some((difference.name, entry)));
            folders.extend(difference.subtrees().map(|(old, new)| (folder.join(difference.name), old, new)));
        }
        added.sort_by(|left, right| compare_folded(left.0, right.0));
        for child in new.children().take_while(|_| !added.is_empty()) {
            let child = child?;
            let start = added.partition_point(|(name, _)| compare_folded(name, child.name).is_lt());
            let mut alike =
                added[start..].iter().take_while(|(name, _)| compare_folded(name, child.name).is_eq());
            if let Some((name, _)) = alike.find(|added| **added != (child.name, child.entry)) {
                return Ok(Some(Collision {
                    added: folder.join(name),
                    other: (folder.join(child.name), child.entry),
                }));
            }
        }
    }
    Ok(None)
}

fn compare_folded(left: &[u8], right: &[u8]) -> Ordering {
    let differs = |(left, right): &(&u8, &u8)| !left.is_ascii() || !left.eq_ignore_ascii_case(right);
    match left.iter().zip(right).find(differs) {
        None => return left.len().cmp(&right.len()),
        Some((left, right)) if left.is_ascii() && right.is_ascii() => {
            return left.to_ascii_lowercase().cmp(&right.to_ascii_lowercase());
        }
        Some(_) => {}
    }
    left.to_lowercase().cmp(&right.to_lowercase())
}
