use colony::{Declaration, Declared, Draft, Problem, Right};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Agent, Operation};
use crate::ops::IntentView;

/// Declare follow-up work that lies outside your intent, for any agent to take. If the same need is
/// there already, you get that intent instead. Long chains of agent-declared intents, and many in an
/// hour, wait for a person.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Declare {
    /// What is wanted, in one line.
    title: String,
    why: Option<String>,
    /// Files, folders or globs that the work will write.
    #[serde(default)]
    footprint: Vec<String>,
    /// What must be true of a change that does it, a line each.
    #[serde(default)]
    acceptance: Vec<String>,
    /// From 0 to 10, and never above 3 or that of the intent which you hold.
    priority: Option<u8>,
    /// The intent that this follows from. The one that you hold if not given.
    parent: Option<String>,
    /// Intents that must be done first.
    #[serde(default)]
    after: Vec<String>,
    /// Declare it even if it looks like a twin.
    #[serde(default)]
    force: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Answer {
    intent: IntentView,
    /// Whether you had declared this very intent a short while ago.
    replayed: bool,
    /// Whether this is an earlier intent that says the same in other words.
    twin: bool,
}

impl Operation for Declare {
    const NAME: &str = "declare";
    const RIGHT: Right = Right::Propose;
    type Reply = Answer;

    async fn call(self, agent: &mut Agent) -> Result<Answer, Problem> {
        let Self { title, why, footprint, acceptance, priority, parent, after, force } = self;
        let drafts = vec![(
            None,
            Draft { title, why, footprint, acceptance, priority, parent, after, key: None, contest: None },
        )];
        let answer = agent.turn(move |cycle, _, caller| {
            let declared = cycle.declare(Declaration {
                by: caller.name.clone(),
                is_by_agent: true,
                drafts,
                is_forced: force,
            })?[0];
            let (replayed, twin) =
                (matches!(declared, Declared::Replayed(_)), matches!(declared, Declared::Twin(_)));
            Ok(Answer { intent: cycle.view_intent(declared.id())?, replayed, twin })
        });
        answer.await
    }
}
