//! Which objects a set of tips reaches: for a fetch, for a repack, and to tell what a client may see.

mod filter;
mod record;
mod shallow;

use std::collections::HashSet;

pub use filter::Filter;
pub(crate) use record::Reached;
pub use shallow::{Boundary, Deepen, Grafted};

use crate::{Entry, IdMap, IdSet, Kind, ObjectId, Objects, Result, history, tree};

/// The cost of making one follows what changed, not the size of the trees.
#[derive(Default)]
pub struct Selection {
    /// Each object, with the version that it replaces.
    pub objects: IdMap<Option<ObjectId>>,
    /// Earlier versions of those objects, which the `haves` reach.
    pub replaced: IdSet,
}

/// What `wants` reach and the commits `haves` do not, as far as `filter` lets it through. A want
/// other than a commit is always selected.
pub fn select(
    objects: &dyn Objects,
    wants: &[ObjectId],
    haves: &[ObjectId],
    filter: Filter,
) -> Result<Selection> {
    /// Of the client's commits, how many a commit with no parent to send is compared with.
    const COMPARED: usize = 4;
    let mut walk = Walk { objects, filter, selection: Selection::default(), entered: HashSet::new() };
    let mut commits = Vec::new();
    for want in wants {
        let (tags, target) = objects.peel(*want)?;
        walk.selection.objects.extend(tags.into_iter().map(|tag| (tag, None)));
        match objects.kind_of(target)? {
            Some(Kind::Commit) => commits.push(target),
            kind => {
                if kind == Some(Kind::Tree) {
                    walk.tree(target, Vec::new())?;
                }
                walk.selection.objects.entry(target).or_default();
            }
        }
    }
    for id in history::between(objects, haves, &commits)? {
        let commit = objects.commit(id)?;
        if filter.admits(Kind::Commit, 0) || commits.contains(&id) {
            walk.selection.objects.insert(id, None);
        }
        let earlier =
            if commit.parents.is_empty() { &haves[..haves.len().min(COMPARED)] } else { &commit.parents };
        let olds = earlier.iter().map(|id| Ok(objects.commit(*id)?.tree));
        walk.tree(commit.tree, olds.collect::<Result<_>>()?)?;
    }
    Ok(walk.selection)
}

struct Walk<'a> {
    objects: &'a dyn Objects,
    filter: Filter,
    selection: Selection,
    /// Under a filter on depth or kind, being selected does not tell whether a tree was looked into.
    entered: HashSet<(ObjectId, u64)>,
}

impl Walk<'_> {
    /// Adds the tree `id`, given that the client will have all of the trees `olds`.
    fn tree(&mut self, id: ObjectId, olds: Vec<ObjectId>) -> Result<()> {
        let mut pending = vec![(id, olds, 0)];
        while let Some((id, olds, depth)) = pending.pop() {
            let is_added = self.filter.admits(Kind::Tree, depth) && self.add(id, &olds);
            let is_new = if self.filter.omits_trees() {
                !olds.contains(&id) && self.entered.insert((id, depth))
            } else {
                is_added
            };
            if !is_new || !self.filter.reaches(depth + 1) {
                continue;
            }
            // The empty tree is read without being looked up, and has nothing in it.
            let new = self.objects.tree(id)?;
            let first = self.objects.tree(olds.first().copied().unwrap_or(ObjectId::EMPTY_TREE))?;
            let others =
                olds.iter().skip(1).map(|old| self.objects.tree(*old)).collect::<Result<Vec<_>>>()?;
            for difference in tree::differences(&first, &new)? {
                let is_wanted = |entry: &Entry| {
                    entry.is_folder()
                        || (entry.mode.kind().is_some() && self.filter.admits(Kind::Blob, depth + 1))
                };
                let Some(entry) = difference.after.filter(is_wanted) else { continue };
                let mut olds = Vec::from_iter(difference.before);
                for other in &others {
                    olds.extend(other.child(difference.name)?);
                }
                let is_alike = |old: &Entry| old.mode.kind() == entry.mode.kind();
                let olds: Vec<_> = olds.into_iter().filter(is_alike).map(|old| old.id).collect();
                if entry.is_folder() {
                    pending.push((entry.id, olds, depth + 1));
                } else if self.filter.admits_size(|| self.objects.size_of(entry.id))? {
                    self.add(entry.id, &olds);
                }
            }
        }
        Ok(())
    }

    /// Adds `id`, which replaces `olds`, unless the client will have it anyway.
    fn add(&mut self, id: ObjectId, olds: &[ObjectId]) -> bool {
        let Selection { objects, replaced } = &mut self.selection;
        replaced.extend(olds.iter().filter(|old| !objects.contains_key(*old)));
        !replaced.contains(&id)
            && !objects.contains_key(&id)
            && objects.insert(id, olds.first().copied()).is_none()
    }
}
