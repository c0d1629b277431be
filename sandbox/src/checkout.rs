//! A tree as files on disk, moved from one commit to the next by writing only what differs.
//!
//! Nothing but this code writes there, and it makes each name afresh, so no link in a tree is ever followed.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, lchown, symlink};
use std::path::{Path, PathBuf};

use config::limits;
use foldhash::HashMap;
use githost::{Entry, Mode, ObjectId, Objects, Tree, tree};

use crate::{Error, cannot};

/// Writes the content that a blob points at, if it is a pointer to one that is stored, and says how long that is.
pub type LargeFile<'a> = &'a dyn Fn(&[u8], &mut File) -> io::Result<Option<u64>>;

pub struct Checkout {
    root: PathBuf,
    /// The user to give the files to.
    owner: Option<u32>,
    /// Kept here, since a tree that was only tried is stored nowhere else.
    state: Option<Folder>,
    usage: Usage,
}

struct Folder {
    tree: Tree,
    folders: HashMap<Vec<u8>, Folder>,
}

#[derive(Default)]
struct Usage {
    bytes: u64,
    paths: usize,
}

struct Writer<'a> {
    objects: &'a dyn Objects,
    large_file: LargeFile<'a>,
    owner: Option<u32>,
    usage: &'a mut Usage,
    most_bytes: u64,
}

impl Checkout {
    /// Whatever is at `root` is deleted on first use.
    pub fn new(root: PathBuf, owner: Option<u32>) -> Self {
        Self { root, owner, state: None, usage: Usage::default() }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Has the next update write every file again.
    pub fn forget(&mut self) {
        self.state = None;
    }

    pub fn update(
        &mut self,
        objects: &dyn Objects,
        tree: ObjectId,
        large_file: LargeFile<'_>,
        most_bytes: u64,
    ) -> Result<(), Error> {
        let mut update =
            || {
                let mut folder = match self.state.take() {
                    Some(folder) => folder,
                    None => {
                        self.usage = Usage::default();
                        fs::create_dir_all(&self.root).and_then(|()| fs::remove_dir_all(&self.root))?;
                        fs::create_dir(&self.root)
                            .and_then(|()| lchown(&self.root, self.owner, self.owner))?;
                        Folder::empty()
                    }
                };
                Writer { objects, large_file, owner: self.owner, usage: &mut self.usage, most_bytes }
                    .folder(&self.root, &mut folder, tree)?;
                self.state = Some(folder);
                io::Result::Ok(())
            };
        update().map_err(cannot("check the tree out"))
    }
}

impl Folder {
    fn empty() -> Self {
        Self {
            tree: ().tree(ObjectId::EMPTY_TREE).expect("every store has the empty tree"),
            folders: HashMap::default(),
        }
    }
}

impl Writer<'_> {
    fn folder(&mut self, path: &Path, folder: &mut Folder, id: ObjectId) -> io::Result<()> {
        let (old, new) = (folder.tree.clone(), self.objects.tree(id).map_err(reported)?);
        let mut differences = tree::differences(&old, &new).map_err(reported)?;
        differences.retain(|it| !matches!(it.name, b"" | b"." | b"..") && !it.name.contains(&b'/'));
        // What goes is taken away first, since a file may give its name to a folder.
        for difference in &differences {
            let path = path.join(OsStr::from_bytes(difference.name));
            match (difference.before, folder.folders.get_mut(difference.name)) {
                (Some(before), Some(inner)) if before.is_folder() && difference.after.is_none() => {
                    self.folder(&path, inner, ObjectId::EMPTY_TREE)?;
                    folder.folders.remove(difference.name);
                    self.remove(&path)?;
                }
                (Some(before), _) if !before.is_folder() => self.remove(&path)?,
                _ => {}
            }
        }
        for (name, entry) in differences.iter().filter_map(|it| Some((it.name, it.after?))) {
            let path = path.join(OsStr::from_bytes(name));
            if !(entry.is_folder() && folder.folders.contains_key(name)) {
                self.create(&path, entry)?;
            }
            if entry.is_folder() {
                self.folder(
                    &path,
                    folder.folders.entry(name.into()).or_insert_with(Folder::empty),
                    entry.id,
                )?;
            }
        }
        folder.tree = new.clone();
        Ok(())
    }

