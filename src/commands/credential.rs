use std::io::BufRead as _;

use colony::Problem;

use crate::client::Login;

#[derive(clap::Args)]
pub struct Arguments {
    /// The server that git is told to ask this helper about
    url: String,
    /// What git wants. Only `get` does anything
    action: String,
}

pub fn run(Arguments { url, action }: Arguments) -> Result<(), Problem> {
    let asked: Vec<_> =
        std::io::stdin().lock().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let field = |name: &str| asked.iter().find_map(|line| line.strip_prefix(name)).unwrap_or_default();
    let is_that_server =
        format!("{url}/").starts_with(&format!("{}://{}/", field("protocol="), field("host=")));
    if action == "get" && is_that_server {
        println!("username=ft\npassword={}", Login::at(&url)?.token);
    }
    Ok(())
}
