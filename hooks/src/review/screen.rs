//! The deterministic layer: all that is known of a change without asking anyone.

use colony::{Concern, ConcernKind, Escalation, Proof, Proposal, RuleId};
use config::{Danger, limits};
use githost::tree::Change;
use githost::{Overlay, Result};

use super::{danger, goals, owners, proofs};
use crate::lanes::Context;
use crate::text;

#[derive(Default)]
pub struct Screening {
    pub concerns: Escalation,
    /// Only where there is no concern at all.
    pub proof: Option<Proof>,
    /// Likewise. How many confirmed landings its regions have, if that lets the reflex act alone.
    pub autonomy: Option<u32>,
    /// What a recipe that it names does not account for.
    pub residue: Vec<Change>,
}

impl Screening {
    pub fn needs_person(&self) -> bool {
        self.concerns.concerns().iter().any(Concern::needs_person)
    }

    pub fn and(&self, kind: ConcernKind, text: &str) -> Escalation {
        self.concerns.concerns().iter().cloned().chain([Concern::new(kind, text)]).collect()
    }
}

/// `writes` are as they would land, `objections` are the code checks', and `rule` is one that the change provably follows.
/// Writes to `scratch` what a recipe makes.
pub fn screen(
    scratch: &mut Overlay<'_>,
    context: Context<'_>,
    proposal: &Proposal,
    writes: &[Change],
    objections: &[String],
    rule: Option<RuleId>,
) -> Result<Screening> {
    let (policy, paths) = (&context.colony.policy, writes.iter().map(|write| &write.path));
    let protected = paths.clone().filter(|path| policy.review.protected_paths.matches(path.as_bytes()));
    let objection =
        |text: &String| Concern::new(ConcernKind::Objection, format!("a person must rule on this: {text}"));
    let mut concerns: Vec<_> = protected
        .map(|path| Concern::new(ConcernKind::Protected, "it changes protected paths").at(path))
        .chain(objections.iter().map(objection))
        .collect();
    if policy.review.enabled {
        // Where each name provably stands for what it did, no behaviour changes and no export goes.
        let is_behaviour =
            |it: &Concern| rule.is_none() || it.kind != ConcernKind::Danger(Danger::Authentication);
        concerns.extend(danger::find(context, writes)?.into_iter().filter(is_behaviour));
        concerns.extend(goals::undone(context, proposal, writes)?);
        concerns.extend(owners::owned(context, writes)?);
    }
    if policy.lands_unattended() {
        return Ok(Screening { concerns: concerns.into_iter().collect(), ..Screening::default() });
    }

    if rule.is_none() {
        concerns.extend(destructive(context, writes)?);
    }
    let footprint = context
        .colony
        .intent(proposal.intent.id)
        .map(|live| &live.intent.footprint)
        .filter(|areas| !areas.is_empty());
    let outside = paths
        .clone()
        .filter(|path| footprint.is_some_and(|areas| !areas.iter().any(|area| area.covers(path))));
    concerns.extend(
        outside.map(|path| {
            Concern::new(ConcernKind::Signal, "it writes outside its intent's footprint").at(path)
        }),
    );

    let residue = proofs::unreproduced(scratch, context, proposal, writes)?;
    let proof = match rule {
        _ if !concerns.is_empty() || !policy.review.deterministic => None,
        Some(rule) => Some(Proof::Rule(rule)),
        None if residue.as_ref().is_some_and(Vec::is_empty) => Some(Proof::Reproduction),
        None => (policy.review.comment_proof && proofs::only_comments(context, writes)?)
            .then_some(Proof::Comments),
    };
    let autonomy = context.colony.autonomy(paths).filter(|_| concerns.is_empty());
    Ok(Screening {
        concerns: concerns.into_iter().collect(),
        proof,
        autonomy,
        residue: residue.unwrap_or_default(),
    })
}

fn destructive(Context { objects, code, .. }: Context<'_>, writes: &[Change]) -> Result<Vec<Concern>> {
    let (mut concerns, mut lost_lines) = (Vec::new(), 0);
    let signal = |text: &str| Concern::new(ConcernKind::Signal, text);
    for Change { path, before, after } in writes.iter().filter(|write| write.before.is_some()) {
        if after.is_none() {
            concerns.push(signal("it deletes or renames files").at(path));
            continue;
        }
        let [old, new] = [before, after].map(|side| code.outlines.of(objects, path, *side));
        if old?.zip(new?).is_some_and(|(old, new)| new.has_lost_export(&old)) {
            concerns.push(signal("it removes an export").at(path));
        }
        let [old, new] = [before, after]
            .map(|side| text::content(objects, *side).map(|it| text::lines(&it.unwrap_or_default()).len()));
        lost_lines += old?.saturating_sub(new?);
    }
    concerns.extend((lost_lines >= limits::LARGE_REMOVAL_LINES).then(|| signal("it removes many lines")));
    Ok(concerns)
}
