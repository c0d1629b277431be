//! Finds work that has stopped moving, and says what to do about it.

use config::limits;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Colony, ColonyName, Live, Progress, Stage};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Stuck {
    pub kind: StuckKind,
    /// The intent's or the proposal's id.
    pub id: String,
    pub message: String,
    /// What a person can do.
    pub next: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StuckKind {
    Reported,
    HeldIdle,
    Returning,
    AwaitsReview,
    /// It is the repair of a trunk that stays red.
    Red,
}

impl Colony {
    /// `name` is this colony's, for the commands that it suggests.
    pub fn stuck<'a>(&'a self, name: &'a ColonyName, now: Timestamp) -> impl Iterator<Item = Stuck> {
        let minutes = move |since| now.duration_since(since).as_mins();
        let limit = i64::from(self.policy.intents.stuck_minutes);
        let intents = self
            .intents
            .live
            .values()
            .filter(|live| !live.intent.is_copy() && !self.is_still_raced(live))
            .filter_map(move |Live { intent, progress, returns, .. }| {
                let (id, held) = (
                    intent.id,
                    if let Progress::Held(agent) = progress {
                        Some(agent).zip(self.lease_of(agent))
                    } else {
                        None
                    },
                );
                let amend = || {
                    format!("make it smaller or clearer with `ft intent amend {name} {id}`, or withdraw it")
                };
                let (kind, message, next) = match (progress, held) {
                    (Progress::Reported(report), _) => (
                        StuckKind::Reported,
                        format!("waits for a person ({}: {})", report.by, report.text),
                        format!(
                            "amend or withdraw it, or offer it again with `ft intent dismiss {name} {id}`"
                        ),
                    ),
                    (_, Some((agent, lease))) if minutes(lease.since) >= limit => (
                        StuckKind::HeldIdle,
                        format!(
                            "has been held by {agent} for {} minutes with no change",
                            minutes(lease.since)
                        ),
                        amend(),
                    ),
                    _ if let Some(red) = self
                        .testing
                        .red
                        .as_ref()
                        .filter(|red| red.repair == id && minutes(red.since) >= limit) =>
                    {
                        (
                            StuckKind::Red,
                            format!(
                                "has not mended trunk, which has been red for {} minutes",
                                minutes(red.since)
                            ),
                            format!("see `ft tests {name}` for what to revert"),
                        )
                    }
                    _ if *returns >= limits::STUCK_RETURNS => {
                        (StuckKind::Returning, format!("has come back {returns} times"), amend())
                    }
                    _ => return None,
                };
                Some(Stuck {
                    kind,
                    id: id.to_string(),
                    message: format!("{:?} {message}", intent.title),
                    next,
                })
            });
        let waiting = self
            .undecided()
            .filter(|open| matches!(open.stage, Stage::Waiting(_)))
            .map(|open| &open.proposal);
        intents.chain(waiting.filter(move |proposal| minutes(proposal.at) >= limit).map(move |proposal| {
            Stuck {
                kind: StuckKind::AwaitsReview,
                id: proposal.id.to_string(),
                message: format!(
                    "{:?} has waited {} minutes for a person",
                    proposal.intent.title,
                    minutes(proposal.at)
                ),
                next: format!("read it with `ft review {name} --show {}`", proposal.id),
            }
        }))
    }
}
