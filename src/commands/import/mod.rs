mod suggest;

use std::ffi::OsStr;
use std::path::Path;

use colony::text::counted;
use colony::{CERTIFIED, Problem};
use service::ops::{NewColony, Status};

use super::new;
use crate::cannot;
use crate::client::Client;
use crate::output::Output;
use agents::git::Git;

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    #[command(flatten)]
    colony: new::Arguments,
    /// A repository's path or URL. Its default branch becomes trunk
    source: String,
}

pub async fn run(
    Arguments { colony: new::Arguments { colony, preset }, source }: Arguments,
    output: Output,
) -> Result<(), Problem> {
    let client = Client::connect()?;
    // Asked before a download that may take minutes.
    client.get::<service::ops::Identity>("me").await?;
    let download = tempfile::tempdir().map_err(cannot("make a temporary folder"))?;
    let git = if Path::new(&source).is_dir() { local(&source)? } else { fetched(&source, download.path())? };
    let trunk = trunk_of(&git)?;

    let uses_lfs = git.uses_lfs()?;
    if uses_lfs && !Path::new(&source).is_dir() {
        git.lfs(&["fetch", "--all", "origin"])?;
    }

    let new = NewColony { name: colony.clone(), trunk: Some(trunk), preset, reuse_empty: true };
    client.post::<Status>("colonies", &new).await?;
    if git.query(&["rev-parse", "--verify", "--quiet", CERTIFIED]).is_some() {
        output.say("The branch certified is left out: only the host moves a branch of that name.");
    }
    let url = client.git_url(&colony);
    let git = git.with_token(&url, &client.login.token).with_variable("GIT_TERMINAL_PROMPT", "0");
    if uses_lfs {
        if git.query(&["config", "--blob", "HEAD:.lfsconfig", "lfs.url"]).is_some() {
            output.say("Clones will look for large files where .lfsconfig says. To use this server, remove lfs.url from it.");
        }
        git.clone()
            .with_lfs_at(&url)
            .with_setting("lfs.locksverify", "false")
            .with_setting("lfs.allowincompletepush", "false")
            .lfs(&["push", "--all", &url])?;
    }
    send(&git, &url, output)?;

    let status: Status = client.get(&format!("colonies/{colony}")).await?;
    let count =
        |pattern| git.text(&["for-each-ref", "--format=x", pattern]).map(|lines| lines.lines().count());
    let (branches, tags) = (count("refs/heads/")? - count(CERTIFIED)?, count("refs/tags/")?);
    let commits = git.text(&["rev-list", "--count", "HEAD"])?.parse().unwrap_or(0);
    output.show(&status, |status| {
        let (commits, tags) = (counted(commits, "commit"), counted(tags, "tag"));
        let branches =
            if branches == 2 { "1 other branch".into() } else { format!("{} other branches", branches - 1) };
        format!(
            "Imported {colony}: {commits} on {}, {branches} and {tags}.\n{}\n{}",
            status.trunk,
            new::introduction(&client, status).trim_end(),
            suggest::suggestion(&git, &colony).unwrap_or_default()
        )
    })
}

fn local(source: &str) -> Result<Git, Problem> {
    let git = Git::at(source);
    // From a folder inside some repository, git would send all of that repository.
    match git.text(&["rev-parse", "--show-prefix"]) {
        Ok(prefix) if prefix.is_empty() => Ok(git),
        Ok(_) => Err(Problem::validation(format!("{source} is a folder inside a repository"))
            .then("give the repository's top folder")),
        Err(problem) => Err(problem.then("give the path or the URL of a git repository")),
    }
}

fn fetched(source: &str, into: &Path) -> Result<Git, Problem> {
    let arguments = ["clone", "--bare", "--", source].map(OsStr::new);
    if !Git::at(".").run_aloud(arguments.into_iter().chain([into.as_os_str()]))? {
        return Err(Problem::validation("git could not clone the source")
            .then("give the path or the URL of a git repository"));
    }
    Ok(Git::at(into))
}

/// The source's default branch, if its history is whole and of a kind that can be hosted.
fn trunk_of(git: &Git) -> Result<String, Problem> {
    if git.text(&["rev-parse", "--show-object-format"])? != "sha1" {
        return Err(Problem::validation(
            "the source names its objects by SHA-256, and only SHA-1 repositories can be hosted",
        ));
    }
    if git.text(&["rev-parse", "--is-shallow-repository"])? == "true" {
        return Err(Problem::validation("the source is a shallow clone")
            .then("run `git fetch --unshallow` in it first"));
    }
    if git.query(&["rev-parse", "--verify", "--quiet", "HEAD"]).is_none() {
        return Err(Problem::validation("the source's default branch has no commits")
            .then("commit first, or use `ft new`"));
    }
    let head = git.query(&["symbolic-ref", "--quiet", "HEAD"]);
    head.and_then(|head| head.strip_prefix("refs/heads/").map(str::to_owned)).ok_or_else(|| {
        Problem::validation("the source is not on a branch").then("check out the one that is to be trunk")
    })
}

fn send(git: &Git, url: &str, output: Output) -> Result<(), Problem> {
    let mut arguments =
        vec!["push", "--atomic", "--quiet", "--no-verify", "--no-signed", "--recurse-submodules=no"];
    arguments.extend((!output.is_json).then_some("--progress"));
    let excluded = format!("^{CERTIFIED}");
    arguments.extend([url, "refs/heads/*:refs/heads/*", "refs/tags/*:refs/tags/*", &excluded]);
    if git.run_aloud(arguments)? {
        return Ok(());
    }
    Err(Problem::validation("the repository was not imported, and the colony is still empty")
        .then("mend what git reports above, and import again"))
}
