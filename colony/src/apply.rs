//! How each event changes a colony. Replaying the journal runs exactly this.

use std::sync::Arc;

use config::limits;
use githost::RepoPath;
use jiff::Timestamp;

use crate::members::push_bounded;
use crate::{
    AgentName, Code, Colony, Ending, Event, Finished, Intent, IntentId, LandedRecipe, Landing, Lease, Live,
    Member, News, Origin, Outcome, Parting, Progress, Proposal, ProposalId, Record, Report, ReportKind,
    RunKind, Stage, TestEvent, Trunk, TrunkPoint, Verdict,
};

impl Colony {
    /// Returns the events that follow from this one. They are to be recorded next, except in a
    /// replay, where the journal already holds them.
    pub fn apply(&mut self, Record { at: now, event }: &Record) -> Vec<Event> {
        let now = *now;
        match event {
            Event::Founded { trunk, policy } => {
                (self.trunk_ref, self.policy) = (trunk.clone(), policy.clone())
            }
            Event::Seeded { tip, older, .. } => self.trunk = Some(Trunk::seeded(*tip, older)),
            Event::PolicyChanged { policy, .. } => {
                if !policy.tests.runs_the_same_as(&self.policy.tests) {
                    self.testing.start_afresh();
                } else if self.testing.red.is_some() && policy.tests.bounds() != self.policy.tests.bounds() {
                    self.testing.tested = None;
                }
                self.policy = policy.clone();
                self.field.wake_all();
            }
            Event::Paused { .. } => self.is_paused = true,
            Event::Resumed { .. } => self.is_paused = false,

            Event::Tested(event) => {
                if let TestEvent::Ran(run) = event
                    && run.kind == RunKind::Review
                {
                    for (id, _) in &run.proposals {
                        self.proposals
                            .get_mut(*id)
                            .into_iter()
                            .for_each(|open| open.tested = Some(run.clone()));
                    }
                }
                self.testing.apply(&self.policy.tests, event);
                self.lessons.tested(event);
            }
            Event::Reviewed(event) => self.reviewed(event, now),
            Event::Synced(event) => self.synced(event, now),
            Event::Installed(module) => {
                if module.name == self.policy.tests.module {
                    self.testing.start_afresh();
                }
                self.modules.insert(module.name.clone(), module.clone());
            }
            Event::Uninstalled { name, .. } => drop(self.modules.remove(name)),
            Event::RuleAdded(rule) => self.rules.insert(rule),
            Event::RuleRetracted { rule, .. } => self.rules.remove(*rule),

            Event::Declared(intents) => self.declared(intents, now),
            Event::Amended { intent, by } => {
                if let Some(live) = self.intents.remove(intent.id) {
                    self.field.set_holding(&live.intent, false);
                    let revision = live.revision
                        + u32::from(!intent.asks_the_same_as(&live.intent) && *by != AgentName::host());
                    self.admit_intent(Live {
                        intent: intent.clone(),
                        returns: 0,
                        returned: None,
                        revision,
                        ..live
                    });
                }
            }
            Event::Reported { intent, report } => {
                self.set_progress(*intent, Progress::Reported(report.clone()))
            }
            Event::Dismissed { intent, .. } => self.set_progress(*intent, Progress::Open),
            Event::Finished(finished) => self.finished(&finished.intent),

            Event::Joined { agent, model } => {
                self.joins += 1;
                self.member_mut(agent, now).model.clone_from(model);
            }
            Event::Forgot(agents) => agents.iter().for_each(|agent| drop(self.members.remove(agent))),
            Event::Took { agent, lease, base } => self.took(agent, lease, *base, now),
            Event::Released { agent, parting } => self.released(agent, *parting, now),
            Event::Pinned { agent, base, is_checkout } => {
                let member = self.member_mut(agent, now);
                member.pin = Some(*base);
                member.last_call.take_if(|_| *is_checkout);
            }
            Event::Read { agent, seen } => {
                let member = self.member_mut(agent, now);
                member.reads.extend(seen.iter().cloned());
                member.last_call = None;
            }

            Event::Proposed(proposal) => self.proposed(proposal, now),
            Event::Rebased { proposal, patch } => self.proposals.rebase(*proposal, patch),
            Event::Resolved { proposal, model, resolutions } => {
                self.proposals.revise(*proposal, |proposal| {
                    (proposal.resolver, proposal.resolutions) = (Some(model.clone()), resolutions.clone())
                })
            }
            Event::Entered(id) => {
                self.proposals.get_mut(*id).into_iter().for_each(|it| it.stage = Stage::Entered)
            }
            Event::Won { proposal, contest, record } => self.won(*proposal, *contest, record),
            Event::LessonJudged { lesson, is_approved, .. } => self.lessons.judged(*lesson, *is_approved),
            Event::Escalated { proposal, escalation } => {
                self.escalated(*proposal, escalation, now);
                // A person may take hours, and meanwhile others can work on these files.
                if let Some(proposal) = self.proposal(*proposal).map(|open| open.proposal.clone()) {
                    self.give_verdict(&proposal, false, now);
                }
            }
            Event::Approved { proposal, approval } => self.approved(*proposal, approval),
            Event::Decided { outcome, landing, .. } => return self.decided(outcome, landing.as_ref(), now),
        }
        Vec::new()
    }

