//! What a colony keeps for each agent: its lease, its base, what it has read, and its news.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use config::limits;
use githost::{ObjectId, RepoPath};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AgentName, Colony, Event, IntentId, Problem, ProblemKind, ProposalId, TrunkPoint, text};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Member {
    pub model: Option<String>,
    pub lease: Option<Lease>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) observed: Option<Box<Observed>>,
    /// The intent that it last held, and how it came to part with it, until it next takes or releases.
    pub former: Option<(IntentId, Parting)>,
    /// The intent of a change that has just come back, which a retry serves.
    pub(crate) retrying: Option<IntentId>,
    /// The intents that it has taken most lately, each with the revision that it saw.
    pub(crate) taken: VecDeque<(IntentId, u32)>,
    /// The heads of its latest withdrawn changes, each with the intent that it served.
    pub(crate) withdrawn: VecDeque<(ObjectId, IntentId)>,
    /// The commit at which it reads.
    pub pin: Option<TrunkPoint>,
    pub reads: BTreeMap<RepoPath, Seen>,
    /// A digest of its last `propose` call, until it next takes, reads or checks out.
    pub last_call: Option<(u64, ProposalId)>,
    /// Oldest first, each with its number.
    pub news: VecDeque<(u64, News)>,
    /// The intents that it has declared most lately, and when.
    pub(crate) declared: VecDeque<(IntentId, Timestamp)>,
    /// The chain depth of the intent that it last took.
    pub(crate) chain_depth: u32,
    /// How often it has landed in each of the regions where it did so last.
    pub(crate) experience: VecDeque<(RepoPath, u32)>,
    pub active_at: Timestamp,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Lease {
    pub intent: IntentId,
    /// Differs for each lease of the colony, so that a token can name one.
    pub serial: u64,
    pub since: Timestamp,
    /// Files that usually change with the intent's, and how usually, in percent.
    pub near: Vec<(RepoPath, u8)>,
    /// Files that import the intent's, or that they import.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub linked: Vec<RepoPath>,
}

/// The model calls that the host has made for an agent since it took its intent.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Observed {
    pub intent: IntentId,
    /// The last one called.
    pub model: String,
    pub bill: models::Bill,
}

impl Observed {
    pub fn usage(&self) -> notes::Usage {
        notes::Usage {
            usd: Some(self.bill.usd.into()),
            calls: Some(self.bill.calls),
            input_tokens: Some(self.bill.input_tokens),
            output_tokens: Some(self.bill.output_tokens),
        }
    }
}

/// What an agent found at a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seen {
    pub id: Option<ObjectId>,
    /// Unless it has seen the whole file, the first line that it has not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unread_from: Option<u32>,
}

/// How a lease ends, other than by a verdict.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Parting {
    Released,
    Escalated,
    Silent,
    Amended,
    Withdrawn,
}

