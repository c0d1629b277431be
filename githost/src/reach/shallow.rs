//! Where a shallow client's history ends.

use std::collections::VecDeque;

use crate::{Commit, Error, IdMap, IdSet, Kind, Object, ObjectId, Objects, Result, history};

/// How much history a client asks for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Deepen {
    /// This many commits down from each start, counting that.
    To(u64),
    /// Those made at or after a time, that none of some commits reach.
    After { since: u64, excluded: Vec<ObjectId> },
}

/// How a fetch moves the commits whose parents the client lacks.
#[derive(Debug, Default)]
pub struct Boundary {
    pub shallow: Vec<ObjectId>,
    pub unshallow: Vec<ObjectId>,
}

impl Boundary {
    /// For a client whose history now ends at `ends`, and that asks for history from the commits `starts`.
    pub fn find(objects: &dyn Objects, starts: &[ObjectId], deepen: &Deepen, ends: &IdSet) -> Result<Self> {
        let kept = match deepen {
            Deepen::To(depth) => to_depth(objects, starts, *depth)?,
            Deepen::After { since, excluded } => after(objects, starts, *since, excluded)?,
        };
        let changed = |is_end: bool| {
            kept.iter()
                .filter(move |(id, now)| **now == is_end && ends.contains(*id) != is_end)
                .map(|(id, _)| *id)
        };
        Ok(Self { shallow: changed(true).collect(), unshallow: changed(false).collect() })
    }
}

/// The commits to keep, each with whether history ends there.
fn to_depth(objects: &dyn Objects, starts: &[ObjectId], limit: u64) -> Result<IdMap<bool>> {
    let mut kept = IdMap::default();
    let mut queue: VecDeque<_> = starts.iter().map(|id| (*id, 1)).collect();
    while let Some((id, depth)) = queue.pop_front() {
        if !kept.contains_key(&id) {
            kept.insert(id, depth >= limit);
            if depth < limit {
                queue.extend(objects.commit(id)?.parents.into_iter().map(|parent| (parent, depth + 1)));
            }
        }
    }
    Ok(kept)
}

fn after(
    objects: &dyn Objects,
    starts: &[ObjectId],
    since: u64,
    excluded: &[ObjectId],
) -> Result<IdMap<bool>> {
    let allowed = (!excluded.is_empty())
        .then(|| history::between(objects, excluded, starts).map(IdSet::from_iter))
        .transpose()?;
    let mut parents_of = IdMap::default();
    history::parents_first(starts.iter().copied(), |id| {
        let commit = objects.commit(id)?;
        let is_kept = commit.time() >= since && allowed.as_ref().is_none_or(|allowed| allowed.contains(&id));
        parents_of.extend(is_kept.then(|| (id, commit.parents.clone())));
        Ok::<_, Error>(is_kept.then_some(commit.parents))
    })?;
    if parents_of.is_empty() {
        return Err(Error::invalid("no commit is that recent; ask for more history"));
    }
    // A commit that only an end leads to is never sent, and a client must not be told of it.
    let mut kept = IdMap::default();
    history::parents_first(starts.iter().copied(), |id| {
        let Some(parents) = parents_of.get(&id) else { return Ok::<_, Error>(None) };
        let is_end = parents.iter().any(|parent| !parents_of.contains_key(parent));
        kept.insert(id, is_end);
        Ok((!is_end).then(|| parents.clone()))
    })?;
    // A start that is too old is sent alone.
    kept.extend(starts.iter().filter(|start| !parents_of.contains_key(*start)).map(|start| (*start, true)));
    Ok(kept)
}

/// History as a shallow client sees it: the commits `ends` have no parents.
pub struct Grafted<'a> {
    pub objects: &'a dyn Objects,
    pub ends: &'a IdSet,
}

impl Objects for Grafted<'_> {
    fn find(&self, id: ObjectId) -> Result<Option<Object>> {
        self.objects.find(id)
    }

    fn kind_of(&self, id: ObjectId) -> Result<Option<Kind>> {
        self.objects.kind_of(id)
    }

    fn size_of(&self, id: ObjectId) -> Result<u64> {
        self.objects.size_of(id)
    }

    fn commit(&self, id: ObjectId) -> Result<Commit> {
        let mut commit = self.objects.commit(id)?;
        if self.ends.contains(&id) {
            commit.parents.clear();
        }
        Ok(commit)
    }
}
