use colony::text::counted;
use colony::{ColonyName, Problem};
use serde_json::json;
use service::ops::Packed;

use super::Named;
use crate::client::Client;
use crate::output::Output;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the colonies
    List,
    /// Drop a colony's garbage now, while it goes on landing
    Repack(Named),
    /// Delete a colony with its history, tokens and keys, for good
    Delete {
        #[command(flatten)]
        colony: Named,
        /// Confirm that it cannot be undone
        #[arg(long)]
        yes: bool,
    },
}

pub async fn run(command: Command, output: Output) -> Result<(), Problem> {
    let client = Client::connect()?;
    match command {
        Command::List => output.show(&client.get("colonies").await?, |names: &Vec<ColonyName>| {
            if names.is_empty() {
                "There are no colonies.".into()
            } else {
                names.iter().map(|name| format!("{name}\n")).collect()
            }
        }),
        Command::Repack(colony) => {
            output.show(&client.trigger(&colony.path("/repack")).await?, |Packed { packs, bytes }| {
                format!(
                    "{} now takes {:.1} MB in {}.",
                    colony.colony,
                    *bytes as f64 / 1e6,
                    counted(*packs, "pack")
                )
            })
        }
        Command::Delete { colony: Named { colony }, yes: false } => {
            Err(Problem::validation(format!("this would delete {colony} and all its history, for good"))
                .then(format!("keep a copy with `ft export {colony} DIR`, then add --yes")))
        }
        Command::Delete { colony, .. } => {
            client.delete::<()>(&colony.path("")).await?;
            output.show(&json!({ "deleted": colony.colony }), |_| format!("Deleted {}.", colony.colony))
        }
    }
}
