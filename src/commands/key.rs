use std::path::PathBuf;

use colony::Problem;
use colony::text::counted;
use serde_json::json;
use service::ops::{Credentials, NewKey, PublishedKeys};

use super::Named;
use super::token::{Grant, Holder, table};
use crate::cannot;
use crate::client::Client;
use crate::output::Output;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Let an SSH key in
    Add {
        #[command(flatten)]
        grant: Grant,
        /// The public key
        #[arg(value_name = "FILE.pub")]
        file: PathBuf,
    },
    /// List the SSH keys
    List(Named),
    /// Remove someone's SSH keys, at once
    Remove(Holder),
    /// Sign landings with a new key from now on. The old ones stay published, and still verify
    Rotate,
}

pub async fn run(command: Command, output: Output) -> Result<(), Problem> {
    let client = Client::connect()?;
    match command {
        Command::Add { grant: Grant { holder: Holder { colony, name }, role }, file } => {
            let key = std::fs::read_to_string(&file).map_err(cannot(format!("read {}", file.display())))?;
            if key.contains("PRIVATE KEY") || key.contains("Private-Lines:") {
                return Err(Problem::validation(format!(
                    "{} is a private key, and was not sent",
                    file.display()
                ))
                .then("give its .pub file"));
            }
            let added: Credentials = client.post(&colony.path("/keys"), &NewKey { name, role, key }).await?;
            output.show(&added, |added| {
                format!(
                    "Added {} for {}, as {}.",
                    added.fingerprint.as_deref().unwrap_or_default(),
                    added.name,
                    added.role
                )
            })
        }
        Command::List(colony) => {
            output.show(&client.get(&colony.path("/keys")).await?, |all: &Vec<_>| table(all, "SSH keys"))
        }
        Command::Remove(Holder { colony, name }) => {
            client.delete::<()>(&colony.path(&format!("/keys/{name}"))).await?;
            output.show(&json!({ "removed": name }), |_| format!("Removed the SSH keys of {name}."))
        }
        Command::Rotate => output.show(&client.trigger("signing-keys").await?, |PublishedKeys { keys }| {
            let current = keys.iter().find(|key| key.current).map_or("", |key| &key.fingerprint);
            format!(
                "Landings are now signed with {current}. Fetch the allowed signers again; they list {}.",
                counted(keys.len(), "key")
            )
        }),
    }
}
