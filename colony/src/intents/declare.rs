//! Declaring intents: all of a request, or none of it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use config::limits;
use foldhash::HashMap;
use jiff::Timestamp;

use super::twins::Twins;
use super::{Amendment, Draft, Ending, Intent, Origin, Past, Report, ReportKind};
use crate::{AgentName, Colony, Event, IntentId, Problem, ProblemKind};

pub struct Declaration {
    pub by: AgentName,
    /// Whether an agent declares these rather than a person, so that the gates apply.
    pub is_by_agent: bool,
    /// Each with how to name it in a refusal, such as `line 7`.
    pub drafts: Vec<(Option<String>, Draft)>,
    /// Whether to declare a twin of an unfinished intent all the same.
    pub is_forced: bool,
}

/// What became of one draft.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Declared {
    New(IntentId),
    /// It says in other words what this one says.
    Twin(IntentId),
    /// Its agent declared this very one a short while ago.
    Replayed(IntentId),
}

impl Declared {
    pub fn id(self) -> IntentId {
        let (Self::New(id) | Self::Twin(id) | Self::Replayed(id)) = self;
        id
    }
}

impl Colony {
    pub fn declare(
        &self,
        declaration: Declaration,
        past: &Past,
        now: Timestamp,
    ) -> Result<(Vec<Declared>, Vec<Event>), Problem> {
        let Declaration { by, is_by_agent, drafts, is_forced } = declaration;
        if self.intents.live.len() + drafts.len() > limits::LIVE_INTENTS {
            let message = format!("a colony holds at most {} unfinished intents", limits::LIVE_INTENTS);
            return Err(
                Problem::new(ProblemKind::TooLarge, message).then("let some finish, or withdraw some")
            );
        }
        let mut batch = Batch {
            colony: self,
            past,
            new: BTreeMap::new(),
            twins: Twins::default(),
            keys: HashMap::default(),
        };
        let at = |place: &Option<String>, problem: Problem| {
            place.iter().fold(problem, |problem, place| problem.about(place))
        };
        let mut declared = Vec::with_capacity(drafts.len());
        for (place, draft) in &drafts {
            declared.push(batch.add(draft, &by, is_forced, now).map_err(|problem| at(place, problem))?);
        }
        // Only now are all keys known.
        for ((place, draft), declared) in drafts.iter().zip(&declared) {
            if let Declared::New(id) = declared {
                batch.link(*id, draft, is_by_agent.then_some(&by)).map_err(|problem| at(place, problem))?;
            }
        }
        let links = |id| batch.new.get(&id).map(|intent| &intent.after[..]);
        if let Some(id) = find_cycle(batch.new.keys().copied(), links) {
            let position = declared.iter().position(|declared| declared.id() == id).unwrap_or(0);
            return Err(at(
                &drafts[position].0,
                Problem::validation("after: this comes, in the end, after itself").then("break the cycle"),
            ));
        }

        let intents: Vec<_> = batch.new.into_values().map(Arc::new).collect();
        let reports: Vec<_> = intents
            .iter()
            .enumerate()
            .filter_map(|(earlier, intent)| self.gate(intent, earlier, now))
            .collect();
        Ok((
            declared,
            (!intents.is_empty()).then(|| Event::Declared(intents)).into_iter().chain(reports).collect(),
        ))
    }

    /// Holds an agent's intent for a person, if it ends a long chain or is one too many this hour.
    fn gate(&self, intent: &Intent, earlier_in_batch: usize, now: Timestamp) -> Option<Event> {
        let (Origin::Agent { name, depth, .. }, policy) = (&intent.declared_by, &self.policy.intents) else {
            return None;
        };
        let this_hour = earlier_in_batch
            + self
                .member(name)
                .map_or(0, |member| member.declared_within(Duration::from_hours(1), now).count());
        let text = if *depth > policy.chain_depth {
            format!("it ends a chain of {depth} intents that agents have declared")
        } else if this_hour >= policy.fanout as usize {
            format!("{name} has declared more than {} intents in an hour", policy.fanout)
        } else {
            return None;
        };
        let report = Arc::new(Report { kind: ReportKind::Chain, by: name.clone(), text, at: now });
        policy.gates.then_some(Event::Reported { intent: intent.id, report })
    }

