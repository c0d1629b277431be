//! Works out what a proposal would do to trunk's tip, or why it cannot land there.

use std::collections::BTreeMap;

use colony::{Code, Patch, Proposal, Resolution};
use githost::tree::{self, Change};
use githost::{Additions, Entry, Kind, ObjectId, Objects, Overlay, RepoPath, Result};
use notes::{Known, Merge, MergeRule, Read, Revalidation};

use super::file_merge::{FileMerge, Versions, merge_file};
use super::trunk_view::TrunkView;
use super::{Context, Doubt, Freshness, freshness};
use crate::explain::{self, Obstacle};
use crate::renames::renames;
use crate::{Stop, recipe};

pub struct Plan {
    /// From trunk's tip to what would land, by path.
    pub writes: Vec<Change>,
    pub(crate) merges: Vec<Merge>,
    pub(crate) revalidated: Vec<Revalidation>,
    pub(crate) doubts: Vec<Doubt>,
    /// The trees of the base and the head, after any recipes.
    pub(crate) base_tree: ObjectId,
    pub(crate) head_tree: ObjectId,
    /// The merged files.
    pub(crate) objects: Additions,
    /// All that the plan took from trunk, unless that is all of it.
    relied_on: Option<Vec<(RepoPath, Option<Entry>)>>,
    /// The position of the last recipe that had landed.
    last_recipe: Option<u64>,
}

impl Plan {
    /// Whether planning in `context` would give this same plan.
    pub fn holds_at(&self, Context { objects, colony, trunk, .. }: Context<'_>) -> bool {
        let mut finder = tree::Finder::new(objects);
        let holds = |(path, entry): &(RepoPath, _)| finder.lookup(trunk, path).is_ok_and(|now| now == *entry);
        self.last_recipe == colony.last_recipe()
            && self.relied_on.as_ref().is_some_and(|seen| seen.iter().all(holds))
    }
}

pub fn plan(context: Context<'_>, proposal: &Proposal) -> Result<Plan, Stop> {
    let mut rewritten = Overlay::new(context.objects);
    let recipe::Carried { patch, head_tree, merges, revalidated } =
        recipe::carry(&mut rewritten, context, proposal)?;
    let (context, patch) = (Context { objects: &rewritten, ..context }, &*patch);
    let mut planner = Planner {
        context,
        patch,
        resolutions: &proposal.resolutions,
        head_tree,
        objects: Overlay::new(context.objects),
        trunk: TrunkView::new(context, patch),
        own_renames: None,
        results: BTreeMap::new(),
        merges,
        revalidated,
        doubts: Vec::new(),
        obstacles: Vec::new(),
    };
    patch.reads.iter().try_for_each(|read| planner.validate(read))?;
    // Deletions come first, since one half of a rename settles the other.
    let (deletions, others): (Vec<_>, Vec<_>) = patch.writes.iter().partition(|write| write.after.is_none());
    deletions.into_iter().chain(others).try_for_each(|write| planner.write(write))?;
    planner.check_vacated_folders()?;

    let Planner { objects, trunk, results, merges, revalidated, doubts, obstacles, .. } = planner;
    if !obstacles.is_empty() {
        return Err(explain::reason(&objects, context.history, &obstacles)?.into());
    }
    let writes = results.into_iter().map(|(path, (before, after))| Change { path, before, after });
    let writes = writes.filter(|write| write.before != write.after).collect();
    let (relied_on, last_recipe) =
        (proposal.recipe.is_none().then_some(trunk.into_seen()), context.colony.last_recipe());
    let (base_tree, merged) = (patch.base_tree, objects.into_additions());
    rewritten.absorb(merged);
    Ok(Plan {
        writes,
        merges,
        revalidated,
        doubts,
        base_tree,
        head_tree,
        objects: rewritten.into_additions(),
        relied_on,
        last_recipe,
    })
}

