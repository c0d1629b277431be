//! Agents work against a real server for a while, in one of three shapes.

use std::path::Path;
use std::time::{Duration, Instant};

use agents::synthetic::{Author, Remote, ToolCaller, new_file, project};
use colony::{ColonyName, Draft, Problem, Role};
use config::{PolicyChange, Preset};
use githost::ObjectId;
use notes::Verification;
use serde::Serialize;
use serde_json::{Value, json};
use service::ops::{Added, Credentials, NewColony, NewIntents, NewToken, PolicyView, Status};
use tokio::task::JoinSet;

use super::Rate;
use super::yardstick::fast_import_rate;
use crate::cannot;
use crate::client::{Client, http_client};
use crate::output::Output;
use crate::server::Server;

/// More intents for each second than a colony can land in it.
const INTENTS_A_SECOND: usize = 8000;

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Push,
    Open,
    Full,
}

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

pub async fn run(
    scratch: &Path,
    shape: Shape,
    agents: usize,
    &super::Load { seconds, fetchers, ref set, ref colony, .. }: &super::Load,
    output: Output,
) -> Result<(), Problem> {
    let fast_import = fast_import_rate(scratch)?;
    let (server, client) = match colony {
        Some(_) => (None, Client::connect()?),
        None => Server::start_private(&scratch.join("data"))
            .await
            .map(|(server, client)| (Some(server), client))?,
    };
    let name = colony.clone().map_or_else(|| "bench".parse(), Ok)?;
    let new = NewColony { name: name.clone(), trunk: None, preset: Some(Preset::Local), reuse_empty: false };
    client.post::<Status>("colonies", &new).await?;
    output.say(&format!("Running {agents} agents for {seconds} s."));
    let bench = Bench { client, colony: name, shape, fetchers, keys: set.clone() };
    let measured = measure(&bench, agents, seconds).await;
    match server {
        Some(server) => server.stop().await?,
        None => bench.client.delete(&format!("colonies/{}", bench.colony)).await?,
    }

    let (mut waits, elapsed) = measured?;
    waits.sort_unstable();
    let percentile = |share: usize| {
        waits.get(waits.len() * share / 100).map_or(0.0, |wait| (wait.as_secs_f64() * 1e4).round() / 10.0)
    };
    let rate = Rate::new(waits.len() as f64 / elapsed.as_secs_f64(), fast_import);
    let report =
        Report { agents, landings: waits.len(), rate, p50_ms: percentile(50), p99_ms: percentile(99) };
    output.show(&report, |Report { landings, rate, p50_ms, p99_ms, .. }| {
        format!("{rate}.\nProposal to verdict: median {p50_ms} ms, p99 {p99_ms} ms. All {landings} landings verify.")
    })
}

/// How long each landing took, and all of them together.
async fn measure(bench: &Bench, agents: usize, seconds: u16) -> Result<(Vec<Duration>, Duration), Problem> {
    let author = bench.prepare(seconds).await?;
    let mut workers = Vec::new();
    for number in 0..agents {
        workers.push(bench.worker(number, &author).await?);
    }
    for _ in 0..bench.fetchers {
        let remote = bench.remote(bench.client.login.token.clone())?;
        let tip = remote.fetch(None).await?;
        workers.push(Worker::Fetch(remote, tip));
    }
    let started = Instant::now();
    let work = |(number, worker): (usize, Worker)| {
        worker.work(number, started + Duration::from_secs(seconds.into()))
    };
    let (mut running, mut waits) =
        (workers.into_iter().enumerate().map(work).collect::<JoinSet<_>>(), Vec::new());
    while let Some(finished) = running.join_next().await {
        waits.extend(finished.map_err(cannot("run an agent"))??);
    }
    let elapsed = started.elapsed();

    let Verification { commits, bad } = bench.client.get(&bench.path("verify")).await?;
    if commits != waits.len() || !bad.is_empty() {
        return Err(Problem::server(format!(
            "{} landings were reported, trunk has {commits}, and {} fail to verify",
            waits.len(),
            bad.len()
        )));
    }
    Ok((waits, elapsed))
}

struct Bench {
    client: Client,
    colony: ColonyName,
    shape: Shape,
    fetchers: u16,
    keys: Vec<(String, String)>,
}

