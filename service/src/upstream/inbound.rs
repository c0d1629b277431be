//! From upstream to trunk.

use std::sync::Arc;

use colony::{Address, Problem, TrunkPoint, UpstreamEvent, Verdict};
use config::limits;
use githost::wire::offload;
use githost::{ObjectId, Objects, Overlay};
use hooks::History;
use hooks::upstream::{Arrival, arrival, first_link};

use super::github::PullRequest;
use super::{Round, cannot, look};
use crate::runner::Awaited;

const ACCEPT: &str = "restore it, or run `ft upstream <colony> --accept-rewrite` to go on from how it is now";

impl Round<'_> {
    /// Stores upstream's tip, and returns it. `None` if its branch has yet to be made.
    pub(super) async fn fetch(&mut self) -> Result<Option<ObjectId>, Problem> {
        let (state, trunk_ref, mut haves) = look(self.runner, |colony, upstream| {
            let own = colony.trunk.iter().flat_map(|trunk| trunk.milestones().chain([trunk.tip.commit]));
            (upstream.clone(), colony.trunk_ref.clone(), Vec::from_iter(own))
        })
        .await?;
        haves.extend(state.published.iter().map(|(at, _)| at.commit));
        haves.extend(state.link.map(|link| link.merged).into_iter().chain(state.fetched.map(|(tip, _)| tip)));
        haves.reverse();
        let (remote, repository, limits, named) =
            (self.remote.clone(), self.runner.repository.clone(), self.limits, self.address.branch.clone());
        let fetched = offload(move || {
            let visit = remote.visit_to_fetch(&[named.as_ref().unwrap_or(&trunk_ref).as_str()])?;
            let branch = named.or(visit.head.clone()).unwrap_or(trunk_ref);
            let Some(tip) = visit.refs.get(&branch).copied() else { return Ok((branch, None)) };
            let hold = repository.hold(&[tip]);
            let objects =
                repository.commit(tip).is_err().then(|| visit.fetch(&repository, limits, &[tip], &haves));
            let mut objects = Overlay::with(&repository, objects.transpose()?.unwrap_or_default());
            objects.keep(hold);
            Ok((branch, Some((tip, objects.into_additions()))))
        });
        let (branch, fetched) = fetched.await.map_err(cannot("fetch"))?;
        let learned = Address {
            branch: Some(branch.clone()),
            host_key: self.remote.ssh.as_ref().and_then(|ssh| ssh.host_key.get().cloned()),
            ..Address::clone(&self.address)
        };
        if learned != *self.address {
            self.address = Arc::new(learned);
            self.record(UpstreamEvent::Set(Some(self.address.clone()))).await?;
        }
        match fetched {
            None if state.link.is_some() => {
                Err(Problem::conflict(format!("its {branch} has been deleted")).then(ACCEPT))
            }
            None => Ok(None),
            Some((tip, _)) if state.fetched.is_some_and(|(known, _)| known == tip) => Ok(Some(tip)),
            Some((tip, objects)) => {
                self.runner
                    .submit(move |cycle, _| Ok(cycle.keep_fetched(objects, tip).map(|()| Some(tip))?))
                    .await
            }
        }
    }

    pub(super) async fn merge(
        &mut self,
        mut tip: Option<ObjectId>,
        pull: Option<&PullRequest>,
    ) -> Result<(), Problem> {
        let merged = pull.and_then(PullRequest::merge);
        if merged.is_some_and(|(commit, _)| self.runner.repository.commit(commit).is_err()) {
            tip = self.fetch().await?;
        }
        let Some(tip) = tip else { return Ok(()) };
        // Another landing can get in between the merge and the writer.
        let mut why = None;
        for _ in 0..limits::MERGE_TRIES {
            why = self.try_merging(tip, merged).await?;
            if why.is_none() {
                break;
            }
        }
        why.map_or(Ok(()), |why| Err(Problem::conflict(format!("its commits have not been merged: {why}"))))
    }

    /// Says why it should be tried again, unless it has got as far as it can for now.
    async fn try_merging(
        &self,
        tip: ObjectId,
        merged: Option<(ObjectId, ObjectId)>,
    ) -> Result<Option<String>, Problem> {
        let (state, trunk) = look(self.runner, |colony, upstream| (upstream.clone(), colony.tip())).await?;
        let (runner, trunk, known, fetched) = (self.runner.clone(), trunk?, state.link, state.fetched);
        if known.is_some_and(|link| link.merged == tip) {
            return Ok(None);
        }
        let found = offload(move || {
            let (mut objects, index) = (Overlay::new(&runner.repository), &runner.index);
            let Some(link) =
                known.map_or_else(|| first_link(&objects, index, trunk, tip), |link| Ok(Some(link)))?
            else {
                return Ok(None);
            };
            let published: Vec<_> = state.published.iter().map(|(at, _)| *at).collect();
            let point = |commit| {
                Some(TrunkPoint {
                    commit,
                    position: index.position_of((&objects.commit(commit).ok()?).into()).ok()??,
                })
            };
            // If people have added to its branch, it has at least what was delivered before.
            let told = merged.and_then(|(commit, head)| Some((commit, point(head).or(state.delivered)?)));
            let arrival = if link.merged == tip {
                Arrival::Level(link)
            } else {
                arrival(&mut objects, index, link, tip, &published, told)?
            };
            Ok::<_, githost::Error>(Some((link, arrival, objects.into_additions())))
        });
        let unrelated = || {
            Problem::conflict("it shares no history with trunk")
                .then("import it as a new colony, or check its address")
        };
        let (link, arrival, objects) = found.await?.ok_or_else(unrelated)?;
        let proposed = self.runner.submit(move |cycle, watchers| {
            if cycle.colony().upstream.as_ref().is_none_or(|upstream| upstream.link != known) {
                return Ok(Err(false));
            }
            let (link, inbound) = match arrival {
                Arrival::Rewritten => {
                    return Err(Problem::conflict(format!(
                        "its branch no longer has {:.12}, so it has been rewritten",
                        link.merged
                    ))
                    .then(ACCEPT));
                }
                Arrival::Level(link) => (link, None),
                Arrival::New(inbound, count) => (link, Some((inbound, count))),
            };
            let count = inbound.as_ref().map_or(0, |(_, count)| *count);
            let events = [
                (known != Some(link), UpstreamEvent::Linked(Some(link))),
                (fetched != Some((tip, count)), UpstreamEvent::Fetched(tip, count)),
            ];
            cycle.record_all(
                events.into_iter().filter_map(|(is_news, event)| is_news.then(|| event.into())),
            )?;
            let Some((inbound, _)) = inbound else { return Ok(Err(true)) };
            cycle.store(objects);
            Ok(cycle
                .merge_upstream(inbound)?
                .map(|outcome| Awaited::new(outcome, cycle, watchers))
                .ok_or(true))
        });
        let verdict = match proposed.await? {
            Ok(awaited) => awaited.outcome(self.runner, limits::VERDICT_WAIT).await?.verdict,
            Err(is_done) => return Ok((!is_done).then(|| "an earlier merge has just landed".into())),
        };
        let is_merged = self.state().await?.link.is_some_and(|link| link.merged == tip);
        Ok(match verdict {
            Verdict::Returned(reason) if !is_merged => Some(reason.to_string()),
            Verdict::Landed(_) if !is_merged => Some("an earlier merge has just landed".into()),
            _ => None,
        })
    }
}
