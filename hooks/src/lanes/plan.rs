//! Works out what a proposal would do to trunk's tip, or why it cannot land there.

use std::collections::BTreeMap;

use colony::{Code, Patch, Proposal};
use githost::tree::{self, Change};
use githost::{Additions, Entry, Kind, ObjectId, Objects, Overlay, RepoPath, Result};
use notes::{Merge, MergeRule, Read};

use super::Context;
use super::file_merge::{FileMerge, Versions, merge_file};
use super::trunk_view::TrunkView;
use crate::Stop;
use crate::explain::{self, Obstacle};
use crate::renames::renames;

pub struct Plan {
    /// From trunk's tip to what would land, by path.
    pub writes: Vec<Change>,
    pub(crate) merges: Vec<Merge>,
    /// The merged files.
    pub(crate) objects: Additions,
    /// All that the plan took from trunk.
    relied_on: Vec<(RepoPath, Option<Entry>)>,
}

impl Plan {
    /// Whether planning against the tree `trunk` would give this same plan.
    pub fn holds_at(&self, objects: &dyn Objects, trunk: ObjectId) -> bool {
        self.relied_on
            .iter()
            .all(|(path, entry)| tree::lookup(objects, trunk, path).is_ok_and(|now| now == *entry))
    }
}

pub fn plan(context: Context<'_>, proposal: &Proposal) -> Result<Plan, Stop> {
    let patch = &proposal.patch;
    let mut planner = Planner {
        context,
        patch,
        objects: Overlay::new(context.objects),
        trunk: TrunkView::new(context, patch),
        own_renames: None,
        results: BTreeMap::new(),
        merges: Vec::new(),
        obstacles: Vec::new(),
    };
    patch.reads.iter().try_for_each(|read| planner.validate(read))?;
    // Deletions come first, since one half of a rename settles the other.
    let (deletions, others): (Vec<_>, Vec<_>) = patch.writes.iter().partition(|write| write.after.is_none());
    deletions.into_iter().chain(others).try_for_each(|write| planner.write(write))?;
    planner.check_vacated_folders()?;

    let Planner { objects, trunk, results, merges, obstacles, .. } = planner;
    if !obstacles.is_empty() {
        return Err(explain::reason(&objects, context.history, &obstacles)?.into());
    }
    let writes = results.into_iter().map(|(path, (before, after))| Change { path, before, after });
    let writes = writes.filter(|write| write.before != write.after).collect();
    Ok(Plan { writes, merges, objects: objects.into_additions(), relied_on: trunk.seen })
}

struct Planner<'a> {
    context: Context<'a>,
    patch: &'a Patch,
    objects: Overlay<'a>,
    trunk: TrunkView<'a>,
    /// What the patch renames, worked out only if that matters.
    own_renames: Option<BTreeMap<RepoPath, RepoPath>>,
    /// Each settled path's file on trunk, and what it will be.
    results: BTreeMap<RepoPath, (Option<Entry>, Option<Entry>)>,
    merges: Vec<Merge>,
    obstacles: Vec<Obstacle>,
}

impl<'a> Planner<'a> {
    /// A file must be the version that was read. A folder must have the names that were listed.
    fn validate(&mut self, read: &Read) -> Result<()> {
        let now = self.trunk.entry(&read.path)?;
        if now.map(|entry| entry.id) == read.blob {
            return Ok(());
        }
        let then = match read.blob {
            Some(id) if self.objects.kind_of(id)? == Some(Kind::Tree) => Some(Entry::folder(id)),
            Some(id) if self.objects.kind_of(id)?.is_some_and(|kind| kind != Kind::Blob) => None,
            blob => blob.map(Entry::file),
        };
        let listing = |side: Option<Entry>| {
            side.filter(|entry| entry.is_folder())
                .map(|folder| explain::listing(&self.objects, folder.id))
                .transpose()
        };
        if listing(then)?.is_none_or(|names| listing(now).ok().flatten() != Some(names)) {
            self.refuse(Code::StaleRead, &read.path, then, now, "changed after you read it");
        }
        Ok(())
    }

    fn write(&mut self, write: &Change) -> Result<()> {
        let Change { path, before, after } = write;
        if self.results.contains_key(path) {
            return Ok(());
        }
        let now = self.trunk.file(path)?;
        match (*before, now, *after) {
            (None, None, _) => self.add(write)?,
            _ if now == *before => self.settle(path, now, *after),
            (None, ..) if now == *after => self.note(path, MergeRule::AlreadyOnTrunk, path, write),
            (None, ..) => {
                self.refuse(Code::Conflict, path, None, now, "was also created on trunk, with other content")
            }
            (Some(base), now, after) => {
                let theirs = match now {
                    Some(entry) => Some((path.clone(), entry)),
                    None => self.trunk.follow(path)?,
                };
                let ours = match after {
                    Some(entry) => Some((path.clone(), entry)),
                    None => self.own_rename(path)?,
                };
                let moved = theirs.as_ref().map(|(_, entry)| *entry);
                if let Some((code, what)) = self.reconcile(write, base, theirs, ours)? {
                    self.refuse(code, path, Some(base), moved, what);
                }
            }
        }
        Ok(())
    }

