//! A running server's data folder as a tar archive, and a data folder from one.
//!
//! Stored files are replaced and never changed, so a second name for each holds a moment still.

use std::fs;
use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::Arc;

use colony::Problem;
use githost::store::{Folder, LocalDisk, Store};
use githost::wire::{Credential, offload};
use tempfile::TempDir;

use crate::colonies::OWN_FOLDER;
use crate::{Service, migrate};

/// The last entry, by which an archive is known to be whole. It names each colony that is left out, and why.
const END: &str = "backup-1.complete";

/// All that was acknowledged before it was asked for. Holds the server's secret keys.
pub struct Backup {
    folder: TempDir,
    left_out: String,
}

impl Service {
    pub async fn backup(&self, credential: &Credential) -> Result<Backup, Problem> {
        self.require_admin(credential)?;
        let (data, backup) = (self.0.folder.clone(), self.0.colonies.scratch()?);
        if let Some(node) = self.0.node.clone() {
            let service = self.clone();
            return offload(move || service.gather_from(&node.cluster, backup)).await;
        }
        let mut left_out = String::new();
        for name in self.0.colonies.names() {
            let settle = async { self.enter(name.as_str(), credential)?.running().await?.settle().await };
            let Ok(stillness) =
                settle.await.inspect_err(|problem| left_out += &format!("{name}: {problem}\n"))
            else {
                continue;
            };
            let place = format!("{OWN_FOLDER}/{name}");
            let (from, to) = (data.path_of(&place), backup.path().join(&place));
            offload(move || {
                stillness
                    .during(|| mirror(&from, &to, &|from, to| fs::hard_link(from, to)))
                    .map_err(failed)?;
                Ok::<_, Problem>(Store::complete_copy(&Folder::create(Arc::new(LocalDisk), &to)?, |_| {
                    Ok(Vec::new())
                })?)
            })
            .await?;
        }
        // After the colonies, so that every key which has signed one of their landings is published here.
        let service = self.clone();
        let copy_rest = move || {
            let copy = |from: &Path, to: &Path| fs::copy(from, to).map(drop);
            crate::keys::FILES
                .iter()
                .try_for_each(|name| copy(&data.path_of(name), &backup.path().join(name)))?;
            service.0.directory.while_still(|| {
                mirror(&data.path_of("directory"), &backup.path().join("directory"), &copy)
            })?;
            Ok(Backup { folder: backup, left_out })
        };
        offload(copy_rest).await.map_err(failed)
    }

    /// From the cluster's stores, so no writer is asked for anything.
    fn gather_from(&self, cluster: &cluster::Cluster, folder: TempDir) -> Result<Backup, Problem> {
        let (data, mut left_out) = (Folder::create(Arc::new(LocalDisk), folder.path())?, String::new());
        for name in self.0.colonies.names() {
            if let Err(error) = migrate::copy_out(cluster, &name, &data) {
                left_out += &format!("{name}: {}\n", error.report());
                let _ = fs::remove_dir_all(data.path_of(OWN_FOLDER).join(name.as_str()));
            }
        }
        migrate::copy_shared_out(cluster, &self.0.keys, &data)?;
        Ok(Backup { folder, left_out })
    }
}

fn failed(cause: io::Error) -> Problem {
    Problem::server(format!("cannot gather the backup: {cause}"))
}

/// Leaves out a colony's journal, which holds only what came after its checkpoint, and files half written.
fn mirror(from: &Path, to: &Path, take: &dyn Fn(&Path, &Path) -> io::Result<()>) -> io::Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let name = entry.file_name();
        if name == "journal" || name.to_string_lossy().starts_with("tmp-") {
            continue;
        } else if entry.file_type()?.is_dir() {
            mirror(&entry.path(), &to.join(name), take)?;
        } else {
            take(&entry.path(), &to.join(name))?;
        }
    }
    Ok(())
}

impl Backup {
    pub fn write_to(self, out: impl Write) -> io::Result<()> {
        let mut archive = tar::Builder::new(out);
        archive.sparse(false);
        archive.append_dir_all("", self.folder.path())?;
        let mut header = tar::Header::new_gnu();
        header.set_size(self.left_out.len() as u64);
        header.set_mode(0o600);
        archive.append_data(&mut header, END, self.left_out.as_bytes())?;
        archive.into_inner()?.flush()
    }
}

/// Reads an archive to its end, and fails unless it is a whole backup. Returns a line for each colony left out.
pub fn check(archive: impl Read) -> io::Result<String> {
    read(archive, |_| Ok(()))
}

/// Durably unpacks a backup into the empty folder `into`. Returns as [`check`] does.
pub fn unpack(archive: impl Read, into: &Path) -> io::Result<String> {
    let left_out = read(archive, |entry| {
        let is_plain = entry.header().entry_type().is_file() || entry.header().entry_type().is_dir();
        if is_plain && entry.unpack_in(into)? { Ok(()) } else { Err(not_whole()) }
    })?;
    githost::store::LocalDisk::sync_tree(into).map(|()| left_out)
}

fn read<R: Read>(
    archive: R,
    mut take: impl FnMut(&mut tar::Entry<'_, R>) -> io::Result<()>,
) -> io::Result<String> {
    for entry in tar::Archive::new(archive).entries()? {
        let mut entry = entry.map_err(|_| not_whole())?;
        if entry.path()? == Path::new(END) {
            return io::read_to_string(entry);
        }
        take(&mut entry)?;
    }
    Err(not_whole())
}

fn not_whole() -> io::Error {
    io::Error::other("it is cut short, or is not from `ft backup`")
}
