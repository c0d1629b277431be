use std::collections::{BTreeMap, HashMap};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use colony::Problem;
use githost::{ObjectId, Objects};
use notes::census::{Credit, branch_agent, credit};
use rayon::prelude::*;
use serde::Serialize;

use crate::objects::RepositoryObjects;
use crate::output::{Output, word};
use agents::git::{Git, not_installed};

#[derive(clap::Args)]
pub struct Arguments {
    /// Any git clone. It is read offline, from HEAD
    #[arg(default_value = ".")]
    folder: PathBuf,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Count {
    commits: u64,
    lines_added: u64,
    lines_alive: u64,
}

#[derive(Serialize)]
struct Row {
    #[serde(flatten)]
    credit: Credit,
    #[serde(flatten)]
    count: Count,
}

pub fn run(Arguments { folder }: Arguments, output: Output) -> Result<(), Problem> {
    let git = Git::at(&folder);
    let git = Git::at(folder.join(git.text(&["rev-parse", "--show-cdup"])?));
    let (objects, notes, branches) = (RepositoryObjects::open(&git)?, git.notes()?, agent_branches(&git)?);
    let (mut credits, mut counts) = (HashMap::new(), BTreeMap::<Credit, Count>::new());
    for entry in git
        .text(&["log", "--no-show-signature", "--no-textconv", "--numstat", "--format=%x00%H %aN <%aE>"])?
        .split('\0')
        .skip(1)
    {
        let (id, author) = entry.lines().next().and_then(|line| line.split_once(' ')).unwrap_or_default();
        let commit = objects.commit(id.parse()?)?;
        let note = notes::why::note_of(&objects, notes, &commit)?;
        let credit = credit(
            note.as_ref(),
            author,
            &String::from_utf8_lossy(commit.message()),
            branches.get(&commit.id).copied(),
        );
        let count = counts.entry(credit.clone()).or_default();
        count.commits += u64::from(commit.parents.len() < 2);
        count.lines_added += entry
            .lines()
            .skip(1)
            .filter_map(|line| line.split('\t').next()?.parse::<u64>().ok())
            .sum::<u64>();
        credits.insert(commit.id, credit);
    }
    for (commit, lines) in alive(&git)? {
        credits
            .get(&commit)
            .and_then(|credit| counts.get_mut(credit))
            .into_iter()
            .for_each(|count| count.lines_alive += lines);
    }
    let mut rows: Vec<_> = counts
        .into_iter()
        .map(|(credit, count)| Row { credit, count })
        .filter(|row| row.count.commits + row.count.lines_alive > 0)
        .collect();
    rows.sort_by_key(|row| std::cmp::Reverse((row.count.lines_alive, row.count.commits)));
    output.show(&rows, |rows| describe(rows))
}

/// The commits that were merged from an agent's branch.
fn agent_branches(git: &Git) -> Result<HashMap<ObjectId, &'static str>, Problem> {
    let mut found = HashMap::new();
    for merge in git.text(&["log", "--no-show-signature", "--merges", "--format=%H %s"])?.lines() {
        if let Some((id, agent)) =
            merge.split_once(' ').and_then(|(id, subject)| Some((id, branch_agent(subject)?)))
        {
            for commit in git.text(&["rev-list", &format!("{id}^1..{id}^2")])?.lines() {
                found.insert(commit.parse()?, agent);
            }
        }
    }
    Ok(found)
}

/// Runs of lines in the text files of HEAD, each with the commit that wrote it.
fn alive(git: &Git) -> Result<Vec<(ObjectId, u64)>, Problem> {
    let files = git.output(&["grep", "-I", "-l", "-z", "", "HEAD"])?.stdout;
    let blame = |name: &[u8]| {
        let mut command =
            git.command(["blame", "--incremental", "--no-textconv", "--ignore-revs-file=", "HEAD", "--"]);
        let said = command.arg(std::ffi::OsStr::from_bytes(name)).output().map_err(not_installed)?;
        if !said.status.success() {
            return Err(Problem::validation(format!(
                "git blame failed: {}",
                String::from_utf8_lossy(&said.stderr).trim()
            )));
        }
        let run =
            |line: &str| Some((line.split(' ').next()?.parse().ok()?, line.split(' ').nth(3)?.parse().ok()?));
        Ok(String::from_utf8_lossy(&said.stdout).lines().filter_map(run).collect::<Vec<_>>())
    };
    let runs = files.par_split(|byte| *byte == 0).filter_map(|name| name.strip_prefix(b"HEAD:")).map(blame);
    Ok(runs.collect::<Result<Vec<_>, _>>()?.concat())
}

fn describe(rows: &[Row]) -> String {
    const SHOWN: usize = 25;
    let line = |counts: [u64; 3], rest: String| {
        format!("{:>9}{:>13}{:>13}  {rest}\n", counts[0], counts[1], counts[2])
    };
    let numbers =
        |Count { commits, lines_added, lines_alive }: &Count| [*commits, *lines_added, *lines_alive];
    let mut totals = BTreeMap::<_, [u64; 3]>::new();
    for Row { credit, count } in rows {
        totals
            .entry(credit.kind)
            .or_default()
            .iter_mut()
            .zip(numbers(count))
            .for_each(|(total, more)| *total += more);
    }
    let totals: String =
        totals.into_iter().map(|(kind, counts)| line(counts, format!("every {}", word(&kind)))).collect();
    let each = rows.iter().take(SHOWN).map(|Row { credit, count }| {
        line(numbers(count), format!("{} ({}, {})", credit.name, word(&credit.kind), word(&credit.evidence)))
    });
    let more =
        rows.len().checked_sub(SHOWN).filter(|more| *more > 0).map(|more| format!("--json has {more} more."));
    format!(
        "  commits  lines added  lines alive\n{totals}\n{}{}",
        each.collect::<String>(),
        more.unwrap_or_default()
    )
}
