use colony::{Problem, RegionView, Stuck, Tally};
use service::ops::{Standing, Status};

use super::Named;
use crate::client::Client;
use crate::output::{Output, word};

pub async fn run(colony: Named, output: Output) -> Result<(), Problem> {
    output.show(&Client::connect()?.get(&colony.path("")).await?, describe)
}

fn describe(status: &Status) -> String {
    let Status { colony, trunk, preset, sentence, waiting, pending, .. } = status;
    let Tally { landed, closed, returned, rejected } = status.tally;
    let tip = status.tip.map_or("has no commits yet".into(), |tip| format!("is at {tip:.12}"));
    let differences: String = status.differences.iter().map(|key| format!(", with {key}")).collect();
    let mut lines = vec![
        format!("{colony}: {trunk} {tip}"),
        format!("Preset {preset}{differences}:  {sentence}"),
        format!(
            "{landed} landed, {closed} closed, {returned} returned, {rejected} rejected, {pending} pending, {waiting} waiting"
        ),
    ];
    let split: Vec<_> =
        status.confirmed_by.iter().map(|(layer, count)| format!("{count} by {}", layer.name())).collect();
    lines.extend((!split.is_empty()).then(|| format!("Confirmed in the last 30 days: {}", split.join(", "))));
    lines.extend(
        (status.spent_usd.0 > 0)
            .then(|| format!("Models have cost {} of ${}.", status.spent_usd, status.cap_usd)),
    );
    lines.extend(super::tests::health(&status.tests));
    lines.extend(status.upstream.as_ref().map(super::upstream::standing));
    let intents: Vec<_> =
        status.intents.iter().map(|(status, count)| format!("{count} {}", word(status))).collect();
    lines.extend((!intents.is_empty()).then(|| format!("Intents: {}", intents.join(", "))));
    lines.extend(status.paused.then(|| format!("Paused: nothing lands until `ft resume {colony}`.")));
    lines.extend((*waiting > 0).then(|| format!("A person is needed: `ft review {colony}`.")));
    lines.extend((status.stuck_count > 0).then(|| format!("\nStuck ({})", status.stuck_count)));
    lines.extend(
        status.stuck.iter().map(|Stuck { id, message, next, .. }| format!("  {id} {message}\n    {next}")),
    );
    lines.extend((!status.contended.is_empty()).then(|| "\nContended".to_owned()));
    lines.extend(status.contended.iter().map(
        |RegionView { region, holders, branching_ratio, cascading }| {
            let slowed = if *cascading { "; cascading, so admission is slowed" } else { "" };
            format!("  {region}: {branching_ratio} stale returns a landing, {holders} holding{slowed}")
        },
    ));
    lines.extend((!status.latest_landings.is_empty()).then(|| "\nLatest landings".to_owned()));
    lines.extend(status.latest_landings.iter().map(|landing| format!("  {}", verdict_line(landing))));
    lines.join("\n")
}

pub fn verdict_line(Standing { status, proposal_id, commit, reason, agent, title, .. }: &Standing) -> String {
    let commit = commit.map(|commit| format!(" {commit:.12}")).unwrap_or_default();
    let reason = reason.as_ref().map(|reason| format!(" [{reason}]")).unwrap_or_default();
    format!("{status} {proposal_id}{commit} by {agent}: {title}{reason}")
}
