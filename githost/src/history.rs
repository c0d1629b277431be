//! Walks over the graph of commits.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::{IdMap, IdSet, Kind, ObjectId, Objects, Result};

/// Those of `ids` that are commits, and the commits that the tags among them point at.
pub fn commits_among(
    objects: &dyn Objects,
    ids: impl IntoIterator<Item = ObjectId>,
) -> Result<Vec<ObjectId>> {
    let mut commits = Vec::new();
    for id in ids {
        let (_, target) = objects.peel(id)?;
        commits.extend((objects.kind_of(target)? == Some(Kind::Commit)).then_some(target));
    }
    Ok(commits)
}

/// The commits that `tips` reach, each after its parents. The walk stops where `parents_of` answers
/// `None`, and leaves that commit out.
pub fn parents_first<E>(
    tips: impl IntoIterator<Item = ObjectId>,
    mut parents_of: impl FnMut(ObjectId) -> Result<Option<Vec<ObjectId>>, E>,
) -> Result<Vec<ObjectId>, E> {
    enum Step {
        Enter(ObjectId),
        Leave(ObjectId),
    }
    let mut steps: Vec<_> = tips.into_iter().map(Step::Enter).collect();
    let (mut entered, mut ordered) = (IdSet::default(), Vec::new());
    while let Some(step) = steps.pop() {
        match step {
            Step::Leave(id) => ordered.push(id),
            Step::Enter(id) if entered.insert(id) => {
                if let Some(parents) = parents_of(id)? {
                    steps.push(Step::Leave(id));
                    steps.extend(parents.into_iter().rev().map(Step::Enter));
                }
            }
            Step::Enter(_) => {}
        }
    }
    Ok(ordered)
}

/// Whether one of the commits `tips` is, or descends from, one that `is_target` picks.
///
/// Looks at newer commits first, and not past those committed before `since`.
pub fn reaches(
    objects: &dyn Objects,
    tips: &[ObjectId],
    since: u64,
    mut is_target: impl FnMut(ObjectId) -> bool,
) -> Result<bool> {
    let mut walk = Walk::new(objects);
    for tip in tips {
        walk.add(*tip, false)?;
    }
    if tips.iter().copied().any(&mut is_target) {
        return Ok(true);
    }
    while let Some(commit) = walk.step()? {
        if commit.time < since {
            break;
        }
        if commit.parents.iter().copied().any(&mut is_target) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// `tip`, its first parent, and so on. It ends after an error.
pub fn first_parents(objects: &dyn Objects, tip: ObjectId) -> impl Iterator<Item = Result<crate::Commit>> {
    let parent =
        move |commit: &Result<crate::Commit>| Some(objects.commit(*commit.as_ref().ok()?.parents.first()?));
    std::iter::successors(Some(objects.commit(tip)), parent)
}

/// The commits that `wants` reach and `haves` do not, each after its parents.
///
/// Where commit dates run backwards, it may also name commits that `haves` reach.
pub fn between(objects: &dyn Objects, haves: &[ObjectId], wants: &[ObjectId]) -> Result<Vec<ObjectId>> {
    let mut walk = Walk::new(objects);
    for (tips, is_excluded) in [(haves, true), (wants, false)] {
        for tip in tips {
            walk.add(*tip, is_excluded)?;
        }
    }
    while walk.queued_included > 0 && walk.step()?.is_some() {}
    parents_first(wants.iter().copied(), |id| {
        Ok(walk.seen.get(&id).filter(|node| !node.is_excluded).map(|node| node.parents.clone()))
    })
}

/// Visits commits newest first, passing exclusion down from child to parent.
struct Walk<'a> {
    objects: &'a dyn Objects,
    seen: IdMap<Node>,
    /// By time, then by position in `seen`.
    queue: BinaryHeap<(u64, Reverse<usize>)>,
    queued_included: usize,
}

struct Node {
    time: u64,
    parents: Vec<ObjectId>,
    is_excluded: bool,
    is_queued: bool,
}

impl<'a> Walk<'a> {
    fn new(objects: &'a dyn Objects) -> Self {
        Self { objects, seen: IdMap::default(), queue: BinaryHeap::new(), queued_included: 0 }
    }

    fn add(&mut self, id: ObjectId, is_excluded: bool) -> Result<()> {
        if !self.seen.contains_key(&id) {
            let commit = self.objects.commit(id)?;
            let time = commit.time();
            self.queue.push((time, Reverse(self.seen.len())));
            self.seen.insert(id, Node { time, parents: commit.parents, is_excluded, is_queued: true });
            self.queued_included += usize::from(!is_excluded);
        } else if is_excluded {
            self.exclude(id);
        }
        Ok(())
    }

    /// Excludes a commit that was seen as included, and the ancestors it has led to.
    fn exclude(&mut self, id: ObjectId) {
        let mut pending = vec![id];
        while let Some(id) = pending.pop() {
            let Some(node) = self.seen.get_mut(&id).filter(|node| !node.is_excluded) else { continue };
            node.is_excluded = true;
            if node.is_queued {
                self.queued_included -= 1;
            } else {
                pending.extend(&node.parents);
            }
        }
    }

    fn step(&mut self) -> Result<Option<&Node>> {
        let Some((_, Reverse(position))) = self.queue.pop() else { return Ok(None) };
        let node = &mut self.seen[position];
        node.is_queued = false;
        let is_excluded = node.is_excluded;
        self.queued_included -= usize::from(!is_excluded);
        for parent in node.parents.clone() {
            self.add(parent, is_excluded)?;
        }
        Ok(Some(&self.seen[position]))
    }
}
