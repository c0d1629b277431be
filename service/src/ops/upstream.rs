//! Setting a colony's upstream, and asking how the two stand.

use std::sync::Arc;

use colony::{Address, AgentName, Colony, IntentId, Problem, Publish, Right, UpstreamEvent};
use githost::remote::Reach;
use githost::wire::offload;
use githost::{Objects, RefName};
use reqwest::Url;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Access;
use crate::upstream;

/// What is not given stays as it is.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct UpstreamChange {
    pub url: Option<String>,
    pub token: Option<String>,
    pub branch: Option<String>,
    pub publish: Option<Publish>,
    pub poll_seconds: Option<u32>,
    /// The fingerprint of its SSH host key.
    pub host_key: Option<String>,
    /// The root of GitHub's API, for a host other than github.com.
    pub api: Option<String>,
    /// Issues with this label become intents. An empty one turns that off.
    pub label: Option<String>,
    /// Whether GitHub's checks are the results for `tests.required_checks`.
    pub checks: Option<bool>,
    /// Goes on from its branch as that is now, though it has been rewritten or deleted.
    pub accept_rewrite: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct UpstreamView {
    pub url: String,
    pub branch: Option<String>,
    pub publish: Publish,
    /// Landings that it lacks, and its commits that trunk lacks, as of the last round.
    pub ahead: u64,
    pub behind: usize,
    /// Why they are apart.
    pub why: Vec<String>,
    /// What went wrong in the last round.
    pub trouble: Option<String>,
    pub conflict: Option<IntentId>,
    pub pull_request: Option<String>,
    /// For an owner: the public key to let in, over SSH, and where and with which secret a webhook is to be sent.
    pub deploy_key: Option<String>,
    pub host_key: Option<String>,
    pub webhook_url: Option<String>,
    pub webhook_secret: Option<String>,
}

impl UpstreamView {
    pub(crate) fn of(colony: &Colony, objects: &dyn Objects) -> Option<Self> {
        let (state, tip) = (colony.upstream.as_ref()?, colony.tip().ok()?);
        let (address, tree) = (&state.address, |commit| objects.commit(commit).ok().map(|it| it.tree));
        let behind = state
            .fetched
            .filter(|(fetched, _)| state.link.is_none_or(|link| link.merged != *fetched))
            .map_or(0, |(_, count)| count);
        let is_level = state.link.is_some_and(|link| tree(link.merged) == tree(tip.commit));
        let ahead = if is_level {
            0
        } else {
            tip.position.saturating_sub(state.link.map_or(0, |link| link.returned.position)).max(1)
        };
        let conflict = state.conflict.as_ref().map(|(id, _)| *id);
        let rolling = state
            .pull_request
            .clone()
            .unwrap_or_else(|| format!("its branch {}", state.branch_of(state.series)));
        let is_uncertified = colony.publishable()[0].is_none_or(|at| at != tip);
        let why = [
            state.link.is_none().then(|| "No round has been completed yet.".into()),
            conflict.map(|id| {
                format!("Its commits conflict with trunk. Both directions wait for the intent {id}.")
            }),
            (behind > 0 && colony.is_paused).then(|| "The colony is paused.".into()),
            (ahead > 0 && address.publish == Publish::Off).then(|| "Publishing is off.".into()),
            (ahead > 0 && address.publish != Publish::Off && is_uncertified)
                .then(|| "The newest landings are not certified yet.".into()),
            (address.publish == Publish::Pr && !state.published.is_empty())
                .then(|| format!("Landings wait in {rolling} to be merged.")),
        ];
        let mut why: Vec<String> = why.into_iter().flatten().collect();
        why.extend(
            (why.is_empty() && ahead > 0)
                .then(|| format!("They go out in the next round, within {} s.", address.poll_seconds)),
        );
        Some(Self {
            url: address.url.clone(),
            branch: address.branch.as_ref().and_then(RefName::branch_name).map(String::from),
            publish: address.publish,
            ahead,
            behind,
            why,
            trouble: state.trouble.clone(),
            conflict,
            pull_request: state.pull_request.clone(),
            deploy_key: None,
            host_key: address.host_key.clone(),
            webhook_url: None,
            webhook_secret: None,
        })
    }
}

