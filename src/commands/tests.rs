use std::sync::Arc;

use colony::text::counted;
use colony::{Problem, Run, RunId, text};
use service::ops::{Health, Rerun, RunView, TestsView};

use super::Named;
use crate::client::Client;
use crate::output::{Output, fields, word};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("action").args(["log", "rerun", "accept"]))]
pub struct Arguments {
    #[command(flatten)]
    colony: Named,
    /// Print one run, and what it printed
    #[arg(long, value_name = "RUN")]
    log: Option<RunId>,
    /// Test trunk again
    #[arg(long)]
    rerun: bool,
    /// Test trunk again, and take the tests that run as all that there should be
    #[arg(long)]
    accept: bool,
}

pub async fn run(Arguments { colony, log, rerun, accept }: Arguments, output: Output) -> Result<(), Problem> {
    let client = Client::connect()?;
    if let Some(id) = log {
        return output.show(
            &client.get(&colony.path(&format!("/tests/{id}"))).await?,
            |RunView { run, log }| {
                let flaky = run.flaky.iter().map(|test| format!("{test} was flaky\n"));
                format!(
                    "{}\n{}{}\n{}",
                    line(run),
                    run.detail(),
                    flaky.collect::<String>(),
                    log.as_deref().map_or("Its log is no longer kept.".into(), plain)
                )
            },
        );
    }
    let path = colony.path("/tests");
    let view = if rerun || accept {
        client.post(&path, &Rerun { accept }).await?
    } else {
        client.get(&path).await?
    };
    output.show(&view, |view: &TestsView| describe(view, &colony))
}

fn describe(view: &TestsView, Named { colony }: &Named) -> String {
    const RUNS: usize = 15;
    let lines = |items: &mut dyn Iterator<Item = String>| items.collect::<Vec<_>>().join("\n");
    let revert = |culprit: &colony::Culprit| {
        format!("{culprit}; to undo it: ft revert {colony} {}", culprit.proposal_id)
    };
    let outside = view.outside.iter().map(|(commit, it)| {
        format!("{commit:.12} {} {}", it.name, if it.passed { "passed" } else { "failed" })
    });
    let rows = [
        ("no jail", view.no_jail.clone().unwrap_or_default()),
        ("runners", view.describe_runners().unwrap_or_default()),
        ("first failed", lines(&mut view.first_bad.iter().map(revert))),
        ("may be why", lines(&mut view.culprits.iter().filter(|_| view.first_bad.is_none()).map(revert))),
        (
            "flaky",
            lines(
                &mut view
                    .flaky
                    .iter()
                    .map(|(test, count)| format!("{test}, {}", counted(*count as usize, "time"))),
            ),
        ),
        ("outside CI", lines(&mut outside.into_iter())),
        ("running", text::listed(view.running.iter().map(|(id, kind)| format!("{id} {}", word(kind))))),
    ];
    let runs = lines(&mut view.runs.iter().take(RUNS).map(line));
    let hint = view.runs.first().map(|run| format!("\nRead one with `ft tests {colony} --log {}`.", run.id));
    format!(
        "{}\n{}\n{runs}{}",
        health(&view.health).unwrap_or(format!(
            "No tests are run. Set them with `ft policy {colony} --set tests.command=…`."
        )),
        fields(&rows),
        hint.unwrap_or_default()
    )
}

/// `None` if there is nothing to say.
pub fn health(Health { state, summary, certified, uncertified, repair }: &Health) -> Option<String> {
    let certified = match certified {
        None if state == "off" => return None,
        None => "Nothing is certified yet.".into(),
        Some(commit) if *uncertified == 0 => format!("Trunk is certified, at {commit:.12}."),
        Some(commit) => {
            format!("certified is at {commit:.12}, {} behind.", counted(*uncertified as usize, "landing"))
        }
    };
    let summary = summary.as_ref().map(|summary| format!(": {summary}")).unwrap_or_default();
    let repair = repair.map(|intent| format!(" The repair is {intent}.")).unwrap_or_default();
    Some(format!(
        "Tests are {}{summary}.{repair} {certified}",
        if state == "error" { "stuck" } else { state }
    ))
}

pub fn line(run: &Arc<Run>) -> String {
    let on = text::listed(run.proposals.iter().map(|(id, _)| id));
    let subject = format!("{on}{}{:.12}", if on.is_empty() { "" } else { " on " }, run.commit);
    format!(
        "{} {:8}{:13}{subject}, {:.1} s: {}",
        run.id,
        word(&run.kind),
        word(&run.result),
        run.milliseconds as f64 / 1000.0,
        run.summary
    )
}

/// Without the colours that test runners print, which would be shown as their codes.
fn plain(log: &str) -> String {
    let mut parts = log.split("\x1b[");
    let first = parts.next().unwrap_or_default();
    [first]
        .into_iter()
        .chain(parts.map(|part| {
            part.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';').get(1..).unwrap_or_default()
        }))
        .collect()
}
