use agents::landed::{landed_heads, trunk_of};

use colony::Problem;
use colony::text::counted;
use serde::Serialize;

use crate::cannot;
use crate::output::Output;
use agents::git::Git;

#[derive(clap::Args)]
pub struct Arguments {
    /// The remote that is the colony
    #[arg(default_value = "origin")]
    remote: String,
}

#[derive(Serialize)]
struct Synced {
    trunk: String,
    /// Local commits that trunk already stands for.
    dropped: usize,
    /// Local commits that now stand on trunk's tip.
    unlanded: usize,
}

pub fn run(Arguments { remote }: Arguments, output: Output) -> Result<(), Problem> {
    let git = Git::at(".");
    git.text(&["fetch", "--quiet", "--", &remote])?;
    let trunk = trunk_of(&git, &remote)?;
    let landed = landed_heads(&git, "HEAD", &trunk)?;
    let list = |kind, excluded: &[String]| {
        let mut arguments = vec!["rev-list", "--reverse", "--topo-order", kind, "HEAD", "--not", &trunk];
        arguments.extend(excluded.iter().map(String::as_str));
        git.text(&arguments).map(|ids| ids.lines().map(str::to_owned).collect::<Vec<_>>())
    };
    for merge in list("--merges", &landed)? {
        if !git.text(&["diff-tree", "--cc", "--no-commit-id", "--patch", &merge])?.is_empty() {
            let message =
                format!("the merge {merge:.12} makes changes of its own, which a rebase would drop");
            return Err(Problem::conflict(message).then(format!("catch up with `git merge {trunk}` instead")));
        }
    }
    let (local, kept) = (list("--no-merges", &[])?, list("--no-merges", &landed)?);
    rebase(&git, &trunk, &kept)?;

    let synced = Synced {
        trunk: git.text(&["rev-parse", &trunk])?,
        dropped: local.len() - kept.len(),
        unlanded: list("--no-merges", &[])?.len(),
    };
    output.show(&synced, |Synced { trunk, dropped, unlanded }| {
        format!(
            "On trunk at {trunk:.12}, with {} of your own; dropped {dropped} that had landed.",
            counted(*unlanded, "commit")
        )
    })
}

fn rebase(git: &Git, trunk: &str, commits: &[String]) -> Result<(), Problem> {
    let steps: String = commits.iter().map(|id| format!("pick {id}\n")).chain(["noop\n".into()]).collect();
    let file = tempfile::NamedTempFile::new().and_then(|file| std::fs::write(&file, steps).map(|()| file));
    let file = file.map_err(cannot("write a temporary file"))?;
    let git = git
        .clone()
        .with_variable("FT_STEPS", file.path())
        .with_variable("GIT_SEQUENCE_EDITOR", "cat \"$FT_STEPS\" >");
    let git = git.with_setting("rebase.missingCommitsCheck", "ignore");
    if git.run_aloud(["rebase", "--quiet", "--interactive", "--autostash", "--empty=drop", trunk])? {
        // Git reports success even when the uncommitted work that it puts back conflicts.
        let clash = || {
            Problem::conflict("your uncommitted work conflicts with trunk")
                .then("resolve that, then run `git stash drop`")
        };
        return git.query(&["ls-files", "--unmerged"]).map_or(Ok(()), |_| Err(clash()));
    }
    Err(Problem::conflict("the rebase has stopped").then(
        "resolve what git reports and run `git rebase --continue`, or undo it with `git rebase --abort`",
    ))
}
