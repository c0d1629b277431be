use std::collections::BTreeSet;

use colony::{AgentName, IntentId, Problem, Right};
use config::limits;
use githost::wire::offload;
use githost::{RepoPath, tree};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Agent, Operation};
use crate::runner::Runner;

/// See what a change to a file would reach on trunk: the files that import it, the tests that depend on
/// it, and who holds any of those now. Call it before you remove or rename an export, or change a
/// signature, since the importers must change with it. It follows TypeScript, JavaScript, Python, Rust and Go.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Impact {
    /// A file, or a folder.
    path: String,
}

/// Each list holds at most 200 paths.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Reached {
    /// Those that import it themselves.
    pub importers: Vec<RepoPath>,
    /// The tests that reach it through any chain of imports.
    pub tests: Vec<RepoPath>,
    /// Claims on it, on its importers or on those tests.
    pub held_by: Vec<Holder>,
    /// What it imports from the tree.
    pub imports: Vec<RepoPath>,
    /// How many files reach it through any chain of imports.
    pub reached_by: usize,
    /// Why these lists may be short.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub caveats: Vec<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Holder {
    pub path: RepoPath,
    pub agent_id: AgentName,
    pub intent_id: IntentId,
}

impl Operation for Impact {
    const NAME: &str = "impact";
    const RIGHT: Right = Right::Read;
    const IS_READ_ONLY: bool = true;
    type Reply = Reached;

    async fn call(self, agent: &mut Agent) -> Result<Reached, Problem> {
        let (path, runner) = (RepoPath::parse(&self.path)?, agent.runner.clone());
        let asked = path.clone();
        let mut reached = offload(move || follow(&runner, &asked)).await?;
        let held = agent.turn(move |cycle, _, _| {
            let files: BTreeSet<_> = reached.importers.iter().chain(&reached.tests).chain([&path]).collect();
            let holders = files.into_iter().flat_map(|path| {
                cycle.colony().holders_of(path).into_iter().map(|(agent_id, intent_id)| Holder {
                    path: path.clone(),
                    agent_id,
                    intent_id,
                })
            });
            reached.held_by = holders.take(limits::LISTED_FILES).collect();
            Ok(reached)
        });
        held.await
    }
}

fn follow(runner: &Runner, path: &RepoPath) -> Result<Reached, Problem> {
    let (code, objects) = (runner.index.code_map()?, &runner.repository);
    let files: BTreeSet<_> = match tree::lookup(objects, code.tree(), path)? {
        Some(entry) if entry.is_folder() => {
            let inside =
                codemap::files_of(objects, entry.id, |_| true)?.into_iter().take(limits::IMPACT_FILES);
            inside.map(|(file, _)| path.join(file.as_bytes())).collect()
        }
        Some(_) => [path.clone()].into(),
        None => {
            return Err(Problem::not_found(format!("there is no {path} on trunk"))
                .then("give its path from the root"));
        }
    };
    let (mut importers, mut imports, reach) = (BTreeSet::new(), BTreeSet::new(), code.reach(&files)?);
    for file in &files {
        importers.extend(code.importers(file)?.into_iter().filter(|it| !files.contains(it)));
        imports.extend(code.imports(file)?.into_iter().filter(|it| !files.contains(it)));
    }

    let (totals, mut caveats) = (code.totals(), Vec::new());
    if totals.unread_files + totals.unresolved_imports > 0 {
        caveats.push(format!(
            "Trunk has files that cannot be read ({}) or imports that lead nowhere ({}), and those may hide more. `ft code` lists them.",
            totals.unread_files, totals.unresolved_imports
        ));
    }
    caveats.extend(reach.is_cut.then(|| format!("The search stopped at {} files.", limits::IMPACT_FILES)));
    let mut cut = |paths: BTreeSet<RepoPath>, what: &str| {
        caveats.extend(
            (paths.len() > limits::LISTED_FILES).then(|| format!("There are {} {what} in all.", paths.len())),
        );
        paths.into_iter().take(limits::LISTED_FILES).collect()
    };
    let (importers, tests, imports) =
        (cut(importers, "importers"), cut(reach.tests, "tests"), cut(imports, "imports"));
    Ok(Reached { importers, tests, held_by: Vec::new(), imports, reached_by: reach.files.len(), caveats })
}
