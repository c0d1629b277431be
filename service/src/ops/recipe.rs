use std::sync::Arc;

use codemap::Dialect;
use colony::{Caller, Code, Judgement, Problem, Reason, Recipe, Right, TrunkPoint, text};
use config::limits;
use githost::store::Repository;
use githost::tree::{self, Change};
use githost::wire::offload;
use githost::{ObjectId, Objects, Overlay, RepoPath};
use hooks::admit::inline::commit_tree;
use hooks::admit::{Options, admit};
use hooks::recipe::rewrite;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Access, Standing};
use crate::Index;
use crate::engine::{Action, Applied, Prepared};
use crate::runner::Awaited;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct RenameRequest {
    pub old: String,
    pub new: String,
    /// Files, folders or globs.
    pub scope: Vec<String>,
    /// Only say what would change.
    #[serde(default)]
    pub dry_run: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RenameReport {
    pub files: usize,
    pub occurrences: usize,
    /// Whether the name is that of a field or a method, so that every `value.old` is renamed.
    pub is_member: bool,
    /// Files that have the old name in their text, and cannot be read as code.
    pub skipped: Vec<RepoPath>,
    /// Of a dry run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
    /// Of a real one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verdict: Option<Standing>,
}

impl Access {
    /// The rename is a proposal of the caller's, who also approves it where the policy lets them.
    pub async fn rename(&self, request: RenameRequest) -> Result<RenameReport, Problem> {
        let recipe = Recipe::rename(&request.old, &request.new, &request.scope)?;
        let base = self.in_cycle(Right::Manage, |cycle, _| cycle.colony().tip()).await?;
        let (runner, caller) = (self.running().await?, self.caller.clone());
        let preparer = runner.clone();
        let prepared = offload(move || {
            let renaming = Renaming::of(&preparer.repository, &preparer.index, base, recipe)?;
            let diff = request
                .dry_run
                .then(|| hooks::show_patch(&renaming.objects, &renaming.writes))
                .transpose()?;
            Ok::<_, Problem>((
                RenameReport { diff, ..renaming.report.clone() },
                renaming.into_push(caller, Timestamp::now())?,
            ))
        });
        let (report, push) = prepared.await?;
        if request.dry_run {
            return runner
                .submit(|cycle, _| {
                    cycle.rehearse(push)?.as_ref().map_or(Ok(report), |reason| Err(refusal(reason)))
                })
                .await;
        }

        let awaited = runner.submit(move |cycle, watchers| {
            let caller = push.caller.clone();
            let Applied::Proposed { outcome, .. } = cycle.push(push).remove(0)? else {
                unreachable!("a proposal is applied as one")
            };
            let approval = cycle
                .undecided(outcome.proposal)
                .and_then(|open| cycle.colony().judge(&caller, open, Judgement::Approve, "Ran the recipe"));
            cycle.record_all(approval.ok())?;
            Ok(Awaited::new(cycle.outcome(outcome.proposal)?, cycle, watchers))
        });
        let outcome = awaited.await?.outcome(&runner, limits::VERDICT_WAIT).await?;
        match &outcome.verdict {
            colony::Verdict::Returned(reason) => Err(refusal(reason)),
            _ => Ok(RenameReport { verdict: Some(Standing::from(&outcome)), ..report }),
        }
    }
}

fn refusal(Reason { code, message, .. }: &Reason) -> Problem {
    let next = if *code == Code::BrokenImport {
        "widen the scope, or choose another name"
    } else {
        "choose another name"
    };
    Problem::conflict(format!("nothing was renamed, since afterwards {message}")).then(next)
}

/// A rename, worked out on one commit of trunk.
pub struct Renaming<'a> {
    objects: Overlay<'a>,
    index: &'a Index,
    base: ObjectId,
    recipe: Recipe,
    writes: Vec<Change>,
    tree: ObjectId,
    report: RenameReport,
}

impl<'a> Renaming<'a> {
    pub fn of(
        repository: &'a Repository,
        index: &'a Index,
        base: TrunkPoint,
        mut recipe: Recipe,
    ) -> Result<Self, Problem> {
        let (code, mut objects) = (index.code_map()?, Overlay::new(repository));
        let root = objects.commit(base.commit)?.tree;
        let files =
            codemap::files_of(&objects, root, |path| Dialect::of(path).is_some_and(Dialect::is_source))?;
        let mut rewritten = rewrite(&mut objects, &code, root, &recipe, &files)?;
        if !rewritten.has_declaration() {
            (recipe.is_member, objects) = (true, Overlay::new(repository));
            rewritten = rewrite(&mut objects, &code, root, &recipe, &files)?;
        }
        if let Some(collision) = rewritten.collision(&recipe) {
            return Err(Problem::conflict(collision).then("choose another name, or rename that one first"));
        } else if !rewritten.has_declaration() {
            return Err(Problem::not_found(format!(
                "no top-level declaration, field or method in {} is called {}",
                text::listed(&recipe.scope),
                recipe.old
            ))
            .then("check the name, and that the scope starts at the root, as in src/**"));
        }

        let writes: Vec<_> = rewritten.changes().cloned().collect();
        let tree = tree::edit(&mut objects, root, writes.iter().map(|write| (&write.path, write.after)))?;
        index.warm(&objects, &writes);
        let report = RenameReport {
            files: writes.len(),
            occurrences: rewritten.writes.iter().map(|(_, occurrences)| occurrences.count).sum(),
            is_member: recipe.is_member,
            skipped: rewritten.skipped.into_iter().take(limits::LISTED_FILES).collect(),
            diff: None,
            verdict: None,
        };
        Ok(Self { objects, index, base: base.commit, recipe, writes, tree, report })
    }

    pub fn into_push(self, caller: Caller, now: Timestamp) -> Result<Prepared, Problem> {
        let Self { mut objects, index, base, recipe, tree, .. } = self;
        let summary = format!("Rename {} to {}\n\nBy the recipe: {recipe}.", recipe.old, recipe.new);
        let head = commit_tree(&mut objects, tree, base, &caller.name, &summary, now)?;
        let (workspace, options) = (
            caller.name.workspace(&format!("recipe-{head:.12}"))?,
            Options { is_made_here: true, ..Options::default() },
        );
        let mut admission = admit(&mut objects, index, &caller.name, workspace, head, options)?;
        admission.submission.recipe = Some(Arc::new(recipe));
        Ok(Prepared {
            caller,
            actions: vec![Ok(Action::Propose(Box::new(admission)))],
            objects: objects.into_additions(),
            is_atomic: false,
        })
    }
}
