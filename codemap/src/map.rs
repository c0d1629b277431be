//! Who relies on what in one tree, kept on a shelf and moved along with each landing.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use config::limits;
use githost::tree::{self, Change};
use githost::{Entry, Error, ObjectId, Objects, RepoPath, Result};
use parking_lot::RwLock;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::links::{Edge, Links, Sought};
use crate::outline::Name;
use crate::{Dialect, Outlines, View};

/// A key, and its new value or none.
pub type Writes = BTreeMap<Vec<u8>, Option<Vec<u8>>>;

/// Ordered storage for a map.
pub trait Shelf: Send + Sync {
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>>;

    fn starting_with(&self, prefix: &[u8]) -> Result<Vec<(Vec<u8>, Vec<u8>)>>;

    /// Makes all of these changes or, if the process ends, none.
    fn write(&self, writes: Writes) -> Result<()>;
}

/// What a clone has yet to [`store`](Self::store) is seen by that clone alone.
#[derive(Clone)]
pub struct CodeMap {
    pub outlines: Outlines,
    shelf: Arc<dyn Shelf>,
    staged: Writes,
    header: Header,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Header {
    tree: ObjectId,
    totals: Totals,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Totals {
    pub source_files: u64,
    /// Those that do not parse, or are too large, minified or not UTF-8.
    pub unread_files: u64,
    /// Imports that should lead to something in the tree, and do not.
    pub unresolved_imports: u64,
}

/// The first byte of each kind of key. All but the header go on with a subject, a NUL and a file.
const HEADER: u8 = b'h';
/// With no subject, to the file's [`Links`], unless they are empty.
const LINKS: u8 = b'l';
/// By a path, to an [`Edge`].
const USED: u8 = b'u';
/// By the word of a [`Sought`], to its hashes.
const SOUGHT: u8 = b's';
/// By a package's name, to nothing.
const PACKAGE: u8 = b'p';

impl CodeMap {
    pub fn open(shelf: Arc<dyn Shelf>, outlines: Outlines) -> Result<Self> {
        let header = shelf.get(&[HEADER])?.map(|header| decode(&header)).transpose()?;
        let header = header.unwrap_or(Header { tree: ObjectId::EMPTY_TREE, totals: Totals::default() });
        Ok(Self { outlines, shelf, staged: Writes::new(), header })
    }

    /// Of the empty tree, and in memory.
    pub fn empty() -> Self {
        let header = Header { tree: ObjectId::EMPTY_TREE, totals: Totals::default() };
        Self {
            outlines: Outlines::new(1 << 20),
            shelf: Arc::new(MemoryShelf::default()),
            staged: Writes::new(),
            header,
        }
    }

    /// The tree that it describes.
    pub fn tree(&self) -> ObjectId {
        self.header.tree
    }

    pub fn totals(&self) -> Totals {
        self.header.totals
    }

    /// `tree` is this map's with `changes` made, or any tree that has much the same packages.
    pub fn view<'a>(&'a self, objects: &'a dyn Objects, tree: ObjectId, changes: &'a [Change]) -> View<'a> {
        View::new(self, objects, tree, changes)
    }

    /// Moves to `tree`, however far off it is.
    pub fn catch_up(&mut self, objects: &dyn Objects, tree: ObjectId) -> Result<()> {
        let is_empty = self.tree() == ObjectId::EMPTY_TREE;
        match (!is_empty).then(|| tree::changes(objects, self.tree(), tree)) {
            Some(Ok(changes)) => self.advance(objects, tree, &changes).map(drop),
            Some(Err(error @ Error::Disk { .. })) => Err(error),
            _ => self.build(objects, tree),
        }
    }

    /// Moves to `tree`, which `changes` make of the present one. Returns the other files whose imports
    /// may now lead elsewhere.
    pub fn advance(
        &mut self,
        objects: &dyn Objects,
        tree: ObjectId,
        changes: &[Change],
    ) -> Result<BTreeSet<RepoPath>> {
        let (mut before, mut after) =
            (self.view(objects, self.tree(), &[]), self.view(objects, tree, changes));
        let ripple = self.ripple(&mut before, &mut after, changes)?;
        let files = ripple.rewired.iter().chain(&ripple.reached);
        after.warm(&files.clone().cloned().collect::<Vec<_>>());
        let links: Vec<_> = files.map(|file| (file, after.links(file))).collect();
        before.sound(()).and(after.sound(()))?;
        drop((before, after));

        for (file, links) in links {
            let old = self.links_of(file)?.unwrap_or_default();
            self.relink(file, &old, &links);
        }
        for (name, file, is_there) in ripple.packages {
            self.staged.insert(key(PACKAGE, name.as_bytes(), &file), is_there.then(Vec::new));
        }
        for Change { path, before, after } in changes {
            let count = |entry: &Option<Entry>| u64::from(entry.is_some_and(|entry| is_source(path, entry)));
            self.header.totals.source_files += count(after);
            self.header.totals.source_files -= count(before).min(self.header.totals.source_files);
        }
        self.move_to(tree);
        Ok(ripple.reached)
    }

