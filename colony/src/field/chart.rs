//! The field as marks to draw: as it is, or as a stretch of the event log has left it.

use std::collections::BTreeMap;
use std::sync::Arc;

use githost::RepoPath;
use jiff::Timestamp;

use super::marks::{self, Fading};
use crate::{Area, Colony, Event, Intent, IntentId, MarkView, Record, Verdict};

#[derive(Debug, Clone, PartialEq)]
pub struct Mark {
    pub kind: MarkKind,
    /// A file, or the folder that holds all of a glob.
    pub path: RepoPath,
    pub strength: f64,
    /// A claim's agent, or a need's title.
    pub label: String,
}

/// The most pressing last.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum MarkKind {
    Trail,
    Failure,
    Danger,
    Need,
    Claim,
}

impl Colony {
    /// The `limit` strongest of each kind within `area`.
    pub fn chart(&self, area: &Area, limit: usize, now: Timestamp) -> Vec<Mark> {
        let sensed = self.sense(area, limit, now);
        let fading = [
            (MarkKind::Trail, sensed.trails),
            (MarkKind::Failure, sensed.failures),
            (MarkKind::Danger, sensed.dangers),
        ];
        let fading = fading.into_iter().flat_map(|(kind, marks)| {
            marks.into_iter().map(move |MarkView { path, strength }| Mark {
                kind,
                path,
                strength,
                label: String::new(),
            })
        });
        let needs = sensed.needs.iter().flat_map(|it| on(&it.footprint, MarkKind::Need, &it.title));
        let claims =
            sensed.claims.iter().flat_map(|it| on(&it.footprint, MarkKind::Claim, it.agent.as_str()));
        fading.chain(needs).chain(claims).collect()
    }
}

/// The marks that `records` leave at their last moment. `earlier` finds an intent that was declared before them.
pub fn replay(records: &[Record], earlier: impl Fn(IntentId) -> Option<Arc<Intent>>) -> Vec<Mark> {
    let (mut intents, mut holders, mut writes) = (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
    let mut fading = BTreeMap::<(MarkKind, &RepoPath), Fading>::new();
    for Record { at, event } in records {
        match event {
            Event::Declared(declared) => {
                intents.extend(declared.iter().map(|intent| (intent.id, Some(intent.clone()))))
            }
            Event::Amended { intent, .. } => drop(intents.insert(intent.id, Some(intent.clone()))),
            Event::Took { agent, lease, .. } => {
                intents.entry(lease.intent).or_default();
                holders.insert(agent, lease.intent);
            }
            Event::Released { agent, .. } => drop(holders.remove(agent)),
            Event::Finished(finished) => drop(intents.remove(&finished.intent.id)),
            Event::Proposed(proposal) => drop(writes.insert(proposal.id, &proposal.patch.writes)),
            Event::Decided { outcome, landing, .. } => {
                holders.remove(&outcome.agent);
                let written = writes.remove(&outcome.proposal).into_iter().flatten().map(|write| &write.path);
                let (kind, paths): (_, Vec<_>) = match (&outcome.verdict, landing) {
                    (_, Some(landing)) => (MarkKind::Trail, landing.paths.iter().collect()),
                    (Verdict::Returned(reason), _) if !reason.code.is_blameless() => {
                        (MarkKind::Failure, written.collect())
                    }
                    (Verdict::Rejected(_), _) => (MarkKind::Danger, written.collect()),
                    _ => continue,
                };
                for path in paths.into_iter().take(marks::PER_CHANGE) {
                    fading.entry((kind, path)).or_default().add(kind.half_life(), *at);
                }
            }
            _ => {}
        }
    }
    let (now, holders) = (
        records.last().map(|last| last.at).unwrap_or_default(),
        BTreeMap::from_iter(holders.into_iter().map(|(agent, id)| (id, agent))),
    );
    let mut found = Vec::from_iter(fading.into_iter().map(|((kind, path), mark)| Mark {
        kind,
        path: path.clone(),
        strength: mark.at(kind.half_life(), now),
        label: String::new(),
    }));
    found.retain(|mark| mark.strength > marks::FAINT);
    for intent in intents.into_iter().filter_map(|(id, known)| known.or_else(|| earlier(id))) {
        let (kind, label) = holders
            .get(&intent.id)
            .map_or((MarkKind::Need, &*intent.title), |agent| (MarkKind::Claim, agent.as_str()));
        found.extend(on(&intent.footprint, kind, label));
    }
    found
}

fn on<'a>(footprint: &'a [Area], kind: MarkKind, label: &'a str) -> impl Iterator<Item = Mark> + 'a {
    footprint.iter().map(move |area| Mark {
        kind,
        path: area.root().clone(),
        strength: 1.0,
        label: label.into(),
    })
}

impl MarkKind {
    fn half_life(self) -> jiff::SignedDuration {
        match self {
            Self::Danger => marks::DANGER,
            Self::Failure => marks::FAILURE,
            _ => marks::TRAIL,
        }
    }
}