impl Bench {
    /// Lifts the colony's call budget, and nothing else. Returns a branch at its first commit.
    async fn prepare(&self, seconds: u16) -> Result<Author, Problem> {
        let lifted = PolicyChange {
            set: [("agents.calls_per_second".into(), "0".into())]
                .into_iter()
                .chain(self.keys.clone())
                .collect(),
            ..PolicyChange::default()
        };
        self.client.post::<PolicyView>(&self.path("decide/policy"), &lifted).await?;
        let (author, seed, objects) = Author::start(project::files())?;
        self.remote(self.client.login.token.clone())?.push(seed, &objects).await?;

        for second in (0..usize::from(seconds)).filter(|_| self.shape == Shape::Full) {
            let draft = |step| Draft {
                title: format!("Revision {step}"),
                footprint: vec![project::path_of(step)],
                ..Draft::default()
            };
            let intents = (second * INTENTS_A_SECOND..).take(INTENTS_A_SECOND).map(draft).collect();
            self.client
                .post::<Vec<Added>>(
                    &self.path("intents"),
                    &NewIntents { intents, lines: Vec::new(), force: false },
                )
                .await?;
        }
        Ok(author)
    }

    async fn worker(&self, number: usize, author: &Author) -> Result<Worker, Problem> {
        let new = NewToken { name: format!("a{number}").parse()?, role: Role::Agent, days: None };
        let token =
            self.client.post::<Credentials>(&self.path("tokens"), &new).await?.token.unwrap_or_default();
        let url = &self.client.login.url;
        Ok(match self.shape {
            Shape::Push => Worker::Push(self.remote(token)?, author.clone()),
            Shape::Open => Worker::Open(ToolCaller::join(http_client(url)?, url, &token, "open").await?),
            Shape::Full => Worker::Full(ToolCaller::join(http_client(url)?, url, &token, "full").await?),
        })
    }

    fn remote(&self, token: String) -> Result<Remote, Problem> {
        let url = self.client.git_url(&self.colony);
        Ok(Remote { http: http_client(&url)?, url, token })
    }

    fn path(&self, rest: &str) -> String {
        format!("colonies/{}/{rest}", self.colony)
    }
}

enum Worker {
    Push(Remote, Author),
    Open(ToolCaller),
    Full(ToolCaller),
    Fetch(Remote, ObjectId),
}

impl Worker {
    async fn work(mut self, number: usize, until: Instant) -> Result<Vec<Duration>, Problem> {
        let mut waits = Vec::new();
        if let Self::Fetch(..) = self {
            // Real clients do not fetch in step.
            tokio::time::sleep(Duration::from_millis(number as u64 * 50 % 1000)).await;
        }
        while Instant::now() < until {
            waits.extend(self.land(number, waits.len()).await?);
        }
        Ok(waits)
    }

    /// Makes one change, if there is one to make, and returns how long it took from proposed to landed.
    async fn land(&mut self, number: usize, step: usize) -> Result<Option<Duration>, Problem> {
        let (caller, (path, content)) = match self {
            Self::Push(pusher, author) => {
                let (head, objects) = author.add_file(number)?;
                let started = Instant::now();
                let said = pusher.push(head, &objects).await?;
                return landed(said.starts_with("ft: landed "), &said, started);
            }
            Self::Fetch(remote, tip) => {
                let next = tokio::time::sleep(Duration::from_secs(1));
                *tip = remote.fetch(Some(*tip)).await?;
                next.await;
                return Ok(None);
            }
            Self::Open(caller) => (caller, new_file(number, step)),
            Self::Full(caller) => {
                let taken = caller.call("take", json!({ "wait": 1 })).await?;
                let Some(path) = taken["intent"]["footprint"][0].as_str() else { return Ok(None) };
                let [one, other] = project::imports_of(path);
                let read = caller.call("read", json!({ "paths": [path, one, other] })).await?;
                let content = read["files"][0]["content"]
                    .as_str()
                    .unwrap_or_default()
                    .replace("revision = ", "revision = 1 + ");
                (caller, (path.to_owned(), content))
            }
        };
        let started = Instant::now();
        let change = json!({ "summary": format!("Change {number}/{step}"), "files": [{ "path": path, "content": content }] });
        let verdict: Value = caller.call("propose", change).await?;
        landed(verdict["status"] == "landed", &verdict, started)
    }
}

fn landed(
    is_landed: bool,
    verdict: &dyn std::fmt::Display,
    started: Instant,
) -> Result<Option<Duration>, Problem> {
    if is_landed {
        Ok(Some(started.elapsed()))
    } else {
        Err(Problem::server(format!("a change did not land: {verdict}")))
    }
}
