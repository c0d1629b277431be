use std::path::{Path, PathBuf};

use colony::text::counted;
use colony::{ColonyName, Problem};
use githost::ObjectId;
use notes::{Signers, Verification};

use crate::cannot;
use crate::client::Client;
use crate::objects::RepositoryObjects;
use crate::output::Output;
use agents::git::Git;

#[derive(clap::Args)]
pub struct Arguments {
    /// The colony, which its server checks
    #[arg(required_unless_present = "repo", conflicts_with = "repo")]
    colony: Option<ColonyName>,
    /// Check this clone instead, offline, from HEAD
    #[arg(long, value_name = "DIR", requires = "signers")]
    repo: Option<PathBuf>,
    /// The keys to trust, from /.well-known/firetrident-allowed-signers
    #[arg(long, value_name = "FILE", requires = "repo")]
    signers: Option<PathBuf>,
    /// Check every commit after this one [default: from the first sealed commit on]
    #[arg(long, value_name = "COMMIT", requires = "repo")]
    since: Option<String>,
}

pub async fn run(arguments: Arguments, output: Output) -> Result<(), Problem> {
    let verification = match (arguments.colony, arguments.repo.zip(arguments.signers)) {
        (Some(colony), _) => Client::connect()?.get(&format!("colonies/{colony}/verify")).await?,
        (None, Some((repo, signers))) => offline(&repo, &signers, arguments.since.as_deref())?,
        (None, None) => unreachable!("the arguments require one or the other"),
    };
    output.show(&verification, |Verification { commits, bad }| match (commits, &bad[..]) {
        (0, _) => "There are no landings to check.".to_owned(),
        (_, []) => format!("Checked {}: all sealed and signed.", counted(*commits, "landing")),
        _ => bad.iter().map(|finding| format!("{}: {}\n", finding.commit, finding.fault)).collect(),
    })?;
    match verification.bad.len() {
        0 => Ok(()),
        bad => Err(Problem::validation(format!(
            "{bad} of {} failed the check",
            counted(verification.commits, "commit")
        ))),
    }
}

fn offline(repo: &Path, signers_file: &Path, since: Option<&str>) -> Result<Verification, Problem> {
    let reading = format!("read {}", signers_file.display());
    let signers = Signers::parse(&std::fs::read_to_string(signers_file).map_err(cannot(&reading))?)
        .map_err(cannot(&reading))?;
    let git = Git::at(repo).with_variable("GIT_NO_LAZY_FETCH", "1");
    let commit = |name: &str| -> Result<ObjectId, Problem> {
        Ok(git
            .text(&["rev-parse", "--verify", "--end-of-options", &format!("{name}^{{commit}}")])?
            .parse()?)
    };
    let (head, since, notes) =
        (commit("HEAD")?, since.map(commit).transpose()?, commit(notes::NOTES_REF).ok());
    let verification =
        notes::verify(&RepositoryObjects::open(&git)?, head, since, notes, &signers).map_err(|error| {
            match error {
                githost::Error::Missing(_) => Problem::validation(error.to_string())
                    .then("check a full clone, or name a commit with --since"),
                other => other.into(),
            }
        })?;
    if notes.is_none() && verification.commits > 0 {
        let fetch = format!("run `git fetch origin {0}:{0}` in it", notes::NOTES_REF);
        return Err(Problem::validation("this clone has no notes to check its seals against").then(fetch));
    }
    Ok(verification)
}
