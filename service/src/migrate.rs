//! Copies all that a server has stored from a data folder into a cluster, or out of one. The source stays as it is.

use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use bytes::Bytes;
use cluster::Cluster;
use colony::{ColonyName, Problem};
use config::Settings;
use githost::store::{self, FileJournal, Folder, LocalDisk, ObjectCache, Refs, Store};
use githost::{Error, Result};
use jiff::Timestamp;
use serde::Serialize;

use crate::colonies::OWN_FOLDER;
use crate::directory::{Directory, Log};
use crate::engine::{Engine, Stored, Upkeep};
use crate::keyring::Keyring;
use crate::keys::Keys;
use crate::node::{self, for_operator};
use crate::{Indexes, runner};

/// A colony that has arrived, and has been read back.
#[derive(Debug, Clone, Serialize)]
pub struct Moved {
    pub colony: ColonyName,
    pub refs: usize,
    /// The landings whose seal and signature were checked.
    pub verified: usize,
}

/// The server of `data` must be stopped. Until this has succeeded no node starts, and it can be run again.
pub fn into_cluster(data: &Path, settings: &Settings, mut tell: impl FnMut(&Moved)) -> Result<(), Problem> {
    if !data.join(OWN_FOLDER).is_dir() {
        let message = format!("{} is not the data folder of a server with its own storage", data.display());
        return Err(Problem::not_found(message).then("name that folder with --data"));
    }
    let (data, _lock) = crate::take_folder(data).map_err(for_operator)?;
    let (cluster, keyring) = connect(settings)?;
    let mut copy = || {
        let keys = Keys::open(Keyring::Files(data.clone()))?;
        cluster.start_import().map_err(in_full)?;
        keys.keyring.copy_to(&keyring)?;
        Log::in_folder(&data)?.copy_to(&mut Log::Cluster(cluster.clone()))?;

        let directory = Directory::open(Log::Cluster(cluster.clone()))?;
        let (colonies, cache) = (data.subfolder(OWN_FOLDER)?, ObjectCache::new(&settings.storage));
        for name in colonies.list()?.into_iter().filter_map(|name| name.parse::<ColonyName>().ok()) {
            let refs = copy_in(&cluster, &name, &colonies.subfolder(name.as_str())?, &cache)?;
            // Into an empty folder, so that what is checked has really been to the stores and back.
            let scratch = data.subfolder("scratch")?.path_of("");
            let scratch = tempfile::tempdir_in(&scratch).map_err(cannot("create", &scratch))?;
            let mirror = cluster.mirror(name.as_str(), scratch.path());
            let tail = mirror.catch_up(None)?.ok_or_else(|| vanished(&name))?;
            mirror.fill().map_err(cannot("fill", scratch.path()))?;
            let stored = Stored::mirrored(&mirror, tail, &cache, None)?;
            if all_refs(&stored.store) != refs {
                return Err(Error::damaged(format!("the copy of {name}"), "its refs differ"));
            }
            tell(&verify(name, &stored, &directory, settings)?);
        }
        cluster.finish_import().map_err(in_full)
    };
    copy().map_err(for_operator)
}

/// No node may be running. `data` is an empty folder, and is of no use unless this succeeds.
pub fn out_of_cluster(data: &Path, settings: &Settings, mut tell: impl FnMut(&Moved)) -> Result<(), Problem> {
    let (cluster, keyring) = connect(settings)?;
    let copy = || {
        cluster.require_no_nodes().and_then(|()| cluster.require_no_import()).map_err(in_full)?;
        if cluster.secret(crate::ADMIN_TOKEN_FILE)?.is_none() {
            return Err(Error::Invalid("that database holds no cluster's data; check --database".into()));
        }
        let (keys, (data, _lock)) = (Keys::open(keyring)?, crate::take_folder(data)?);
        let names = Vec::from_iter(
            cluster.roster().colonies.keys().filter_map(|name| name.parse::<ColonyName>().ok()),
        );
        copy_shared_out(&cluster, &keys, &data)?;

        let directory = Directory::open(Log::in_folder(&data)?)?;
        let (cache, indexes) =
            (ObjectCache::new(&settings.storage), Indexes::new(data.subfolder("index")?, &settings.storage));
        for name in names {
            let stored =
                Stored::recover(Store::open(copy_out(&cluster, &name, &data)?, &cache)?, Timestamp::now())?;
            let moved = verify(name.clone(), &stored, &directory, settings)?;
            // As after a clean stop, its `repo.git` has all that has landed. And it may have tests to go on with.
            Upkeep::new(settings.storage).settle(&mut Engine::new(
                stored,
                indexes.of(&name)?,
                Timestamp::now(),
            )?)?;
            let mark = runner::start_mark(&data.path_of(""), &name);
            fs::create_dir_all(&mark).map_err(cannot("create", &mark))?;
            tell(&moved);
        }
        indexes.close()?;
        // One that has started meanwhile may have landed what this copy lacks.
        cluster.require_no_nodes().map_err(in_full)?;
        LocalDisk::sync_tree(&data.path_of("")).map_err(cannot("sync", &data.path_of("")))
    };
    copy().map_err(for_operator)
}

