//! Gives a runner the files of its run, and no others.

use colony::Problem;
use config::limits;
use githost::store::{LargeFiles, Pointer};
use githost::{IdSet, Kind, Mode, ObjectId, Objects, Tree};

use super::protocol::{Assignment, Sent};

pub struct Supply<'a> {
    objects: &'a dyn Objects,
    large_files: &'a LargeFiles,
    /// The roots, and all that the trees which were sent name.
    allowed: IdSet,
    pointers: Vec<Pointer>,
}

impl<'a> Supply<'a> {
    pub fn new(assignment: &Assignment, objects: &'a dyn Objects, large_files: &'a LargeFiles) -> Self {
        Self { objects, large_files, allowed: assignment.roots().collect(), pointers: Vec::new() }
    }

    pub fn objects(&mut self, ids: &[ObjectId]) -> Result<Vec<Sent>, Problem> {
        let (mut sent, mut bytes) = (Vec::new(), 0);
        for &id in ids {
            if bytes >= limits::RUNNER_BATCH_BYTES {
                break;
            }
            let object = self
                .allowed
                .contains(&id)
                .then(|| self.objects.find(id))
                .transpose()?
                .flatten()
                .ok_or_else(outside)?;
            if object.kind == Kind::Tree {
                for child in Tree::new(id, object.data.clone()).children() {
                    self.allowed.extend(
                        Some(child?.entry)
                            .filter(|entry| entry.mode != Mode::Submodule)
                            .map(|entry| entry.id),
                    );
                }
            } else if object.data.len() < Pointer::MAX_BYTES as usize {
                self.pointers.extend(Pointer::parse(&object.data));
            }
            bytes += object.data.len() + ObjectId::LEN;
            sent.push(Sent(object.kind, object.data.into()));
        }
        Ok(sent)
    }

    pub fn piece(&self, pointer: Pointer, offset: u64) -> Result<Option<Vec<u8>>, Problem> {
        if !self.pointers.contains(&pointer) {
            return Err(outside());
        } else if !self.large_files.has(pointer)? {
            return Ok(None);
        }
        let mut piece = Vec::new();
        for part in self.large_files.read(pointer, offset)? {
            piece.extend_from_slice(&part?);
            if piece.len() >= limits::RUNNER_BATCH_BYTES {
                break;
            }
        }
        Ok(Some(piece))
    }
}

fn outside() -> Problem {
    Problem::forbidden("that is no part of this run")
}
