//! Keeps a colony and its upstream in step, a round at a time: fetch, merge, publish, and tend the issues.
//!
//! A round starts from what is durable and from what upstream lists, so one that is cut short anywhere is simply made again.

mod checks;
mod github;
mod inbound;
mod issues;
mod outbound;
mod webhook;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use colony::{Address, Colony, ColonyName, Problem, ProblemKind, Upstream, UpstreamEvent, text};
use config::limits;
use githost::remote::{Remote, SshLogin};
use github::GitHub;
use ssh_key::PrivateKey;
use ssh_key::private::Ed25519Keypair;
use tokio::sync::{Mutex, Notify};
use tokio::time::{Instant, sleep, sleep_until};

use crate::keys::Keys;
use crate::runner::{Commons, Runner};

/// What is said of a pull request that a person has turned down.
pub const CLOSED: &str = "was closed without being merged";

/// One colony's.
#[derive(Default)]
pub struct Syncer {
    /// Asks for a round soon.
    pub nudge: Notify,
    /// Held for a round, and for a change of settings.
    pub pace: Mutex<Pace>,
}

#[derive(Default)]
pub struct Pace {
    last_push: Option<Instant>,
    /// Where upstream's refs were last left, so that a round with nothing to publish asks for no push.
    pushed: Vec<(githost::RefName, githost::ObjectId)>,
    /// Until when the API's rate limit holds.
    limited_until: Option<Instant>,
}

struct Round<'a> {
    runner: &'a Arc<Runner>,
    pace: &'a mut Pace,
    address: Arc<Address>,
    remote: Remote,
    github: Option<GitHub>,
    limits: config::Limits,
}

/// Runs for as long as the colony does.
pub async fn keep_in_step(runner: Arc<Runner>, name: ColonyName, commons: Commons) {
    let rounds = async {
        let mut failures = 0;
        loop {
            let Some(seconds) = runner.front().upstream.as_ref().map(|address| address.poll_seconds) else {
                runner.syncer.nudge.notified().await;
                continue;
            };
            let (started, is_done) = (Instant::now(), sync(&runner, &name, &commons).await.is_ok());
            failures = if is_done { 0 } else { failures + 1 };
            let pause =
                Duration::from_secs(seconds.into()).max(limits::PUSH_PAUSE * (1 << failures.min(6)) / 2);
            tokio::select! {
                () = sleep(pause) => {}
                // Many nudges make one round.
                () = runner.syncer.nudge.notified() => sleep_until(started + Duration::from_secs(1)).await,
            }
        }
    };
    tokio::select! {
        _ = runner.why_stopped() => {}
        () = rounds => {}
    }
}

/// One round each way. What has gone wrong is also kept, for `ft status`.
pub async fn sync(runner: &Arc<Runner>, name: &ColonyName, commons: &Commons) -> Result<(), Problem> {
    let mut pace = runner.syncer.pace.lock().await;
    let before = look(runner, |_, upstream| upstream.clone()).await?;
    let outcome =
        async { Round::new(runner, &mut pace, before.address.clone(), name, commons)?.run().await }.await;
    let trouble =
        outcome.as_ref().err().map(|problem| text::line(&hooks::review::redact(&problem.to_string())));
    if trouble != before.trouble {
        trouble.iter().for_each(|trouble| tracing::warn!(colony = %name, "upstream: {trouble}"));
        record(runner, UpstreamEvent::Troubled(trouble.clone())).await?;
    }
    trouble.map_or(Ok(()), |trouble| Err(Problem::conflict(trouble)))
}

pub fn deploy_key(keys: &Keys, address: &Address) -> PrivateKey {
    Ed25519Keypair::from_seed(&keys.vault.derive("deploy key", &address.salt)).into()
}

pub fn webhook_secret(keys: &Keys, address: &Address) -> String {
    const_hex::encode(keys.vault.derive("upstream webhook", &address.salt))
}

impl<'a> Round<'a> {
    fn new(
        runner: &'a Arc<Runner>,
        pace: &'a mut Pace,
        address: Arc<Address>,
        name: &ColonyName,
        commons: &Commons,
    ) -> Result<Self, Problem> {
        let unreadable =
            || Problem::conflict("its token was stored under another pass.key").then("give it again");
        let token = address
            .token
            .as_ref()
            .map(|sealed| commons.keys.vault.open(name.as_str(), sealed).ok_or_else(unreadable))
            .transpose()?;
        let http = commons.clients.of(address.reach)?;
        let github = address.api.clone().map(|api| GitHub::new(http.clone(), api, token.clone()));
        let host_key = Arc::new(address.host_key.clone().map_or_else(OnceLock::new, OnceLock::from));
        let remote = Remote {
            url: address.url.parse().map_err(|_| Problem::validation("its address cannot be read"))?,
            reach: address.reach,
            http,
            login: token.map(|token| (address.user.clone().unwrap_or("x-access-token".into()), token)),
            ssh: Some(SshLogin { key: Arc::new(deploy_key(&commons.keys, &address)), host_key }),
            runtime: tokio::runtime::Handle::current(),
        };
        Ok(Self { runner, pace, address, remote, github, limits: runner.limits() })
    }

    /// Trouble with the API holds up commits only if upstream has moved while a pull request is out, since that may have been edited and merged.
    async fn run(&mut self) -> Result<(), Problem> {
        let limited = self.pace.limited_until.filter(|until| *until > Instant::now());
        self.github.iter().for_each(|github| github.hold_off(limited));
        let outcome = async {
            let fetched = self.fetch().await?;
            let pull = self.pull_request().await;
            if pull.is_err() && fetched != self.state().await?.link.map(|link| link.merged) {
                return pull.map(drop);
            }
            self.merge(fetched, pull.as_ref().ok().and_then(Option::as_ref)).await?;
            let checks = self.count_checks().await;
            let published = self.publish(pull).await;
            published.and(checks).and(self.tend_issues().await)
        };
        let outcome = outcome.await;
        self.pace.limited_until = self.github.as_ref().and_then(GitHub::limited_until);
        outcome
    }

    async fn state(&self) -> Result<Upstream, Problem> {
        look(self.runner, |_, upstream| upstream.clone()).await
    }

    async fn record(&self, event: UpstreamEvent) -> Result<(), Problem> {
        record(self.runner, event).await
    }
}

async fn look<T: Send + 'static>(
    runner: &Runner,
    read: impl FnOnce(&Colony, &Upstream) -> T + Send + 'static,
) -> Result<T, Problem> {
    runner
        .submit(|cycle, _| Ok(read(cycle.colony(), cycle.colony().upstream.as_ref().ok_or_else(none)?)))
        .await
}

async fn record(runner: &Runner, event: UpstreamEvent) -> Result<(), Problem> {
    runner.submit(|cycle, _| Ok(cycle.record(event.into())?)).await
}

pub fn none() -> Problem {
    Problem::new(ProblemKind::NotFound, "the colony has no upstream")
        .then("set one with `ft upstream <colony> URL`")
}

fn cannot(what: &str) -> impl FnOnce(githost::Error) -> Problem {
    move |error| Problem::from(error).about(format!("cannot {what}"))
}
