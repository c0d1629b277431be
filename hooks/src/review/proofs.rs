//! Proofs that a change does nothing to the code, or only what a recipe does.

use colony::{Action, ModuleKind, Proposal, Recipe};
use githost::tree::Change;
use githost::{Overlay, Result};

use crate::lanes::Context;
use crate::recipe;

pub fn only_comments(context: Context<'_>, writes: &[Change]) -> Result<bool> {
    writes
        .iter()
        .try_fold(true, |so_far, write| Ok(so_far && codemap::has_same_code(context.objects, write)?))
}

/// What is left of `writes` once the recipe that the proposal names has been made to their files. `None` if it names
/// none that can be run.
pub fn unreproduced(
    scratch: &mut Overlay<'_>,
    context: Context<'_>,
    proposal: &Proposal,
    writes: &[Change],
) -> Result<Option<Vec<Change>>> {
    let (Some(named), true, everywhere) =
        (&proposal.reproduces, context.colony.policy.review.reproduce, ["**".into()])
    else {
        return Ok(None);
    };
    let recipe = match named.split(' ').collect::<Vec<_>>()[..] {
        ["rename", old, new] => Recipe::rename(old, new, &everywhere),
        ["module", name] => context.colony.module(name, Some(ModuleKind::Recipe)).and_then(|module| {
            Recipe::new(Action::Module { name: name.into(), blob: module.blob }, &everywhere)
        }),
        _ => return Ok(None),
    };
    let Ok(recipe) = recipe else { return Ok(None) };
    let files: Vec<_> = writes.iter().filter_map(|write| Some((write.path.clone(), write.before?))).collect();
    let rewrite = recipe::rewrite(scratch, context.into(), context.trunk, &recipe, &files)?;
    let made: Vec<_> = rewrite.changes().collect();
    let rest = writes.iter().map(|write| match made.binary_search_by(|it| it.path.cmp(&write.path)) {
        Ok(at) => Change { before: made[at].after, ..write.clone() },
        Err(_) => write.clone(),
    });
    Ok(rewrite.refusal().is_none().then(|| rest.filter(|write| write.before != write.after).collect()))
}