    /// Checks that `id` is an intent that can be come after.
    pub(super) fn check_dependency(&self, id: IntentId, past: &Past) -> Result<(), Problem> {
        let is_done = past.get(&id).is_some_and(|finished| matches!(finished.ending, Ending::Done { .. }));
        if is_done {
            Ok(())
        } else {
            self.live_intent(id, past).map(drop).map_err(|problem| problem.about("after"))
        }
    }
}

struct Batch<'a> {
    colony: &'a Colony,
    past: &'a Past,
    new: BTreeMap<IntentId, Intent>,
    twins: Twins,
    keys: HashMap<&'a str, IntentId>,
}

impl<'a> Batch<'a> {
    fn add(
        &mut self,
        draft: &'a Draft,
        by: &AgentName,
        is_forced: bool,
        now: Timestamp,
    ) -> Result<Declared, Problem> {
        let blank =
            Intent::blank(self.colony.intents.upcoming_id(self.new.len()), Origin::Person(by.clone()), now);
        let mut intent = blank.amended(Amendment {
            title: Some(draft.title.clone()),
            why: draft.why.clone(),
            footprint: Some(draft.footprint.clone()),
            acceptance: Some(draft.acceptance.clone()),
            priority: draft.priority,
            after: None,
        })?;
        if let Some(count) = draft.contest {
            if !(2..=limits::CONTEST_PLACES).contains(&count) {
                return Err(Problem::validation(format!(
                    "contest runs from 2 to {}",
                    limits::CONTEST_PLACES
                )));
            }
            let place = |at| self.colony.intents.upcoming_id(self.new.len() + usize::from(at));
            intent.places = (0..count).map(place).collect();
        }
        let twin = || {
            let known = self
                .colony
                .intents
                .twins
                .find(&intent, |id| self.colony.intent(id).map(|live| &*live.intent));
            // The same work after something else is another need.
            let comes_after = |twin: &IntentId, name: &String| {
                let id = self.keys.get(name.as_str()).copied().or_else(|| name.parse().ok());
                // A key of a later line is not known yet.
                self.colony.intent(*twin).is_some_and(|twin| {
                    twin.intent.after.iter().any(|known| id.is_none_or(|id| id == *known))
                })
            };
            let twin = known.or_else(|| self.twins.find(&intent, |id| self.new.get(&id)));
            twin.filter(|twin| draft.after.iter().all(|name| comes_after(twin, name)))
        };
        let is_repeated = |id: &IntentId| {
            let earlier = self
                .colony
                .intent(*id)
                .map(|live| &live.intent)
                .or(self.past.get(id).map(|finished| &finished.intent));
            earlier.is_some_and(|earlier| earlier.words() == intent.words())
        };
        let replayed = self
            .colony
            .member(by)
            .and_then(|member| member.declared_within(limits::DECLARE_REPLAY, now).find(is_repeated));
        let declared = match (replayed, (self.colony.policy.intents.twins && !is_forced).then(twin).flatten())
        {
            (Some(id), _) => Declared::Replayed(id),
            (None, Some(id)) => Declared::Twin(id),
            (None, None) => Declared::New(intent.id),
        };
        if let Some(key) = &draft.key
            && (key.parse::<IntentId>().is_ok() || self.keys.insert(key, declared.id()).is_some())
        {
            return Err(Problem::validation(format!("key: {key:?} is used twice, or looks like an id"))
                .then("choose another"));
        }
        if let Declared::New(_) = declared {
            self.twins.insert(&intent);
            self.insert(intent);
        }
        Ok(declared)
    }

