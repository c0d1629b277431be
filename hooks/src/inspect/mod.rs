//! Looks at the tree that a change would make of trunk's tip, as code: whether it parses, whether its
//! imports hold, and whether it keeps the architecture rules.

mod imports;
mod objection;
pub mod rules;

use std::sync::Arc;

use colony::{Code, ModuleKind, Origin, Proposal, Reason};
use githost::tree::{self, Change};
use githost::{Entry, ObjectId, Objects, Overlay, Result};
use notes::Read;
use objection::Objection;

use crate::certify::Candidate;
use crate::explain::{self, Obstacle};
use crate::lanes::{Context, Doubt, Plan};
use crate::modules::{self, Ruling};
use crate::review::{self, Screening};
use crate::{Stop, writer};

pub struct Inspection {
    /// Its objects include `tree`.
    pub(crate) plan: Plan,
    pub(crate) tree: ObjectId,
    pub(crate) screening: Screening,
    /// The rule that it was made for.
    pub(crate) rule: Option<notes::Rule>,
    pub(crate) inferred: Vec<Read>,
    pub(crate) checks: Vec<String>,
}

impl Inspection {
    pub fn writes(&self) -> &[Change] {
        &self.plan.writes
    }

    pub fn doubts(&self) -> &[Doubt] {
        &self.plan.doubts
    }

    /// The tree that it would make, to be tested.
    pub fn candidate(&self, proposal: &Proposal) -> Candidate {
        let objects = self.plan.objects.objects().map(|(id, object)| (id, object.clone())).collect();
        Candidate {
            tree: self.tree,
            objects: Arc::new(objects),
            proposals: vec![(proposal.id, proposal.agent.clone())],
        }
    }

    /// Why it goes back if its doubts are not settled. It has some.
    pub fn stale_reason(&self, context: Context<'_>) -> Result<Reason> {
        let obstacle = |Doubt { path, had, now, is_hooked }: &Doubt| {
            let moved = Change {
                path: path.clone(),
                before: Some(Entry::file(*had)),
                after: Some(Entry::file(*now)),
            };
            let is_quoted = !is_hooked
                || tree::lookup(context.objects, self.plan.base_tree, path)
                    .is_ok_and(|at_base| at_base.is_some_and(|it| it.id == *had));
            Obstacle {
                code: Code::StaleRead,
                moved,
                what: if *is_hooked { "changed after you read it" } else { "has changed, and you import it" }
                    .into(),
                is_quoted,
            }
        };
        explain::reason(
            context.objects,
            context.history,
            &self.doubts().iter().map(obstacle).collect::<Vec<_>>(),
        )
    }
}

/// `plan` must hold in `context`.
pub fn inspect(context: Context<'_>, proposal: &Proposal, mut plan: Plan) -> Result<Inspection, Stop> {
    let mut objects = Overlay::with(context.objects, std::mem::take(&mut plan.objects));
    let tree = writer::link(&mut objects, context.history, context.trunk, &plan)?;
    if proposal.is_upstreams() {
        plan.objects = objects.into_additions();
        let (screening, rule, inferred, checks) = Default::default();
        return Ok(Inspection { plan, tree, screening, rule, inferred, checks });
    }
    let (context, colony) = (Context { objects: &objects, ..context }, context.colony);

    let (mut objections, mut checks) = (Vec::new(), Vec::new());
    if colony.policy.code.syntax {
        checks.push("syntax".into());
        objections = syntax(context, &plan.writes)?;
    }
    let mut imports = imports::Outcome::default();
    if colony.policy.code.guards {
        checks.push("imports".into());
        imports = imports::check(context, proposal, &plan, tree)?;
    }
    objections.append(&mut imports.objections);
    plan.revalidated.append(&mut imports.revalidated);
    plan.doubts.append(&mut imports.doubts);
    let mut proof = None;
    if colony.rules().next().is_some() {
        checks.push("rules".into());
        let mut outcome = rules::check(context, &plan.writes, &imports.reached, tree)?;
        objections.append(&mut outcome.objections);
        proof = outcome.proof.filter(|_| objections.is_empty() && colony.policy.code.guards);
    }
    let mut silences = Vec::new();
    for module in colony.modules().filter(|module| module.kind == ModuleKind::Check) {
        let object =
            |text: String| Objection::new(Code::BrokenRule, format!("the check {} {text}", module.name));
        checks.push(format!("module:{}", module.name));
        match modules::check(context.objects, &colony.policy.modules, module, proposal, &plan.writes)? {
            Ruling::Pass => {}
            Ruling::Objection(text) => objections.push(object(format!("says: {text}"))),
            Ruling::Silence(cause) => silences.push(object(cause)),
        }
    }
    let unmet = review::unmet(context, proposal, tree)?.into_iter();
    objections.extend(unmet.map(|line| Objection::new(Code::Review, format!("it does not meet \"{line}\""))));
    if !objections.is_empty() && !proposal.is_appeal {
        return Err(objection::reason(context, plan.base_tree, &objections)?.into());
    }
    objections.append(&mut silences);

    let asked = colony.intent(proposal.intent.id).and_then(|live| match live.intent.declared_by {
        Origin::Rule { rule, .. } => Some(rule),
        _ => None,
    });
    let rule = proof.or(asked).and_then(|id| colony.rule(id).ok());
    let (mut scratch, objections) =
        (Overlay::new(context.objects), Vec::from_iter(objections.into_iter().map(|it| it.text)));
    let screening = review::screen(&mut scratch, context, proposal, &plan.writes, &objections, proof)?;
    checks.extend(
        colony
            .policy
            .review
            .enabled
            .then_some(["danger".into(), "goal_conflict".into()])
            .into_iter()
            .flatten(),
    );
    let replayed = (!screening.residue.is_empty()).then(|| scratch.into_additions());
    replayed.into_iter().for_each(|replayed| objects.absorb(replayed));
    plan.objects = objects.into_additions();
    Ok(Inspection {
        plan,
        tree,
        screening,
        rule: rule.map(|rule| notes::Rule {
            id: rule.id.to_string(),
            text: rule.to_string(),
            approved_by: rule.approved_by.to_string(),
        }),
        inferred: imports.reads,
        checks,
    })
}

/// A new file that does not parse may be meant so, and is objected to only if it is imported.
fn syntax(Context { objects, code, .. }: Context<'_>, writes: &[Change]) -> Result<Vec<Objection>> {
    let mut objections = Vec::new();
    for Change { path, before, after } in writes {
        let outline = |entry: &Option<_>| code.outlines.of(objects as &dyn Objects, path, *entry);
        if let Some((old, new)) = outline(before)?.zip(outline(after)?) {
            objections.extend(
                new.fault_since(&old)
                    .map(|flaw| Objection::new(Code::BrokenSyntax, format!("{path} {flaw}"))),
            );
        }
    }
    Ok(objections)
}
