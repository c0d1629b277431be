//! What a head was made from.
//!
//! A landing is a new commit, so a head that has landed is not an ancestor of trunk. Were the base
//! only the newest trunk ancestor, an agent that keeps committing on its branch would propose its
//! landed work again, and bring back whatever others have since undone.
//!
//! So the base is the branch as it would be without its unlanded commits: its merges are made
//! again, in order, from just the trunk commits and landed heads behind them.

use colony::{Code, Dated, Outcome, ProposalId, Reason, TrunkPoint, Verdict};
use config::limits;
use githost::{Commit, Error, IdMap, ObjectId, Objects, Overlay, Result, history};

use crate::History;
use crate::remerge::remerge;

pub struct Base {
    /// The head's newest ancestor on trunk.
    pub point: TrunkPoint,
    /// Its tree, merged with every ancestor that is the head of a landed proposal.
    pub tree: ObjectId,
    /// The rest of the head's history, each commit after its parents.
    pub unlanded: Vec<Commit>,
    /// One of those that a person has rejected, or that landed and was reverted.
    pub rejected: Option<Outcome>,
}

/// The base of one commit.
#[derive(Clone, Copy)]
struct Ground {
    point: TrunkPoint,
    tree: ObjectId,
    /// The latest landed head in it.
    landed: Option<ProposalId>,
    /// For an upstream commit, the position from which it is an ancestor of trunk.
    merged_at: Option<u64>,
}

pub fn find(objects: &mut Overlay<'_>, history: &dyn History, head: ObjectId) -> Result<Base> {
    let (mut grounds, mut unlanded, mut rejected) = (IdMap::<Ground>::default(), IdMap::default(), None);
    let order = history::parents_first([head], |id| {
        let commit = objects.commit(id)?;
        if let Some(position) = history.position_of(Dated::from(&commit))? {
            grounds.insert(
                id,
                Ground {
                    point: TrunkPoint { commit: id, position },
                    tree: commit.tree,
                    landed: None,
                    merged_at: None,
                },
            );
            return Ok(None);
        }
        match history.settled(Dated::from(&commit))? {
            Some(outcome) if outcome.verdict.is_absorbed() => {
                let landing = outcome.verdict.commit().map(|landing| objects.commit(landing)).transpose()?;
                let merge = landing.filter(|landing| landing.parents.get(1) == Some(&id));
                let merged_at =
                    merge.map(|merge| history.position_of(Dated::from(&merge))).transpose()?.flatten();
                grounds.insert(
                    id,
                    Ground {
                        point: outcome.base,
                        tree: commit.tree,
                        landed: Some(outcome.proposal),
                        merged_at,
                    },
                );
                return Ok(None);
            }
            Some(
                outcome @ Outcome {
                    verdict: Verdict::Rejected(_) | Verdict::Returned(Reason { code: Code::Reverted, .. }),
                    ..
                },
            ) => rejected = Some(outcome),
            _ => {}
        }
        if unlanded.len() == limits::PROPOSAL_COMMITS {
            let limit = limits::PROPOSAL_COMMITS;
            return Err(Error::Invalid(format!(
                "a proposal has at most {limit} commits that are not on trunk"
            )));
        }
        Ok(Some(unlanded.entry(id).or_insert(commit).parents.clone()))
    })?;

    let unlanded: Vec<Commit> = order.iter().filter_map(|id| unlanded.swap_remove(id)).collect();
    for commit in &unlanded {
        // A parent from some unrelated history has no ground, and adds none.
        let mut parents = commit.parents.iter().filter_map(|parent| grounds.get(parent).copied());
        if let Some(first) = parents.next() {
            let ground = parents.try_fold(first, |one, other| join(objects, one, other))?;
            grounds.insert(commit.id, ground);
        }
    }
    let unrelated = "these commits share no history with trunk; clone the colony and make the change there";
    let Ground { point, tree, .. } = *grounds.get(&head).ok_or_else(|| Error::Invalid(unrelated.into()))?;
    Ok(Base { point, tree, unlanded, rejected })
}

/// The ground of a merge. Where its two sides clash, the one that is further along trunk stands.
fn join(objects: &mut Overlay<'_>, one: Ground, other: Ground) -> Result<Ground> {
    let is_first_newer = if one.point == other.point {
        one.landed >= other.landed
    } else {
        descends(objects, one.point, other.point)?
    };
    let (newer, older) = if is_first_newer { (one, other) } else { (other, one) };
    if older.merged_at.is_some_and(|position| position <= newer.point.position) {
        return Ok(newer);
    }
    let tree = remerge(objects, objects.commit(older.point.commit)?.tree, newer.tree, older.tree)?.tree;
    Ok(Ground { point: newer.point, tree, landed: newer.landed.max(older.landed), merged_at: None })
}

/// Whether `one` descends from `other`, rather than the reverse.
fn descends(objects: &dyn Objects, one: TrunkPoint, other: TrunkPoint) -> Result<bool> {
    if one.position != other.position {
        return Ok(one.position > other.position);
    }
    // Seeded history has no positions, and may fork.
    for (newer, older) in [(one, other), (other, one)] {
        if history::reaches(objects, &[newer.commit], 0, |id| id == older.commit)? {
            return Ok(newer == one);
        }
    }
    Err(Error::Invalid("these commits join separate old lines of trunk; rebase them onto its tip".into()))
}