    /// Settles a file that both sides have changed, moved or deleted, or says why that cannot be done.
    /// Each side is where the file now stands.
    fn reconcile(
        &mut self,
        write: &Change,
        base: Entry,
        theirs: Option<(RepoPath, Entry)>,
        ours: Option<(RepoPath, Entry)>,
    ) -> Result<Option<(Code, String)>> {
        let path = &write.path;
        let conflict = |what: String| Ok(Some((Code::Conflict, what)));
        let ((trunk_path, trunk), (own_path, change)) = match (theirs, ours) {
            (Some(theirs), Some(ours)) => (theirs, ours),
            (Some((moved, _)), None) if moved == *path => {
                return conflict("was changed on trunk, and you delete it".into());
            }
            (Some((moved, _)), None) => {
                return conflict(format!("was moved to {moved} on trunk, and you delete it"));
            }
            (None, Some((kept, entry))) if self.trunk.file(&kept)? != Some(entry) => {
                return conflict("was deleted on trunk".into());
            }
            (None, _) => {
                self.note(path, MergeRule::AlreadyOnTrunk, path, write);
                return Ok(None);
            }
        };
        let target = if own_path == *path { &trunk_path } else { &own_path };
        let is_taken = if *target == trunk_path {
            *target != own_path && self.patch.writes.binary_search_by(|other| other.path.cmp(target)).is_ok()
        } else {
            trunk_path != *path || self.trunk.file(target)?.is_some()
        };
        if is_taken || self.results.contains_key(target) {
            return conflict(format!(
                "stands at {trunk_path} on trunk and at {own_path} in your change, which do not fit together"
            ));
        }

        let versions = Versions { base, trunk, change };
        match merge_file(
            &mut self.objects,
            &mut self.trunk,
            &self.context.policy.merge,
            &trunk_path,
            versions,
        )? {
            FileMerge::Refused(code, what) => return Ok(Some((code, what))),
            FileMerge::Merged(merged, rule) => {
                self.settle(&trunk_path, Some(trunk), None);
                self.settle(target, (*target == trunk_path).then_some(trunk), Some(merged));
                self.note(target, rule, path, &Change { after: Some(change), ..write.clone() });
            }
        }
        Ok(None)
    }

    /// Adds a new file, unless trunk has moved its folder away, which git calls a conflict too.
    fn add(&mut self, write: &Change) -> Result<()> {
        let folder = write.path.parent();
        if tree::lookup(&self.objects, self.context.trunk, &folder)?.is_none()
            && let Some(was) =
                tree::lookup(&self.objects, self.patch.base_tree, &folder)?.filter(|was| was.is_folder())
            && let Some(file) = self.first_file_in(was.id)?
            && let Some((moved, _)) = self.trunk.follow(&folder.join(&file))?
        {
            let what = format!("was moved to {} on trunk, and you add {} to it", moved.parent(), write.path);
            self.refuse(Code::Conflict, &folder, Some(was), None, what);
        }
        self.settle(&write.path, None, write.after);
        Ok(())
    }

    /// Refuses to move a whole folder in which trunk has since put a file, which would be left behind.
    fn check_vacated_folders(&mut self) -> Result<()> {
        let deleted = self.patch.writes.iter().filter(|write| write.after.is_none());
        let folders: BTreeMap<_, _> = deleted.map(|write| (write.path.parent(), &write.path)).collect();
        for (folder, file) in folders {
            let head = self.objects.commit(self.patch.head.1)?.tree;
            if tree::lookup(&self.objects, head, &folder)?.is_some() {
                continue;
            }
            let (was, now) =
                (tree::lookup(&self.objects, self.patch.base_tree, &folder)?, self.trunk.entry(&folder)?);
            let (Some(was), Some(now)) = (was, now.filter(|now| now.is_folder())) else { continue };
            let (old, new) = (self.objects.tree(was.id)?, self.objects.tree(now.id)?);
            if tree::differences(&old, &new)?.iter().any(|child| child.before.is_none())
                && self.own_rename(file)?.is_some()
            {
                self.refuse(
                    Code::Conflict,
                    &folder,
                    Some(was),
                    Some(now),
                    "gained a file on trunk, and you move the folder",
                );
            }
        }
        Ok(())
    }

    fn first_file_in(&self, folder: ObjectId) -> Result<Option<Vec<u8>>> {
        let tree = self.objects.tree(folder)?;
        let file = tree.children().find(|child| !child.as_ref().is_ok_and(|child| child.entry.is_folder()));
        Ok(file.transpose()?.map(|child| child.name.to_vec()))
    }

    /// Where the patch puts the file that it takes from `path`.
    fn own_rename(&mut self, path: &RepoPath) -> Result<Option<(RepoPath, Entry)>> {
        let writes = &self.patch.writes;
        let renames = match &mut self.own_renames {
            Some(renames) => renames,
            unknown => unknown.insert(renames(&self.objects, writes)?),
        };
        let write =
            renames.get(path).and_then(|new| writes.binary_search_by(|write| write.path.cmp(new)).ok());
        Ok(write.and_then(|at| Some((writes[at].path.clone(), writes[at].after?))))
    }

    fn settle(&mut self, path: &RepoPath, before: Option<Entry>, after: Option<Entry>) {
        self.results.insert(path.clone(), (before, after));
    }

    fn note(&mut self, path: &RepoPath, rule: MergeRule, from: &RepoPath, write: &Change) {
        let id = |side: Option<Entry>| side.map(|entry| entry.id);
        let from = (from != path).then(|| from.clone());
        self.merges.push(Merge {
            path: path.clone(),
            rule,
            from,
            base: id(write.before),
            proposed: id(write.after),
        });
    }

    fn refuse(
        &mut self,
        code: Code,
        path: &RepoPath,
        before: Option<Entry>,
        after: Option<Entry>,
        what: impl Into<String>,
    ) {
        if self.obstacles.iter().take(config::limits::QUOTED_FILES).all(|known| known.moved.path != *path) {
            self.obstacles.push(Obstacle {
                code,
                moved: Change { path: path.clone(), before, after },
                what: what.into(),
            });
        }
    }
}