struct Planner<'a> {
    context: Context<'a>,
    patch: &'a Patch,
    resolutions: &'a [Resolution],
    head_tree: ObjectId,
    objects: Overlay<'a>,
    trunk: TrunkView<'a>,
    /// What the patch renames, worked out only if that matters.
    own_renames: Option<BTreeMap<RepoPath, RepoPath>>,
    /// Each settled path's file on trunk, and what it will be.
    results: BTreeMap<RepoPath, (Option<Entry>, Option<Entry>)>,
    merges: Vec<Merge>,
    revalidated: Vec<Revalidation>,
    doubts: Vec<Doubt>,
    obstacles: Vec<Obstacle>,
}

impl<'a> Planner<'a> {
    fn validate(&mut self, read: &Read) -> Result<()> {
        let write = self.patch.write_of(&read.path).filter(|write| write.after.is_some());
        // Whether an edit of the very file that was read still holds is for its merge to say.
        if write.is_some_and(|write| write.before.is_some_and(|before| Some(before.id) == read.blob)) {
            return Ok(());
        }
        let now = self.trunk.entry(&read.path)?;
        match freshness(self.context, &read.path, read.blob, now)? {
            Freshness::Same => return Ok(()),
            // Whoever writes a file whole from an older version would take out what it has gained.
            Freshness::Holds(_) if read.known == Known::Observed && write.is_some() => {}
            Freshness::Holds(revalidation) => {
                self.revalidated.push(revalidation);
                return Ok(());
            }
            Freshness::Stale
                if let (Known::Hooked, Some(had), Some(now)) =
                    (read.known, read.blob, now.filter(|now| now.is_file())) =>
            {
                self.doubts.push(Doubt { path: read.path.clone(), had, now: now.id, is_hooked: true });
                return Ok(());
            }
            Freshness::Stale => {}
        }
        let at_base = self.trunk.finder.lookup(self.patch.base_tree, &read.path)?.map(|entry| entry.id);
        let was_had = read.known == Known::Observed || read.blob == at_base;
        let kind = read.blob.filter(|_| was_had).map(|id| self.objects.kind_of(id)).transpose()?.flatten();
        let before = read.blob.map(if kind == Some(Kind::Tree) { Entry::folder } else { Entry::file });
        let (moved, is_quoted) =
            (Change { path: read.path.clone(), before, after: now }, before.is_none() || kind.is_some());
        self.obstacles.push(Obstacle {
            code: Code::StaleRead,
            moved,
            what: "changed after you read it".into(),
            is_quoted,
        });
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
            *target != own_path && self.patch.write_of(target).is_some()
        } else {
            trunk_path != *path || self.trunk.file(target)?.is_some()
        };
        if is_taken || self.results.contains_key(target) {
            return conflict(format!(
                "stands at {trunk_path} on trunk and at {own_path} in your change, which do not fit together"
            ));
        }

        // A recipe that has since rewritten the change would be missing from the resolution.
        let is_as_resolved =
            self.merges.iter().all(|merge| merge.rule != MergeRule::Recipe || merge.path != *path);
        let resolution = self.resolutions.iter().find(|it| it.path == *path && is_as_resolved);
        let versions = Versions { base, trunk, change, resolution };
        match merge_file(&mut self.objects, &mut self.trunk, self.context, &trunk_path, versions)? {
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
        if self.trunk.finder.lookup(self.context.trunk, &folder)?.is_none()
            && let Some(was) =
                self.trunk.finder.lookup(self.patch.base_tree, &folder)?.filter(|was| was.is_folder())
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
            if self.trunk.finder.lookup(self.head_tree, &folder)?.is_some() {
                continue;
            }
            let (was, now) =
                (self.trunk.finder.lookup(self.patch.base_tree, &folder)?, self.trunk.entry(&folder)?);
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
        let renames = match &mut self.own_renames {
            Some(renames) => renames,
            unknown => unknown.insert(renames(&self.objects, &self.patch.writes)?),
        };
        let write = renames.get(path).and_then(|new| self.patch.write_of(new));
        Ok(write.and_then(|write| Some((write.path.clone(), write.after?))))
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
                is_quoted: true,
            });
        }
    }
}
