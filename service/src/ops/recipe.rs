use std::sync::Arc;

use codemap::{CodeMap, Dialect, Harm, Trees};
use colony::{Caller, Judgement, Problem, Recipe, Right, TrunkPoint, text};
use config::limits;
use githost::wire::offload;
use githost::{Objects, Overlay, RepoPath, tree};
use hooks::admit::inline::commit_tree;
use hooks::admit::{Options, admit};
use hooks::recipe::{Rewrite, rewrite};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Access, Standing};
use crate::engine::{Action, Applied, Prepared};
use crate::runner::{Awaited, Runner};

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
    /// Whether `value.old` is renamed too, since a field, method or key has that name.
    pub includes_members: bool,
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
        let (mut report, push) =
            offload(move || prepare(&preparer, caller, base, recipe, request.dry_run)).await?;
        let Some(push) = push else { return Ok(report) };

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
        report.verdict = Some(Standing::from(&awaited.await?.outcome(&runner, limits::VERDICT_WAIT).await?));
        Ok(report)
    }
}

fn prepare(
    runner: &Runner,
    caller: Caller,
    base: TrunkPoint,
    mut recipe: Recipe,
    is_dry: bool,
) -> Result<(RenameReport, Option<Prepared>), Problem> {
    let (code, mut objects) = (runner.index.code_map()?, Overlay::new(&runner.repository));
    let root = objects.commit(base.commit)?.tree;
    let files = codemap::files_of(&objects, root, |path| Dialect::of(path).is_some_and(Dialect::is_source))?;
    let mut rewritten = rewrite(&mut objects, &code, root, &recipe, &files)?;
    if rewritten.writes.iter().any(|(_, occurrences)| occurrences.has_member) {
        (recipe.includes_members, objects) = (true, Overlay::new(&runner.repository));
        rewritten = rewrite(&mut objects, &code, root, &recipe, &files)?;
    }
    if let Some(collision) = rewritten.collision(&recipe) {
        return Err(Problem::conflict(collision).then("choose another name, or rename that one first"));
    } else if rewritten.writes.is_empty() {
        return Err(Problem::not_found(format!(
            "no code in {} has a name of its own called {}",
            text::listed(&recipe.scope),
            recipe.old
        ))
        .then("check the name, and that the scope starts at the root, as in src/**"));
    }

    let writes: Vec<_> = rewritten.changes().cloned().collect();
    let tree = tree::edit(&mut objects, root, writes.iter().map(|write| (&write.path, write.after)))?;
    let report = RenameReport {
        files: writes.len(),
        occurrences: rewritten.writes.iter().map(|(_, occurrences)| occurrences.count).sum(),
        includes_members: recipe.includes_members,
        skipped: rewritten.skipped.iter().take(limits::LISTED_FILES).cloned().collect(),
        diff: is_dry.then(|| hooks::show_patch(&objects, &writes)).transpose()?,
        verdict: None,
    };
    runner.index.warm(&objects, &writes);
    if is_dry {
        return rehearse(&objects, &code, &rewritten, Trees { base: root, head: tree, landed: tree })
            .map(|()| (report, None));
    }

    let summary = format!("Rename {} to {}\n\nBy the recipe: {recipe}.", recipe.old, recipe.new);
    let head = commit_tree(&mut objects, tree, base.commit, &caller.name, &summary, Timestamp::now())?;
    let (workspace, options) = (
        caller.name.workspace(&format!("recipe-{head:.12}"))?,
        Options { is_made_here: true, ..Options::default() },
    );
    let mut admission = admit(&mut objects, &runner.index, &caller.name, workspace, head, options)?;
    admission.submission.recipe = Some(Arc::new(recipe));
    let actions = vec![Ok(Action::Propose(Box::new(admission)))];
    Ok((report, Some(Prepared { caller, actions, objects: objects.into_additions(), is_atomic: false })))
}

/// Tells a dry run what the trunk writer would most likely refuse.
fn rehearse(objects: &dyn Objects, code: &CodeMap, rewritten: &Rewrite, trees: Trees) -> Result<(), Problem> {
    let writes: Vec<_> = rewritten.changes().cloned().collect();
    for write in &writes {
        if let Some(flaw) =
            code.outlines.of(objects, &write.path, write.after)?.and_then(|outline| outline.flaw.clone())
        {
            return Err(Problem::conflict(format!("after it, {} {flaw}", write.path))
                .then("choose a name that is not a keyword"));
        }
    }
    let breaks = (code.tree() == trees.base)
        .then(|| code.guard(objects, trees, &writes, &|_| Ok(false)))
        .transpose()?;
    let broken = breaks.iter().flat_map(|findings| &findings.breaks).filter(|it| it.harm == Harm::NoName);
    match text::listed(broken.map(|it| format!("{}:{}", it.file, it.line))) {
        none if none.is_empty() => Ok(()),
        places => Err(Problem::conflict(format!("it would break {places}")).then("widen the scope")),
    }
}