    /// Rebuilds what is derived, after the durable state has been read. Lease clocks start at `now`.
    pub fn restore(&mut self, now: Timestamp) {
        (self.proposals, self.field) = (self.proposals.reindexed(), self.field.durable());
        self.field.seed(now.as_millisecond().unsigned_abs());
        let intents: Vec<_> = self.intents.live.values().cloned().collect();
        intents.into_iter().for_each(|live| self.admit_intent(live));
        for (agent, lease) in
            self.members.iter().filter_map(|(agent, member)| Some((agent, member.lease.as_ref()?)))
        {
            if let Some(live) = self.intents.live.get(&lease.intent) {
                self.field.claim(&self.policy, agent, &live.intent, lease, now);
            }
        }
    }

    fn declared(&mut self, intents: &[Arc<Intent>], now: Timestamp) {
        for intent in intents {
            self.admit_intent(Live {
                intent: intent.clone(),
                progress: Progress::Open,
                returns: 0,
                returned: None,
                revision: 0,
            });
            match &intent.declared_by {
                Origin::Agent { name, .. } => {
                    let kept = limits::DECLARATIONS_KEPT.max(self.policy.intents.fanout as usize);
                    push_bounded(&mut self.member_mut(name, now).declared, (intent.id, now), kept);
                }
                Origin::Megafile => {
                    intent.footprint.iter().for_each(|area| self.field.forget_growth(area.root()))
                }
                _ => {}
            }
        }
        // One may come after a later one of the same request.
        intents.iter().filter(|intent| !intent.after.is_empty()).for_each(|intent| self.reoffer(intent.id));
    }

    fn admit_intent(&mut self, live: Live) {
        let id = live.intent.id;
        // One that comes after others could be waiting for those that it holds up.
        self.field.set_holding(&live.intent, live.intent.after.is_empty());
        self.intents.insert(live);
        self.reoffer(id);
    }

