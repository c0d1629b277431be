//! The local copies. None is synced or trusted: each is checked once in a process, and fetched again if it is wrong.

use std::fs;
use std::io::{self, Read};
use std::path::Path;

use githost::store::{Disk, LocalDisk, TEMPORARY, is_derived};

use super::{File, Mirror};
use crate::Error;

impl Mirror {
    /// Fetches every file that the folder lacks.
    pub fn fill(&self) -> io::Result<()> {
        let files = self.0.files.lock().clone();
        files.iter().try_for_each(|(path, file)| self.fetch(&self.0.root.join(path), file))
    }

    pub(super) fn fetch(&self, path: &Path, file: &File) -> io::Result<()> {
        let mut is_cached = file.is_cached.lock();
        let is_held = *is_cached && path.exists() || holds(path, file);
        if !is_held {
            let folder = path.parent().unwrap_or(path);
            self.heed(LocalDisk.create_folder(folder))?;
            let partial = self.heed(tempfile::Builder::new().prefix(TEMPORARY).tempfile_in(folder))?;
            let got = self.0.cluster.0.bucket.get(&file.object, file.bytes, partial.as_file());
            self.heed(got.map_err(|error| self.unless_replaced(error))?)?;
            if !holds(partial.path(), file) {
                return Err(
                    Error::Damaged { object: file.object.clone(), fault: "it fails its checksum" }.into()
                );
            }
            self.heed(partial.persist(path).map_err(io::Error::from))?;
        }
        *is_cached = true;
        Ok(())
    }

    /// An object may be missing only because this mirror is behind.
    fn unless_replaced(&self, error: Error) -> Error {
        let Error::Damaged { object, .. } = &error else { return error };
        let named = "SELECT FROM files WHERE colony = $1 AND object = $2";
        match self.0.cluster.0.database.query(named, &[&self.0.colony, object]) {
            Ok(rows) if rows.is_empty() => {
                Error::Objects(format!("{object} has been replaced and collected"))
            }
            Ok(_) => error,
            Err(error) => error,
        }
    }

    /// Whoever has it open goes on reading it.
    pub(super) fn uncache(&self, path: &str) {
        let _ = fs::remove_file(self.0.root.join(path));
    }

    pub(super) fn uncache_all_but(&self, is_kept: impl Fn(&str) -> bool) {
        let mut folders = vec![self.0.root.clone()];
        while let Some(folder) = folders.pop() {
            for path in fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
                let name = self.name_of(&path);
                if path.is_dir() {
                    folders.push(path);
                } else if !is_kept(&name) && !is_derived(Path::new(&name)) {
                    self.uncache(&name);
                }
            }
        }
    }

    /// Passes on the outcome of using the node's own disk. If that is failing, colonies had better go elsewhere.
    pub(super) fn heed<T>(&self, outcome: io::Result<T>) -> io::Result<T> {
        if outcome.as_ref().is_err_and(|error| error.kind() != io::ErrorKind::NotFound) {
            self.0.cluster.note_disk_failure();
        }
        outcome
    }
}

/// Read, not mapped, so that it does not all become resident.
fn holds(path: &Path, file: &File) -> bool {
    let check = || {
        let mut local = fs::File::open(path)?;
        if local.metadata()?.len() != file.bytes {
            return Ok(false);
        }
        let (mut crc, mut piece) = (crc32fast::Hasher::new(), vec![0; 256 << 10]);
        while let len @ 1.. = local.read(&mut piece)? {
            crc.update(&piece[..len]);
        }
        io::Result::Ok(crc.finalize() == file.crc)
    };
    check().unwrap_or(false)
}
