//! Checks that received objects link only to objects that exist, and are of the right kind.
//!
//! Commits are checked after their parents, and a tree only where it differs from the first
//! parent's, so the cost follows the size of the change. That also finds each object's predecessor.

use config::limits;

use super::Borrowed;
use super::fsck::{self, Strictness};
use crate::object::Tag;
use crate::{Additions, Error, IdSet, Kind, ObjectId, Objects, Overlay, Result, history, tree};

/// `bases` are the stored objects that deltas were based on.
pub fn check(
    objects: Overlay<'_>,
    bases: IdSet,
    tips: &[ObjectId],
    strictness: Strictness,
) -> Result<(Additions, Borrowed)> {
    let packed = objects.added.packs.iter().flat_map(|staged| staged.pack.entries().map(|(id, _)| id));
    let received: Vec<_> =
        objects.added.objects.keys().copied().chain(packed).filter(|id| !bases.contains(id)).collect();
    let (checked, borrowed, seen, linked, replaced) = Default::default();
    let mut checker = Checker { objects, bases, strictness, checked, borrowed, seen, linked, replaced };
    // Objects that no tip reaches are stored all the same, so they are held to the same rules.
    for id in tips.iter().chain(&received) {
        checker.root(*id)?;
    }
    checker.borrowed.others.extend(checker.bases.difference(&checker.seen));
    Ok((checker.objects.into_additions(), checker.borrowed))
}

struct Checker<'a> {
    objects: Overlay<'a>,
    bases: IdSet,
    strictness: Strictness,
    checked: IdSet,
    borrowed: Borrowed,
    /// Objects that stand in the trees of borrowed commits, or came with the push.
    seen: IdSet,
    /// For the commit at hand: the stored objects that it newly links to, and what its parent had instead.
    linked: Vec<ObjectId>,
    replaced: Vec<ObjectId>,
}

impl Checker<'_> {
    fn root(&mut self, id: ObjectId) -> Result<()> {
        if self.checked.contains(&id) {
            return Ok(());
        }
        let (tags, target) = self.objects.peel(id)?;
        for id in tags {
            let tag = Tag::parse(id, &self.objects.read(id, Kind::Tag)?)?;
            self.expect(tag.target, tag.target_kind)?;
            self.judge(Kind::Tag, id, tag.fault)?;
            self.link(id);
        }
        match self.objects.kind_of(target)?.ok_or_else(|| missing(target))? {
            Kind::Commit => self.commits(target)?,
            Kind::Tree => self.tree(target, ObjectId::EMPTY_TREE, 0)?,
            Kind::Blob | Kind::Tag => self.link(target),
        }
        self.settle_links();
        Ok(())
    }

    fn link(&mut self, id: ObjectId) {
        if !self.was_sent(id) {
            self.linked.push(id);
        }
    }

    /// A file that only moves is among what the parent had, and needs no further proof.
    fn settle_links(&mut self) {
        self.seen.extend(self.replaced.drain(..).filter(|id| !self.borrowed.others.contains(id)));
        self.borrowed.others.extend(self.linked.drain(..).filter(|id| !self.seen.contains(id)));
    }

    fn commits(&mut self, tip: ObjectId) -> Result<()> {
        let new = history::parents_first([tip], |id| {
            self.expect(id, Kind::Commit)?;
            if !self.was_sent(id) && self.checked.insert(id) {
                self.borrowed.commits.push(id);
                self.seen.insert(id);
            }
            self.is_unchecked(id).then(|| Ok::<_, Error>(self.objects.commit(id)?.parents)).transpose()
        })?;
        for id in new {
            let commit = self.objects.commit(id)?;
            self.judge(Kind::Commit, id, commit.fault())?;
            let parent = commit.parents.first().map(|parent| self.objects.commit(*parent)).transpose()?;
            self.tree(commit.tree, parent.map_or(ObjectId::EMPTY_TREE, |parent| parent.tree), 0)?;
            self.settle_links();
        }
        Ok(())
    }

    /// Checks the tree `id`, given that all of the tree `old` is sound.
    fn tree(&mut self, id: ObjectId, old: ObjectId, depth: usize) -> Result<()> {
        self.expect(id, Kind::Tree)?;
        self.link(id);
        self.replaced.push(old);
        if !self.is_unchecked(id) {
            return Ok(());
        }
        if depth > limits::TREE_DEPTH {
            return Err(Error::invalid(format!("folders are nested over {} deep", limits::TREE_DEPTH)));
        }
        self.set_predecessor(id, Some(old));
        let (old, new) = (self.objects.tree(old)?, self.objects.tree(id)?);
        self.judge(Kind::Tree, id, fsck::tree(&new)?)?;
        for difference in tree::differences(&old, &new)? {
            // A submodule's id is only a name, which proves nothing.
            self.replaced.extend(difference.before.filter(|old| old.mode.kind().is_some()).map(|old| old.id));
            let Some(entry) = difference.after else { continue };
            if let Some((old, new)) = difference.subtrees() {
                self.tree(new, old, depth + 1)?;
            } else if entry.mode.kind().is_some() {
                self.expect(entry.id, Kind::Blob)?;
                self.set_predecessor(entry.id, difference.before.map(|before| before.id));
                self.checked.insert(entry.id);
                self.link(entry.id);
            }
            let fault = fsck::entry_fault(&self.objects, difference.name, entry)?;
            self.judge(Kind::Tree, id, fault)?;
        }
        Ok(())
    }

    /// Whether `id` came with this push and has yet to be checked.
    fn is_unchecked(&self, id: ObjectId) -> bool {
        !self.checked.contains(&id) && self.was_sent(id)
    }

    fn was_sent(&self, id: ObjectId) -> bool {
        self.objects.added.holds(id) && !self.bases.contains(&id)
    }

    fn expect(&self, id: ObjectId, kind: Kind) -> Result<()> {
        match self.objects.kind_of(id)? {
            Some(found) if found == kind => Ok(()),
            Some(found) => Err(Error::invalid(format!("{id} is a {found}, but is used as a {kind}"))),
            None => Err(missing(id)),
        }
    }

    /// Marks `id` checked, unless it has a `fault` that is neither forgiven nor already stored.
    fn judge(&mut self, kind: Kind, id: ObjectId, fault: Option<&str>) -> Result<()> {
        if let Some(fault) = fault
            && self.strictness == Strictness::New
            && self.objects.below().kind_of(id)?.is_none()
        {
            return Err(Error::invalid(format!("{kind} {id} fails `git fsck --strict`: {fault}")));
        }
        self.checked.insert(id);
        Ok(())
    }

    fn set_predecessor(&mut self, id: ObjectId, predecessor: Option<ObjectId>) {
        if let Some(new) = self.objects.added.objects.get_mut(&id) {
            new.predecessor = predecessor;
        }
    }
}

pub fn missing(id: ObjectId) -> Error {
    Error::invalid(format!(
        "the push needs object {id}, which neither it nor the server has; from a shallow clone, \
         run `git fetch --unshallow` first"
    ))
}
