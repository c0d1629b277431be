use colony::text::counted;
use colony::{Problem, text};
use service::ops::{ModuleRequest, RecipeReport, RenameRequest};

use super::Named;
use crate::client::Client;
use crate::output::Output;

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
        #[command(flatten)]
        extent: Extent,
    },
    /// Pass each text file through an installed recipe module, and return once that has landed
    Module {
        name: String,
        #[command(flatten)]
        extent: Extent,
    },
}

#[derive(clap::Args)]
struct Extent {
    /// The files to change
    #[arg(long, value_name = "GLOB", required = true)]
    scope: Vec<String>,
    /// Print the diff, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub async fn run(Arguments { colony, recipe }: Arguments, output: Output) -> Result<(), Problem> {
    let client = Client::connect()?;
    let report: RecipeReport = match recipe {
        Recipe::Rename { old, new, extent: Extent { scope, dry_run } } => {
            client.post(&colony.path("/recipes/rename"), &RenameRequest { old, new, scope, dry_run }).await?
        }
        Recipe::Module { name, extent: Extent { scope, dry_run } } => {
            client.post(&colony.path("/recipes/module"), &ModuleRequest { name, scope, dry_run }).await?
        }
    };
    if report.is_member {
        output.say(
            "That is a field or a method, so every member and key of that name in the scope is renamed.",
        );
    }
    if !report.skipped.is_empty() {
        output.say(&format!(
            "Left as they are, since they cannot be read as code: {}",
            text::listed(&report.skipped)
        ));
    }
    output.show(&report, |RecipeReport { files, occurrences, diff, verdict, .. }| {
        let size = format!(
            "{}{}",
            occurrences.map(|count| format!("{} in ", counted(count, "name"))).unwrap_or_default(),
            counted(*files, "file")
        );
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
