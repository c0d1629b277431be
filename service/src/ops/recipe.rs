use std::sync::Arc;

use codemap::Dialect;
use colony::{
    Action, Caller, Code, Colony, ModuleKind, Problem, Reason, Recipe, Right, TrunkPoint, Verdict, text,
};
use config::{Policy, limits};
use githost::store::Repository;
use githost::tree::{self, Change};
use githost::wire::offload;
use githost::{ObjectId, Objects, Overlay, RepoPath};
use hooks::admit::inline::commit_tree;
use hooks::admit::{Options, admit};
use hooks::recipe::{Tools, rewrite};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Access, Standing};
use crate::Index;
use crate::engine::{self, Prepared};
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
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ModuleRequest {
    /// Of an installed recipe module.
    pub name: String,
    pub scope: Vec<String>,
    #[serde(default)]
    pub dry_run: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RecipeReport {
    pub files: usize,
    /// Of a rename: how often the name stands in them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub occurrences: Option<usize>,
    /// Whether that name is of a field or a method, so that every `value.old` is renamed.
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
    pub async fn rename(
        &self,
        RenameRequest { old, new, scope, dry_run }: RenameRequest,
    ) -> Result<RecipeReport, Problem> {
        self.run_recipe(move |_| Recipe::rename(&old, &new, &scope), dry_run).await
    }

    pub async fn apply_module(
        &self,
        ModuleRequest { name, scope, dry_run }: ModuleRequest,
    ) -> Result<RecipeReport, Problem> {
        let recipe = move |colony: &Colony| {
            Recipe::new(
                Action::Module { blob: colony.module(&name, Some(ModuleKind::Recipe))?.blob, name },
                &scope,
            )
        };
        self.run_recipe(recipe, dry_run).await
    }

    /// It is a proposal of the caller's, who also approves it where the policy lets them.
    async fn run_recipe(
        &self,
        recipe: impl FnOnce(&Colony) -> Result<Recipe, Problem> + Send + 'static,
        is_dry: bool,
    ) -> Result<RecipeReport, Problem> {
        let start = self.in_cycle(Right::Manage, |cycle, _| {
            Ok((recipe(cycle.colony())?, cycle.colony().tip()?, cycle.colony().policy.clone()))
        });
        let ((recipe, base, policy), runner, caller) =
            (start.await?, self.running().await?, self.caller.clone());
        let preparer = runner.clone();
        let prepared = offload(move || {
            let worked = Worked::of(&preparer.repository, &preparer.index, &policy, base, recipe)?;
            let diff = is_dry.then(|| hooks::show_patch(&worked.objects, &worked.writes)).transpose()?;
            Ok::<_, Problem>((
                RecipeReport { diff, ..worked.report.clone() },
                worked.into_push(caller, Timestamp::now())?,
            ))
        });
        let (report, push) = prepared.await?;
        if is_dry {
            return runner
                .submit(|cycle, _| {
                    cycle.rehearse(push)?.as_ref().map_or(Ok(report), |reason| Err(refusal(reason)))
                })
                .await;
        }

        let awaited = runner.submit(move |cycle, watchers| {
            let caller = push.caller.clone();
            let id = cycle.propose_one(push)?.proposal;
            cycle.approve_own(&caller, id, "Ran the recipe")?;
            Ok(Awaited::new(cycle.outcome(id)?, cycle, watchers))
        });
        let outcome = awaited.await?.outcome(&runner, limits::VERDICT_WAIT).await?;
        match &outcome.verdict {
            Verdict::Returned(reason) => Err(refusal(reason)),
            _ => Ok(RecipeReport { verdict: Some(Standing::from(&outcome)), ..report }),
        }
    }
}

fn refusal(Reason { code, message, .. }: &Reason) -> Problem {
    let next = if *code == Code::BrokenImport {
        "widen the scope, or change the recipe"
    } else {
        "change the recipe"
    };
    Problem::conflict(format!("nothing was changed, since afterwards {message}")).then(next)
}

/// A recipe, worked out on one commit of trunk.
pub struct Worked<'a> {
    objects: Overlay<'a>,
    index: &'a Index,
    base: ObjectId,
    recipe: Recipe,
    writes: Vec<Change>,
    tree: ObjectId,
    report: RecipeReport,
}

impl<'a> Worked<'a> {
    pub fn of(
        repository: &'a Repository,
        index: &'a Index,
        policy: &Policy,
        base: TrunkPoint,
        mut recipe: Recipe,
    ) -> Result<Self, Problem> {
        let (code, mut objects, is_rename) =
            (index.code_map()?, Overlay::new(repository), recipe.module().is_none());
        let (root, tools) =
            (objects.commit(base.commit)?.tree, Tools { code: &code, policy: &policy.modules });
        let files = codemap::files_of(&objects, root, |path| {
            !is_rename || Dialect::of(path).is_some_and(Dialect::is_source)
        })?;
        let mut rewritten = rewrite(&mut objects, tools, root, &recipe, &files)?;
        if let (Action::Rename { is_member, .. }, false) = (&mut recipe.action, rewritten.has_declaration()) {
            (*is_member, objects) = (true, Overlay::new(repository));
            rewritten = rewrite(&mut objects, tools, root, &recipe, &files)?;
        }
        if let Some(refusal) = rewritten.refusal() {
            return Err(Problem::conflict(refusal).then(if is_rename {
                "choose another name, or rename that one first"
            } else {
                "mend the module, or narrow the scope"
            }));
        } else if !rewritten.has_declaration() {
            let nothing = match &recipe.action {
                Action::Rename { old, .. } => {
                    format!("no top-level declaration, field or method is called {old}")
                }
                Action::Module { name, .. } => format!("{name} changes no file"),
            };
            return Err(Problem::not_found(format!("in {}, {nothing}", text::listed(&recipe.scope)))
                .then("check that the scope starts at the root, as in src/**"));
        }

        let writes: Vec<_> = rewritten.changes().cloned().collect();
        let tree = tree::edit(&mut objects, root, writes.iter().map(|write| (&write.path, write.after)))?;
        index.warm(&objects, &writes);
        let report = RecipeReport {
            files: writes.len(),
            occurrences: is_rename
                .then(|| rewritten.writes.iter().map(|(_, occurrences)| occurrences.count).sum()),
            is_member: matches!(recipe.action, Action::Rename { is_member: true, .. }),
            skipped: rewritten.skipped.into_iter().take(limits::LISTED_FILES).collect(),
            diff: None,
            verdict: None,
        };
        Ok(Self { objects, index, base: base.commit, recipe, writes, tree, report })
    }

    pub fn into_push(self, caller: Caller, now: Timestamp) -> Result<Prepared, Problem> {
        let Self { mut objects, index, base, recipe, tree, .. } = self;
        let mut subject = recipe.action.to_string();
        subject[..1].make_ascii_uppercase();
        let head = commit_tree(
            &mut objects,
            tree,
            base,
            &caller.name,
            &format!("{subject}\n\nBy the recipe: {recipe}."),
            now,
        )?;
        let (workspace, options) = (
            caller.name.workspace(&format!("recipe-{head:.12}"))?,
            Options { is_made_here: true, ..Options::default() },
        );
        let mut admission = admit(&mut objects, index, &caller.name, workspace, head, options)?;
        admission.submission.recipe = Some(Arc::new(recipe));
        Ok(Prepared {
            caller,
            actions: vec![Ok(engine::Action::Propose(Box::new(admission)))],
            objects: objects.into_additions(),
            is_atomic: false,
        })
    }
}
