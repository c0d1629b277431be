use colony::{Problem, ProposalId};
use service::ops::{Revert, Standing};

use super::Named;
use super::status::verdict_line;
use crate::client::Client;
use crate::output::Output;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    colony: Named,
    /// The proposal whose landing is to be undone
    proposal: ProposalId,
    /// The reason, for the commit's message
    #[arg(long, default_value = "", hide_default_value = true)]
    why: String,
}

pub async fn run(Arguments { colony, proposal, why }: Arguments, output: Output) -> Result<(), Problem> {
    let standing: Standing = Client::connect()?
        .post(&colony.path(&format!("/proposals/{proposal}/revert")), &Revert { why })
        .await?;
    if let Some(reason) = standing.reason.as_ref().filter(|_| standing.status == "returned") {
        return Err(Problem::conflict(format!("{proposal} cannot be undone alone: {}", reason.message))
            .then("revert the later landing first, or undo it by hand"));
    }
    output.show(&standing, verdict_line)
}
