//! A folder on a [`Disk`], whose errors name the file, and the careful ways of writing into it.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;

use super::{Disk, DiskFile};
use crate::{Error, Result};

/// How the name of a file starts while it is being written.
pub const TEMPORARY: &str = "tmp-";

#[derive(Clone)]
pub struct Folder {
    disk: Arc<dyn Disk>,
    path: PathBuf,
}

impl Folder {
    /// The folder at the absolute `path`, durably created if need be.
    pub fn create(disk: Arc<dyn Disk>, path: &Path) -> Result<Self> {
        disk.create_folder(path).map_err(failed("create", path))?;
        if let Some(parent) = path.parent() {
            disk.sync_folder(parent).map_err(failed("sync", parent))?;
        }
        Ok(Self { disk, path: path.to_owned() })
    }

    pub fn subfolder(&self, name: &str) -> Result<Self> {
        Self::create(self.disk.clone(), &self.path.join(name))
    }

    pub fn path_of(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    /// The names in this folder, in order.
    pub fn list(&self) -> Result<Vec<String>> {
        let mut names = self.disk.list(&self.path).map_err(failed("list", &self.path))?;
        names.sort();
        Ok(names)
    }

    /// The files named `<number><suffix>`, by number.
    pub(crate) fn numbered(&self, suffix: &str) -> Result<Vec<(u64, String)>> {
        let number = |name: String| Some((name.strip_suffix(suffix)?.parse().ok()?, name));
        Ok(self.list()?.into_iter().filter_map(number).collect())
    }

    pub fn map(&self, name: &str) -> Result<Bytes> {
        let path = self.path_of(name);
        self.disk.map(&path).map_err(failed("read", &path))
    }

    pub fn map_if_present(&self, name: &str) -> Result<Option<Bytes>> {
        if_present(self.map(name))
    }

    pub fn len_if_present(&self, name: &str) -> Result<Option<u64>> {
        let path = self.path_of(name);
        if_present(self.disk.len_of(&path).map_err(failed("read", &path)))
    }

    /// Durably sets a file's content. A crash leaves the old content or the new.
    pub fn replace(&self, name: &str, content: &[u8]) -> Result<()> {
        let mut file = self.temporary("new")?;
        file.append(content)?;
        file.sync()?;
        file.rename(name)?;
        self.sync()
    }

    /// [`Self::replace`], unless the file already holds `content`.
    pub fn ensure(&self, name: &str, content: &[u8]) -> Result<()> {
        if self.map_if_present(name)?.as_deref() == Some(content) {
            return Ok(());
        }
        self.replace(name, content)
    }

    pub fn remove(&self, name: &str) -> Result<()> {
        let path = self.path_of(name);
        self.disk.remove(&path).map_err(failed("delete", &path))
    }

    pub fn sync(&self) -> Result<()> {
        self.disk.sync_folder(&self.path).map_err(failed("sync", &self.path))
    }

    /// Deletes the temporary files that a crash left, and makes the names of the rest durable.
    pub fn tidy(&self) -> Result<()> {
        self.list()?
            .iter()
            .filter(|name| name.starts_with(TEMPORARY))
            .try_for_each(|name| self.remove(name))?;
        self.sync()
    }

    pub(crate) fn open(&self, name: &str) -> Result<OpenFile> {
        let path = self.path_of(name);
        Ok(OpenFile { file: self.disk.open(&path).map_err(failed("create", &path))?, path })
    }

    pub(crate) fn temporary(&self, extension: &str) -> Result<Temporary> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        self.temporary_named(format!("{TEMPORARY}{}", COUNT.fetch_add(1, Ordering::Relaxed)), extension)
    }

    fn temporary_named(&self, stem: String, extension: &str) -> Result<Temporary> {
        let name = format!("{stem}.{extension}");
        let mut file = self.open(&name)?;
        file.truncate(0)?;
        Ok(Temporary { folder: self.clone(), file, stem, name: Some(name), len: 0 })
    }
}

pub(crate) struct OpenFile {
    file: Box<dyn DiskFile>,
    path: PathBuf,
}

impl OpenFile {
    pub fn read_at(&self, offset: u64, bytes: &mut [u8]) -> Result<()> {
        self.file.read_at(offset, bytes).map_err(failed("read", &self.path))
    }

    pub fn write_at(&mut self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.file.write_at(offset, bytes).map_err(failed("write", &self.path))
    }

    pub fn truncate(&mut self, len: u64) -> Result<()> {
        self.file.truncate(len).map_err(failed("truncate", &self.path))
    }

    pub fn sync(&mut self) -> Result<()> {
        self.file.sync().map_err(failed("sync", &self.path))
    }
}

/// A file being written, which is deleted if dropped before it is renamed.
pub(crate) struct Temporary {
    folder: Folder,
    file: OpenFile,
    stem: String,
    name: Option<String>,
    len: u64,
}

impl Temporary {
    pub fn len(&self) -> u64 {
        self.len
    }

    /// Deletes the name, so that the content lasts as long as the returned file is open.
    pub fn into_nameless(mut self) -> Result<OpenFile> {
        // The name may have been tidied away, and then leads to a new file.
        let by_name = self.folder.open(self.name.as_deref().unwrap_or_default())?;
        Ok(std::mem::replace(&mut self.file, by_name))
    }

    pub fn stem(&self) -> &str {
        &self.stem
    }

    /// Another temporary file, named like this one but for its extension.
    pub fn sibling(&self, extension: &str) -> Result<Self> {
        self.folder.temporary_named(self.stem.clone(), extension)
    }

    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.file.write_at(self.len, bytes)?;
        self.len += bytes.len() as u64;
        Ok(())
    }

    pub fn map(&self) -> Result<Bytes> {
        self.folder.disk.map(&self.file.path).map_err(failed("read", &self.file.path))
    }

    pub fn sync(&mut self) -> Result<()> {
        self.file.sync()
    }

    pub fn rename(mut self, name: &str) -> Result<()> {
        let path = self.folder.path_of(name);
        self.folder.disk.rename(&self.file.path, &path).map_err(failed("write", &path))?;
        self.name = None;
        Ok(())
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.name.as_ref().map(|name| self.folder.remove(name)) {
            tracing::warn!("{error}");
        }
    }
}

fn failed(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    // A disk that rests on other storage can fail with an error of ours.
    move |source| {
        source.downcast().unwrap_or_else(|source| Error::Disk { action, path: path.to_owned(), source })
    }
}

fn if_present<T>(read: Result<T>) -> Result<Option<T>> {
    match read {
        Err(Error::Disk { source, .. }) if source.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
