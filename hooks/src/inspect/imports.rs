//! The guards on imports and calls, and the reads that a change's imports imply.

use std::collections::BTreeSet;

use codemap::{Break, Harm, Trees};
use colony::{Code, Proposal};
use githost::tree::Finder;
use githost::{ObjectId, RepoPath, Result};
use notes::{Known, Read, Revalidation, RevalidationRule};

use super::Objection;
use crate::lanes::{Context, Doubt, Freshness, Plan, freshness};

#[derive(Default)]
pub struct Outcome {
    pub objections: Vec<Objection>,
    pub reads: Vec<Read>,
    pub revalidated: Vec<Revalidation>,
    pub doubts: Vec<Doubt>,
    /// The files that are not written, and whose imports may lead elsewhere.
    pub reached: BTreeSet<RepoPath>,
}

impl Context<'_> {
    /// What `writes` would break. `objects` has their trees.
    pub(crate) fn guard(
        self,
        objects: &dyn githost::Objects,
        trees: Trees,
        writes: &[githost::tree::Change],
    ) -> Result<codemap::Findings> {
        let was_deleted = |path: &RepoPath| Ok(self.history.last_landing_on(path)?.is_some());
        self.code.guard(objects, trees, writes, &was_deleted)
    }
}

pub fn check(context: Context<'_>, proposal: &Proposal, plan: &Plan, landed: ObjectId) -> Result<Outcome> {
    let trees = Trees { base: plan.base_tree, head: plan.head_tree, landed };
    let findings = context.guard(context.objects, trees, &plan.writes)?;

    let (mut outcome, mut finder) = (Outcome::default(), Finder::new(context.objects));
    let known: BTreeSet<_> = proposal.patch.reads.iter().map(|read| &read.path).collect();
    for (path, blob) in findings.imported.into_iter().filter(|(path, _)| !known.contains(path)) {
        if let Some(now) = finder.lookup(context.trunk, &path)?.filter(|now| now.id != blob) {
            if context.colony.policy.tests.runs_files()
                && freshness(context, &path, Some(blob), Some(now))? == Freshness::Stale
            {
                outcome.doubts.push(Doubt { path: path.clone(), had: blob, now: now.id, is_hooked: false });
            }
            outcome.revalidated.push(Revalidation {
                path: path.clone(),
                rule: RevalidationRule::Signatures,
                blob: now.id,
            });
        }
        outcome.reads.push(Read { path, blob: Some(blob), known: Known::Inferred });
    }
    Ok(Outcome {
        objections: findings.breaks.into_iter().map(objection).collect(),
        reached: findings.reached,
        ..outcome
    })
}

fn objection(Break { file, line, name, harm, owner, is_concurrent }: Break) -> Objection {
    let (place, home) =
        (format!("{file}:{line}"), owner.as_ref().map_or_else(|| file.to_string(), ToString::to_string));
    let (code, text) = match harm {
        Harm::NoModule if owner.is_some() => {
            (Code::BrokenImport, format!("{place} imports {name}, which would no longer lead to {home}"))
        }
        Harm::NoModule => (Code::BrokenImport, format!("{place} imports {name}, which has been deleted")),
        Harm::Unbound => {
            (Code::BrokenImport, format!("{place} uses {name}, which it would no longer declare or import"))
        }
        Harm::Shifted(position) => (
            Code::BrokenImport,
            format!(
                "{place} calls {name} as before, and argument {position} would fall on another parameter in {home}"
            ),
        ),
        Harm::NoName => (Code::BrokenImport, format!("{place} uses {name}, which {home} would not provide")),
        Harm::Misfit => (
            Code::BrokenImport,
            format!("{place} calls {name} with arguments that it would not take in {home}"),
        ),
        Harm::Unparsed(flaw) => (Code::BrokenSyntax, format!("{place} imports {home}, which {flaw}")),
        Harm::DeclaredTwice => (Code::BrokenMerge, format!("{file} declares {name}, and so does {home}")),
        Harm::TrunkChangedSignature => {
            (Code::StaleRead, format!("{place} uses {name}, whose signature in {home} has changed"))
        }
        Harm::TrunkGainedUse => (
            Code::StaleRead,
            format!("you change the signature of {name} in {home}, and {place} has since come to use it"),
        ),
    };
    let suspects = if is_concurrent { owner.into_iter().chain([file]).collect() } else { Vec::new() };
    Objection { suspects, ..Objection::new(code, text) }
}