impl Access {
    pub async fn upstream(&self) -> Result<UpstreamView, Problem> {
        let found = self.in_cycle(Right::Read, |cycle, _| {
            Ok(UpstreamView::of(cycle.colony(), cycle.objects())
                .zip(cycle.colony().upstream.as_ref().map(|it| it.address.clone())))
        });
        let ((mut view, address), keys) = (found.await?.ok_or_else(upstream::none)?, &self.service.0.keys);
        if self.caller.role.has(Right::Manage) {
            view.deploy_key = address
                .url
                .starts_with("ssh:")
                .then(|| upstream::deploy_key(keys, &address).public_key().to_string());
            view.webhook_url = Some(format!("{}/hooks/{}", self.service.url(), self.colony));
            view.webhook_secret = Some(upstream::webhook_secret(keys, &address));
        }
        Ok(view)
    }

    pub async fn change_upstream(&self, change: UpstreamChange) -> Result<UpstreamView, Problem> {
        self.caller.require(Right::Manage)?;
        let runner = self.running().await?;
        let mut pace = runner.syncer.pace.lock().await;
        let known = self.in_cycle(Right::Manage, |cycle, _| {
            cycle.colony().tip().map_err(|problem| problem.then("run `ft import` with its address first"))?;
            Ok(cycle.colony().upstream.as_ref().map(|it| it.address.clone()))
        });
        let known = known.await?;
        let (access, asked, old) = (self.clone(), change.clone(), known.clone());
        let address = offload(move || access.changed(old.as_deref(), asked)).await?;
        self.in_cycle(Right::Manage, move |cycle, _| {
            let is_elsewhere =
                known.as_ref().is_some_and(|old| (&old.url, &old.branch) != (&address.url, &address.branch));
            let is_relabelled = known.as_ref().is_some_and(|old| old.label != address.label);
            if address.counts_checks && cycle.colony().policy.tests.required_checks.is_empty() {
                return Err(Problem::validation("no check is required")
                    .then("name them with `ft policy --set tests.required_checks=…`"));
            } else if is_elsewhere || change.accept_rewrite {
                cycle.stop_merging("upstream has been set afresh")?;
                cycle.record(UpstreamEvent::Linked(None).into())?;
            }
            // An issue's number means nothing in another repository.
            let is_new = known.as_ref().is_some_and(|old| old.api.is_some() && old.api != address.api);
            cycle.record_all(is_new.then(|| UpstreamEvent::Set(None).into()))?;
            let is_stopped = cycle
                .colony()
                .upstream
                .as_ref()
                .and_then(|it| it.trouble.as_ref())
                .is_some_and(|it| it.contains(upstream::CLOSED));
            let events = [
                Some(UpstreamEvent::Set(Some(Arc::new(address)))),
                is_relabelled.then_some(UpstreamEvent::IssuesSeen(None)),
                (is_stopped && change.publish.is_some()).then_some(UpstreamEvent::PullRequestFinished),
            ];
            Ok(cycle.record_all(events.into_iter().flatten().map(Into::into))?)
        })
        .await?;
        *pace = upstream::Pace::default();
        drop(pace);
        runner.syncer.nudge.notify_one();
        self.upstream().await
    }

    pub async fn remove_upstream(&self) -> Result<(), Problem> {
        self.caller.require(Right::Manage)?;
        let runner = self.running().await?;
        let _pace = runner.syncer.pace.lock().await;
        self.in_cycle(Right::Manage, |cycle, _| {
            cycle.stop_merging("the colony no longer has an upstream")?;
            Ok(cycle.record(UpstreamEvent::Set(None).into())?)
        })
        .await
    }

    /// Answers after one round each way.
    pub async fn sync_upstream(&self) -> Result<UpstreamView, Problem> {
        self.caller.require(Right::Manage)?;
        let (runner, name, commons) =
            (self.running().await?, self.colony.clone(), self.service.0.colonies.commons.clone());
        // A round that is under way holds its turn until it has ended, whether or not its caller stays.
        let round = tokio::spawn(async move { upstream::sync(&runner, &name, &commons).await });
        round.await.map_err(|cause| Problem::server(cause.to_string()))??;
        self.upstream().await
    }

