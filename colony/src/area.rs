//! The parts of a tree that an intent expects to touch, and finding those that overlap.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Bound;
use std::str::FromStr;

use githost::RepoPath;
use gix_glob::wildmatch;

use crate::Problem;
use crate::names::serde_as_text;

/// A file, a folder with all that is in it, or a glob in which `*`, `**` and `?` are special.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Area {
    pattern: RepoPath,
    /// The part of the pattern before the first name with a wildcard.
    root: RepoPath,
}

impl Area {
    /// The areas that `text` stands for: `src/*.{ts,js}` is two.
    pub fn expand(text: &str, limit: usize) -> Result<Vec<Self>, Problem> {
        if text.len() > config::limits::PATH_BYTES {
            return Err(Problem::validation(format!(
                "a path is at most {} bytes",
                config::limits::PATH_BYTES
            )));
        } else if text.contains('\\') {
            return Err(Problem::validation("a path holds a backslash").then("separate its names with /"));
        }
        let (mut pending, mut areas) = (vec![text.trim().to_owned()], Vec::new());
        // Nested groups repeat themselves, and are still bounded.
        for _ in 0..16 * limit {
            let Some(text) = pending.pop().filter(|_| areas.len() <= limit) else { return Ok(areas) };
            let innermost = |(end, _)| {
                let (before, choices) = text[..end].rsplit_once('{')?;
                (choices.contains(',') && !choices.contains('}')).then(|| (before, choices, &text[end + 1..]))
            };
            match text.match_indices('}').find_map(innermost) {
                Some((before, choices, after)) => pending.extend(
                    choices.rsplit(',').take(limit + 1).map(|choice| [before, choice, after].concat()),
                ),
                None => areas.extend(Some(text.parse()?).filter(|area| !areas.contains(area))),
            }
        }
        Err(Problem::validation("a path has too many choices in braces").then("use a wider glob"))
    }

    /// The areas of a list that must not be empty.
    pub(crate) fn expand_all(texts: &[String]) -> Result<Vec<Self>, Problem> {
        const MOST: usize = config::limits::INTENT_LIST_ITEMS;
        let mut areas = Vec::new();
        for text in texts.iter().take(MOST + 1) {
            areas.extend(Self::expand(text, MOST)?);
        }
        let invalid = || Problem::validation(format!("give from 1 to {MOST} files, folders or globs"));
        (1..=MOST).contains(&areas.len()).then_some(areas).ok_or_else(invalid)
    }

    /// The file or folder that holds all of this area.
    pub fn root(&self) -> &RepoPath {
        &self.root
    }

    /// The path, unless this is a glob.
    pub fn path(&self) -> Option<&RepoPath> {
        (self.root == self.pattern).then_some(&self.root)
    }

    pub fn covers(&self, file: &RepoPath) -> bool {
        if self.path().is_some() {
            return is_within(file, &self.root);
        }
        // Brackets are part of many real names, such as `app/[id]/page.tsx`.
        let escape = |byte: &u8| b"[\\".contains(byte).then_some(b'\\').into_iter().chain([*byte]);
        let pattern: Vec<u8> = self.pattern.as_bytes().iter().flat_map(escape).collect();
        let matches = |pattern: &[u8]| {
            gix_glob::wildmatch(
                pattern.into(),
                file.as_bytes().into(),
                wildmatch::Mode::NO_MATCH_SLASH_LITERAL,
            )
        };
        matches(&pattern) || matches(&[&pattern[..], b"/**"].concat())
    }

    /// Whether some file could lie in both. Where that would take the tree to tell, it says yes.
    pub fn overlaps(&self, other: &Self) -> bool {
        let could_hold = |path: &RepoPath, glob: &Self| {
            let may_be_folder = !path.file_name().contains(&b'.');
            is_within(&glob.root, path)
                || glob.covers(path)
                || (may_be_folder && is_within(path, &glob.root) && glob.is_deep())
        };
        let are_nested = is_within(&self.root, &other.root) || is_within(&other.root, &self.root);
        are_nested
            && match (self.path(), other.path()) {
                (Some(_), Some(_)) => true,
                (Some(path), None) => could_hold(path, other),
                (None, Some(path)) => could_hold(path, self),
                (None, None) => {
                    self.ending().ends_with(other.ending()) || other.ending().ends_with(self.ending())
                }
            }
    }

    /// Whether this glob reaches below the folder in which its wildcards start.
    fn is_deep(&self) -> bool {
        self.pattern.below(&self.root).is_some_and(|rest| rest.contains(&b'/'))
    }

