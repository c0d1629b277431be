use std::path::{Path, PathBuf};

use colony::text::counted;
use colony::{Draft, IntentId, Problem};
use service::ops::{Added, NewIntents};

use super::Fields;
use crate::cannot;
use crate::client::Client;
use crate::commands::Named;
use crate::output::Output;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    colony: Named,
    /// What is wanted, in one line
    #[arg(required_unless_present = "file")]
    title: Option<String>,
    #[command(flatten)]
    fields: Fields,
    /// The intent that this is a part of
    #[arg(long, value_name = "ID")]
    parent: Option<IntentId>,
    /// Let up to this many agents race it, from 2 to 4. The best change goes on to review
    #[arg(long, value_name = "N")]
    contest: Option<u8>,
    /// Add one intent for each JSON line of this file, or of - for standard input: all, or none
    #[arg(long, conflicts_with_all = ["title", "Fields", "parent", "contest"])]
    file: Option<PathBuf>,
    /// Add it even if an unfinished intent says the same
    #[arg(long)]
    force: bool,
}

pub async fn run(
    Arguments { colony, title, fields, parent, contest, file, force }: Arguments,
    client: &Client,
    output: Output,
) -> Result<(), Problem> {
    let (lines, intents) = match &file {
        Some(file) => read(file)?.into_iter().unzip(),
        None => (Vec::new(), vec![Draft { contest, ..draft(title.unwrap_or_default(), fields, parent) }]),
    };
    let added: Result<Vec<Added>, _> =
        client.post(&colony.path("/intents"), &NewIntents { intents, lines: lines.clone(), force }).await;
    let added = added.map_err(|problem| {
        if file.is_some() {
            Problem::new(problem.kind, problem.to_string()).then("nothing was added")
        } else {
            problem
        }
    })?;

    let name = |(at, one): (usize, &Added)| {
        lines.get(at).map_or(one.id.to_string(), |line| format!("line {line} is {}", one.id))
    };
    let twins: Vec<_> = added.iter().enumerate().filter(|(_, one)| !one.created).map(name).collect();
    if !twins.is_empty() {
        let (count, ids) = (counted(twins.len(), "intent"), colony::text::listed(twins));
        output.say(&format!("Left out {count} that the colony already has in these or other words: {ids}. To add all the same, use --force."));
    }
    match &added[..] {
        [one] if file.is_none() => output.show(one, |one| one.id.to_string()),
        _ => output.show(&added, |all| all.iter().map(|one| format!("{}\n", one.id)).collect()),
    }
}

fn draft(
    title: String,
    Fields { why, footprint, accept, priority, after }: Fields,
    parent: Option<IntentId>,
) -> Draft {
    let (parent, after) =
        (parent.map(|id| id.to_string()), after.into_iter().flatten().map(|id| id.to_string()).collect());
    Draft {
        title,
        why,
        footprint: footprint.unwrap_or_default(),
        acceptance: accept.unwrap_or_default(),
        priority,
        parent,
        after,
        key: None,
        contest: None,
    }
}

/// Each intent of a file, with its line's number.
fn read(file: &Path) -> Result<Vec<(usize, Draft)>, Problem> {
    let text =
        if file == "-" { std::io::read_to_string(std::io::stdin()) } else { std::fs::read_to_string(file) };
    let text = text.map_err(cannot(format!("read {}", file.display())))?;
    let lines = (1..)
        .zip(text.lines().map(|line| line.trim_start_matches('\u{feff}')))
        .filter(|(_, line)| !line.trim().is_empty());
    let parse = |(number, line): (usize, &str)| {
        serde_json::from_str(line).map(|draft| (number, draft)).map_err(|cause| {
            let cause = cause
                .to_string()
                .replace(" at line 1 column", " at column")
                .replace("expected u8", "expected a priority from 0 to 10");
            Problem::validation(format!("line {number}: {cause}"))
                .then("write one JSON object a line; nothing was added")
        })
    };
    let drafts = lines.map(parse).collect::<Result<Vec<_>, _>>()?;
    if drafts.is_empty() {
        Err(Problem::validation(format!("{} holds no intents", file.display())))
    } else {
        Ok(drafts)
    }
}
