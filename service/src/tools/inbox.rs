use std::time::Duration;

use colony::{Caller, News, Problem, ProposalId, Right};
use config::limits;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, timeout_at};

use super::heads_up::Lost;
use super::{Agent, Operation, waiting};
use crate::engine::Cycle;
use crate::ops::Standing;
use crate::runner::Awaited;

/// With proposalId, that proposal's verdict. Without, your news: verdicts, and intents that were taken
/// from you. Reading consumes nothing; pass the cursor that you got to see only what is newer.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Inbox {
    proposal_id: Option<ProposalId>,
    /// Seconds to wait for a verdict or for news, at most 45.
    wait: Option<f64>,
    #[serde(default)]
    cursor: u64,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Mail {
    Verdict(Standing),
    News {
        /// Oldest first.
        news: Vec<Item>,
        cursor: u64,
        /// Whether there is more after the cursor.
        more: bool,
    },
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Item {
    /// As it stands now. Ask by its id for the reason's detail.
    Verdict(Standing),
    Lost(Lost),
}

impl Operation for Inbox {
    const NAME: &str = "inbox";
    const RIGHT: Right = Right::Propose;
    const IS_READ_ONLY: bool = true;
    type Reply = Mail;

    async fn call(self, agent: &mut Agent) -> Result<Mail, Problem> {
        let wait = waiting(self.wait, Duration::ZERO)?;
        if let Some(id) = self.proposal_id {
            let awaited = agent.turn(move |cycle, watchers, caller| {
                let outcome = cycle.outcome(id)?;
                if outcome.verdict.commit().is_none() && !caller.sees_work_of(&outcome.agent) {
                    return Err(Problem::forbidden(format!("{id} is another agent's"))
                        .then("pass the resumeKey that you proposed with"));
                }
                Ok(Awaited::patient(outcome, cycle, watchers))
            });
            return Ok(Mail::Verdict(Standing::from(&awaited.await?.outcome(&agent.runner, wait).await?)));
        }
        let deadline = Instant::now() + wait;
        loop {
            let looked = agent.turn(move |cycle, watchers, caller| {
                Ok((news(cycle, caller, self.cursor)?, watchers.watch_news(&caller.name)))
            });
            let (mail, more) = looked.await?;
            if matches!(&mail, Mail::News { news, .. } if !news.is_empty())
                || timeout_at(deadline, more).await.is_err()
            {
                return Ok(mail);
            }
        }
    }
}

fn news(cycle: &Cycle<'_>, caller: &Caller, cursor: u64) -> Result<Mail, Problem> {
    let all = cycle.colony().member(&caller.name).map(|member| &member.news);
    // A cursor from beyond the end is from before the colony forgot this agent.
    let mut cursor = all.and_then(|all| all.back()).filter(|(last, _)| cursor <= *last).map_or(0, |_| cursor);
    let (mut newer, mut news) = (
        all.into_iter().flatten().filter({
            let from = cursor;
            move |(number, _)| *number > from
        }),
        Vec::new(),
    );
    for (number, item) in newer.by_ref().take(limits::TOOL_LIST_ITEMS) {
        cursor = *number;
        news.push(match *item {
            News::Lost(intent_id, because) => Item::Lost(Lost { intent_id, because }),
            News::Verdict(id) => {
                let mut standing = Standing::from(&cycle.outcome(id)?);
                standing.reason.iter_mut().for_each(|reason| reason.detail.clear());
                Item::Verdict(standing)
            }
        });
    }
    Ok(Mail::News { news, cursor, more: newer.next().is_some() })
}