    fn changed(&self, old: Option<&Address>, change: UpstreamChange) -> Result<Address, Problem> {
        let reach = if self.caller.name == AgentName::admin() { Reach::Anywhere } else { Reach::Public };
        let given = change.url.as_deref().map(parse).transpose()?;
        let mut url = given.clone().map_or_else(|| parse(&old.ok_or_else(upstream::none)?.url), Ok)?;
        let in_url = credentials_of(&mut url);
        // A token goes only to the addresses that it was given for.
        let is_same_host = old.and_then(|old| parse(&old.url).ok()).is_some_and(|old| {
            (old.host(), old.port(), old.scheme()) == (url.host(), url.port(), url.scheme())
        });
        let kept = old.filter(|_| is_same_host);
        let api_root = kept.and_then(|old| Some(old.api.as_ref()?.rsplit_once("/repos/")?.0.to_owned()));
        let root = change
            .api
            .clone()
            .or(api_root.clone())
            .or((url.host_str() == Some("github.com")).then(|| "https://api.github.com".into()));
        let names: Vec<_> =
            url.path().trim_end_matches('/').trim_end_matches(".git").rsplit('/').take(2).collect();
        let api = root.as_ref().map(|root| {
            format!("{}/repos/{}/{}", root.trim_end_matches('/'), names.get(1).unwrap_or(&""), names[0])
        });
        let token = change
            .token
            .or(in_url.clone().map(|(_, token)| token))
            .map(|token| token.trim().to_owned())
            .filter(|it| !it.is_empty());
        let is_rerouted = change.api.is_some() && root != api_root;
        let token = token.map(|token| self.service.0.keys.vault.seal(self.colony.as_str(), &token));
        let address = Address {
            reach: kept.filter(|_| given.is_none() && !is_rerouted).map_or(reach, |old| old.reach),
            branch: change
                .branch
                .map(|name| RefName::branch(&name))
                .transpose()?
                .or(old.filter(|old| old.url == url.as_str()).and_then(|old| old.branch.clone())),
            publish: change.publish.or(old.map(|old| old.publish)).unwrap_or_default(),
            poll_seconds: change
                .poll_seconds
                .or(old.map(|old| old.poll_seconds))
                .unwrap_or(60)
                .clamp(10, 86_400),
            user: in_url.and_then(|(user, _)| user).or(kept.and_then(|old| old.user.clone())),
            token: token.or(kept.filter(|_| !is_rerouted).and_then(|old| old.token.clone())),
            salt: old.map_or_else(|| const_hex::encode(crate::keys::random::<16>()), |old| old.salt.clone()),
            host_key: change.host_key.or(kept.and_then(|old| old.host_key.clone())),
            label: change.label.or(old.and_then(|old| old.label.clone())).filter(|label| !label.is_empty()),
            counts_checks: change.checks.or(old.map(|old| old.counts_checks)).unwrap_or(false),
            url: url.to_string(),
            api,
        };
        if address.api.is_none() && (address.label.is_some() || address.counts_checks) {
            return Err(Problem::validation("issues and checks need GitHub")
                .then("for GitHub Enterprise, give --api"));
        }
        for url in [&address.url].into_iter().chain(&address.api) {
            let url = parse(url)?;
            address.reach.check(&url).map_err(|cause| Problem::forbidden(cause.to_string()))?;
            if url.scheme() == "http" && address.token.is_some() && address.reach == Reach::Public {
                return Err(Problem::validation("a token is not sent over plain http").then("use https"));
            }
        }
        Ok(address)
    }
}

/// Also takes git's short form, `git@host:path`. The text is not repeated, since it may hold a token.
fn parse(text: &str) -> Result<Url, Problem> {
    let short =
        text.trim().split_once(':').filter(|(host, path)| !host.contains('/') && !path.starts_with("//"));
    let text = short.map_or(text.trim().into(), |(host, path)| {
        format!("ssh://{host}{}{path}", if path.starts_with('/') { "" } else { "/~/" })
    });
    let url = Url::parse(&text).ok().filter(|url| {
        ["http", "https", "ssh"].contains(&url.scheme()) && url.has_host() && url.query().is_none()
    });
    url.ok_or_else(|| {
        Problem::validation("that is not the address of a repository")
            .then("write one such as https://github.com/acme/shop.git")
    })
}

/// Takes a user and a token out of an address. Over HTTP, a user alone is the token.
fn credentials_of(url: &mut Url) -> Option<(Option<String>, String)> {
    let decoded = |text: &str| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
    let (user, password) =
        (Some(decoded(url.username())).filter(|user| !user.is_empty()), url.password().map(decoded));
    let _ = url.set_password(None);
    if url.scheme() == "ssh" {
        return None;
    }
    let _ = url.set_username("");
    password.map(|password| (user.clone(), password)).or(user.map(|token| (None, token)))
}
