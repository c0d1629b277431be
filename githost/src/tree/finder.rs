use bytes::Bytes;
use foldhash::HashMap;

use super::Entry;
use crate::{IdMap, ObjectId, Objects, RepoPath, Result};

/// How often a folder is scanned before an index of it pays.
const SCANS: u8 = 8;

/// Looks up many paths, in time that does not multiply their number by the width of their folders.
pub struct Finder<'a> {
    objects: &'a dyn Objects,
    folders: IdMap<Folder>,
}

enum Folder {
    Scanned(super::Tree, u8),
    Indexed(HashMap<Bytes, Entry>),
}

impl<'a> Finder<'a> {
    pub fn new(objects: &'a dyn Objects) -> Self {
        Self { objects, folders: IdMap::default() }
    }

    /// What stands at `path` in the tree `root`.
    pub fn lookup(&mut self, root: ObjectId, path: &RepoPath) -> Result<Option<Entry>> {
        let mut found = Some(Entry::folder(root));
        for name in path.names() {
            let Some(folder) = found.filter(|entry| entry.is_folder()) else { return Ok(None) };
            found = self.child(folder.id, name)?;
        }
        Ok(found)
    }

    fn child(&mut self, id: ObjectId, name: &[u8]) -> Result<Option<Entry>> {
        let folder = match self.folders.entry(id) {
            indexmap::map::Entry::Occupied(known) => known.into_mut(),
            indexmap::map::Entry::Vacant(new) => new.insert(Folder::Scanned(self.objects.tree(id)?, 0)),
        };
        if let Folder::Scanned(tree, SCANS) = folder {
            let children = tree
                .children()
                .map(|child| child.map(|child| (tree.data.slice_ref(child.name), child.entry)));
            *folder = Folder::Indexed(children.collect::<Result<_>>()?);
        }
        match folder {
            Folder::Indexed(children) => Ok(children.get(name).copied()),
            Folder::Scanned(tree, scans) => {
                *scans += 1;
                tree.child(name)
            }
        }
    }
}
