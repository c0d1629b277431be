use std::sync::Arc;

use config::limits;
use foldhash::fast::RandomState;
use githost::{Entry, Kind, ObjectId, Objects, RepoPath, Result};
use quick_cache::sync::{Cache, DefaultLifecycle};
use rayon::prelude::*;

use crate::language::is_named_as_test;
use crate::{Dialect, Drift, Flaw, Outline, compare};

/// A blob, and how it is read.
type Key = (ObjectId, Dialect);
/// By the new blob and the old.
type Drifts = Cache<(Key, ObjectId), Option<Drift>, quick_cache::UnitWeighter, RandomState>;

/// Outlines by blob id, under one bound for the whole server.
#[derive(Clone)]
pub struct Outlines {
    outlines: Arc<Cache<Key, Arc<Outline>, ByWeight, RandomState>>,
    /// Many agents have read the same version of a file that has changed.
    drifts: Arc<Drifts>,
}

#[derive(Clone)]
struct ByWeight;

impl<K> quick_cache::Weighter<K, Arc<Outline>> for ByWeight {
    fn weight(&self, _: &K, outline: &Arc<Outline>) -> u64 {
        outline.weight() as u64
    }
}

impl Outlines {
    pub fn new(bytes: u64) -> Self {
        let items = (bytes / 4096).max(1) as usize;
        let hasher = RandomState::default;
        // A change is parsed when it arrives, and that must last until it lands.
        let options = quick_cache::OptionsBuilder::new()
            .estimated_items_capacity(items)
            .weight_capacity(bytes)
            .hot_allocation(limits::CACHE_REUSED_SHARE)
            .build()
            .expect("a capacity is given");
        Self {
            outlines: Arc::new(Cache::with_options(options, ByWeight, hasher(), DefaultLifecycle::default())),
            drifts: Arc::new(Cache::with(
                items,
                items as u64,
                quick_cache::UnitWeighter,
                hasher(),
                DefaultLifecycle::default(),
            )),
        }
    }

    /// How the source file at `path` has gone from the blob `old` to `new`, if harmlessly.
    pub fn drift(
        &self,
        objects: &dyn Objects,
        path: &RepoPath,
        old: ObjectId,
        new: Entry,
    ) -> Result<Option<Drift>> {
        let Some(key @ (new, dialect)) = key(path, Some(new)).filter(|(_, dialect)| dialect.is_source())
        else {
            return Ok(None);
        };
        if objects.kind_of(old)? != Some(Kind::Blob)
            || objects.size_of(old)?.max(objects.size_of(new)?) > limits::PARSED_FILE_BYTES
        {
            return Ok(None);
        }
        self.drifts.get_or_insert_with(&(key, old), || {
            Ok(compare::drift(dialect, &objects.blob(old)?, &objects.blob(new)?))
        })
    }

    /// `None` unless `entry` is a file that is read as source or data when it stands at `path`.
    pub fn of(
        &self,
        objects: &dyn Objects,
        path: &RepoPath,
        entry: Option<Entry>,
    ) -> Result<Option<Arc<Outline>>> {
        let Some(key @ (id, dialect)) = key(path, entry) else { return Ok(None) };
        if let Some(known) = self.outlines.get(&key) {
            return Ok(Some(known));
        }
        let is_small = objects.size_of(id)? <= limits::PARSED_FILE_BYTES;
        let outline = Arc::new(if is_small {
            dialect.outline(&objects.blob(id)?)
        } else {
            Outline::flawed(Flaw::TooLarge)
        });
        self.outlines.insert(key, outline.clone());
        Ok(Some(outline))
    }

    /// Whether a test runner would find tests in the file `entry` at `path`.
    pub fn is_test(&self, objects: &dyn Objects, path: &RepoPath, entry: Option<Entry>) -> Result<bool> {
        let is_rust = Dialect::of(path) == Some(Dialect::Rust);
        Ok(entry.is_some()
            && (is_named_as_test(path)
                || (is_rust && self.of(objects, path, entry)?.is_some_and(|it| it.has_tests))))
    }

    /// Parses these side by side, ahead of their use. A failure is left for that use to meet.
    pub fn warm<'p>(
        &self,
        objects: &dyn Objects,
        files: impl IntoIterator<Item = (&'p RepoPath, Option<Entry>)>,
    ) {
        let is_cold = |(path, entry): &(&RepoPath, _)| {
            key(path, *entry).is_some_and(|key| !self.outlines.contains_key(&key))
        };
        let cold: Vec<_> = files.into_iter().filter(is_cold).collect();
        let parse = |(path, entry): &(&RepoPath, _)| drop(self.of(objects, path, *entry));
        if cold.len() > 2 { cold.par_iter().for_each(parse) } else { cold.iter().for_each(parse) }
    }
}

fn key(path: &RepoPath, entry: Option<Entry>) -> Option<Key> {
    Some((entry.filter(|entry| entry.is_file())?.id, Dialect::of(path)?))
}
