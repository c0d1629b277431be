//! Checks that received objects link only to objects that exist, and are of the right kind.
//!
//! Commits are checked after their parents, and a tree only where it differs from the first
//! parent's, so the cost follows the size of the change. That also finds each object's predecessor.

use config::limits;

use super::MayUse;
use super::fsck::{self, Strictness};
use crate::object::Tag;
use crate::{Additions, Error, IdSet, Kind, ObjectId, Objects, Overlay, Result, history, tree};

/// `may_use` says whether the pusher may build on a stored commit that it has not sent.
pub fn check(
    objects: Overlay<'_>,
    tips: &[ObjectId],
    strictness: Strictness,
    may_use: MayUse<'_>,
) -> Result<Additions> {
    let packed = objects.added.packs.iter().flat_map(|staged| staged.pack.entries().map(|(id, _)| id));
    let received: Vec<_> = objects.added.objects.keys().copied().chain(packed).collect();
    let mut checker = Checker { objects, strictness, may_use, checked: IdSet::default() };
    // Objects that no tip reaches are stored all the same, so they are held to the same rules.
    for id in tips.iter().chain(&received) {
        checker.root(*id)?;
    }
    Ok(checker.objects.into_additions())
}

struct Checker<'a> {
    objects: Overlay<'a>,
    strictness: Strictness,
    may_use: MayUse<'a>,
    checked: IdSet,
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
        }
        match self.objects.kind_of(target)?.ok_or_else(|| missing(target))? {
            Kind::Commit => self.commits(target),
            Kind::Tree => self.tree(target, ObjectId::EMPTY_TREE, 0),
            Kind::Blob | Kind::Tag => Ok(()),
        }
    }

    fn commits(&mut self, tip: ObjectId) -> Result<()> {
        let new = history::parents_first([tip], |id| {
            self.expect(id, Kind::Commit)?;
            if !self.objects.added.holds(id) && self.checked.insert(id) && !(self.may_use)(id)? {
                return Err(missing(id));
            }
            self.is_unchecked(id).then(|| Ok(self.objects.commit(id)?.parents)).transpose()
        })?;
        for id in new {
            let commit = self.objects.commit(id)?;
            self.judge(Kind::Commit, id, commit.fault())?;
            let parent = commit.parents.first().map(|parent| self.objects.commit(*parent)).transpose()?;
            self.tree(commit.tree, parent.map_or(ObjectId::EMPTY_TREE, |parent| parent.tree), 0)?;
        }
        Ok(())
    }

    /// Checks the tree `id`, given that all of the tree `old` is sound.
    fn tree(&mut self, id: ObjectId, old: ObjectId, depth: usize) -> Result<()> {
        self.expect(id, Kind::Tree)?;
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
            let Some(entry) = difference.after else { continue };
            if let Some((old, new)) = difference.subtrees() {
                self.tree(new, old, depth + 1)?;
            } else if entry.mode.kind().is_some() {
                self.expect(entry.id, Kind::Blob)?;
                self.set_predecessor(entry.id, difference.before.map(|before| before.id));
                self.checked.insert(entry.id);
            }
            let fault = fsck::entry_fault(&self.objects, difference.name, entry)?;
            self.judge(Kind::Tree, id, fault)?;
        }
        Ok(())
    }

    /// Whether `id` came with this push and has yet to be checked.
    fn is_unchecked(&self, id: ObjectId) -> bool {
        !self.checked.contains(&id) && self.objects.added.holds(id)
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

fn missing(id: ObjectId) -> Error {
    Error::invalid(format!(
        "the push needs object {id}, which neither it nor the server has; from a shallow clone, \
         run `git fetch --unshallow` first"
    ))
}
