//! From trunk to upstream: all that is due goes out in one push, and none of it by force.

use std::collections::{BTreeMap, BTreeSet};

use colony::text::{counted, line, listed};
use colony::{Problem, Publish, TrunkPoint, Upstream, UpstreamEvent};
use config::limits;
use githost::store::Repository;
use githost::wire::offload;
use githost::{ObjectId, Objects, RefName, history};
use tokio::time::{Instant, sleep_until};

use super::github::PullRequest;
use super::{Round, cannot, look};

/// Where a colony that publishes to upstream's trunk has its commits checked first.
const CHECKS_BRANCH: &str = "firetrident/checks";

const AHEAD: &str = "it has commits that are not here yet";

impl Round<'_> {
    pub(super) async fn pull_request(&self) -> Result<Option<PullRequest>, Problem> {
        let state = self.state().await?;
        match self
            .github
            .as_ref()
            .filter(|_| self.address.publish == Publish::Pr && !state.published.is_empty())
        {
            Some(github) => github.pull_request_of(&state.branch_of(state.series)).await,
            None => Ok(None),
        }
    }

    /// `pull` is as it was found at the start of the round.
    pub(super) async fn publish(
        &mut self,
        pull: Result<Option<PullRequest>, Problem>,
    ) -> Result<(), Problem> {
        let mut state = self.state().await?;
        let is_merged = state.fetched.map(|(tip, _)| tip) == state.link.map(|link| link.merged);
        let Some(branch) =
            self.address.branch.clone().filter(|_| is_merged && self.address.publish != Publish::Off)
        else {
            return pull.map(drop);
        };
        let mut pull = pull.map(|pull| pull.filter(|pull| pull.head.name == state.branch_of(state.series)));
        match &pull {
            Ok(Some(found)) if found.merged_at.is_some() => {
                self.record(UpstreamEvent::PullRequestFinished).await?;
                (state, pull) = (self.state().await?, Ok(None));
            }
            Ok(Some(found)) if found.state == "closed" => {
                let message = format!("{} {}", found.html_url, super::CLOSED);
                return Err(Problem::conflict(message)
                    .then("reopen it, or run `ft upstream <colony> --publish pr` for a new one"));
            }
            _ => {}
        }
        let ([ready, candidate], is_checking) = look(self.runner, |colony, upstream| {
            (colony.publishable(), super::checks::awaited(colony, upstream))
        })
        .await?;
        let is_checking =
            is_checking.is_some_and(|(_, since)| jiff::Timestamp::now() < since + limits::CHECKS_PATIENCE);
        let last = state.published.back().map(|(at, _)| *at);
        let offered = if is_checking {
            last
        } else if self.address.counts_checks {
            candidate
        } else {
            ready
        };

        let is_rolling = self.address.publish == Publish::Pr && state.link.is_some();
        let own =
            RefName::branch(&if is_rolling { state.branch_of(state.series) } else { CHECKS_BRANCH.into() })?;
        let offered = offered.filter(|at| is_rolling || (self.address.counts_checks && Some(*at) != ready));
        let offered = offered.filter(|at| {
            state.link.is_none_or(|link| at.position >= link.returned_at && *at != link.returned)
        });
        // An empty pull request is not opened, but an open one must not keep what trunk has undone.
        let offered = match offered.filter(|_| is_rolling && last.is_none()) {
            Some(at) if !self.has_news(&state, at)? => None,
            _ => offered,
        };
        if let Some(at) = offered.filter(|at| Some(*at) != last) {
            self.record(UpstreamEvent::Publishing(at)).await?;
        }
        let direct =
            ready.filter(|at| !is_rolling && state.link.is_none_or(|link| at.position >= link.merged_at));
        let moves = [(branch.clone(), direct), (own.clone(), offered)]
            .into_iter()
            .filter_map(|(name, at)| Some((name, at?.commit)));
        let finished = state
            .series
            .checked_sub(1)
            .map(|series| RefName::branch(&state.branch_of(series)))
            .transpose()?;
        let refusals = self.push(moves.collect(), finished).await?;
        if let Some(at) = offered.filter(|at| !refusals.contains_key(&own) && state.delivered != Some(*at)) {
            self.record(UpstreamEvent::Delivered(at)).await?;
        }
        if let Some(at) = direct.filter(|at| {
            !refusals.contains_key(&branch) && state.link.is_none_or(|link| link.merged != at.commit)
        }) {
            let events =
                [UpstreamEvent::Linked(Some(colony::Link::level(at))), UpstreamEvent::Fetched(at.commit, 0)];
            self.runner.submit(move |cycle, _| Ok(cycle.record_all(events.map(Into::into))?)).await?;
        }

        self.tend_pull_request(&state, pull?, offered.filter(|_| is_rolling && !refusals.contains_key(&own)))
            .await?;
        let Some((name, why)) = refusals.first_key_value() else { return Ok(()) };
        let next = if is_rolling && *name == own && why == AHEAD {
            "merge that branch, and later landings go out on the next"
        } else {
            "it is tried again in each round"
        };
        Err(Problem::conflict(format!("it has not taken {name}: {why}")).then(next))
    }

    /// Opens it, or brings its words up to `head`.
    async fn tend_pull_request(
        &self,
        state: &Upstream,
        pull: Option<PullRequest>,
        head: Option<TrunkPoint>,
    ) -> Result<(), Problem> {
        let (Some(github), Some(at), Some(link), Some(branch)) =
            (&self.github, head, state.link, &self.address.branch)
        else {
            return Ok(());
        };
        let repository = self.runner.repository.clone();
        let (title, body) = offload(move || describe(&repository, at, link.returned)).await?;
        let url = match pull {
            Some(pull) if pull.body.as_ref() == Some(&body) => pull.html_url,
            Some(pull) => github.update_pull_request(pull.number, &title, &body).await?.html_url,
            None => {
                github
                    .open_pull_request(
                        &state.branch_of(state.series),
                        branch.branch_name().unwrap_or_default(),
                        &title,
                        &body,
                    )
                    .await?
                    .html_url
            }
        };
        if state.pull_request.as_ref() != Some(&url) {
            self.record(UpstreamEvent::PullRequest(url)).await
        } else {
            Ok(())
        }
    }

    /// Whether trunk has done anything up to `at` that upstream lacks.
    fn has_news(&self, state: &Upstream, at: TrunkPoint) -> githost::Result<bool> {
        let (objects, Some(link)) = (&self.runner.repository, state.link) else { return Ok(true) };
        // What it had of upstream's when it was made.
        let merged = hooks::upstream::last_merge(objects, link.returned, at)?.map(|(commit, _)| commit);
        Ok(objects.commit(at.commit)?.tree != objects.commit(merged.unwrap_or(link.returned.commit))?.tree)
    }

    /// Moves these refs and the notes forward, and deletes `finished` if it holds only trunk's commits. Returns why any of them has not moved.
    async fn push(
        &mut self,
        mut moves: Vec<(RefName, ObjectId)>,
        finished: Option<RefName>,
    ) -> Result<BTreeMap<RefName, String>, Problem> {
        let notes = notes::notes_ref();
        // For when another colony's notes are there.
        let spare = RefName::parse(&format!("{notes}-{}", &self.address.salt[..4]))?;
        moves.extend(self.runner.repository.target_of(&notes).map(|tip| (notes.clone(), tip)));
        if moves.is_empty() || self.pace.pushed == moves {
            return Ok(BTreeMap::new());
        } else if let Some(last) =
            self.pace.last_push.filter(|_| self.remote.url.host_str() == Some("github.com"))
        {
            sleep_until(last + limits::PUSH_PAUSE).await;
        }
        let (remote, runner, wanted) = (self.remote.clone(), self.runner.clone(), moves.clone());
        let pushed = offload(move || {
            let (visit, objects) = (remote.visit_to_push()?, &runner.repository);
            let (mut updates, mut refusals) = (Vec::new(), BTreeMap::new());
            let is_ahead = |name: &RefName, new| {
                let Some(&old) = visit.refs.get(name) else { return Ok(false) };
                Ok::<_, githost::Error>(
                    objects.commit(old).is_err() || !history::reaches(objects, &[new], 0, |id| id == old)?,
                )
            };
            for (name, new) in wanted {
                let name = if name == notes && is_ahead(&name, new)? { spare.clone() } else { name };
                if is_ahead(&name, new)? {
                    refusals.insert(name, AHEAD.into());
                } else if visit.refs.get(&name) != Some(&new) {
                    updates.push((name, Some(new)));
                }
            }
            let is_needed = !updates.is_empty();
            if is_needed {
                let finished =
                    finished.filter(|name| visit.refs.get(name).is_some_and(|tip| runner.is_on_trunk(*tip)));
                updates.extend(finished.clone().map(|name| (name, None)));
                refusals.extend(
                    visit
                        .push(objects, &updates)?
                        .into_iter()
                        .filter(|(name, _)| Some(name) != finished.as_ref()),
                );
            }
            Ok((is_needed, refusals))
        });
        let (has_pushed, refusals) = pushed.await.map_err(cannot("push"))?;
        self.pace.last_push = has_pushed.then(Instant::now).or(self.pace.last_push);
        self.pace.pushed = if refusals.is_empty() { moves } else { Vec::new() };
        Ok(refusals)
    }
}

