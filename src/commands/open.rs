use std::io::IsTerminal;
use std::process::{Command, Stdio};

use colony::{ColonyName, Problem};
use serde_json::json;
use service::accounts::SignInLink;

use crate::client::Client;
use crate::output::Output;

#[derive(clap::Args)]
pub struct Arguments {
    /// The colony to go to
    colony: Option<ColonyName>,
    /// Only print the link, such as for a phone
    #[arg(long)]
    print: bool,
}

pub async fn run(Arguments { colony, print }: Arguments, output: Output) -> Result<(), Problem> {
    let url = link(&Client::connect()?, colony.as_ref().map(ColonyName::as_str)).await?;
    output.show(&json!({ "url": url }), |_| url.clone())?;
    output.say("It works once, within ten minutes.");
    if !print && std::io::stdout().is_terminal() {
        // Where there is no desktop, the link is enough.
        let _ = Command::new("xdg-open")
            .arg(&url)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn();
    }
    Ok(())
}

pub async fn link(client: &Client, colony: Option<&str>) -> Result<String, Problem> {
    let SignInLink { path } = client.trigger("signin-links").await?;
    Ok(format!(
        "{}{path}{}",
        client.login.url,
        colony.map(|colony| format!("&colony={colony}")).unwrap_or_default()
    ))
}
