use colony::{ColonyName, Problem};
use config::Preset;
use service::ops::{NewColony, Status};

use crate::client::Client;
use crate::output::Output;

#[derive(clap::Args)]
pub struct Arguments {
    /// The new colony's name
    pub colony: ColonyName,
    /// What lands without a person: local, central, preproduction or production [default: central]
    #[arg(long)]
    pub preset: Option<Preset>,
}

pub async fn run(Arguments { colony, preset }: Arguments, output: Output) -> Result<(), Problem> {
    let client = Client::connect()?;
    let status: Status =
        client.post("colonies", &NewColony { name: colony, trunk: None, preset, reuse_empty: false }).await?;
    output.show(&status, |status| {
        format!(
            "Created {}. An owner's first push to {} seeds it.\n{}",
            status.colony,
            status.trunk,
            introduction(&client, status)
        )
    })
}

/// What a new colony's owner needs to know next.
pub fn introduction(client: &Client, Status { colony, preset, sentence, .. }: &Status) -> String {
    format!(
        "Preset {preset}: {sentence}\n\nGive an agent a token:  ft token create {colony} --name al --role agent\n\
         Clone with it:          git clone {}",
        client.git_url(colony).replacen("://", "://al:TOKEN@", 1)
    )
}
