use colony::Problem;
use service::accounts::{Invite, NewInvite};

use crate::client::Client;
use crate::output::Output;

#[derive(clap::Args)]
pub struct Arguments {
    /// How many accounts it opens
    #[arg(long, default_value_t = 1)]
    uses: u16,
    /// How long it lasts
    #[arg(long, default_value_t = 7)]
    days: u16,
}

pub async fn run(Arguments { uses, days }: Arguments, output: Output) -> Result<(), Problem> {
    let invite: Invite = Client::connect()?.post("accounts/invites", &NewInvite { uses, days }).await?;
    output.show(&invite, |invite| invite.code.clone())
}
