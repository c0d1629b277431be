//! Rewrites all the packs of a checkpoint as one, without garbage, beside later landings and checkpoints.
//!
//! What is stored after the cut links only to what was reachable at the cut, to what came after it,
//! or to something under a [`super::Hold`]. So the roots are those of the cut and every hold since.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::layers::Layers;
use super::pack_writer::{PackWriter, Reader};
use super::snapshot::{self, Snapshot};
use super::{Files, Repository};
use crate::pack::{Pack, StagedPack};
use crate::reach::{Filter, select};
use crate::{Error, Kind, Object, ObjectId, Objects, Result, history};

/// Only one may exist at a time.
pub struct Repack {
    pub(super) files: Files,
    pub(super) repository: Repository,
    pub(super) roots: Vec<ObjectId>,
    /// The first frame after the cut.
    pub(super) sequence: u64,
    pub(super) old: Arc<Layers>,
}

impl Repack {
    /// Stops early, with nothing changed, once `is_cancelled` is set.
    pub fn run(self, is_cancelled: &AtomicBool) -> Result<()> {
        let (started, before) = (std::time::Instant::now(), self.repository.usage().bytes);
        let (objects, mut new) = (Cancellable(&self.old, is_cancelled), Vec::new());
        self.rescue(&objects, &self.roots, &mut new)?;
        let take_late =
            |late: &mut Option<Vec<ObjectId>>| late.as_mut().map(std::mem::take).unwrap_or_default();
        let late = take_late(&mut self.repository.0.holds.lock().late);
        self.rescue(&objects, &late, &mut new)?;

        // From here on pushes wait to take a hold, and then see the outcome.
        let mut settled = self.files.settled.lock();
        let mut holds = self.repository.0.holds.lock();
        self.rescue(&objects, &take_late(&mut holds.late), &mut new)?;
        let (folder, cache) = (&self.files.bare.packs, self.repository.cache());
        let install = |(number, staged): (usize, StagedPack)| {
            staged
                .install(folder, &format!("pack-{:020}-live{number}", self.sequence), cache.space())
                .map(Arc::new)
        };
        let new = new.into_iter().enumerate().map(install).collect::<Result<Vec<_>>>()?;
        folder.sync()?;
        let is_old = |name: &str| self.old.packs.iter().any(|pack| pack.name == name);
        let replace = |packs: &mut Vec<Arc<Pack>>| {
            packs.retain(|pack| !is_old(&pack.name));
            packs.splice(..0, new.iter().cloned());
        };
        let mut packs = settled.packs.clone();
        replace(&mut packs);
        let content = self.files.root.map(snapshot::FILE)?;
        let names = packs.iter().map(|pack| pack.name.clone()).collect();
        let written = Snapshot { packs: names, ..Snapshot::decode(&self.files.root, &content)? }
            .write(&self.files.root);
        // The disk may now hold either snapshot, so nothing more can safely be stored.
        written.inspect_err(|_| self.repository.0.is_in_doubt.store(true, Ordering::SeqCst))?;
        settled.packs = packs;
        self.repository.change_layers(|layers| replace(&mut layers.packs));
        drop(holds);
        let (folder, after) = (self.files.root.path_of(""), self.repository.usage().bytes);
        tracing::info!(folder = %folder.display(), before, after, seconds = started.elapsed().as_secs_f32(), "repacked");
        self.files.bare.retain_packs(|name| !is_old(name))
    }

    /// Adds a pack of what `roots` reach in the old packs, and the `new` ones lack.
    fn rescue(&self, objects: &Cancellable<'_>, roots: &[ObjectId], new: &mut Vec<StagedPack>) -> Result<()> {
        let is_unsaved = |id: &ObjectId| new.iter().all(|staged| staged.pack.offset_of(*id).is_none());
        let wants: Vec<_> =
            roots.iter().copied().filter(|id| is_unsaved(id) && self.old.place_of(*id).is_some()).collect();
        let mut haves = Vec::new();
        if !new.is_empty() {
            history::parents_first(history::commits_among(objects, wants.iter().copied())?, |id| {
                haves.extend((!is_unsaved(&id)).then_some(id));
                is_unsaved(&id).then(|| Ok::<_, Error>(objects.commit(id)?.parents)).transpose()
            })?;
        }
        let mut selected = select(objects, &wants, &haves, Filter::default())?.objects;
        selected.retain(|id, _| is_unsaved(id));
        let (folder, cache) = (&self.files.bare.packs, self.repository.cache());
        let writer = PackWriter::new(self.old.clone(), selected, Reader::storage())?;
        new.extend(writer.stage(folder, cache, || objects.go_on())?);
        Ok(())
    }
}

impl Drop for Repack {
    fn drop(&mut self) {
        self.files.settled.lock().reserved = 0;
        self.repository.0.holds.lock().late = None;
    }
}

struct Cancellable<'a>(&'a Layers, &'a AtomicBool);

impl Cancellable<'_> {
    fn go_on(&self) -> Result<()> {
        if self.1.load(Ordering::Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }
}

impl Objects for Cancellable<'_> {
    fn find(&self, id: ObjectId) -> Result<Option<Object>> {
        self.go_on()?;
        self.0.find(id)
    }

    fn kind_of(&self, id: ObjectId) -> Result<Option<Kind>> {
        self.0.kind_of(id)
    }
}