    /// What follows the last wildcard.
    fn ending(&self) -> &[u8] {
        self.pattern.as_bytes().rsplit(is_wildcard).next().unwrap_or_default()
    }
}

fn is_wildcard(byte: &u8) -> bool {
    matches!(byte, b'*' | b'?')
}

fn is_within(path: &RepoPath, folder: &RepoPath) -> bool {
    path == folder || path.below(folder).is_some()
}

impl From<RepoPath> for Area {
    fn from(pattern: RepoPath) -> Self {
        let plain = pattern.names().position(|name| name.iter().any(is_wildcard));
        Self { root: plain.map_or_else(|| pattern.clone(), |depth| pattern.leading_folders(depth)), pattern }
    }
}

impl FromStr for Area {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        if text.is_empty() {
            return Err(Problem::validation("a footprint's path is empty").then("write . for the whole tree"));
        }
        Ok(RepoPath::parse(text)?.into())
    }
}

impl fmt::Display for Area {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.pattern.fmt(out)
    }
}

serde_as_text!(Area);

/// Things filed under a key and a path, to be found from any path above or below theirs.
#[derive(Debug, Clone)]
pub(crate) struct PathIndex<K, T>(BTreeSet<(K, RepoPath, T)>);

impl<K: Ord + Copy, T: Ord + Copy + Default> PathIndex<K, T> {
    pub fn insert(&mut self, key: K, path: &RepoPath, item: T) {
        self.0.insert((key, path.clone(), item));
    }

    pub fn remove(&mut self, key: K, path: &RepoPath, item: T) {
        self.0.remove(&(key, path.clone(), item));
    }

    /// What is filed at `path`, at a folder above it, or anywhere below it.
    pub fn around<'a>(&'a self, key: K, path: &'a RepoPath) -> impl Iterator<Item = (&'a RepoPath, T)> {
        let from = move |start: RepoPath| {
            let entries = self.0.range((Bound::Included((key, start, T::default())), Bound::Unbounded));
            entries.take_while(move |(found, ..)| *found == key).map(|(_, path, item)| (path, *item))
        };
        let above = (0..path.names().count()).map(|depth| path.leading_folders(depth)).chain([path.clone()]);
        let at_or_above = above
            .flat_map(move |folder| from(folder.clone()).take_while(move |(found, _)| **found == folder));
        let below = from(path.join(b"\0")).take_while(move |(found, _)| found.below(path).is_some());
        at_or_above.chain(below)
    }
}

impl<K, T> Default for PathIndex<K, T> {
    fn default() -> Self {
        Self(BTreeSet::new())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn areas_overlap_where_a_file_could_lie_in_both() {
        let overlap = |left: &str, right: &str| {
            let (left, right): (Area, Area) = (left.parse().unwrap(), right.parse().unwrap());
            let mut index = PathIndex::default();
            index.insert((), left.root(), 1);
            assert_eq!(left.overlaps(&right), right.overlaps(&left));
            left.overlaps(&right) && index.around((), right.root()).count() == 1
        };
        let overlapping = [
            ("a", "a"),
            ("src", "src/a.ts"),
            ("src/a.ts", "."),
            ("src/**/*.ts", "src/x/a.ts"),
            ("src/x/*.ts", "src"),
            ("**/*.ts", "src/x"),
            ("src/*", "src/x/a.ts"),
            ("**/*.test.ts", "src/*.ts"),
            ("[id]/*.ts", "[id]/a.ts"),
        ];
        let apart = [
            ("a", "ab"),
            ("a/b", "a.b"),
            ("src/*.ts", "src/x/a.ts"),
            ("src/**/*.ts", "src/a.md"),
            ("**/*.ts", "**/*.md"),
            ("src/**", "lib/**"),
        ];
        overlapping.iter().for_each(|(left, right)| {
            assert!(overlap(left, right) && overlap(right, left), "{left} {right}")
        });
        apart.iter().for_each(|(left, right)| assert!(!overlap(left, right), "{left} {right}"));
    }

    #[test]
    fn braces_expand_within_a_limit() {
        let names =
            |text: &str| Area::expand(text, 10).unwrap().iter().map(Area::to_string).collect::<Vec<_>>();
        assert_eq!(names("./{a,b}/*.{ts,js}"), ["a/*.ts", "a/*.js", "b/*.ts", "b/*.js"]);
        assert_eq!(names("{a,{b,c}}/x"), ["a/x", "b/x", "c/x"]);
        assert_eq!(names(&"{a,b}".repeat(60)).len(), 11);
        for bad in ["{a,b}".repeat(8000), "{,}".repeat(500) + "x", "src\\x".into()] {
            assert!(Area::expand(&bad, 10).is_err());
        }
    }
}
