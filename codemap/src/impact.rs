//! What the map says about one file, and about its own gaps.

use std::collections::{BTreeSet, VecDeque};

use config::limits;
use githost::tree::Change;
use githost::{Objects, RepoPath, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::CodeMap;
use crate::language::{Dialect, ancestors, is_named_as_test};
use crate::view::Link;

/// All that a change to some files can affect through imports.
#[derive(Default)]
pub struct Reach {
    /// Without those files themselves.
    pub files: BTreeSet<RepoPath>,
    /// The tests among all of them.
    pub tests: BTreeSet<RepoPath>,
    /// Whether the search stopped at its limit.
    pub is_cut: bool,
}

/// Something that the map could not follow.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Gap {
    pub path: RepoPath,
    pub cause: String,
}

impl CodeMap {
    /// The files that import `path` themselves.
    pub fn importers(&self, path: &RepoPath) -> Result<BTreeSet<RepoPath>> {
        self.dependents(path, Link::Imported)
    }

    /// What `file` imports itself, from the tree.
    pub fn imports(&self, file: &RepoPath) -> Result<BTreeSet<RepoPath>> {
        let used = self.links_of(file)?.unwrap_or_default().used.into_iter();
        Ok(used.filter(|(_, edge)| edge.link >= Link::Imported).map(|(path, _)| path).collect())
    }

    /// The source and data files that the imports of `file` lead to or through.
    pub fn dependencies(&self, file: &RepoPath) -> Result<Vec<RepoPath>> {
        Ok(self
            .links_of(file)?
            .unwrap_or_default()
            .used
            .into_keys()
            .filter(|path| Dialect::of(path).is_some())
            .collect())
    }

    pub fn reach<'p>(&self, paths: impl IntoIterator<Item = &'p RepoPath>) -> Result<Reach> {
        self.spread(paths.into_iter().cloned().collect(), limits::IMPACT_FILES, usize::MAX)
    }

    /// Up to `count` tests that `writes` would reach, by the shortest chains of imports. It looks only so
    /// far, since it holds up a landing.
    pub fn nearest_tests(
        &self,
        objects: &dyn Objects,
        writes: &[Change],
        count: usize,
        includes_new: bool,
    ) -> Result<Vec<RepoPath>> {
        const FILES_A_TEST: usize = 100;
        let mut tests = self
            .spread(writes.iter().map(|write| write.path.clone()).collect(), FILES_A_TEST * count, count)?
            .tests;
        for Change { path, before, after } in writes {
            if (includes_new || before.is_some()) && self.outlines.is_test(objects, path, *after)? {
                tests.insert(path.clone());
            } else {
                tests.remove(path);
            }
        }
        Ok(tests.into_iter().take(count).collect())
    }

    fn spread(&self, starts: BTreeSet<RepoPath>, most_files: usize, most_tests: usize) -> Result<Reach> {
        let (mut reach, mut pending) = (Reach::default(), VecDeque::from_iter(starts.iter().cloned()));
        while let Some(path) = pending.pop_front().filter(|_| reach.tests.len() < most_tests) {
            let is_rust = Dialect::of(&path) == Some(Dialect::Rust);
            if is_named_as_test(&path)
                || (is_rust && self.links_of(&path)?.is_some_and(|links| links.has_tests))
            {
                reach.tests.insert(path.clone());
            }
            reach.is_cut |= reach.files.len() >= most_files;
            if !reach.is_cut {
                let mut dependents = self.dependents(&path, Link::Passed)?;
                // A method can be called from anywhere in its package, with no name that says where it is.
                if Dialect::of(&path) == Some(Dialect::Go) && !is_named_as_test(&path) {
                    dependents.extend(self.users_of(&path.parent())?.into_iter().map(|(file, _)| file));
                }
                pending.extend(
                    dependents
                        .into_iter()
                        .filter(|file| !starts.contains(file) && reach.files.insert(file.clone())),
                );
            }
        }
        Ok(reach)
    }

    /// By path. Reads the whole map.
    pub fn gaps(&self) -> Result<Vec<Gap>> {
        let mut gaps = Vec::new();
        for (path, links) in self.all_links()? {
            let imports = links.unresolved.iter().map(|name| format!("imports {name}, which is not there"));
            gaps.extend(links.flaw.into_iter().chain(imports).map(|cause| Gap { path: path.clone(), cause }));
        }
        gaps.sort_by(|left, right| left.path.cmp(&right.path));
        Ok(gaps)
    }

    fn dependents(&self, path: &RepoPath, least: Link) -> Result<BTreeSet<RepoPath>> {
        let is_in_package = Dialect::of(path) == Some(Dialect::Go) && !is_named_as_test(path);
        let folders = ancestors(path).enumerate().map(|(height, folder)| {
            (folder, if is_in_package && height == 0 { Link::Imported } else { Link::Within })
        });
        let mut found = BTreeSet::new();
        for (subject, least) in folders.chain([(path.clone(), least)]) {
            let users = self.users_of(&subject)?.into_iter();
            found.extend(
                users.filter(|(file, edge)| edge.link >= least && file != path).map(|(file, _)| file),
            );
        }
        Ok(found)
    }
}
