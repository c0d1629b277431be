use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use colony::{ColonyName, Problem, text};
use githost::{ObjectId, RepoPath};
use notes::why::{Answer, Edit, Log};
use serde_json::json;

use crate::client::Client;
use crate::objects::RepositoryObjects;
use crate::output::{Output, fields};
use agents::git::Git;

#[derive(clap::Args)]
#[command(allow_missing_positional = true)]
pub struct Arguments {
    /// The colony to ask. Without one, a clone is read offline, from HEAD
    #[arg(conflicts_with = "repo")]
    colony: Option<ColonyName>,
    /// The line: from the root in a colony, and from the current folder in a clone
    #[arg(value_name = "PATH:LINE", value_parser = place)]
    place: (String, usize),
    /// The clone [default: the current folder]
    #[arg(long, value_name = "DIR")]
    repo: Option<PathBuf>,
}

fn place(text: &str) -> Result<(String, usize), &'static str> {
    let parts = text.rsplit_once(':').and_then(|(path, line)| Some((path.into(), line.parse().ok()?)));
    parts.ok_or("write a path and a line, such as src/app.ts:12")
}

pub async fn run(
    Arguments { colony, place: (path, line), repo }: Arguments,
    output: Output,
) -> Result<(), Problem> {
    let answer = match colony {
        Some(colony) => {
            Client::connect()?
                .post(&format!("colonies/{colony}/why"), &json!({ "path": path, "line": line }))
                .await?
        }
        None => offline(&repo.unwrap_or(".".into()), &path, line, output)?,
    };
    output.show(&answer, describe)
}

fn offline(folder: &Path, path: &str, line: usize, output: Output) -> Result<Answer, Problem> {
    let git = Git::at(folder);
    let facts = git.text(&["rev-parse", "HEAD", "--is-shallow-repository", "--show-prefix"]);
    let facts = facts.map_err(|problem| problem.then("run it in a clone, or name a colony first"))?;
    let (head, is_shallow, prefix) =
        (facts.lines().next(), facts.lines().nth(1) == Some("true"), facts.lines().nth(2));
    if is_shallow {
        return Err(Problem::validation("this clone is shallow, so a line's history may be cut")
            .then("run `git fetch --unshallow`"));
    }
    let notes = git.notes()?;
    if notes.is_none() {
        output.say(&format!(
            "This clone has no notes. To get them: git fetch origin {0}:{0}",
            notes::NOTES_REF
        ));
    }
    let path = RepoPath::parse(&format!("{}{path}", prefix.unwrap_or_default()))?;
    Ok(notes::why::why(
        &RepositoryObjects::open(&git)?.trusting(),
        &GitLog(&git),
        notes,
        head.unwrap_or_default().parse()?,
        path,
        line,
    )?)
}

struct GitLog<'a>(&'a Git);

impl Log for GitLog<'_> {
    /// Git ends by itself once nobody reads on.
    fn edits<'a>(
        &'a self,
        from: ObjectId,
        path: &'a RepoPath,
    ) -> githost::Result<Box<dyn Iterator<Item = githost::Result<Edit>> + 'a>> {
        let failed =
            |cause: std::io::Error| githost::Error::Invalid(format!("git cannot list the history: {cause}"));
        let options = "--no-replace-objects -c log.follow=false log --first-parent --root --raw --no-abbrev --no-renames --no-relative --no-show-signature --format=%H";
        let mut command = self.0.command(options.split(' '));
        command
            .args([
                &from.to_string(),
                "--",
                &format!(":(top,literal){}", String::from_utf8_lossy(path.as_bytes())),
            ])
            .env("GIT_FLUSH", "0");
        let lines = command
            .stdout(Stdio::piped())
            .spawn()
            .map_err(failed)?
            .stdout
            .into_iter()
            .flat_map(|out| BufReader::new(out).lines());
        let mut commit = from;
        let mut read = move |line: String| match line.split(' ').collect::<Vec<_>>()[..] {
            [_, _, before, ..] => Ok(Some(Edit { commit, replaced: before.parse::<ObjectId>()?.non_null() })),
            [""] => Ok(None),
            _ => line.parse().map(|id| commit = id).map(|()| None),
        };
        Ok(Box::new(lines.filter_map(move |line| line.map_err(failed).and_then(&mut read).transpose())))
    }
}

fn describe(answer: &Answer) -> String {
    let Answer { text, commit, author, subject, path, line, note, stale_reads, reverted_by, .. } = answer;
    let commits = |ids: &[ObjectId]| text::listed(ids.iter().map(|id| format!("{id:.12}")));
    let mut rows = vec![("written in", format!("{commit:.12}, at {path}:{line}"))];
    match note {
        None => rows.extend([
            ("by", author.clone()),
            ("for", subject.clone()),
            ("note", "none that matches a seal".into()),
        ]),
        Some(note) => rows.extend([
            (
                "by",
                format!(
                    "{}{}, as {}",
                    note.agent.name,
                    note.agent.model.as_ref().map(|it| format!(" ({it})")).unwrap_or_default(),
                    note.proposal_id
                ),
            ),
            ("for", format!("{}: {}", note.intent.id, note.intent.title)),
            ("why", note.intent.why.clone()),
            ("confirmed", format!("{} ({})", note.confirmed_by, note.confirmation)),
            ("answerable", note.answerable.clone().unwrap_or("no person".into())),
            ("not verified", note.not_verified.clone()),
            (
                "still holds",
                match reverted_by {
                    Some(revert) => format!("no: {revert} has reverted it"),
                    None if stale_reads.is_empty() => "yes".into(),
                    None => format!("perhaps not: it read {}, since changed", text::listed(stale_reads)),
                },
            ),
        ]),
    }
    rows.extend([("reformatted", commits(&answer.reformatted_by)), ("moved", commits(&answer.moved_by))]);
    format!("{}\n{}", text.trim(), fields(&rows))
}
