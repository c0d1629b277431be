use colony::Problem;
use colony::text::counted;
use githost::RepoPath;
use serde_json::json;
use service::tools::Reached;

use super::Named;
use crate::client::Client;
use crate::output::{Output, fields};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    colony: Named,
    /// A file or a folder, from the repository's root
    path: String,
}

pub async fn run(Arguments { colony, path }: Arguments, output: Output) -> Result<(), Problem> {
    let reached: Reached = Client::connect()?.post(&colony.path("/impact"), &json!({ "path": path })).await?;
    output.show(&reached, |Reached { importers, tests, held_by, imports, reached_by, caveats }| {
        let lines = |paths: &[RepoPath]| paths.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n");
        let held = held_by.iter().map(|it| format!("{} by {} for {}", it.path, it.agent_id, it.intent_id));
        let rows = [
            ("importers", lines(importers)),
            ("tests", lines(tests)),
            ("held", held.collect::<Vec<_>>().join("\n")),
            ("imports", lines(imports)),
        ];
        format!(
            "{path} is reached by {}\n{}{}",
            counted(*reached_by, "file"),
            fields(&rows),
            caveats.join("\n")
        )
    })
}
