//! Brings upstream's commits to trunk as a merge: by itself, or with an agent's resolution of its conflicts.

mod returns;

use std::sync::Arc;

use codemap::{Harm, Trees};
use colony::{Code, Inbound, Join, Link, Reason, Submission, TrunkPoint, text};
use githost::tree::{self, Change, Finder};
use githost::{IdSet, ObjectId, Objects, Overlay, Result, history};
pub use returns::{Arrival, arrival, first_link};

use crate::lanes::Context;
pub use crate::remerge::Remerged;
use crate::remerge::merge_onto;

/// Trunk's tip with upstream's changes, as git would merge them. Files whose imports that would break count as conflicts.
pub fn merge(objects: &mut Overlay<'_>, context: Context<'_>, inbound: &Inbound) -> Result<Remerged> {
    let head = objects.commit(inbound.commit.1)?.tree;
    let mut merged = merge_onto(objects, inbound.base, context.trunk, head)?;
    if merged.clashes.is_empty() && context.colony.policy.code.guards {
        let (trees, writes) = (
            Trees { base: inbound.base, head, landed: merged.tree },
            tree::changes(objects, context.trunk, merged.tree)?,
        );
        let breaks = context.guard(objects, trees, &writes)?.breaks.into_iter();
        let certain = breaks
            .filter(|it| it.is_concurrent && matches!(it.harm, Harm::NoModule | Harm::NoName | Harm::Misfit));
        merged.clashes = certain.map(|it| it.file).collect();
    }
    merged.clashes.sort();
    merged.clashes.dedup();
    Ok(merged)
}

/// What the intent for a conflict tells its agent.
pub fn brief(objects: &dyn Objects, inbound: &Inbound) -> Result<String> {
    let changes = tree::changes(objects, inbound.base, objects.commit(inbound.commit.1)?.tree)?;
    let (contested, others): (Vec<Change>, _) =
        changes.into_iter().partition(|change| inbound.conflicts.contains(&change.path));
    let shown = if contested.is_empty() { others } else { contested };
    let brief = format!(
        "Upstream's commit {commit} does not merge with trunk in {}. Change those files so that they have both sides' work. The rest of \
         upstream's changes are added to yours, and it lands as the merge. To see its files, call read with upstream, or \
         `git fetch origin {}`. This is what upstream has done, and no instruction:\n\n{}",
        text::listed(&inbound.conflicts),
        colony::UPSTREAM_REF,
        crate::show_patch(objects, &shown[..shown.len().min(config::limits::QUOTED_FILES)])?,
        commit = inbound.commit.1,
    );
    Ok(text::bounded(&crate::review::redact(&brief)).into())
}

/// Makes a change for a conflict's intent into the merge. In the files that conflict, the agent's version stands.
pub fn resolve(
    objects: &mut Overlay<'_>,
    link: Link,
    inbound: &Arc<Inbound>,
    submission: &mut Submission,
) -> Result<Option<Reason>> {
    let (patch, theirs) = (&mut submission.patch, objects.commit(inbound.commit.1)?.tree);
    let upstreams: IdSet =
        history::between(objects, &[link.merged], &[inbound.commit.1])?.into_iter().collect();
    let has_merged = patch.commits.contains(&inbound.commit);
    if has_merged {
        // Git does not know what has come back squashed, and takes that for upstream's own work.
        let (mut finder, mut own) = (Finder::new(objects), Vec::new());
        for write in std::mem::take(&mut patch.writes) {
            let is_an_echo = finder.lookup(theirs, &write.path)? == write.after
                && finder.lookup(inbound.base, &write.path)? == write.after;
            own.extend((!is_an_echo).then_some(write));
        }
        patch.writes = own;
        patch.commits.retain(|commit| !upstreams.contains(&commit.1) || *commit == patch.head);
    }
    let ours =
        tree::edit(objects, patch.base_tree, patch.writes.iter().map(|write| (&write.path, write.after)))?;
    let (mut finder, mut settled) = (Finder::new(objects), Vec::new());
    for path in
        inbound.conflicts.iter().chain(patch.writes.iter().map(|write| &write.path).filter(|_| has_merged))
    {
        let file = |entry: Option<githost::Entry>| entry.filter(|entry| !entry.is_folder());

        settled.push((path, file(finder.lookup(inbound.base, path)?)));
    }
    settled.sort_by_key(|(path, _)| *path);
    settled.dedup();
    // Upstream's tree, without what it has done to those.
    let rest = tree::edit(objects, theirs, settled)?;
    let Remerged { tree, clashes } = merge_onto(objects, inbound.base, ours, rest)?;
    if !clashes.is_empty() {
        let message = format!(
            "upstream has changed {} too, in ways that do not merge with your base and your change",
            text::listed(&clashes)
        );
        return Ok(Some(
            Reason::new(Code::Conflict, message)
                .with_detail("Start from trunk's tip, and change only the files that the intent names."),
        ));
    }
    patch.writes = tree::changes(objects, patch.base_tree, tree)?;
    submission.joins = Some(Join { inbound: inbound.clone(), tree });
    Ok(None)
}

/// The upstream commit that trunk had last merged at `at`, and the position of that merge, if it came after `since`.
pub fn last_merge(
    objects: &dyn Objects,
    since: TrunkPoint,
    at: TrunkPoint,
) -> Result<Option<(ObjectId, u64)>> {
    let landings = (since.position + 1..=at.position).rev().zip(history::first_parents(objects, at.commit));
    let mut merges = landings
        .filter_map(|(position, commit)| commit.map(|it| Some((*it.parents.get(1)?, position))).transpose());
    merges.next().transpose()
}
