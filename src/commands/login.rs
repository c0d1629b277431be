use std::io::IsTerminal;

use colony::Problem;
use service::ops::Identity;

use crate::cannot;
use crate::client::{Client, Login};
use crate::output::Output;

#[derive(clap::Args)]
pub struct Arguments {
    /// The server's address, such as http://127.0.0.1:7420. The token is read from standard input
    url: String,
}

pub async fn run(arguments: Arguments, output: Output) -> Result<(), Problem> {
    let token = if std::io::stdin().is_terminal() {
        rpassword::prompt_password("Token: ")
    } else {
        std::io::read_to_string(std::io::stdin())
    };
    let login =
        Login::new(&arguments.url, token.map_err(cannot("read the token"))?.trim_start_matches('\u{feff}'));
    let identity: Identity = Client::new(login.clone())?.get("me").await?;
    let file = login.save()?;
    output.show(&identity, |Identity { colony, caller }| {
        let scope = colony.as_ref().map_or("every colony".into(), ToString::to_string);
        format!(
            "Logged in to {} as {}, {} of {scope}. Saved in {}.",
            login.url,
            caller.name,
            caller.role,
            file.display()
        )
    })
}
