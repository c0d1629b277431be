//! Finds what upstream has of trunk's work, and so the base for merging it.
//!
//! A squash or a rebase brings trunk's work back under new ids. Taken for upstream's own, it would land twice, and
//! bring back what trunk has since undone. So a published commit counts as returned once merging it would change nothing there.

use std::collections::BTreeMap;

use colony::{Dated, Inbound, Link, TrunkPoint};
use githost::tree::{self, Change, Finder};
use githost::{Commit, Error, IdSet, ObjectId, Objects, Overlay, Result, history};

use crate::remerge::remerge;
use crate::{History, text};

pub enum Arrival {
    /// Trunk has it already.
    Level(Link),
    /// It does not descend from what trunk has merged.
    Rewritten,
    /// With the number of its new commits.
    New(Inbound, usize),
}

/// What two histories share that have never been synced. `None` if nothing.
pub fn first_link(
    objects: &dyn Objects,
    history: &dyn History,
    trunk: TrunkPoint,
    tip: ObjectId,
) -> Result<Option<Link>> {
    let mut new = IdSet::default();
    // Where dates tie or run backwards, some of these are trunk's after all.
    for id in history::between(objects, &[trunk.commit], &[tip])? {
        new.extend(history.position_of((&objects.commit(id)?).into())?.is_none().then_some(id));
    }
    let mut shared = Vec::from_iter(new.is_empty().then_some(tip));
    for id in &new {
        shared.extend(objects.commit(*id)?.parents.into_iter().filter(|parent| !new.contains(parent)));
    }
    let shared = shared.into_iter().map(|id| objects.commit(id)).collect::<Result<Vec<_>>>()?;
    let Some(merged) = shared.into_iter().max_by_key(Commit::time) else { return Ok(None) };
    let mut on_trunk = Vec::new();
    history::parents_first([merged.id], |id| {
        let commit = objects.commit(id)?;
        let position = history.position_of((&commit).into())?;
        on_trunk.extend(position.map(|position| (position, commit.time(), id)));
        Ok::<_, Error>(position.is_none().then_some(commit.parents))
    })?;
    Ok(on_trunk.into_iter().max().map(|(position, _, commit)| {
        let level = Link::level(TrunkPoint { commit, position });
        if commit == merged.id {
            level
        } else {
            Link { merged: merged.id, merged_at: trunk.position, ..level }
        }
    }))
}

/// `published` are oldest first. `told` is a commit of upstream's, and the one of trunk's that the host says it merges.
pub fn arrival(
    objects: &mut Overlay<'_>,
    history: &dyn History,
    link: Link,
    tip: ObjectId,
    published: &[TrunkPoint],
    told: Option<(ObjectId, TrunkPoint)>,
) -> Result<Arrival> {
    let new = history::between(objects, &[link.merged], &[tip])?;
    let new = new.into_iter().map(|id| objects.commit(id)).collect::<Result<Vec<_>>>()?;
    if !new.iter().any(|commit| commit.parents.contains(&link.merged)) {
        return Ok(Arrival::Rewritten);
    }
    let (mut own, mut foreign, mut later) = (Vec::new(), Vec::new(), IdSet::from_iter([link.merged]));
    for commit in new {
        later.extend(commit.parents.iter().any(|parent| later.contains(parent)).then_some(commit.id));
        match history.position_of((&commit).into())? {
            Some(position) => own.push(TrunkPoint { commit: commit.id, position }),
            None => foreign.push(commit),
        }
    }
    // Of equal positions the last is the newest, since parents come first.
    let by_ancestry =
        own.into_iter().filter(|at| at.position >= link.returned.position).max_by_key(|at| at.position);
    if let Some(at) = by_ancestry.filter(|at| at.commit == tip) {
        return Ok(Arrival::Level(Link::level(at)));
    }
    let by_host = told.filter(|(commit, at)| {
        at.position > link.returned.position && foreign.iter().any(|it| it.id == *commit)
    });
    let mut shared = Shared::new(objects, link)?;
    if let Some(at) = by_ancestry.into_iter().chain(by_host.map(|(_, at)| at)).max_by_key(|at| at.position) {
        shared = shared.with(objects, at)?;
    }
    let mut candidates = shared.candidates(objects, published)?;
    // Before its merge, upstream looks like a trunk that has undone the work.
    for commit in foreign
        .iter()
        .skip_while(|it| by_host.is_some_and(|(merge, _)| it.id != merge))
        .filter(|it| later.contains(&it.id))
    {
        if let Some(returned) = shared.returned_in(objects, &mut candidates, commit.tree)? {
            shared = returned;
            candidates = shared.candidates(objects, published)?;
        }
    }
    let (commit, Link { returned, ground, .. }) = (Dated::from(&objects.commit(tip)?), shared.link);
    Ok(Arrival::New(
        Inbound { commit, returned, ground, base: shared.tree, conflicts: Vec::new() },
        foreign.len(),
    ))
}