    /// Shows what has been staged to every clone.
    pub fn store(&mut self) -> Result<()> {
        if self.staged.is_empty() { Ok(()) } else { self.shelf.write(std::mem::take(&mut self.staged)) }
    }

    /// Stores as it goes, with the header last, so that a build which is cut short starts again.
    fn build(&mut self, objects: &dyn Objects, tree: ObjectId) -> Result<()> {
        /// Files that share a view, and so what it has found.
        const CHUNK: usize = 128;
        /// With less, much that is imported would be parsed several times.
        const CACHE_BYTES: u64 = 128 << 20;
        self.staged = self.shelf.starting_with(&[])?.into_iter().map(|(key, _)| (key, None)).collect();
        let files = files_of(objects, tree, |path| Dialect::of(path).is_some())?;
        let source_files = files.iter().filter(|(path, entry)| is_source(path, *entry)).count() as u64;
        self.header.totals = Totals { source_files, ..Totals::default() };

        let mut view = self.view(objects, tree, &[]);
        let packages: Vec<_> =
            files.iter().filter_map(|(path, _)| Some((view.package_marked_by(path)?, path))).collect();
        let packages: Vec<(Name, _)> = view.sound(packages)?;
        drop(view);
        self.staged.extend(
            packages.iter().map(|(name, file)| (key(PACKAGE, name.as_bytes(), file), Some(Vec::new()))),
        );

        self.store()?;
        let known = Self {
            outlines: Outlines::new(CACHE_BYTES.min(files.len() as u64 * (32 << 10))),
            ..self.clone()
        };
        for batch in files.chunks(8 * CHUNK) {
            let link = |chunk: &[(RepoPath, Entry)]| {
                let mut view = known.view(objects, tree, &[]);
                let links: Vec<_> = chunk.iter().map(|(file, _)| view.links(file)).collect();
                view.sound(links)
            };
            let links = batch.par_chunks(CHUNK).map(link).collect::<Result<Vec<_>>>()?;
            batch
                .iter()
                .zip(links.iter().flatten())
                .for_each(|((file, _), links)| self.relink(file, &Links::default(), links));
            self.store()?;
        }
        self.move_to(tree);
        Ok(())
    }

    fn move_to(&mut self, tree: ObjectId) {
        self.header.tree = tree;
        self.staged.insert(vec![HEADER], Some(encode(&self.header)));
    }

    fn relink(&mut self, file: &RepoPath, old: &Links, new: &Links) {
        if old == new {
            return;
        }
        self.restage(USED, file, &old.used, &new.used, RepoPath::as_bytes);
        self.restage(SOUGHT, file, &old.sought, &new.sought, Vec::as_slice);
        self.staged.insert(key(LINKS, b"", file), (*new != Links::default()).then(|| encode(new)));
        let Totals { unread_files, unresolved_imports, .. } = &mut self.header.totals;
        *unread_files =
            (*unread_files + u64::from(new.flaw.is_some())).saturating_sub(old.flaw.is_some().into());
        *unresolved_imports =
            (*unresolved_imports + new.unresolved.len() as u64).saturating_sub(old.unresolved.len() as u64);
    }

    fn restage<K: Ord, V: PartialEq + Serialize>(
        &mut self,
        kind: u8,
        file: &RepoPath,
        old: &BTreeMap<K, V>,
        new: &BTreeMap<K, V>,
        bytes: impl Fn(&K) -> &[u8],
    ) {
        for subject in old.keys().chain(new.keys()).filter(|subject| old.get(subject) != new.get(subject)) {
            self.staged.insert(key(kind, bytes(subject), file), new.get(subject).map(encode));
        }
    }

