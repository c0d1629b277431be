//! Chooses the objects of a pack. The cost follows what changed, not the size of the trees.

use super::Negotiation;
use crate::wire::Session;
use crate::{Entry, IdSet, Kind, ObjectId, Objects, Result, history, tree};

#[derive(Default)]
pub struct Selection {
    pub objects: IdSet,
    /// Earlier versions of those objects, which the client has.
    pub replaced: IdSet,
}

pub fn select<S: Session>(negotiation: &Negotiation<S>, includes_tags: bool) -> Result<Selection> {
    let objects = &*negotiation.session.repository().layers();
    let mut selection = Selection::default();
    let (mut commits, mut trees) = (Vec::new(), Vec::new());
    for want in &negotiation.wants {
        let (tags, target) = objects.peel(*want)?;
        selection.objects.extend(tags);
        match objects.kind_of(target)? {
            Some(Kind::Commit) => commits.push(target),
            Some(Kind::Tree) => trees.push(target),
            _ => selection.objects.extend([target]),
        }
    }

    let haves: Vec<_> = negotiation.common.iter().copied().collect();
    for id in history::between(objects, &haves, &commits)? {
        let commit = objects.commit(id)?;
        let parents = commit.parents.iter().map(|parent| Ok(objects.commit(*parent)?.tree));
        selection.objects.insert(id);
        selection.add_tree(objects, commit.tree, parents.collect::<Result<_>>()?)?;
    }
    for id in trees {
        selection.add_tree(objects, id, Vec::new())?;
    }

    if includes_tags {
        for (_, id) in negotiation.session.visible_refs().into_iter().filter(|(name, _)| name.is_tag()) {
            let (tags, target) = objects.peel(id)?;
            if selection.objects.contains(&target) {
                selection.objects.extend(tags);
            }
        }
    }
    Ok(selection)
}

impl Selection {
    /// Adds the tree `id`, given that the client will have all of the trees `olds`.
    fn add_tree(&mut self, objects: &dyn Objects, id: ObjectId, olds: Vec<ObjectId>) -> Result<()> {
        let mut pending = vec![(id, olds)];
        while let Some((id, olds)) = pending.pop() {
            if !self.add(id, &olds) {
                continue;
            }
            // The empty tree is read without being looked up, and has nothing in it.
            let new = objects.tree(id)?;
            let first = objects.tree(olds.first().copied().unwrap_or(ObjectId::EMPTY_TREE))?;
            let others = olds.iter().skip(1).map(|old| objects.tree(*old)).collect::<Result<Vec<_>>>()?;
            for difference in tree::differences(&first, &new)? {
                let Some(entry) = difference.after.filter(|entry| entry.mode.kind().is_some()) else {
                    continue;
                };
                let mut olds = Vec::from_iter(difference.before);
                for other in &others {
                    olds.extend(other.child(difference.name)?);
                }
                let is_alike = |old: &Entry| old.mode.kind() == entry.mode.kind();
                let olds: Vec<_> = olds.into_iter().filter(is_alike).map(|old| old.id).collect();
                if entry.is_folder() {
                    pending.push((entry.id, olds));
                } else {
                    self.add(entry.id, &olds);
                }
            }
        }
        Ok(())
    }

    /// Adds `id`, which replaces `olds`, unless the client will have it anyway.
    fn add(&mut self, id: ObjectId, olds: &[ObjectId]) -> bool {
        self.replaced.extend(olds.iter().filter(|old| !self.objects.contains(*old)));
        !self.replaced.contains(&id) && self.objects.insert(id)
    }
}
