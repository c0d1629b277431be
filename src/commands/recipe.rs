use colony::{Problem, text};
use service::ops::{RenameReport, RenameRequest};

use super::Named;
use crate::client::Client;
use crate::output::{Output, counted};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    colony: Named,
    #[command(subcommand)]
    recipe: Recipe,
}

#[derive(clap::Subcommand)]
enum Recipe {
    /// Rename an identifier, and return once that has landed
    Rename {
        old: String,
        new: String,
        /// The files in which to rename it
        #[arg(long, value_name = "GLOB", required = true)]
        scope: Vec<String>,
        /// Print the diff, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
}

pub async fn run(Arguments { colony, recipe }: Arguments, output: Output) -> Result<(), Problem> {
    let Recipe::Rename { old, new, scope, dry_run } = recipe;
    let request = RenameRequest { old, new, scope, dry_run };
    let report: RenameReport = Client::connect()?.post(&colony.path("/recipes/rename"), &request).await?;
    if report.is_member {
        output.say(&format!(
            "{0} is a field or a method, so every `.{0}` in the scope is renamed.",
            request.old
        ));
    }
    if !report.skipped.is_empty() {
        output.say(&format!(
            "Left as they are, since they cannot be read as code: {}",
            text::listed(&report.skipped)
        ));
    }
    output.show(&report, |RenameReport { files, occurrences, diff, verdict, .. }| {
        let size = format!("{} in {}", counted(*occurrences, "name"), counted(*files, "file"));
        match verdict {
            None => format!("{}Would change {size}.", diff.as_deref().unwrap_or_default()),
            Some(verdict) => match (verdict.commit, &verdict.reason) {
                (Some(commit), _) => format!("Changed {size}: {} landed as {commit}.", verdict.proposal_id),
                (None, Some(reason)) => {
                    format!("{} is {}: {}.", verdict.proposal_id, verdict.status, reason.message)
                }
                (None, None) => format!("{} is {}, and has not landed.", verdict.proposal_id, verdict.status),
            },
        }
    })
}