/// What the two sides have in common.
#[derive(Clone, Copy)]
struct Shared {
    link: Link,
    tree: ObjectId,
}

/// A published commit that may have come back.
struct Candidate {
    at: TrunkPoint,
    /// What they would then have in common, and how that differs. The change that upstream last lacked is first.
    shared: Shared,
    changes: Vec<Change>,
}

impl Shared {
    fn new(objects: &dyn Objects, link: Link) -> Result<Self> {
        Ok(Self { link, tree: objects.commit(link.merged)?.tree })
    }

    /// Once upstream has the trunk commit `at` too.
    fn with(&self, objects: &mut Overlay<'_>, at: TrunkPoint) -> Result<Self> {
        let Link { returned, returned_at, ground, .. } = self.link;
        let last_merge = super::last_merge(objects, returned, at)?;
        let tree_of = |objects: &Overlay<'_>, commit| objects.commit(commit).map(|commit| commit.tree);
        // What `at` had of upstream's when it was made.
        let base = match last_merge {
            None => tree_of(objects, returned.commit)?,
            Some((merged, position)) if position >= returned_at => tree_of(objects, merged)?,
            Some((merged, _)) => {
                let [base, one, other] =
                    [ground, returned.commit, merged].map(|commit| tree_of(objects, commit));
                remerge(objects, base?, one?, other?)?.tree
            }
        };
        let (ground, own) =
            (last_merge.map_or(returned.commit, |(merged, _)| merged), tree_of(objects, at.commit)?);
        let link = Link { returned: at, returned_at: u64::MAX, ground, ..self.link };
        Ok(Self { link, tree: remerge(objects, base, own, self.tree)?.tree })
    }

    fn candidates(&self, objects: &mut Overlay<'_>, published: &[TrunkPoint]) -> Result<Vec<Candidate>> {
        let is_newer =
            |at: &&TrunkPoint| at.position >= self.link.returned.position && **at != self.link.returned;
        let candidate = |at: &TrunkPoint| {
            let shared = self.with(objects, *at)?;
            Ok(Candidate { at: *at, changes: tree::changes(objects, self.tree, shared.tree)?, shared })
        };
        published.iter().filter(is_newer).map(candidate).collect()
    }

    /// Of the candidates that are wholly in `tree`, the one that leaves least of it unexplained.
    fn returned_in(
        &self,
        objects: &mut Overlay<'_>,
        candidates: &mut [Candidate],
        tree: ObjectId,
    ) -> Result<Option<Self>> {
        let mut found = BTreeMap::new();
        for Candidate { at, shared, changes } in candidates.iter_mut().filter(|it| !it.changes.is_empty()) {
            let mut finder = Finder::new(objects);
            let is_lacking =
                |change: &Change| finder.lookup(tree, &change.path).is_ok_and(|now| now == change.before);
            if let Some(lacking) = changes.iter().position(is_lacking) {
                changes.swap(0, lacking);
                continue;
            }
            let merged = remerge(objects, self.tree, tree, shared.tree)?;
            if merged.tree == tree && merged.clashes.is_empty() {
                found
                    .insert((distance(objects, shared.tree, tree)?, std::cmp::Reverse(at.position)), *shared);
            }
        }
        Ok(found.into_values().next())
    }
}

/// In how many lines two trees differ, and one more for each file.
fn distance(objects: &dyn Objects, one: ObjectId, other: ObjectId) -> Result<usize> {
    let lines = |Change { before, after, .. }: Change| {
        let (before, after) = (
            text::content(objects, before)?.unwrap_or_default(),
            text::content(objects, after)?.unwrap_or_default(),
        );
        let hunks = text::hunks(&text::lines(&before), &text::lines(&after));
        Ok(1 + hunks.iter().map(|hunk| hunk.before.len() + hunk.after.len()).sum::<usize>())
    };
    tree::changes(objects, one, other)?.into_iter().map(lines).sum()
}