    fn insert(&mut self, intent: Intent) {
        self.new.extend(intent.places.iter().map(|place| (*place, Intent { id: *place, ..intent.clone() })));
        self.new.insert(intent.id, intent);
    }

    /// Fills in what depends on other intents.
    fn link(&mut self, id: IntentId, draft: &Draft, agent: Option<&AgentName>) -> Result<(), Problem> {
        let mut after = Vec::new();
        for name in &draft.after {
            after.push(match self.keys.get(name.as_str()) {
                Some(id) => *id,
                None => {
                    let id = name.parse().map_err(|problem: Problem| {
                        problem
                            .about("after")
                            .then("give an id, or the key of another intent that is added with this one")
                    })?;
                    self.colony.check_dependency(id, self.past).map(|()| id)?
                }
            });
        }
        let find = |name: &String| {
            let id = self.keys.get(name.as_str()).copied().map_or_else(|| name.parse(), Ok)?;
            let finished = self.past.get(&id).map(|finished| &*finished.intent);
            self.new
                .get(&id)
                .or(finished)
                .map_or_else(|| self.colony.live_intent(id, self.past).map(|live| &*live.intent), Ok)
        };
        let parent =
            draft.parent.as_ref().map(find).transpose().map_err(|problem| problem.about("parent"))?;

        let mut intent =
            self.new[&id].clone().amended(Amendment { after: Some(after), ..Amendment::default() })?;
        intent.parent = parent.map(|parent| parent.id);
        if let Some(name) = agent {
            let member = self.colony.member(name);
            // What the agent last worked on counts whatever it names as the parent, or a chain could hide.
            let depth = parent
                .map_or(0, |parent| parent.declared_by.depth())
                .max(member.map_or(0, |member| member.chain_depth));
            intent.declared_by = Origin::Agent {
                name: name.clone(),
                model: member.and_then(|member| member.model.clone()),
                depth: depth + 1,
            };
            let held = member
                .and_then(|member| member.lease.as_ref())
                .and_then(|lease| self.colony.intent(lease.intent));
            intent.parent = intent.parent.or(held.map(|live| live.intent.id));
            // An agent can pass on the priority of the work that it holds, and can raise none.
            intent.priority = intent
                .priority
                .min(held.map_or(0, |live| live.intent.priority).max(limits::DEFAULT_PRIORITY));
        }
        self.insert(intent);
        Ok(())
    }
}

impl Intent {
    /// What it asks for.
    fn words(&self) -> (&str, &str, &[crate::Area], &[String]) {
        (&self.title, &self.why, &self.footprint, &self.acceptance)
    }

    pub(crate) fn blank(id: IntentId, declared_by: Origin, declared_at: Timestamp) -> Self {
        Self {
            id,
            title: String::new(),
            why: String::new(),
            footprint: Vec::new(),
            acceptance: Vec::new(),
            priority: limits::DEFAULT_PRIORITY,
            parent: None,
            after: Vec::new(),
            places: Vec::new(),
            declared_by,
            declared_at,
        }
    }
}

/// An intent on a cycle that one of `starts` leads to. `links` gives each intent's dependencies.
pub(super) fn find_cycle<'a>(
    starts: impl IntoIterator<Item = IntentId>,
    links: impl Fn(IntentId) -> Option<&'a [IntentId]>,
) -> Option<IntentId> {
    let mut is_on_path = HashMap::default();
    let mut steps: Vec<_> = starts.into_iter().map(|id| (id, true)).collect();
    while let Some((id, is_entering)) = steps.pop() {
        match (is_entering, is_on_path.get(&id)) {
            (true, Some(true)) => return Some(id),
            (true, Some(false)) => continue,
            (true, None) => {
                steps.push((id, false));
                steps.extend(links(id).unwrap_or_default().iter().map(|next| (*next, true)));
            }
            (false, _) => {}
        }
        is_on_path.insert(id, is_entering);
    }
    None
}