    fn remove(&mut self, path: &Path) -> io::Result<()> {
        let found = path.symlink_metadata()?;
        self.usage.paths -= 1;
        self.usage.bytes -= if found.is_file() { found.len() } else { 0 };
        if found.is_dir() { fs::remove_dir(path) } else { fs::remove_file(path) }
    }

    fn create(&mut self, path: &Path, Entry { mode, id }: Entry) -> io::Result<()> {
        self.usage.paths += 1;
        if self.usage.bytes > self.most_bytes || self.usage.paths > limits::MAPPED_PATHS {
            return Err(io::Error::other(
                "it is larger than the disk that tests may use (tests.disk_megabytes)",
            ));
        }
        match mode {
            Mode::Folder | Mode::Submodule => fs::create_dir(path)?,
            Mode::Link => symlink(OsStr::from_bytes(&self.objects.blob(id).map_err(reported)?), path)?,
            Mode::File | Mode::Executable => {
                let (content, permissions) = (
                    self.objects.blob(id).map_err(reported)?,
                    if mode == Mode::File { 0o644 } else { 0o755 },
                );
                let mut file = File::options().write(true).create_new(true).mode(permissions).open(path)?;
                self.usage.bytes += match (self.large_file)(&content, &mut file)? {
                    Some(len) => len,
                    None => file.write_all(&content).map(|()| content.len() as u64)?,
                };
            }
        }
        self.owner.map_or(Ok(()), |_| lchown(path, self.owner, self.owner))
    }
}

/// Leaves in `folder` only what is not in the tree `id`. It follows no link, since untrusted code has been at work there.
pub fn remove_tracked(objects: &dyn Objects, id: ObjectId, folder: &Path) -> io::Result<()> {
    if !folder.symlink_metadata()?.is_dir() {
        return Err(io::ErrorKind::NotADirectory.into());
    }
    for child in objects.tree(id).map_err(reported)?.children() {
        let child = child.map_err(reported)?;
        let path = folder.join(OsStr::from_bytes(child.name));
        match path.symlink_metadata() {
            _ if matches!(child.name, b"" | b"." | b"..") || child.name.contains(&b'/') => {}
            Ok(found) if !found.is_dir() => fs::remove_file(path)?,
            Ok(_) if child.entry.is_folder() => {
                remove_tracked(objects, child.entry.id, &path)?;
                let _ = fs::remove_dir(path);
            }
            _ => {}
        }
    }
    Ok(())
}

/// Deletes a folder that untrusted code has filled. Some tools leave folders that even their owner may not change.
pub fn remove_folder(folder: &Path) -> io::Result<()> {
    fs::remove_dir_all(folder).or_else(|_| {
        let mut folders = vec![folder.to_owned()];
        while let Some(folder) = folders.pop() {
            fs::set_permissions(&folder, fs::Permissions::from_mode(0o700))?;
            folders.extend(
                fs::read_dir(folder)?
                    .flatten()
                    .filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir()))
                    .map(|it| it.path()),
            );
        }
        fs::remove_dir_all(folder)
    })
}

/// One call for many thousands of files.
pub fn sync_file_system(folder: &Path) -> io::Result<()> {
    Ok(nix::unistd::syncfs(File::open(folder)?)?)
}

/// The disk that all below `folder` takes. What goes while it is counted counts as nothing.
pub fn measure(folder: &Path) -> u64 {
    const LEAST_BYTES: u64 = 512;
    let (mut total, mut folders) = (0, vec![folder.to_owned()]);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let Ok(found) = entry.metadata() else { continue };
            total += (found.blocks() * 512).max(LEAST_BYTES);
            folders.extend(found.is_dir().then(|| entry.path()));
        }
    }
    total
}

fn reported(error: githost::Error) -> io::Error {
    io::Error::other(error.report())
}
