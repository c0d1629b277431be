//! Finds which deleted file became which added one, as git does: by identity, then by likeness.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::hash::BuildHasher;

use config::limits;
use foldhash::{HashMap, HashSet};
use githost::tree::Change;
use githost::{Entry, Objects, RepoPath, Result};

use crate::text;

/// The share of the larger file, in percent, that two must have in common.
const MIN_LIKENESS: usize = 50;

type File<'a> = (&'a RepoPath, Entry);

/// The new path of each file that `changes` rename, by its old path.
pub fn renames(objects: &dyn Objects, changes: &[Change]) -> Result<BTreeMap<RepoPath, RepoPath>> {
    let only = |present: fn(&Change) -> Option<Entry>| -> Vec<File<'_>> {
        let one_sided = changes.iter().filter(|change| change.before.is_none() || change.after.is_none());
        one_sided.filter_map(|change| Some((&change.path, present(change)?))).collect()
    };
    let (mut deleted, mut added) = (only(|change| change.before), only(|change| change.after));
    let mut found = BTreeMap::new();

    let mut taken = HashSet::<RepoPath>::default();
    // Among identical files, one that keeps its name is paired first.
    for by_name in [true, false] {
        let key = |(path, entry): &File<'_>| {
            (entry.id, entry.is_file(), by_name.then(|| path.file_name().to_vec()))
        };
        let mut identical = HashMap::<_, Vec<&RepoPath>>::default();
        for file in added.iter().rev().filter(|(path, _)| !taken.contains(*path)) {
            identical.entry(key(file)).or_default().push(file.0);
        }
        for file @ (path, entry) in &deleted {
            let is_wanted =
                !(found.contains_key(*path) || entry.is_file() && objects.size_of(entry.id)? == 0);
            if let Some(new) = identical.get_mut(&key(file)).filter(|_| is_wanted).and_then(Vec::pop) {
                taken.insert(new.clone());
                found.insert((*path).clone(), new.clone());
            }
        }
    }

    deleted.retain(|(path, _)| !found.contains_key(*path));
    added.retain(|(path, _)| !taken.contains(*path));
    if (1..=limits::RENAME_PAIRS).contains(&(deleted.len() * added.len())) {
        for (old, new) in pairs_by_likeness(objects, &deleted, &added)? {
            if !found.contains_key(old) && taken.insert(new.clone()) {
                found.insert(old.clone(), new.clone());
            }
        }
    }
    Ok(found)
}

/// The pairs that are alike enough, best first.
fn pairs_by_likeness<'a>(
    objects: &dyn Objects,
    deleted: &[File<'a>],
    added: &[File<'a>],
) -> Result<Vec<(&'a RepoPath, &'a RepoPath)>> {
    let prints = |files: &[File<'_>]| {
        files.iter().map(|(_, entry)| Print::of(objects, *entry)).collect::<Result<Vec<_>>>()
    };
    let (old_prints, new_prints) = (prints(deleted)?, prints(added)?);
    let mut pairs = Vec::new();
    for ((old, _), old_print) in deleted.iter().zip(&old_prints) {
        for ((new, _), new_print) in added.iter().zip(&new_prints) {
            let likeness = old_print.likeness(new_print);
            if likeness >= MIN_LIKENESS {
                pairs.push((Reverse((likeness, old.file_name() == new.file_name())), *old, *new));
            }
        }
    }
    pairs.sort_unstable();
    Ok(pairs.into_iter().map(|(_, old, new)| (old, new)).collect())
}

/// A file's lines, as sorted hashes with their lengths.
struct Print {
    lines: Vec<(u64, usize)>,
    len: usize,
}

impl Print {
    fn of(objects: &dyn Objects, entry: Entry) -> Result<Self> {
        let content = text::content(objects, Some(entry))?.unwrap_or_default();
        let hasher = foldhash::fast::FixedState::default();
        let mut lines: Vec<_> =
            text::lines(&content).iter().map(|line| (hasher.hash_one(line), line.len())).collect();
        lines.sort_unstable();
        Ok(Self { lines, len: content.len() })
    }

    fn likeness(&self, other: &Self) -> usize {
        let larger = self.len.max(other.len);
        if larger == 0 || self.len.min(other.len) * 100 < larger * MIN_LIKENESS {
            return 0;
        }
        let mut others = other.lines.iter().peekable();
        let is_shared = |line: &&(u64, usize)| {
            while others.next_if(|other| other < line).is_some() {}
            others.next_if_eq(line).is_some()
        };
        self.lines.iter().filter(is_shared).map(|(_, len)| len).sum::<usize>() * 100 / larger
    }
}
