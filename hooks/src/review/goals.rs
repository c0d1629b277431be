//! Finds where a change undoes what has just landed for another intent.

use std::cell::LazyCell;

use bstr::ByteSlice;
use colony::{Concern, ConcernKind, IntentId, Outcome, Proposal, text::line};
use foldhash::HashMap;
use githost::tree::Change;
use githost::{Entry, Error, IdSet, Mode, ObjectId, Result};

use crate::lanes::Context;
use crate::text;

/// The fewest lines of a landing that a change must take away, if it does not bring back an old version whole.
const LINES: i64 = 3;

type Lines<'a> = HashMap<&'a [u8], i64>;

pub fn undone(context: Context<'_>, proposal: &Proposal, writes: &[Change]) -> Result<Vec<Concern>> {
    let (policy, mut concerns) = (&context.colony.policy.review, Vec::new());
    let is_repair = context.colony.testing.red.as_ref().is_some_and(|red| red.repair == proposal.intent.id);
    if is_repair || proposal.reverts.is_some() || proposal.recipe.is_some() || proposal.joins.is_some() {
        return Ok(concerns);
    }
    let since = proposal.at.as_second() - 60 * i64::from(policy.goal_conflict_minutes);
    // A submodule's pointer is no object of this repository.
    let content = |id: Option<ObjectId>| match text::content(context.objects, id.map(Entry::file)) {
        Err(Error::Missing(_)) => Ok(Default::default()),
        found => found.map(Option::unwrap_or_default),
    };
    let kept: Vec<_> = writes.iter().filter_map(|write| write.after).collect();
    let (mut moved, kept_ids) = (None, LazyCell::new(|| IdSet::from_iter(kept.iter().map(|it| it.id))));
    for Change { path, before, after } in writes {
        let Some(before) = before else { continue };
        let versions = context.history.versions_of(path).take(policy.goal_conflict_landings as usize);
        let versions = versions
            .take_while(|it| it.as_ref().map_or(true, |it| (it.time as i64) > since))
            .collect::<Result<Vec<_>>>()?;
        if versions.is_empty() {
            continue;
        }
        let (old, new) = (
            text::content(context.objects, Some(*before))?.unwrap_or_default(),
            text::content(context.objects, *after)?.unwrap_or_default(),
        );
        let [old_part, new_part] = text::differing(&old, &new, 0);
        let mut removed = excess(old_part, new_part);
        let (removed_here, is_submodule) = (removed.len(), before.mode == Mode::Submodule);
        // A stale tree brings back old versions whole, beside work of its own.
        let restored = versions.iter().position(|version| version.replaced == after.map(|it| it.id));
        let has_own_work = kept.len() > usize::from(after.is_some());
        // What turns up in another file has only moved.
        if has_own_work && (restored.is_some() || removed.values().sum::<i64>() >= LINES) {
            let added = match &moved {
                Some(added) => added,
                None => moved.insert(added_by(context, writes)?),
            };
            removed.retain(|line, _| !added.contains_key(*line));
        }
        let is_renamed = || after.is_none() && kept_ids.contains(&before.id);
        let restored = restored.filter(|_| {
            (is_submodule && after.is_some())
                || (has_own_work && removed.len() == removed_here && !is_renamed())
        });

        let (mut made, present) = (old.clone(), LazyCell::new(|| excess(&old, b"")));
        let compares_lines = !is_submodule && removed.values().sum::<i64>() >= LINES;
        for (age, version) in versions.iter().enumerate() {
            let mut is_undone = restored.is_some_and(|oldest| age <= oldest);
            if compares_lines {
                let replaced = content(version.replaced)?;
                let [had, has] = text::differing(&replaced, &made, 0);
                let brought = excess(has, had);
                let among = |lines: &Lines<'_>| {
                    brought
                        .iter()
                        .map(|(line, count)| lines.get(line).map_or(0, |it| *it.min(count)))
                        .sum::<i64>()
                };
                is_undone |= among(&removed) >= LINES && 2 * among(&removed) >= among(&present);
                made = replaced;
            }
            let landing = if is_undone { context.history.outcome(version.proposal)? } else { None };
            if let Some(Outcome { proposal: id, agent, title, why, .. }) =
                landing.filter(|landing| !shares_goal(proposal, landing))
            {
                let purpose = line(&[title, why].join(". "));
                concerns.push(
                    Concern::new(
                        ConcernKind::GoalConflict,
                        format!("it undoes {id} by {agent} ({})", purpose.trim_end_matches('.')),
                    )
                    .at(path),
                );
                break;
            }
        }
    }
    Ok(concerns)
}

/// An agent that names no intent is taken to go on with its own work.
fn shares_goal(proposal: &Proposal, landing: &Outcome) -> bool {
    proposal.intent.id == landing.intent
        || (proposal.agent == landing.agent && matches!(proposal.intent.id, IntentId::Of(_)))
}

/// The lines that `text` has more often than `other`, and by how many. Indentation and lines of mere signs do not count.
fn excess<'a>(text: &'a [u8], other: &[u8]) -> Lines<'a> {
    let mut lines = Lines::default();
    for line in
        text.lines().filter(|line| line.iter().any(|byte| !byte.is_ascii() || byte.is_ascii_alphanumeric()))
    {
        *lines.entry(line.trim_ascii()).or_default() += 1;
    }
    for line in other.lines() {
        lines.get_mut(line.trim_ascii()).into_iter().for_each(|count| *count -= 1);
    }
    lines.retain(|_, count| *count > 0);
    lines
}

fn added_by(context: Context<'_>, writes: &[Change]) -> Result<HashMap<Vec<u8>, i64>> {
    let mut added = HashMap::default();
    for Change { before, after, .. } in writes {
        let [old, new] =
            [before, after].map(|side| text::content(context.objects, *side).map(Option::unwrap_or_default));
        added.extend(excess(&new?, &old?).into_iter().map(|(line, count)| (line.to_vec(), count)));
    }
    Ok(added)
}
