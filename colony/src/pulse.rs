//! How fast a colony has been landing work lately.

use std::collections::VecDeque;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::members::push_bounded;
use crate::{Tally, Verdict};

const MINUTES: usize = 60;
const WAITS: usize = 256;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Pulse {
    /// By minutes since 1970.
    minutes: VecDeque<(i64, Tally)>,
    /// How many milliseconds the latest landings took from their proposals.
    waits: VecDeque<u64>,
}

impl Pulse {
    pub(crate) fn count(&mut self, verdict: &Verdict, proposed_at: Timestamp, now: Timestamp) {
        if self.minutes.back().is_none_or(|(last, _)| *last != minute(now)) {
            push_bounded(&mut self.minutes, (minute(now), Tally::default()), MINUTES);
        }
        self.minutes.back_mut().into_iter().for_each(|(_, tally)| tally.count(verdict));
        if verdict.commit().is_some() {
            push_bounded(
                &mut self.waits,
                now.duration_since(proposed_at).as_millis().try_into().unwrap_or(0),
                WAITS,
            );
        }
    }

    /// A minute each, up to this one.
    pub fn last_hour(&self, now: Timestamp) -> Vec<Tally> {
        let tally = |ago| {
            self.minutes.iter().find(|(at, _)| *at == minute(now) - ago as i64).map(|(_, tally)| *tally)
        };
        (0..MINUTES).rev().map(|ago| tally(ago).unwrap_or_default()).collect()
    }

    /// The time within which `percent` of the latest landings have landed.
    pub fn time_to_land(&self, percent: usize) -> Option<Duration> {
        let mut waits = Vec::from(self.waits.clone());
        waits.sort_unstable();
        waits.get(waits.len() * percent / 100).copied().map(Duration::from_millis)
    }
}

fn minute(at: Timestamp) -> i64 {
    at.as_second().div_euclid(60)
}
