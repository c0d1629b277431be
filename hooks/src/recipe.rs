//! Runs a recipe on trunk, and makes it again to the changes that started before it landed.

use std::borrow::Cow;
use std::collections::BTreeMap;

use codemap::{CodeMap, Occurrences, Rename, Renamed};
use colony::{Action, Code, LandedRecipe, Patch, Proposal, Reason, Recipe};
use githost::tree::{self, Change, Finder};
use githost::{Entry, Kind, ObjectId, Objects, Overlay, RepoPath, Result};
use notes::{Merge, MergeRule, Revalidation, RevalidationRule};
use rayon::prelude::*;

use config::ModulePolicy;

use crate::lanes::Context;
use crate::{Stop, modules};

/// What recipes are run with.
#[derive(Clone, Copy)]
pub struct Tools<'a> {
    pub code: &'a CodeMap,
    pub policy: &'a ModulePolicy,
}

impl<'a> From<Context<'a>> for Tools<'a> {
    fn from(context: Context<'a>) -> Self {
        Self { code: context.code, policy: &context.colony.policy.modules }
    }
}

/// What a recipe does to some files of a tree.
#[derive(Default)]
pub struct Rewrite {
    /// By path.
    pub writes: Vec<(Change, Occurrences)>,
    /// Why it cannot be made to some files, in words.
    refusals: Vec<String>,
    /// The files that may use the old name, and cannot be read as code.
    pub skipped: Vec<RepoPath>,
}

/// A proposal as it would be had it been made after the recipes that have landed.
pub(crate) struct Carried<'a> {
    pub patch: Cow<'a, Patch>,
    pub head_tree: ObjectId,
    pub merges: Vec<Merge>,
    pub revalidated: Vec<Revalidation>,
}

/// Writes the new versions of those of `files`, which stand in `tree`, that the recipe changes.
pub fn rewrite(
    objects: &mut Overlay<'_>,
    tools: Tools<'_>,
    tree: ObjectId,
    recipe: &Recipe,
    files: &[(RepoPath, Entry)],
) -> Result<Rewrite> {
    /// Files that share a view of the tree.
    const CHUNK: usize = 64;
    let files: Vec<_> = files.iter().filter(|(path, _)| recipe.covers(path)).collect();
    let rewrite_all = |chunk: &[&(RepoPath, Entry)]| {
        let mut view = tools.code.view(objects, tree, &[]);
        let mut rewrite = |(path, entry): &(RepoPath, Entry)| match &recipe.action {
            Action::Rename { old, new, is_member } => {
                Ok(match view.rename(path, Rename { old, new, is_member: *is_member })? {
                    Renamed::Collision(line) => Err(format!("{new} is already a name at {path}:{line}")),
                    renamed => Ok(renamed),
                })
            }
            Action::Module { name, blob } => {
                let Some(old) = crate::text::content(objects, Some(*entry))? else {
                    return Ok(Ok(Renamed::Untouched));
                };
                Ok(match modules::rewrite(objects, tools.policy, *blob, path.to_string(), old.clone()) {
                    Ok(new) if new == old => Ok(Renamed::Untouched),
                    Ok(new) => Ok(Renamed::Text(new.into(), Occurrences { count: 1, has_declaration: true })),
                    Err(cause) => Err(format!("on {path}, {name} {cause}")),
                })
            }
        };
        // A module that hangs would do so on each file.
        let mut is_refused = false;
        let until_refused = chunk.iter().map(|file| {
            let outcome =
                if is_refused && recipe.module().is_some() { Ok(Renamed::Untouched) } else { rewrite(file)? };
            is_refused |= outcome.is_err();
            Ok(outcome)
        });
        until_refused.collect::<Result<Vec<_>>>()
    };
    let renamed = files.par_chunks(CHUNK).map(rewrite_all).collect::<Result<Vec<_>>>()?;
    let mut rewrite = Rewrite::default();
    for ((path, before), renamed) in files.into_iter().cloned().zip(renamed.into_iter().flatten()) {
        match renamed {
            Err(refusal) => rewrite.refusals.push(refusal),
            Ok(Renamed::Untouched | Renamed::Collision(_)) => {}
            Ok(Renamed::Unreadable) => rewrite.skipped.push(path),
            Ok(Renamed::Text(text, occurrences)) => {
                let after = Entry { id: objects.write(Kind::Blob, text, Some(before.id))?, ..before };
                rewrite.writes.push((Change { path, before: Some(before), after: Some(after) }, occurrences));
            }
        }
    }
    rewrite.writes.sort_by(|left, right| left.0.path.cmp(&right.0.path));
    Ok(rewrite)
}

impl Rewrite {
    pub fn refusal(&self) -> Option<String> {
        (!self.refusals.is_empty()).then(|| colony::text::line(&colony::text::listed(&self.refusals)))
    }

    /// Whether what is renamed is declared in these files, as far as can be told.
    pub fn has_declaration(&self) -> bool {
        !self.refusals.is_empty() || self.writes.iter().any(|(_, occurrences)| occurrences.has_declaration)
    }

    pub fn changes(&self) -> impl Iterator<Item = &Change> {
        self.writes.iter().map(|(change, _)| change)
    }
}