    pub(crate) fn links_of(&self, file: &RepoPath) -> Result<Option<Links>> {
        let key = key(LINKS, b"", file);
        let value = self.staged.get(&key).cloned().map_or_else(|| self.shelf.get(&key), Ok)?;
        value.map(|value| decode(&value)).transpose()
    }

    pub(crate) fn all_links(&self) -> Result<Vec<(RepoPath, Links)>> {
        self.under(LINKS, b"")
    }

    /// The files whose imports rest on `path`.
    pub(crate) fn users_of(&self, path: &RepoPath) -> Result<Vec<(RepoPath, Edge)>> {
        self.under(USED, path.as_bytes())
    }

    pub(crate) fn seekers_of(
        &self,
        Sought(word, rest): Sought<'_>,
    ) -> Result<impl Iterator<Item = RepoPath> + use<>> {
        let seekers = self.under::<BTreeSet<u32>>(SOUGHT, word)?.into_iter();
        Ok(seekers.filter(move |(_, hashes)| hashes.contains(&rest)).map(|(file, _)| file))
    }

    pub(crate) fn packages(&self, name: &str) -> Result<Vec<RepoPath>> {
        Ok(self.under::<()>(PACKAGE, name.as_bytes())?.into_iter().map(|(file, ())| file).collect())
    }

    fn under<T: DeserializeOwned>(&self, kind: u8, subject: &[u8]) -> Result<Vec<(RepoPath, T)>> {
        let (prefix, root) = (key(kind, subject, &RepoPath::default()), RepoPath::default());
        let stored = self.shelf.starting_with(&prefix)?;
        let stored =
            stored.iter().filter(|(key, _)| !self.staged.contains_key(key)).map(|(key, value)| (key, value));
        let staged = self.staged.range(prefix.clone()..).take_while(|(key, _)| key.starts_with(&prefix));
        let entries = stored.chain(staged.filter_map(|(key, value)| Some((key, value.as_ref()?))));
        entries.map(|(key, value)| Ok((root.join(&key[prefix.len()..]), decode(value)?))).collect()
    }
}

/// The regular files of a tree that are `wanted`, those of one folder together.
pub fn files_of(
    objects: &dyn Objects,
    tree: ObjectId,
    wanted: impl Fn(&RepoPath) -> bool,
) -> Result<Vec<(RepoPath, Entry)>> {
    let (mut files, mut folders, mut seen) = (Vec::new(), vec![(RepoPath::default(), tree)], 0);
    while let Some((folder, id)) = folders.pop().filter(|_| seen < limits::MAPPED_PATHS) {
        for child in objects.tree(id)?.children() {
            let child = child?;
            let path = folder.join(child.name);
            seen += 1;
            if child.entry.is_folder() && path.as_bytes().len() < limits::PATH_BYTES {
                folders.push((path, child.entry.id));
            } else if child.entry.is_file() && wanted(&path) {
                files.push((path, child.entry));
            }
        }
    }
    Ok(files)
}

fn is_source(path: &RepoPath, entry: Entry) -> bool {
    entry.is_file() && Dialect::of(path).is_some_and(Dialect::is_source)
}

fn key(kind: u8, subject: &[u8], file: &RepoPath) -> Vec<u8> {
    [&[kind], subject, b"\0", file.as_bytes()].concat()
}

fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_vec(value).expect("an entry of the map always encodes")
}

fn decode<T: DeserializeOwned>(value: &[u8]) -> Result<T> {
    postcard::from_bytes(value).map_err(|cause| Error::damaged("index", cause))
}

/// For a map that lasts no longer than the process.
#[derive(Default)]
struct MemoryShelf(RwLock<BTreeMap<Vec<u8>, Vec<u8>>>);

impl Shelf for MemoryShelf {
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        Ok(self.0.read().get(key).cloned())
    }

    fn starting_with(&self, prefix: &[u8]) -> Result<Vec<(Vec<u8>, Vec<u8>)>> {
        let entries = self.0.read();
        let found = entries.range(prefix.to_vec()..).take_while(|(key, _)| key.starts_with(prefix));
        Ok(found.map(|(key, value)| (key.clone(), value.clone())).collect())
    }

    fn write(&self, writes: Writes) -> Result<()> {
        let mut entries = self.0.write();
        for (key, value) in writes {
            match value {
                Some(value) => entries.insert(key, value),
                None => entries.remove(&key),
            };
        }
        Ok(())
    }
}