/// Writes the keys and the directory into a data folder.
pub(crate) fn copy_shared_out(cluster: &Cluster, keys: &Keys, data: &Folder) -> Result<()> {
    data.subfolder(OWN_FOLDER)?;
    keys.keyring.copy_to(&Keyring::Files(data.clone()))?;
    Log::Cluster(cluster.clone()).copy_to(&mut Log::in_folder(data)?)
}

/// Writes a colony, as of one moment, into a data folder. Its writer may be at work.
pub(crate) fn copy_out(cluster: &Cluster, name: &ColonyName, data: &Folder) -> Result<Folder> {
    let root = data.subfolder(OWN_FOLDER)?.path_of(name.as_str());
    let mirror = cluster.mirror(name.as_str(), &root);
    let tail = mirror.catch_up(None)?.ok_or_else(|| vanished(name))?;
    mirror.fill().map_err(cannot("fill", &root))?;
    let root = Folder::create(Arc::new(LocalDisk), &root)?;
    Store::complete_copy(&root, |from| tail.frames_from(from)).map(|()| root)
}

/// Returns the refs that the copy must have.
fn copy_in(cluster: &Cluster, name: &ColonyName, root: &Folder, cache: &ObjectCache) -> Result<Refs> {
    let mut journalled = (0, Vec::<Bytes>::new());
    let (store, _) = Store::open_with(root.clone(), cache, None, |from| {
        let (journal, frames) = FileJournal::open(root.subfolder(store::JOURNAL)?, from)?;
        journalled = (from, frames.clone());
        Ok((Box::new(journal), frames))
    })?;
    let (first, frames) = journalled;

    cluster.create_colony(name.as_str())?;
    let lease = cluster.take_lease(name.as_str())?;
    lease.start_at(first)?;
    let scratch = tempfile::tempdir().map_err(cannot("create", &std::env::temp_dir()))?;
    let mirror = cluster.mirror(name.as_str(), scratch.path()).successor(Some(lease));
    for path in store::lasting_files(&root.path_of("")).map_err(cannot("list", &root.path_of("")))? {
        mirror.adopt(&path, root.map(&path)?).map_err(in_full)?;
    }
    let (mut journal, _) = mirror.catch_up(None)?.ok_or_else(|| vanished(name))?.open(first)?;
    (first..).zip(&frames).try_for_each(|(sequence, frame)| journal.append(sequence, frame))?;
    Ok(all_refs(&store))
}

/// The checks of `ft verify`.
fn verify(colony: ColonyName, stored: &Stored, directory: &Directory, settings: &Settings) -> Result<Moved> {
    let (repository, signers) = (stored.store.repository(), directory.allowed_signers(&settings.committer));
    let notes = repository.target_of(&notes::notes_ref());
    let verify = |trunk: &colony::Trunk| {
        notes::verify(repository, trunk.tip.commit, Some(trunk.seed), notes, &signers)
    };
    let verification = stored.colony.trunk.as_ref().map(verify).transpose()?.unwrap_or_default();
    if let Some(bad) = verification.bad.first() {
        let (commit, fault) = (bad.commit, bad.fault);
        return Err(Error::Invalid(format!(
            "in the copy of {colony}, {commit} does not verify: {fault}; run `ft verify {colony}` on the source"
        )));
    }
    Ok(Moved { colony, refs: all_refs(&stored.store).len(), verified: verification.commits })
}

fn connect(settings: &Settings) -> Result<(Cluster, Keyring), Problem> {
    node::connect(&settings.cluster)?
        .ok_or_else(|| Problem::validation("no cluster is named").then("give --database and --objects"))
}

fn all_refs(store: &Store) -> Refs {
    store.repository().refs_under(&["refs/"])
}

fn in_full(error: cluster::Error) -> Error {
    Error::Unavailable(error.to_string())
}

fn vanished(name: &ColonyName) -> Error {
    Error::Unavailable(format!("{name} has been deleted meanwhile"))
}

fn cannot(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |source| Error::Disk { action, path: path.into(), source }
}