    fn finished(&mut self, intent: &Intent) {
        self.intents.remove(intent.id);
        self.field.set_offered(intent, false);
        self.field.set_holding(intent, false);
        self.intents
            .dependents_of(intent.id)
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|dependent| self.reoffer(dependent));
    }

    fn set_progress(&mut self, id: IntentId, progress: Progress) {
        if let Some(live) = self.intents.live.get_mut(&id) {
            live.progress = progress;
            self.reoffer(id);
        }
    }

    fn reoffer(&mut self, id: IntentId) {
        if let Some(Live { intent, progress, .. }) = self.intents.live.get(&id) {
            self.field
                .set_offered(intent, *progress == Progress::Open && self.intents.blocker(intent).is_none());
        }
    }

    fn took(&mut self, agent: &AgentName, lease: &Lease, base: TrunkPoint, now: Timestamp) {
        let Some(Live { intent, revision, .. }) = self.intent(lease.intent).cloned() else { return };
        self.leases = lease.serial;
        self.field.count_admission(&self.policy, &intent, now);
        self.field.claim(&self.policy, agent, &intent, lease, now);
        self.set_progress(intent.id, Progress::Held(agent.clone()));
        let member = self.member_mut(agent, now);
        if member.former.is_some_and(|(former, parting)| parting.is_imposed() && former != intent.id) {
            member.reads.clear();
        }
        (member.retrying, member.observed) = (None, None);
        member.taken.retain(|(id, _)| *id != intent.id);
        push_bounded(&mut member.taken, (intent.id, revision), limits::TAKES_KEPT);
        (member.lease, member.pin, member.former, member.last_call) =
            (Some(lease.clone()), Some(base), None, None);
        member.chain_depth = intent.declared_by.depth();
    }

    fn released(&mut self, agent: &AgentName, parting: Parting, now: Timestamp) {
        let intent = self.end_lease(agent);
        let member = self.member_mut(agent, now);
        (member.former, member.retrying) = (intent.map(|intent| (intent, parting)), None);
        // One that had no choice keeps its reads, so that whatever it may still propose is held to them.
        match intent.filter(|_| parting.is_imposed()) {
            Some(intent) => member.tell(News::Lost(intent, parting)),
            None => (member.pin, member.reads) = Default::default(),
        }
    }

    /// Returns the intent that was held.
    fn end_lease(&mut self, agent: &AgentName) -> Option<IntentId> {
        let intent = Arc::make_mut(self.members.get_mut(agent)?).lease.take()?.intent;
        self.field.unclaim(intent);
        if self.intent(intent).is_some_and(|live| matches!(live.progress, Progress::Held(_))) {
            self.set_progress(intent, Progress::Open);
        }
        Some(intent)
    }

    fn proposed(&mut self, proposal: &Arc<Proposal>, now: Timestamp) {
        self.proposals.insert(crate::Undecided::new(proposal.clone(), Stage::InReview));
        self.set_progress(proposal.intent.id, Progress::Proposed(proposal.id));
        if proposal.call.is_some() || self.members.contains_key(&proposal.agent) {
            let member = self.member_mut(&proposal.agent, now);
            (member.pin, member.reads, member.last_call) =
                (None, Default::default(), proposal.call.map(|call| (call, proposal.id)));
            member.former.take_if(|(_, parting)| *parting == Parting::Silent);
            member.retrying = None;
        }
    }

    /// Makes the contest an ordinary intent, for which the winner has proposed.
    fn won(&mut self, id: ProposalId, contest: IntentId, record: &Arc<notes::Contest>) {
        let Some(winner) = self.proposal(id).map(|open| open.proposal.clone()) else { return };
        if winner.intent.id != contest
            && self.lease_of(&winner.agent).is_some_and(|it| it.intent == winner.intent.id)
        {
            self.end_lease(&winner.agent);
        }
        self.proposals
            .revise(id, |winner| (winner.intent.id, winner.contest) = (contest, Some(record.clone())));
        self.intents
            .live
            .get_mut(&contest)
            .into_iter()
            .for_each(|it| Arc::make_mut(&mut it.intent).places.clear());
        self.set_progress(contest, Progress::Proposed(id));
    }

    /// Tells the agent, and ends its lease on the intent that it proposed for.
    fn give_verdict(&mut self, proposal: &Proposal, keeps_lease: bool, now: Timestamp) {
        if !keeps_lease
            && self.lease_of(&proposal.agent).is_some_and(|lease| lease.intent == proposal.intent.id)
        {
            self.end_lease(&proposal.agent);
        }
        if self.members.contains_key(&proposal.agent) {
            self.member_mut(&proposal.agent, now).tell(News::Verdict(proposal.id));
        }
    }

    fn decided(&mut self, outcome: &Arc<Outcome>, landing: Option<&Landing>, now: Timestamp) -> Vec<Event> {
        let Some(open) = self.proposals.remove(outcome.proposal) else { return Vec::new() };
        let (sampled, proposal) = (self.learn_from(&open, outcome, landing, now), open.proposal);
        self.tally.count(&outcome.verdict);
        self.pulse.count(&outcome.verdict, proposal.at, now);
        let code = outcome.verdict.reason().map(|reason| reason.code);
        let (agent, intent) = (&proposal.agent, proposal.intent.id);
        if code == Some(Code::Withdrawn) && self.intent(intent).is_some() {
            push_bounded(
                &mut self.member_mut(agent, now).withdrawn,
                (proposal.patch.head.1, intent),
                limits::TAKES_KEPT,
            );
        } else if matches!(outcome.verdict, Verdict::Returned(_))
            && self.lease_of(agent).is_some_and(|lease| lease.intent == intent)
        {
            self.member_mut(agent, now).retrying = Some(intent);
        }
        // What supersedes it carries on the work, under the same lease.
        if code != Some(Code::Superseded) {
            let is_to_mend =
                matches!(&outcome.verdict, Verdict::Returned(reason) if !reason.code.is_blameless());
            self.give_verdict(&proposal, proposal.keeps_lease && is_to_mend, now);
        }

        let region = proposal.region(&self.policy);
        let paths = proposal.patch.writes.iter().map(|write| &write.path);
        let mut events = Vec::from_iter(
            self.settle_intent(&proposal, &outcome.verdict, landing, now).into_iter().chain(sampled),
        );
        match (landing, &outcome.verdict, code) {
            (Some(landing), ..) => {
                self.landed(outcome, landing, region, now);
                self.lessons.landed(&proposal, landing);
                if let Some((upstream, join)) = self.upstream.as_mut().zip(proposal.joins.as_ref()) {
                    upstream.joined(&join.inbound, landing.position);
                }
                if let Some(recipe) = proposal.recipe.clone() {
                    let at = TrunkPoint { commit: landing.commit.1, position: landing.position };
                    push_bounded(&mut self.recipes, LandedRecipe { at, recipe }, limits::RECIPES_KEPT);
                }
                events.extend(self.megafile_alarm(&landing.grown, now));
            }
            (_, _, None) => {}
            (_, _, Some(code)) if code.is_blameless() => {}
            (_, verdict, Some(code)) => {
                self.field.mark_failure(paths, matches!(verdict, Verdict::Rejected(_)), now);
                if matches!(code, Code::StaleRead | Code::Conflict | Code::PathConflict) {
                    self.field.count_stale_return(&region, now);
                }
            }
        }
        events
    }

    fn landed(&mut self, outcome: &Arc<Outcome>, landing: &Landing, region: RepoPath, now: Timestamp) {
        if let Some(trunk) = &mut self.trunk {
            trunk.advance(TrunkPoint { commit: landing.commit.1, position: landing.position });
        }
        self.latest_landings.push_front(outcome.clone());
        self.latest_landings.truncate(limits::LATEST_LANDINGS);
        self.field.mark_landing(&landing.paths, landing.position, now);
        self.field.count_landing(&region, now);
        for growth in &landing.grown {
            self.field.watch_growth(growth, &outcome.agent, self.policy.field.megafile_writers as usize, now);
        }
        if let Some(member) = self.members.get_mut(&outcome.agent) {
            Arc::make_mut(member).gain_experience(region);
        }
    }

    /// Reopens the intent of a decided proposal, or returns the event that does something else with it.
    fn settle_intent(
        &mut self,
        proposal: &Proposal,
        verdict: &Verdict,
        landing: Option<&Landing>,
        now: Timestamp,
    ) -> Option<Event> {
        let live = self
            .intents
            .live
            .get_mut(&proposal.intent.id)
            .filter(|live| live.progress == Progress::Proposed(proposal.id))?;
        let (intent, agent) = (live.intent.clone(), proposal.agent.clone());
        let is_repair = intent.declared_by == Origin::Repair;
        if let Some(landing) = landing.filter(|_| is_repair) {
            self.set_progress(intent.id, Progress::Landed(landing.position));
            return None;
        }
        // An empty change has passed no review, so it cannot be what finishes an intent.
        if !is_repair
            && (verdict.commit().is_some() || (verdict.is_absorbed() && !proposal.patch.writes.is_empty()))
        {
            let ending = Ending::Done { proposal: proposal.id, agent, commit: verdict.commit() };
            return Some(Event::Finished(Arc::new(Finished { intent, ending })));
        }
        if let Verdict::Rejected(reason) = verdict {
            let text = format!("{} was rejected by {}", proposal.id, reason.message);
            return Some(Event::Reported {
                intent: intent.id,
                report: Arc::new(Report { kind: ReportKind::Rejection, by: agent, text, at: now }),
            });
        }
        if verdict.reason().is_none_or(|reason| !reason.code.is_blameless()) {
            (live.returns, live.returned) = (live.returns + 1, Some(proposal.id));
        }
        let holder = self.field.holder_of(intent.id).cloned();
        self.set_progress(intent.id, holder.map_or(Progress::Open, Progress::Held));
        None
    }

    fn member_mut(&mut self, agent: &AgentName, now: Timestamp) -> &mut Member {
        let member = Arc::make_mut(self.members.entry(agent.clone()).or_default());
        member.active_at = now;
        member
    }
}
