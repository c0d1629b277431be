use colony::{AgentName, Problem, Role};
use serde_json::json;
use service::ops::{Credentials, NewToken};

use super::Named;
use crate::client::Client;
use crate::output::Output;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a new token, which is not shown again
    Create {
        #[command(flatten)]
        grant: Grant,
        /// How long it lasts [default: until it is revoked, or 30 in an account's colony]
        #[arg(long)]
        days: Option<u16>,
    },
    /// List who has a token
    List(Named),
    /// Revoke a token, at once
    Revoke(Holder),
}

#[derive(clap::Args)]
pub struct Holder {
    #[command(flatten)]
    pub colony: Named,
    /// The agent's or person's name, as lineage records it
    #[arg(long)]
    pub name: AgentName,
}

#[derive(clap::Args)]
pub struct Grant {
    #[command(flatten)]
    pub holder: Holder,
    /// reader, agent, reviewer or owner; or, for a token, runner
    #[arg(long)]
    pub role: Role,
}

pub async fn run(command: Command, output: Output) -> Result<(), Problem> {
    let client = Client::connect()?;
    match command {
        Command::Create { grant: Grant { holder: Holder { colony, name }, role }, days } => {
            let created: Credentials =
                client.post(&colony.path("/tokens"), &NewToken { name, role, days }).await?;
            output.show(&created, |created| created.token.clone().unwrap_or_default())
        }
        Command::List(colony) => {
            output.show(&client.get(&colony.path("/tokens")).await?, |all: &Vec<_>| table(all, "tokens"))
        }
        Command::Revoke(Holder { colony, name }) => {
            client.delete::<()>(&colony.path(&format!("/tokens/{name}"))).await?;
            let keys: Vec<Credentials> = client.get(&colony.path("/keys")).await.unwrap_or_default();
            if keys.iter().any(|key| key.name == name) {
                output.say(&format!(
                    "{name} still has an SSH key; to remove it: ft key remove {} --name {name}",
                    colony.colony
                ));
            }
            output.show(&json!({ "revoked": name }), |_| format!("Revoked the token of {name}."))
        }
    }
}

pub fn table(all: &[Credentials], what: &str) -> String {
    let width = all.iter().map(|one| one.name.as_str().len()).max().unwrap_or(0);
    let row = |Credentials { name, role, created_at, expires, fingerprint, .. }: &Credentials| {
        let until = expires.map(|at| format!("until {at:.0}  ")).unwrap_or_default();
        let row = format!(
            "{name:width$}  {role:8}  {created_at:.0}  {until}{}",
            fingerprint.as_deref().unwrap_or_default()
        );
        format!("{}\n", row.trim_end())
    };
    if all.is_empty() { format!("There are no {what}.") } else { all.iter().map(row).collect() }
}