pub(crate) fn carry<'a>(
    objects: &mut Overlay<'_>,
    context: Context<'_>,
    proposal: &'a Proposal,
) -> Result<Carried<'a>, Stop> {
    let head_tree =
        proposal.joins.as_ref().map_or(objects.commit(proposal.patch.head.1)?.tree, |join| join.tree);
    let mut carried = Carried {
        patch: Cow::Borrowed(&proposal.patch),
        head_tree,
        merges: Vec::new(),
        revalidated: Vec::new(),
    };
    match &proposal.recipe {
        Some(recipe) => carried.catch_up(objects, context, recipe)?,
        None => context
            .colony
            .recipes_since(proposal.patch.base)
            .try_for_each(|landed| carried.follow(objects, context.into(), landed))?,
    }
    Ok(carried)
}

impl Carried<'_> {
    /// A recipe's own change merges with nothing: it is run again on whatever trunk has changed.
    fn catch_up(
        &mut self,
        objects: &mut Overlay<'_>,
        context: Context<'_>,
        recipe: &Recipe,
    ) -> Result<(), Stop> {
        if self.patch.base_tree == context.trunk {
            return Ok(());
        }
        let moved = tree::changes(objects, self.patch.base_tree, context.trunk)?;
        let rewrite = rewrite(objects, context.into(), context.trunk, recipe, &present(&moved))?;
        if let Some(collision) = rewrite.refusal() {
            return Err(Reason::new(Code::Conflict, collision).into());
        }
        let patch = self.patch.to_mut();
        patch.writes.retain(|write| moved.binary_search_by(|change| change.path.cmp(&write.path)).is_err());
        patch.writes.extend(rewrite.changes().cloned());
        patch.writes.sort_by(|left, right| left.path.cmp(&right.path));
        patch.base_tree = context.trunk;
        self.head_tree = edit(objects, context.trunk, &patch.writes)?;
        Ok(())
    }

    /// Makes the recipe to both the base and the head, so that only the agent's own edits lie between them.
    fn follow(
        &mut self,
        objects: &mut Overlay<'_>,
        tools: Tools<'_>,
        LandedRecipe { at, recipe }: &LandedRecipe,
    ) -> Result<(), Stop> {
        let (commit, patch) = (objects.commit(at.commit)?, self.patch.to_mut());
        let done = tree::changes_in(objects, commit.id)?;
        let (mut finder, mut to_base, mut unknown) = (Finder::new(objects), Vec::new(), BTreeMap::new());
        unknown.extend(patch.writes.iter().filter_map(|write| Some((write.path.clone(), write.before?))));
        for change in &done {
            let had = finder.lookup(patch.base_tree, &change.path)?;
            if had == change.before {
                unknown.remove(&change.path);
                to_base.push(change.clone());
            } else {
                unknown.extend(had.map(|had| (change.path.clone(), had)));
            }
        }
        to_base.extend(
            rewrite(objects, tools, patch.base_tree, recipe, &Vec::from_iter(unknown))?.changes().cloned(),
        );
        to_base.sort_by(|left, right| left.path.cmp(&right.path));

        let to_head = rewrite(objects, tools, self.head_tree, recipe, &present(&patch.writes))?;
        if let Some(collision) = to_head.refusal() {
            let message = format!("{:.12} has landed to {recipe}, and in your change {collision}", at.commit);
            return Err(Reason::new(Code::Conflict, message)
                .with_detail("Catch up with trunk, and propose it again.")
                .into());
        }
        let to_head: Vec<_> = to_head.changes().cloned().collect();
        for write in &mut patch.writes {
            if let Some(renamed) = change_of(&to_head, &write.path) {
                let [base, proposed] = [write.before, write.after].map(|side| side.map(|entry| entry.id));
                self.merges.push(Merge {
                    path: write.path.clone(),
                    rule: MergeRule::Recipe,
                    from: None,
                    base,
                    proposed,
                });
                write.after = renamed.after;
            }
            write.before = change_of(&to_base, &write.path).map_or(write.before, |renamed| renamed.after);
        }
        patch.writes.retain(|write| write.before != write.after);
        for read in &mut patch.reads {
            let versions = [&to_base, &done].into_iter().filter_map(|changes| change_of(changes, &read.path));
            if let Some(now) =
                versions.filter(|it| it.before.map(|entry| entry.id) == read.blob).find_map(|it| it.after)
            {
                self.revalidated.push(Revalidation {
                    path: read.path.clone(),
                    rule: RevalidationRule::Recipe,
                    blob: now.id,
                });
                read.blob = Some(now.id);
            }
        }
        patch.base_tree = edit(objects, patch.base_tree, &to_base)?;
        self.head_tree = edit(objects, patch.base_tree, &patch.writes)?;
        Ok(())
    }
}

fn present(changes: &[Change]) -> Vec<(RepoPath, Entry)> {
    changes.iter().filter_map(|change| Some((change.path.clone(), change.after?))).collect()
}

fn change_of<'a>(changes: &'a [Change], path: &RepoPath) -> Option<&'a Change> {
    changes.binary_search_by(|change| change.path.cmp(path)).ok().map(|at| &changes[at])
}

fn edit(objects: &mut Overlay<'_>, tree: ObjectId, changes: &[Change]) -> Result<ObjectId> {
    tree::edit(objects, tree, changes.iter().map(|change| (&change.path, change.after)))
}
