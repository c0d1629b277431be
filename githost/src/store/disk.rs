//! The file operations that storage rests on, behind a trait so that crashes can be simulated.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::Path;

use bytes::Bytes;

/// Nothing is promised to survive a crash until it is synced: a file's content by
/// [`DiskFile::sync`], its name by [`Disk::sync_folder`].
pub trait Disk: Send + Sync {
    /// Creates a folder, unless it exists.
    fn create_folder(&self, path: &Path) -> io::Result<()>;
    fn sync_folder(&self, path: &Path) -> io::Result<()>;
    fn list(&self, path: &Path) -> io::Result<Vec<String>>;
    /// Opens a file, creating it if need be.
    fn open(&self, path: &Path) -> io::Result<Box<dyn DiskFile>>;
    /// A file's content. The file must not be cut or overwritten while that is held.
    fn map(&self, path: &Path) -> io::Result<Bytes>;
    /// A file's length, which a disk may know without having its content at hand.
    fn len_of(&self, path: &Path) -> io::Result<u64> {
        self.map(path).map(|content| content.len() as u64)
    }
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    fn remove(&self, path: &Path) -> io::Result<()>;
}

pub trait DiskFile: Send + Sync {
    fn read_at(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()>;
    fn write_at(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()>;
    fn truncate(&mut self, len: u64) -> io::Result<()>;
    fn sync(&mut self) -> io::Result<()>;
}

/// The machine's own file system. What it creates is private to the server's user.
pub struct LocalDisk;

impl LocalDisk {
    /// Syncs a file, or a folder and all that is in it.
    pub fn sync_tree(path: &Path) -> io::Result<()> {
        if path.is_dir() {
            fs::read_dir(path)?.try_for_each(|entry| Self::sync_tree(&entry?.path()))?;
        }
        File::open(path)?.sync_all()
    }
}

impl Disk for LocalDisk {
    fn create_folder(&self, path: &Path) -> io::Result<()> {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(path)
    }

    fn sync_folder(&self, path: &Path) -> io::Result<()> {
        File::open(path)?.sync_all()
    }

    fn list(&self, path: &Path) -> io::Result<Vec<String>> {
        fs::read_dir(path)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        Ok(Box::new(
            File::options().read(true).write(true).create(true).truncate(false).mode(0o600).open(path)?,
        ))
    }

    #[expect(unsafe_code)]
    fn map(&self, path: &Path) -> io::Result<Bytes> {
        // SAFETY: the data folder is locked against other servers, and this one changes no file
        // while it holds a mapping of it.
        Ok(Bytes::from_owner(unsafe { memmap2::Mmap::map(&File::open(path)?)? }))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }
}

impl DiskFile for File {
    fn read_at(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        self.read_exact_at(bytes, offset)
    }

    fn write_at(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.write_all_at(bytes, offset)
    }

    fn truncate(&mut self, len: u64) -> io::Result<()> {
        self.set_len(len)
    }

    fn sync(&mut self) -> io::Result<()> {
        self.sync_data()
    }
}
