//! The code map's part of an index.

use std::sync::Arc;

use codemap::{CodeMap, Shelf, Writes};
use githost::tree::Change;
use githost::{Objects, Result};

use super::Index;

/// No other key of an index starts with this.
const PREFIX: &[u8] = b"m";

impl Index {
    /// The map of the last tip that is durable.
    pub fn code_map(&self) -> Result<CodeMap> {
        CodeMap::open(
            Arc::new(Self::new(self.database.clone(), self.tree.clone(), self.outlines.clone())),
            self.outlines.clone(),
        )
    }

    /// Parses the files of a change now, so that the colony's thread need not.
    pub fn warm(&self, objects: &dyn Objects, writes: &[Change]) {
        self.outlines.warm(
            objects,
            writes.iter().flat_map(|write| [(&write.path, write.before), (&write.path, write.after)]),
        );
    }
}

impl Shelf for Index {
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        Ok(self.database.check(self.tree.get([PREFIX, key].concat()))?.map(|value| value.to_vec()))
    }

    fn starting_with(&self, prefix: &[u8]) -> Result<Vec<(Vec<u8>, Vec<u8>)>> {
        let entries = self.tree.scan_prefix([PREFIX, prefix].concat());
        entries
            .map(|entry| {
                self.database.check(entry).map(|(key, value)| (key[PREFIX.len()..].to_vec(), value.to_vec()))
            })
            .collect()
    }

    fn write(&self, writes: Writes) -> Result<()> {
        let mut batch = sled::Batch::default();
        for (key, value) in writes {
            match value {
                Some(value) => batch.insert([PREFIX, &key].concat(), value),
                None => batch.remove([PREFIX, &key].concat()),
            }
        }
        self.database.check(self.tree.apply_batch(batch))
    }
}