/// A pull request's title and body. Agents' words stand in a block of code, where they mention nobody and close nothing.
fn describe(objects: &Repository, head: TrunkPoint, since: TrunkPoint) -> githost::Result<(String, String)> {
    let (mut rows, mut agents, mut count) = (String::new(), BTreeSet::new(), 0);
    for commit in history::first_parents(objects, head.commit)
        .take(head.position.saturating_sub(since.position) as usize)
    {
        let commit = commit?;
        let trailers: BTreeMap<_, _> = hooks::message::host_trailers(commit.message()).collect();
        let (Some(intent), Some(agent), [_]) =
            (trailers.get("intent"), trailers.get("agent"), &commit.parents[..])
        else {
            continue;
        };
        count += 1;
        agents.insert(agent.clone());
        if count <= limits::LISTED_FILES {
            let subject: String = line(&hooks::message::Squashed::new([commit.message()]).subject())
                .chars()
                .take(100)
                .collect();
            rows += &format!("{:.10} {intent} {agent}: {}\n", commit.id, subject.replace('`', "'"));
        }
    }
    let more = count
        .checked_sub(limits::LISTED_FILES)
        .filter(|more| *more > 0)
        .map(|more| format!("and {more} earlier\n"));
    let title = format!("{} by {}", counted(count, "landing"), counted(agents.len(), "agent"));
    let body = format!(
        "The work of `{}`, newest first, each with its intent and its agent.\n\n```text\n{rows}{}```\n\n\
         It can be merged, squashed or rebased. Only a merge keeps the commits' signatures, and their notes in `{}`.",
        listed(&agents),
        more.unwrap_or_default(),
        notes::NOTES_REF,
    );
    Ok((title, body))
}