impl Parting {
    /// Whether it was not the agent's own choice.
    pub fn is_imposed(self) -> bool {
        !matches!(self, Self::Released | Self::Escalated)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum News {
    /// A proposal of its own was decided, or began to wait.
    Verdict(ProposalId),
    Lost(IntentId, Parting),
}

impl Member {
    /// The intents that it has declared in the last `span`, newest first.
    pub fn declared_within(&self, span: Duration, now: Timestamp) -> impl Iterator<Item = IntentId> {
        self.declared
            .iter()
            .rev()
            .filter(move |(_, at)| now.duration_since(*at).unsigned_abs() < span)
            .map(|(id, _)| *id)
    }

    pub(crate) fn tell(&mut self, news: News) {
        let number = self.news.back().map_or(1, |(last, _)| last + 1);
        push_bounded(&mut self.news, (number, news), limits::NEWS_ITEMS);
    }

    pub(crate) fn landings_in(&self, region: &RepoPath) -> u32 {
        self.experience.iter().find(|(known, _)| known == region).map_or(0, |(_, count)| *count)
    }

    pub(crate) fn gain_experience(&mut self, region: RepoPath) {
        const REGIONS: usize = 8;
        let count = self.landings_in(&region).saturating_add(1);
        self.experience.retain(|(known, _)| *known != region);
        push_bounded(&mut self.experience, (region, count), REGIONS);
    }
}

pub(crate) fn push_bounded<T>(items: &mut VecDeque<T>, item: T, limit: usize) {
    if items.len() >= limit {
        items.pop_front();
    }
    items.push_back(item);
}

impl Colony {
    pub fn member(&self, name: &AgentName) -> Option<&Member> {
        self.members.get(name).map(|member| &**member)
    }

    pub fn members(&self) -> impl Iterator<Item = (&AgentName, &Member)> {
        self.members.iter().map(|(name, member)| (name, &**member))
    }

    pub fn lease_of(&self, name: &AgentName) -> Option<&Lease> {
        self.member(name)?.lease.as_ref()
    }

    /// Makes a further agent, `<parent>.<name>`, with a number added if that name is taken.
    pub fn join(
        &self,
        parent: &AgentName,
        name: Option<&str>,
        model: Option<&str>,
        now: Timestamp,
    ) -> Result<(AgentName, Vec<Event>), Problem> {
        let is_idle = |member: &Member| {
            member.lease.is_none()
                && now.duration_since(member.active_at).unsigned_abs() > limits::AGENT_MEMORY
        };
        // Looking for idle agents only now and then keeps a join cheap.
        let members = self
            .members
            .iter()
            .take_while(|_| self.joins.is_multiple_of(256) || self.members.len() >= limits::AGENTS);
        let idle: Vec<_> =
            members.filter(|(_, member)| is_idle(member)).map(|(name, _)| name.clone()).collect();
        if self.members.len() - idle.len() >= limits::AGENTS {
            let message = format!("a colony has at most {} agents", limits::AGENTS);
            return Err(Problem::new(ProblemKind::TooLarge, message)
                .then("call join with a resumeKey to act as an earlier one"));
        }
        let mut agent = parent.child(name.unwrap_or("agent"))?;
        let mut number = self.joins;
        while self.members.contains_key(&agent) || (name.is_none() && number == self.joins) {
            number += 1;
            agent = parent.child(&format!("{}-{number}", name.unwrap_or("agent")))?;
        }
        let joined = Event::Joined { agent: agent.clone(), model: model.map(text::line) };
        Ok((agent, (!idle.is_empty()).then_some(Event::Forgot(idle)).into_iter().chain([joined]).collect()))
    }

    /// Where `agent` reads, and the event that pins it there if it is not pinned yet.
    pub fn base_of(&self, agent: &AgentName) -> Result<(TrunkPoint, Option<Event>), Problem> {
        match self.member(agent).and_then(|member| member.pin) {
            Some(pin) => Ok((pin, None)),
            None => self
                .tip()
                .map(|base| (base, Some(Event::Pinned { agent: agent.clone(), base, is_checkout: false }))),
        }
    }

    /// Adds to an agent's read set whatever of `seen` it does not hold yet.
    pub fn read(&self, agent: &AgentName, mut seen: Vec<(RepoPath, Seen)>) -> Result<Option<Event>, Problem> {
        let known = |path: &RepoPath| self.member(agent).and_then(|member| member.reads.get(path));
        seen.retain(|(path, seen)| known(path) != Some(seen));
        let count = self.member(agent).map_or(0, |member| member.reads.len());
        if count + seen.iter().filter(|(path, _)| known(path).is_none()).count() > limits::PROPOSAL_READS {
            let message = format!("a read set holds at most {} paths", limits::PROPOSAL_READS);
            return Err(
                Problem::new(ProblemKind::TooLarge, message).then("call propose, or release to start afresh")
            );
        }
        Ok((!seen.is_empty()).then(|| Event::Read { agent: agent.clone(), seen }))
    }

    /// Gives back an agent's intent, and drops its base and read set.
    pub fn release(&self, agent: &AgentName) -> Option<Event> {
        let member = self.member(agent)?;
        let is_stopped =
            member.retrying.is_some() || member.former.is_some_and(|(_, parting)| parting.is_imposed());
        (member.lease.is_some() || member.pin.is_some() || is_stopped)
            .then(|| Event::Released { agent: agent.clone(), parting: Parting::Released })
    }
}
