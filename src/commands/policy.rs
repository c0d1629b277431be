use colony::Problem;
use config::{PolicyChange, Preset};
use service::ops::PolicyView;

use super::Named;
use crate::client::Client;
use crate::output::Output;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    colony: Named,
    /// local, central, preproduction or production. Turns review on, and sets the keys in which presets differ
    #[arg(long)]
    preset: Option<Preset>,
    /// Set a key to a TOML value or a bare string
    #[arg(long, value_name = "KEY=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,
    /// Let these paths change only with a person's approval
    #[arg(long, value_name = "GLOB")]
    protect: Vec<String>,
    /// Take a pattern off the protected paths
    #[arg(long, value_name = "GLOB")]
    unprotect: Vec<String>,
}

pub fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write KEY=VALUE, such as review.enabled=false")?;
    Ok((key.trim().to_owned(), value.trim().to_owned()))
}

pub async fn run(
    Arguments { colony, preset, set, protect, unprotect }: Arguments,
    output: Output,
) -> Result<(), Problem> {
    let (client, path) = (Client::connect()?, colony.path("/decide/policy"));
    let change = PolicyChange { preset, set: set.into_iter().collect(), protect, unprotect };
    let policy = if change == PolicyChange::default() {
        client.get(&path).await?
    } else {
        client.post(&path, &change).await?
    };
    output.show(&policy, |PolicyView { preset, sentence, keys }| {
        let keys: String = keys.iter().map(|(key, value)| format!("{key} = {value}\n")).collect();
        format!("Preset {preset}: {sentence}\n\n{keys}")
    })
}
