mod merge;

use std::fs;
use std::io::Write as _;
use std::path::Path;

use agents::git::Git;
use colony::{ColonyName, Problem};
use serde::Serialize;
use web::connect::{Program, Setup};

use crate::cannot;
use crate::client::Client;
use crate::output::Output;

/// In a clone's git settings: the server and the colony that it is connected to.
pub const URL_SETTING: &str = "firetrident.url";
pub const COLONY_SETTING: &str = "firetrident.colony";

#[derive(clap::Args)]
pub struct Arguments {
    /// The colony [default: the only one that the token opens]
    colony: Option<ColonyName>,
    /// claude, claude-connector, codex, gemini, cursor or vscode. May be repeated [default: all]
    #[arg(long, value_name = "NAME")]
    client: Vec<Program>,
    /// Merge the settings into the clone that this is run in, instead of printing them
    #[arg(long, requires = "client")]
    write: bool,
}

#[derive(Serialize)]
struct Written {
    files: Vec<&'static str>,
    /// Those among them that git tracks.
    tracked: Vec<&'static str>,
}

pub async fn run(
    Arguments { colony, client: programs, write }: Arguments,
    output: Output,
) -> Result<(), Problem> {
    let client = Client::connect()?;
    let colonies: Vec<ColonyName> = client.get("colonies").await?;
    let colony = match (colony, &colonies[..]) {
        (Some(colony), _) if colonies.contains(&colony) => Some(colony),
        (Some(colony), _) => {
            return Err(Problem::not_found(format!("the token opens no colony called {colony}"))
                .then("see `ft colony list`"));
        }
        (None, [only]) => Some(only.clone()),
        (None, _) => None,
    };
    let setup = Setup::new(&client.login.url, colony.as_ref());
    if !write {
        let text = setup.guide(if programs.is_empty() { &Program::ALL } else { &programs });
        return output.show(&serde_json::json!({ "text": text }), |_| text.clone());
    }
    let colony = colony.ok_or_else(|| {
        Problem::validation("there is not just one colony").then("run `ft connect <colony>`")
    })?;
    let root = Git::at(".").text(&["rev-parse", "--show-toplevel"]);
    let root = root.map_err(|_| {
        Problem::validation("this folder is in no clone")
            .then(format!("run `git clone {}`, and this in it", client.git_url(&colony)))
    })?;
    let written = install(Path::new(&root), &setup, &programs)?;
    set_up_git(&Git::at(&root), &client, &colony)?;
    output.show(&written, |Written { files, tracked }| {
        let mut lines = Vec::from_iter(files.iter().map(|file| format!("Wrote {file}.")));
        lines.push("Set up git to ask ft for the token, and to pull with --rebase.".into());
        lines.extend(
            tracked
                .iter()
                .map(|file| format!("Git tracks {file}, so a proposal that includes it waits for a person.")),
        );
        lines.extend(programs.iter().map(|program| setup.next_step(*program)));
        lines.push(format!("Start the program with an agent's token:\n  {}", setup.token_command()));
        lines.join("\n")
    })
}

/// Writes nothing unless every file can be merged. One that git does not track is kept out of commits.
fn install(root: &Path, setup: &Setup, programs: &[Program]) -> Result<Written, Problem> {
    let (git, mut merged) = (Git::at(root), Vec::new());
    for (path, wanted) in programs.iter().flat_map(|program| setup.files(*program)) {
        let old = match fs::read_to_string(root.join(path)) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => String::new(),
            read => read.map_err(cannot(format!("read {path}")))?,
        };
        let new = merge::into(&old, &wanted, path.ends_with(".toml"));
        merged.push((
            path,
            new.map_err(|cause| {
                Problem::validation(format!("{path}: {cause}")).then("mend it; nothing was written")
            })?,
        ));
    }
    let excludes = root.join(git.text(&["rev-parse", "--git-path", "info/exclude"])?);
    let mut written = Written { files: Vec::new(), tracked: Vec::new() };
    for (path, text) in merged {
        let create = |file: &Path| fs::create_dir_all(file.parent().unwrap_or(root));
        create(&root.join(path))
            .and_then(|()| fs::write(root.join(path), text))
            .map_err(cannot(format!("write {path}")))?;
        written.files.push(path);
        if git.query(&["ls-files", "--", path]).is_some() {
            written.tracked.push(path);
        } else if git.query(&["check-ignore", "--", path]).is_none() {
            let file = create(&excludes)
                .and_then(|()| fs::File::options().create(true).append(true).open(&excludes));
            file.and_then(|mut file| writeln!(file, "\n/{path}"))
                .map_err(cannot("have git ignore the settings"))?;
        }
    }
    Ok(written)
}

fn set_up_git(git: &Git, client: &Client, colony: &ColonyName) -> Result<(), Problem> {
    let (url, helper) = (&client.login.url, format!("credential.{}.helper", client.login.url));
    // The empty helper keeps the user's others from answering first, or from storing the token.
    git.text(&["config", "--replace-all", &helper, ""])?;
    git.text(&[
        "config",
        "--add",
        &helper,
        &format!("!ft credential {}", shlex::try_quote(url).unwrap_or_default()),
    ])?;
    for (key, value) in [("pull.rebase", "true"), (URL_SETTING, url), (COLONY_SETTING, colony.as_str())] {
        git.text(&["config", key, value])?;
    }
    if git.query(&["remote", "get-url", "origin"]).is_none() {
        git.text(&["remote", "add", "origin", &client.git_url(colony)])?;
    }
    Ok(())
}
