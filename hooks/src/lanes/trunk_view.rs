use std::collections::BTreeMap;
use std::collections::hash_map::Entry as Slot;

use colony::Patch;
use config::limits;
use foldhash::HashMap;
use githost::tree::{self, Finder};
use githost::{Entry, ObjectId, RepoPath, Result};

use super::Context;
use crate::renames::renames;

/// Trunk's tip as one plan sees it. Remembers every look, so the writer can tell whether the plan
/// holds at a later tip.
pub struct TrunkView<'a> {
    context: Context<'a>,
    patch: &'a Patch,
    /// For looks that the plan does not rely on, and for other trees.
    pub finder: Finder<'a>,
    seen: Vec<(RepoPath, Option<Entry>)>,
    /// What was renamed between two trees.
    renames: HashMap<(ObjectId, ObjectId), BTreeMap<RepoPath, RepoPath>>,
}

impl<'a> TrunkView<'a> {
    pub fn new(context: Context<'a>, patch: &'a Patch) -> Self {
        Self {
            context,
            patch,
            finder: Finder::new(context.objects),
            seen: Vec::new(),
            renames: HashMap::default(),
        }
    }

    pub fn into_seen(self) -> Vec<(RepoPath, Option<Entry>)> {
        self.seen
    }

    pub fn entry(&mut self, path: &RepoPath) -> Result<Option<Entry>> {
        let entry = self.finder.lookup(self.context.trunk, path)?;
        self.seen.push((path.clone(), entry));
        Ok(entry)
    }

    /// Like [`Self::entry`], but a folder counts as nothing.
    pub fn file(&mut self, path: &RepoPath) -> Result<Option<Entry>> {
        Ok(self.entry(path)?.filter(|entry| !entry.is_folder()))
    }

    /// Where the file that is gone from `path` now stands, if it was renamed rather than deleted.
    ///
    /// Only the landing that removed it is searched, which costs less than git's comparison with the
    /// base, and cannot mistake some later, similar file for it.
    pub fn follow(&mut self, path: &RepoPath) -> Result<Option<(RepoPath, Entry)>> {
        let mut path = path.clone();
        for _ in 0..limits::RENAME_HOPS {
            let Some(renamed) = self.renamed(&path)? else { break };
            if let Some(entry) = self.file(&renamed)? {
                return Ok(Some((renamed, entry)));
            }
            path = renamed;
        }
        Ok(None)
    }

    fn renamed(&mut self, path: &RepoPath) -> Result<Option<RepoPath>> {
        let Context { objects, history, trunk, .. } = self.context;
        let span = match history.last_landing_on(path)?.and_then(|landing| landing.verdict.commit()) {
            Some(commit) => objects.trees_around(commit)?,
            // It went in seeded history, which has no landings.
            None => (self.patch.base_tree, trunk),
        };
        let found = match self.renames.entry(span) {
            Slot::Occupied(known) => known.into_mut(),
            Slot::Vacant(unknown) => {
                unknown.insert(renames(objects, &tree::changes(objects, span.0, span.1)?)?)
            }
        };
        Ok(found.get(path).cloned())
    }
}
