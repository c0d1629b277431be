//! Takes a push to the colony's loop, and waits for its verdicts.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use colony::{Caller, Problem};
use config::limits;
use githost::wire::{Push, RefUpdate, offload};
use githost::{Kind, ObjectId, Objects, Overlay, RefName};
use hooks::admit::{Options, admit};

use super::route::{Route, route};
use crate::Access;
use crate::engine::{Action, Applied, Prepared};
use crate::runner::{Awaited, Runner};

/// What became of each updated ref, and anything else that the pusher should hear.
pub struct Answers {
    pub applied: Vec<Result<Applied, Problem>>,
    pub is_paused: bool,
    pub unknown_trailers: BTreeSet<String>,
}

pub async fn receive(access: &Access, runner: &Arc<Runner>, push: Push) -> Result<Answers, Problem> {
    access.confirm()?;
    let (caller, preparer) = (access.caller.clone(), runner.clone());
    let prepared = offload(move || prepare(&preparer, caller, push)).await?;

    let options = || {
        prepared.actions.iter().filter_map(|action| {
            if let Ok(Action::Propose(admission)) = action { Some(&admission.options) } else { None }
        })
    };
    let unknown_trailers = options().flat_map(|options| options.unknown_trailers.clone()).collect();
    let wait =
        if options().any(|options| options.does_not_wait) { Duration::ZERO } else { limits::VERDICT_WAIT };

    let submitted = runner.submit(move |cycle, watchers| {
        let applied = cycle.push(prepared);
        let await_verdict = |applied: &Result<_, _>| match applied {
            // A later ref of the same push may already have superseded it.
            Ok(Applied::Proposed { outcome, .. }) => {
                Ok(Some(Awaited::new(cycle.outcome(outcome.proposal)?, cycle, watchers)))
            }
            _ => Ok(None),
        };
        let awaited = applied.iter().map(await_verdict).collect::<Result<Vec<_>, Problem>>()?;
        Ok((applied, awaited, cycle.colony().is_paused))
    });
    let (mut applied, awaited, is_paused) = submitted.await?;
    let started = tokio::time::Instant::now();
    for (applied, awaited) in applied.iter_mut().zip(awaited) {
        if let (Ok(Applied::Proposed { outcome, .. }), Some(awaited)) = (applied, awaited) {
            *outcome = awaited.outcome(runner, wait.saturating_sub(started.elapsed())).await?;
        }
    }
    Ok(Answers { applied, is_paused, unknown_trailers })
}

/// Does all that needs no turn in the loop.
fn prepare(runner: &Runner, caller: Caller, push: Push) -> Result<Prepared, Problem> {
    let Push { updates, options, is_atomic, objects } = push;
    let mut preparer = Preparer {
        runner,
        caller: &caller,
        trunk: runner.front().trunk_ref.clone(),
        options: Options::parse(&options)?,
        objects: Overlay::with(&runner.repository, objects),
    };
    let mut actions: Vec<_> = updates.iter().map(|update| preparer.action(update)).collect();
    if is_atomic && actions.len() > 1 {
        let names: BTreeSet<_> = updates.iter().map(|update| update.name.as_str()).collect();
        let is_nested = |name: &str| name.match_indices('/').any(|(slash, _)| names.contains(&name[..slash]));
        for (action, update) in actions.iter_mut().zip(&updates) {
            if matches!(action, Ok(Action::Propose(_))) {
                *action =
                    Err(Problem::validation("a proposal may be returned, so it cannot share an atomic push")
                        .then("push it alone"));
            } else if names.len() < updates.len() || is_nested(update.name.as_str()) {
                *action = Err(Problem::conflict("the refs of this push stand in one another's way"));
            }
        }
    }
    let objects = preparer.objects.into_additions();
    Ok(Prepared { caller, actions, objects, is_atomic })
}

struct Preparer<'a> {
    runner: &'a Runner,
    caller: &'a Caller,
    trunk: RefName,
    options: Options,
    objects: Overlay<'a>,
}

impl Preparer<'_> {
    fn action(&mut self, update: &RefUpdate) -> Result<Action, Problem> {
        let route = route(self.caller, &self.trunk, &update.name, update.new.is_none())?;
        if let Some(new) = update.new.filter(|_| !update.name.is_tag())
            && self.objects.kind_of(new)? != Some(Kind::Commit)
        {
            return Err(Problem::validation("only a tag can point at something other than a commit"));
        }
        match (route, update.new) {
            (Route::Ordinary, _) => Ok(Action::SetRef(update.clone())),
            (Route::Trunk(workspace), Some(head)) if !self.options.is_draft => self.propose(workspace, head),
            (Route::Trunk(workspace) | Route::Draft(workspace), new) => {
                Ok(Action::SetWorkspace(workspace, new))
            }
        }
    }

    fn propose(&mut self, workspace: RefName, head: ObjectId) -> Result<Action, Problem> {
        if self.runner.repository.target_of(&self.trunk).is_none() {
            return Ok(Action::Seed { tip: head, older: self.spaced_ancestors(head)? });
        }
        let admission = admit(
            &mut self.objects,
            &self.runner.index,
            &self.caller.name,
            workspace,
            head,
            self.options.clone(),
        )?;
        if admission.options.is_draft {
            return Ok(Action::SetWorkspace(admission.submission.workspace, Some(head)));
        }
        if let Some(intent) = admission.options.intent {
            return Err(Problem::not_found(format!("there is no open intent {intent}"))
                .then("push without naming one"));
        }
        Ok(Action::Propose(Box::new(admission)))
    }

    /// The first-parent ancestors of `tip` at distances 1, 2, 4 and so on.
    fn spaced_ancestors(&self, mut tip: ObjectId) -> githost::Result<Vec<ObjectId>> {
        let mut spaced = Vec::new();
        for distance in 1_u64.. {
            let Some(parent) = self.objects.commit(tip)?.parents.first().copied() else { break };
            spaced.extend(distance.is_power_of_two().then_some(parent));
            tip = parent;
        }
        Ok(spaced)
    }
}
