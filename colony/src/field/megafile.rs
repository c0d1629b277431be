//! The megafile alarm: a large source file that grows fast while many agents write it is to be split.

use std::sync::Arc;

use config::limits;
use githost::RepoPath;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::Field;
use crate::{AgentName, Area, Colony, Event, Intent, Origin};

/// How long the growth of a file is followed, and by how much it must grow in that time.
const WINDOW: SignedDuration = SignedDuration::from_hours(1);
const GROWTH: f64 = 1.2;
/// Logs, lockfiles and data grow by nature, and splitting them helps nobody.
const SOURCE_EXTENSIONS: &str =
    "c cc cpp cs css dart ex go h hpp java js jsx kt mjs php py rb rs scala svelte swift ts tsx vue";

/// A landing's change to the size of a file, in bytes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Growth {
    pub path: RepoPath,
    pub before: u64,
    pub after: u64,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Watch {
    since: Timestamp,
    first_size: u64,
    writers: Vec<AgentName>,
}

impl Growth {
    /// Whether the size of a file at `path` is worth looking up.
    pub fn is_followed(path: &RepoPath) -> bool {
        let extension = path.file_name().rsplit(|byte| *byte == b'.').next().unwrap_or_default();
        SOURCE_EXTENSIONS.split(' ').any(|known| known.as_bytes() == extension)
    }
}

impl Field {
    pub fn watch_growth(&mut self, growth: &Growth, agent: &AgentName, most_writers: usize, now: Timestamp) {
        let watch = self.growths.entry(&growth.path);
        if now.duration_since(watch.since) > WINDOW {
            *watch = Watch { since: now, first_size: growth.before, writers: Vec::new() };
        }
        if watch.writers.len() < most_writers && !watch.writers.contains(agent) {
            watch.writers.push(agent.clone());
        }
    }

    /// Starts the watch on a file afresh, so that one spell of growth raises one alarm.
    pub fn forget_growth(&mut self, path: &RepoPath) {
        *self.growths.entry(path) = Watch::default();
    }
}

impl Colony {
    /// The intent to split a file, if the growth that has just landed sets off the alarm.
    pub(crate) fn megafile_alarm(&self, grown: &[Growth], now: Timestamp) -> Option<Event> {
        let policy = &self.policy.field;
        let is_held = |area: &Area| {
            self.field.holds.iter().any(|hold| self.intents.live[hold].intent.footprint.contains(area))
        };
        let alarms = grown.iter().filter_map(|Growth { path, after, .. }| {
            let (watch, area) = (self.field.growths.get(path)?, Area::from(path.clone()));
            let is_hot = *after >= policy.megafile_bytes && *after as f64 >= GROWTH * watch.first_size as f64;
            (is_hot && watch.writers.len() >= policy.megafile_writers as usize && !is_held(&area))
                .then_some((area, watch, after))
        });
        let intents = alarms.enumerate().map(|(number, (area, watch, size))| Intent {
            title: format!("Split {area} into smaller files"),
            why: format!(
                "It has grown from {} to {size} bytes within an hour, with {} or more agents writing it, so their changes will keep colliding.",
                watch.first_size,
                watch.writers.len()
            ),
            acceptance: vec![format!("{area} is at most half its present size"), "Behaviour is unchanged".into()],
            footprint: vec![area],
            priority: limits::TOP_PRIORITY,
            ..Intent::blank(self.intents.upcoming_id(number), Origin::Megafile, now)
        });
        Some(intents.map(Arc::new).collect::<Vec<_>>())
            .filter(|intents| !intents.is_empty())
            .map(Event::Declared)
    }
}
