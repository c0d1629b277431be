use agents::landed;
use agents::reads::{self, ReadLog};
use colony::{IntentId, Problem};
use serde::Serialize;

use crate::output::Output;

#[derive(clap::Args)]
pub struct Arguments {
    /// Commit all that is changed, with this message, first
    #[arg(short, long)]
    message: Option<String>,
    /// The intent that this does
    #[arg(long, value_name = "ID")]
    intent: Option<IntentId>,
    /// What you did not check
    #[arg(long, value_name = "TEXT")]
    not_verified: Option<String>,
    /// One surprising fact about this code that would have shortened your work
    #[arg(long, value_name = "TEXT")]
    lesson: Option<String>,
    /// Any other push option, such as model=NAME or appeal
    #[arg(short = 'o', long = "option", value_name = "OPTION")]
    options: Vec<String>,
    /// The remote that is the colony
    #[arg(default_value = "origin")]
    remote: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Proposed {
    status: String,
    proposal_id: String,
    /// The commit, if it has landed, and otherwise the reason.
    message: String,
    detail: String,
    reads: usize,
}

pub fn run(
    Arguments { message, intent, not_verified, lesson, mut options, remote }: Arguments,
    output: Output,
) -> Result<(), Problem> {
    let log =
        ReadLog::find(".".as_ref()).map_err(|problem| problem.then("run it in a clone of the colony"))?;
    let git = log.git();
    let rebases = git.text(&[
        "rev-parse",
        "--path-format=absolute",
        "--git-path",
        "rebase-merge",
        "--git-path",
        "rebase-apply",
    ])?;
    if rebases.lines().any(|folder| std::path::Path::new(folder).exists())
        || git.query(&["ls-files", "--unmerged"]).is_some()
    {
        return Err(Problem::conflict("a rebase or a merge has stopped halfway")
            .then("finish it first; `git status` says how"));
    } else if git.query(&["status", "--porcelain"]).is_some() {
        let uncommitted =
            || Problem::validation("there are uncommitted changes").then("give a commit message with -m");
        let message = message.ok_or_else(uncommitted)?;
        git.text(&["add", "--all"])?;
        git.text(&["commit", "--quiet", "--message", &message])?;
    }
    git.text(&["fetch", "--quiet", "--", &remote])?;
    let (trunk, head) = (landed::trunk_of(git, &remote)?, git.text(&["rev-parse", "HEAD"])?);
    let reads = log.reads(&trunk)?;
    let named =
        [("intent", intent.map(|id| id.to_string())), ("not-verified", not_verified), ("lesson", lesson)];
    options.extend(
        named.into_iter().filter_map(|(key, value)| Some(format!("{key}={}", colony::text::line(&value?)))),
    );
    options.extend(reads.iter().map(|read| format!("hooked={}", reads::spelled(read))));

    let branch = trunk.strip_prefix(&format!("refs/remotes/{remote}/")).unwrap_or(&trunk);
    let target = format!("HEAD:refs/for/{branch}");
    let arguments = ["push", "--quiet"].into_iter().chain(options.iter().flat_map(|option| ["-o", option]));
    let pushed = git.output(&Vec::from_iter(arguments.chain(["--", &remote, &target])))?;
    let said = String::from_utf8_lossy(&pushed.stderr);
    let mut lines = said.lines().filter_map(|line| line.strip_prefix("remote: ft: ")).map(str::trim_end);
    let (first, detail) = (lines.next().unwrap_or(said.trim()), Vec::from_iter(lines).join("\n"));
    let [status @ ("landed" | "closed" | "waiting" | "pending" | "returned" | "rejected"), id, message] =
        first.splitn(3, ' ').collect::<Vec<_>>()[..]
    else {
        return if pushed.status.success() {
            output.show(&first, |it| it.to_string())
        } else {
            Err(Problem::validation(first))
        };
    };
    match status {
        "landed" | "closed" => log.clear(),
        _ => log.mark_proposed(&head)?,
    }
    let proposed = Proposed {
        status: status.into(),
        proposal_id: id.into(),
        message: message.into(),
        detail,
        reads: reads.len(),
    };
    output.show(&proposed, |it| format!("{first}\n{}", it.detail))?;
    match status {
        "returned" => Err(Problem::conflict(format!("{id} has come back"))
            .then("run `ft sync`, read what it names again, mend the change, and propose again")),
        "rejected" => Err(Problem::conflict(format!("{id} was rejected")).then("do not propose it again")),
        _ => Ok(()),
    }
}
