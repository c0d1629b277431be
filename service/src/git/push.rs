//! Takes a push to the colony's loop, and waits for its verdicts.

use std::collections::BTreeSet;
use std::time::Duration;

use colony::{Caller, IntentId, Problem, text};
use config::limits;
use githost::wire::{Push, RefUpdate, offload};
use githost::{Kind, ObjectId, Objects, Overlay, RefName};
use hooks::admit::{Admission, Options, admit};

use super::route::{Route, route};
use super::{Session, check_lease};
use crate::engine::{Action, Applied, Prepared};
use crate::runner::{Awaited, Runner};

/// What became of each updated ref, and anything else that the pusher should hear.
pub struct Answers {
    pub applied: Vec<Result<Applied, Problem>>,
    pub is_paused: bool,
    pub remarks: Vec<String>,
}

pub async fn receive(session: &Session, push: Push) -> Result<Answers, Problem> {
    let (Session { access, intent, .. }, runner) = (session, session.writer());
    if access.service.cluster_id().is_some() {
        // Another node may have served a commit before this one has heard that it is durable, and has indexed it.
        tokio::try_join!(access.service.refresh(), runner.submit(|_, _| Ok(())))?;
    }
    access.confirm()?;
    let (access, preparer, intent, has_options) =
        (access.clone(), runner.clone(), *intent, !push.options.is_empty());
    let caller = access.caller.clone();
    let prepared = offload(move || prepare(&preparer, caller, intent, push)).await?;

    let admissions = || {
        prepared.actions.iter().filter_map(|action| {
            if let Ok(Action::Propose(admission)) = action { Some(&**admission) } else { None }
        })
    };
    let options = || admissions().map(|admission| &admission.options);
    let mut remarks: Vec<_> = admissions().flat_map(remarks).collect();
    let wait =
        if options().any(|options| options.does_not_wait) { Duration::ZERO } else { limits::VERDICT_WAIT };

    let submitted = runner.submit(move |cycle, watchers| {
        check_lease(cycle, &access)?;
        let applied = cycle.push(prepared);
        let await_verdict = |applied: &Result<_, _>| match applied {
            // A later ref of the same push may already have superseded it.
            Ok(Applied::Proposed { outcome, .. }) => {
                Ok(Some(Awaited::new(cycle.outcome(outcome.proposal)?, cycle, watchers)))
            }
            _ => Ok(None),
        };
        let awaited = applied.iter().map(await_verdict).collect::<Result<Vec<_>, Problem>>()?;
        let repair = cycle.colony().testing.red.as_ref().map(|red| red.repair);
        Ok((applied, awaited, cycle.colony().is_paused, repair))
    });
    let (mut applied, awaited, is_paused, repair) = submitted.await?;
    let started = tokio::time::Instant::now();
    for (applied, awaited) in applied.iter_mut().zip(awaited) {
        if let (Ok(Applied::Proposed { outcome, .. }), Some(awaited)) = (applied, awaited) {
            *outcome = awaited.outcome(runner, wait.saturating_sub(started.elapsed())).await?;
        }
    }
    if has_options
        && applied.iter().any(|applied| matches!(applied, Ok(Applied::Proposed { is_repeat: true, .. })))
    {
        remarks = vec!["this commit was proposed before, so these push options were not used".into()];
    }
    let is_pending = |applied: &Result<_, _>| matches!(applied, Ok(Applied::Proposed { outcome, .. }) if outcome.verdict == colony::Verdict::Pending);
    if let Some(repair) = repair.filter(|_| applied.iter().any(is_pending)) {
        remarks.push(format!(
            "trunk is red, and a change to what its failing tests load waits for the repair, {repair}"
        ));
    }
    Ok(Answers { applied, is_paused, remarks })
}

/// What may be a typing mistake, and would then leave the change without the guard that was meant.
fn remarks(Admission { submission, options, .. }: &Admission) -> impl Iterator<Item = String> {
    let missing = submission.patch.reads.iter().filter(|read| read.blob.is_none()).map(|read| &read.path);
    let lists = [
        ("these trailers mean nothing here, and were dropped", text::listed(&options.unknown_trailers)),
        ("these reads name nothing at the base, so they count as found missing", text::listed(missing)),
    ];
    lists.into_iter().filter(|(_, list)| !list.is_empty()).map(|(what, list)| format!("{what}: {list}"))
}

/// Does all that needs no turn in the loop.
fn prepare(
    runner: &Runner,
    caller: Caller,
    leased: Option<IntentId>,
    push: Push,
) -> Result<Prepared, Problem> {
    let Push { updates, options, is_atomic, objects } = push;
    let options = Options::parse(&options)?;
    let mut preparer = Preparer {
        runner,
        caller: &caller,
        trunk: runner.front().trunk_ref.clone(),
        options: Options { intent: options.intent.or(leased), ..options },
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
    for action in &actions {
        if let Ok(Action::Propose(admission)) = action {
            runner.index.warm(&preparer.objects, &admission.submission.patch.writes);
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
            return Ok(Action::seed(&self.objects, head)?);
        }
        let mut admission = admit(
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
        // With no topic named, work on one intent must not supersede what waits for another.
        let default_topic = self.caller.name.workspace(self.trunk.branch_name().unwrap_or_default())?;
        if let Some(intent) =
            admission.options.intent.filter(|_| admission.submission.workspace == default_topic)
        {
            admission.submission.workspace = self.caller.name.workspace(&intent.to_string())?;
        }
        Ok(Action::Propose(Box::new(admission)))
    }
}
