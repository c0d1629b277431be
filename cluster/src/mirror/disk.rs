//! A mirror as a [`Disk`]. Syncing a file uploads it, and renaming it commits it.
//!
//! A store writes every lasting file under a temporary name first, and orders its steps so that a crash may come
//! between any two. So what the database names at any one moment is a store that opens.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use githost::store::{Disk, DiskFile, LocalDisk, TEMPORARY, is_derived};

use super::{File, Mirror};

impl Mirror {
    pub(super) fn name_of(&self, path: &Path) -> String {
        path.strip_prefix(&self.0.root).unwrap_or(path).to_string_lossy().into_owned()
    }

    /// Its path from the root, unless it is only ever local.
    fn lasting(&self, path: &Path) -> Option<String> {
        let is_temporary =
            path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(TEMPORARY.as_bytes()));
        Some(self.name_of(path)).filter(|name| !is_temporary && !is_derived(Path::new(name)))
    }

    fn stored(&self, path: &Path) -> io::Result<Option<Arc<File>>> {
        self.lasting(path)
            .map(|name| self.0.files.lock().get(&name).cloned().ok_or(io::ErrorKind::NotFound.into()))
            .transpose()
    }

    fn make_local(&self, path: &Path) -> io::Result<()> {
        self.stored(path)?.map_or(Ok(()), |file| self.fetch(path, &file))
    }
}

impl Disk for Mirror {
    fn create_folder(&self, path: &Path) -> io::Result<()> {
        self.heed(LocalDisk.create_folder(path))
    }

    fn sync_folder(&self, _: &Path) -> io::Result<()> {
        Ok(())
    }

    fn list(&self, path: &Path) -> io::Result<Vec<String>> {
        let mut folder = self.name_of(path);
        folder.extend((!folder.is_empty()).then_some('/'));
        let files = self.0.files.lock();
        let below = files.range(folder.clone()..).map_while(|(path, _)| path.strip_prefix(&folder));
        Ok(below.filter(|name| !name.contains('/')).map(String::from).collect())
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        self.make_local(path)?;
        Ok(Box::new(Open {
            local: self.heed(LocalDisk.open(path))?,
            mirror: self.clone(),
            path: path.into(),
        }))
    }

    fn map(&self, path: &Path) -> io::Result<Bytes> {
        self.make_local(path)?;
        self.heed(LocalDisk.map(path))
    }

    fn len_of(&self, path: &Path) -> io::Result<u64> {
        self.stored(path)?.map_or_else(|| LocalDisk.len_of(path), |file| Ok(file.bytes))
    }

    /// The database goes first, so that the folder never loses a file that is still the colony's.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let Some(name) = self.lasting(to) else { return self.heed(LocalDisk.rename(from, to)) };
        let file = self
            .0
            .unnamed
            .lock()
            .remove(from)
            .ok_or_else(|| io::Error::other("it was not synced under this lease"))?;
        let mut is_cached = file.is_cached.lock();
        self.name(&name, Some(file.clone()))?;
        self.heed(LocalDisk.rename(from, to)).map(|()| *is_cached = true)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let name = self.name_of(path);
        match (self.lasting(path), &self.0.lease) {
            // A pack that no frame names yet is the writer's business.
            (Some(_), None) => return Ok(()),
            (Some(_), Some(_)) => self.name(&name, None)?,
            (None, _) => {
                let uploaded = self.0.unnamed.lock().remove(path);
                uploaded.inspect(|file| self.abandon(file));
            }
        }
        self.uncache(&name);
        Ok(())
    }
}

struct Open {
    local: Box<dyn DiskFile>,
    mirror: Mirror,
    path: PathBuf,
}

impl DiskFile for Open {
    fn read_at(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        self.mirror.heed(self.local.read_at(offset, bytes))
    }

    fn write_at(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.mirror.heed(self.local.write_at(offset, bytes))
    }

    fn truncate(&mut self, len: u64) -> io::Result<()> {
        self.mirror.heed(self.local.truncate(len))
    }

    fn sync(&mut self) -> io::Result<()> {
        let Self { mirror, path, .. } = self;
        if !is_derived(Path::new(&mirror.name_of(path))) {
            let file = mirror.upload(mirror.heed(LocalDisk.map(path))?)?;
            mirror.0.unnamed.lock().insert(path.clone(), file);
        }
        Ok(())
    }
}
