use std::collections::BTreeMap;

use super::Repository;
use super::repository::refs_under;
use crate::{ObjectId, Overlay, RefName};

/// What the next frame will hold. Reads through it see its own writes; nobody else does.
pub struct Transaction<'a> {
    repository: &'a Repository,
    pub objects: Overlay<'a>,
    pub(super) refs: BTreeMap<RefName, Option<ObjectId>>,
    /// Stored for the store's owner, and given back on recovery.
    pub events: Vec<u8>,
}

impl<'a> Transaction<'a> {
    pub fn new(repository: &'a Repository) -> Self {
        Self { repository, objects: Overlay::new(repository), refs: BTreeMap::new(), events: Vec::new() }
    }

    pub fn repository(&self) -> &Repository {
        self.repository
    }

    pub fn target_of(&self, name: &str) -> Option<ObjectId> {
        self.refs.get(name).copied().unwrap_or_else(|| self.repository.0.refs.read().get(name).copied())
    }

    /// Moves, creates or deletes a ref. A new one must have no [`Self::obstacle_to`].
    pub fn set_ref(&mut self, name: &RefName, target: Option<ObjectId>) {
        if target == self.repository.target_of(name) {
            self.refs.remove(name);
        } else {
            self.refs.insert(name.clone(), target);
        }
    }

    /// A ref that cannot exist beside `name`, as a file cannot beside a folder of the same name.
    pub fn obstacle_to(&self, name: &RefName) -> Option<String> {
        let name = name.as_str();
        let mut above = name.match_indices('/').map(|(slash, _)| &name[..slash]);
        if let Some(above) = above.find(|above| self.target_of(above).is_some()) {
            return Some(above.to_owned());
        }
        let (folder, stored) = (format!("{name}/"), self.repository.0.refs.read());
        let staged =
            refs_under(&self.refs, &folder).filter(|(_, target)| target.is_some()).map(|(name, _)| name);
        let kept =
            refs_under(&stored, &folder).map(|(name, _)| name).filter(|name| !self.refs.contains_key(*name));
        staged.chain(kept).next().map(RefName::to_string)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.refs.is_empty() && self.events.is_empty()
    }
}
