//! A colony's live state.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use config::{Policy, PolicyChange};
use githost::{ObjectId, RefName};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::field::Field;
use crate::intents::Intents;
use crate::lessons::Lessons;
use crate::proposals::Proposals;
use crate::rules::Rules;
use crate::{
    AgentName, Caller, Event, LandedRecipe, Member, Module, ModuleKind, Outcome, Oversight, Problem, Right,
    Testing, Trunk, TrunkPoint, Verdict,
};

/// Holds only what is still open, so its size does not grow with history.
///
/// One that has been read from storage needs [`Self::restore`].
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Colony {
    pub trunk_ref: RefName,
    /// `None` until an owner seeds it.
    pub trunk: Option<Trunk>,
    pub policy: Arc<Policy>,
    /// While paused, proposals are taken and reviewed, and none lands.
    pub is_paused: bool,
    pub tally: Tally,
    pub pulse: crate::Pulse,
    /// Newest first.
    pub latest_landings: VecDeque<Arc<Outcome>>,
    /// The latest, oldest first.
    pub(crate) recipes: VecDeque<LandedRecipe>,
    pub testing: Testing,
    pub oversight: Oversight,
    pub upstream: Option<crate::Upstream>,
    pub(crate) modules: BTreeMap<String, Arc<Module>>,
    pub(crate) rules: Rules,
    pub(crate) lessons: Lessons,
    pub(crate) proposals: Proposals,
    pub(crate) intents: Intents,
    pub(crate) members: BTreeMap<AgentName, Arc<Member>>,
    pub(crate) field: Field,
    /// How many joins and leases there have been.
    pub(crate) joins: u64,
    pub(crate) leases: u64,
}

/// How many proposals have ended in each way.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tally {
    pub landed: u64,
    pub closed: u64,
    pub returned: u64,
    pub rejected: u64,
}

impl Default for Colony {
    fn default() -> Self {
        Self {
            trunk_ref: RefName::branch("main").expect("this is a valid name"),
            trunk: None,
            policy: Arc::default(),
            is_paused: false,
            tally: Tally::default(),
            pulse: crate::Pulse::default(),
            latest_landings: VecDeque::new(),
            recipes: VecDeque::new(),
            testing: Testing::default(),
            oversight: Oversight::default(),
            upstream: None,
            modules: BTreeMap::new(),
            rules: Rules::default(),
            lessons: Lessons::default(),
            proposals: Proposals::default(),
            intents: Intents::default(),
            members: BTreeMap::new(),
            field: Field::default(),
            joins: 0,
            leases: 0,
        }
    }
}

impl Colony {
    /// A copy of just what is stored, which is much quicker to make than a clone.
    pub fn durable(&self) -> Self {
        Self {
            trunk_ref: self.trunk_ref.clone(),
            trunk: self.trunk.clone(),
            policy: self.policy.clone(),
            pulse: self.pulse.clone(),
            latest_landings: self.latest_landings.clone(),
            recipes: self.recipes.clone(),
            testing: self.testing.clone(),
            oversight: self.oversight.clone(),
            upstream: self.upstream.clone(),
            modules: self.modules.clone(),
            rules: self.rules.clone(),
            lessons: self.lessons.clone(),
            proposals: self.proposals.durable(),
            intents: self.intents.durable(),
            members: self.members.clone(),
            field: self.field.durable(),
            ..*self
        }
    }

    pub fn tip(&self) -> Result<TrunkPoint, Problem> {
        let unborn =
            || Problem::conflict("this colony has no commits yet").then("ask an owner to push the first");
        self.trunk.as_ref().map(|trunk| trunk.tip).ok_or_else(unborn)
    }

    /// Names the trunk and sets the policy of a colony that has no history yet.
    pub fn found(&self, trunk: RefName, change: &PolicyChange) -> Result<Event, Problem> {
        if self.trunk.is_some() {
            return Err(Problem::conflict("this colony already has history").then("choose another name"));
        }
        Ok(Event::Founded { trunk, policy: Arc::new(self.policy.changed(change)?) })
    }

    pub fn seed(&self, caller: &Caller, tip: ObjectId, older: Vec<ObjectId>) -> Result<Event, Problem> {
        match self.tip() {
            Ok(_) => {
                Err(Problem::conflict("trunk has just been seeded by someone else")
                    .then("fetch, and push again"))
            }
            Err(unborn) if !caller.role.has(Right::Manage) => Err(unborn),
            Err(_) => Ok(Event::Seeded { tip, older, by: caller.name.clone() }),
        }
    }

    pub fn change_policy(&self, caller: &Caller, change: &PolicyChange) -> Result<Option<Event>, Problem> {
        caller.require(Right::Manage)?;
        let policy = Arc::new(self.policy.changed(change)?);
        if !policy.tests.module.is_empty() {
            self.module(&policy.tests.module, Some(ModuleKind::Test))
                .map_err(|problem| problem.about("tests.module"))?;
        }
        if policy.tests.mounts.iter().any(|mount| !self.policy.tests.mounts.contains(mount))
            && caller.name != AgentName::admin()
        {
            return Err(Problem::forbidden(
                "tests.mounts shows the server's own files, so only the admin token adds to it",
            ));
        }
        Ok((policy != self.policy).then(|| Event::PolicyChanged { policy, by: caller.name.clone() }))
    }

    pub fn set_paused(&self, caller: &Caller, is_paused: bool) -> Result<Option<Event>, Problem> {
        caller.require(Right::Manage)?;
        let by = caller.name.clone();
        Ok((is_paused != self.is_paused).then_some(if is_paused {
            Event::Paused { by }
        } else {
            Event::Resumed { by }
        }))
    }
}

impl Tally {
    pub(crate) fn count(&mut self, verdict: &Verdict) {
        match verdict {
            Verdict::Landed(_) => self.landed += 1,
            Verdict::Closed => self.closed += 1,
            Verdict::Returned(_) => self.returned += 1,
            Verdict::Rejected(_) => self.rejected += 1,
            Verdict::Waiting(_) | Verdict::Pending => {}
        }
    }
}
