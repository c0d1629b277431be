use std::path::Path;
use std::time::{Duration, Instant};

use agents::synthetic::{Author, Pusher};
use colony::{ColonyName, Problem, Role};
use config::Preset;
use notes::Verification;
use serde::Serialize;
use service::ops::{Credentials, NewColony, NewToken, Status};
use tokio::task::JoinSet;

use super::Rate;
use super::yardstick::fast_import_rate;
use crate::cannot;
use crate::client::{Client, http_client};
use crate::output::Output;
use crate::server::Server;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    agents: usize,
    landings: usize,
    #[serde(flatten)]
    rate: Rate,
    p50_ms: f64,
    p99_ms: f64,
}

pub async fn run(scratch: &Path, agents: usize, seconds: u64, output: Output) -> Result<(), Problem> {
    let fast_import = fast_import_rate(scratch)?;
    let (server, client) = Server::start_private(&scratch.join("data")).await?;
    output.say(&format!("Pushing from {agents} agents for {seconds} s."));
    let measured = measure(&client, agents, Duration::from_secs(seconds)).await;
    server.stop().await?;

    let (mut waits, elapsed) = measured?;
    waits.sort_unstable();
    let percentile = |share: usize| {
        waits.get(waits.len() * share / 100).map_or(0.0, |wait| (wait.as_secs_f64() * 1e4).round() / 10.0)
    };
    let rate = Rate::new(waits.len() as f64 / elapsed.as_secs_f64(), fast_import);
    let report =
        Report { agents, landings: waits.len(), rate, p50_ms: percentile(50), p99_ms: percentile(99) };
    output.show(&report, |Report { landings, rate, p50_ms, p99_ms, .. }| {
        format!(
            "{rate}.\nPush to verdict: median {p50_ms} ms, p99 {p99_ms} ms. All {landings} landings verify."
        )
    })
}

/// How long each push took, and all of them together.
async fn measure(
    client: &Client,
    agents: usize,
    duration: Duration,
) -> Result<(Vec<Duration>, Duration), Problem> {
    let colony: ColonyName = "bench".parse()?;
    let new =
        NewColony { name: colony.clone(), trunk: None, preset: Some(Preset::Local), reuse_empty: false };
    client.post::<Status>("colonies", &new).await?;
    let url = client.git_url(&colony);
    let pusher = |token| Ok::<_, Problem>(Pusher { http: http_client(&url)?, url: url.clone(), token });
    let (author, seed, objects) = Author::start()?;
    pusher(client.login.token.clone())?.push(seed, &objects).await?;

    let mut pushers = Vec::new();
    for number in 0..agents {
        let new = NewToken { name: format!("a{number}").parse()?, role: Role::Agent };
        let created: Credentials = client.post(&format!("colonies/{colony}/tokens"), &new).await?;
        pushers.push(pusher(created.token.unwrap_or_default())?);
    }
    let started = Instant::now();
    let work = |(number, pusher)| keep_pushing(number, pusher, author.clone(), started + duration);
    let (mut running, mut waits) =
        (pushers.into_iter().enumerate().map(work).collect::<JoinSet<_>>(), Vec::new());
    while let Some(finished) = running.join_next().await {
        waits.extend(finished.map_err(cannot("run an agent"))??);
    }
    let elapsed = started.elapsed();

    let Verification { commits, bad } = client.get(&format!("colonies/{colony}/verify")).await?;
    if commits != waits.len() || !bad.is_empty() {
        return Err(Problem::server(format!(
            "{} landings were reported, trunk has {commits}, and {} fail to verify",
            waits.len(),
            bad.len()
        )));
    }
    Ok((waits, elapsed))
}

async fn keep_pushing(
    number: usize,
    pusher: Pusher,
    mut author: Author,
    until: Instant,
) -> Result<Vec<Duration>, Problem> {
    let mut waits = Vec::new();
    while Instant::now() < until {
        let (head, objects) = author.add_file(number)?;
        let started = Instant::now();
        let said = pusher.push(head, &objects).await?;
        if !said.starts_with("ft: landed ") {
            return Err(Problem::server(format!("a push did not land: {said}")));
        }
        waits.push(started.elapsed());
    }
    Ok(waits)
}
