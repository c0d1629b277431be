use std::ffi::OsStr;
use std::path::PathBuf;

use colony::Problem;
use serde_json::json;

use super::Named;
use crate::cannot;
use crate::client::Client;
use crate::output::Output;
use agents::git::Git;

const SIGNERS_FILE: &str = "allowed_signers";

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    colony: Named,
    /// Where to make the bare repository
    folder: PathBuf,
}

pub async fn run(Arguments { colony, folder }: Arguments, output: Output) -> Result<(), Problem> {
    let client = Client::connect()?;
    client.get::<service::ops::Status>(&colony.path("")).await?;
    let (url, folder) =
        (client.git_url(&colony.colony), std::path::absolute(folder).map_err(cannot("find the folder"))?);
    let git = |at| Git::at(at).with_token(&url, &client.login.token);
    let clone =
        ["clone", "--quiet", "--bare", "--", &url].map(OsStr::new).into_iter().chain([folder.as_os_str()]);
    if !git(".".as_ref()).run_aloud(clone)? {
        return Err(Problem::validation("git could not clone the colony").then("mend what it reports above"));
    }
    let git = git(folder.as_path());
    git.text(&["fetch", "--quiet", "origin", "refs/heads/*:refs/heads/*", "refs/notes/*:refs/notes/*"])?;
    if git.uses_lfs()? {
        git.clone().with_lfs_at(&url).lfs(&["fetch", "--all", "origin"])?;
    }

    let signers = client.stream("/.well-known/firetrident-allowed-signers").await?.bytes().await;
    let file = folder.join(SIGNERS_FILE);
    std::fs::write(&file, signers.map_err(|error| client.unreachable(&error))?)
        .map_err(cannot("save the signers"))?;
    git.text(&["config", "gpg.ssh.allowedSignersFile", &file.to_string_lossy()])?;
    output.show(&json!({ "folder": folder, "signers": file }), |_| {
        let (folder, file) = (folder.display(), file.display());
        format!(
            "Exported {} to {folder}. To check it: ft verify --repo {folder} --signers {file}",
            colony.colony
        )
    })
}
