//! Reading the field, which changes nothing.

use githost::RepoPath;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::marks::{self, Fading, Latest, Trail};
use crate::{AgentName, Area, Colony, IntentId, IntentStatus};

/// The strongest marks of each kind.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Sensed {
    /// How many intents are open there.
    pub open: usize,
    pub needs: Vec<NeedView>,
    pub claims: Vec<ClaimView>,
    /// Where changes have lately landed.
    pub trails: Vec<MarkView>,
    /// Where changes have lately gone back.
    pub failures: Vec<MarkView>,
    /// Where a person has lately rejected a change.
    pub dangers: Vec<MarkView>,
    /// Regions where work goes back because other work landed first.
    pub contended: Vec<RegionView>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NeedView {
    pub intent_id: IntentId,
    pub title: String,
    pub footprint: Vec<Area>,
    pub strength: f64,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClaimView {
    pub intent_id: IntentId,
    pub agent: AgentName,
    pub footprint: Vec<Area>,
    pub strength: f64,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct MarkView {
    pub path: RepoPath,
    pub strength: f64,
}

#[derive(Debug, Clone, Serialize, serde::Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RegionView {
    pub region: RepoPath,
    pub holders: usize,
    /// Stale returns for each landing.
    pub branching_ratio: f64,
    /// Whether each landing sends back more work than it finishes, so that admission is halved.
    pub cascading: bool,
}

impl Colony {
    /// Up to `limit` marks of each kind within `area`.
    pub fn sense(&self, area: &Area, limit: usize, now: Timestamp) -> Sensed {
        /// Enough of a footprint to tell where it lies.
        const AREAS_SHOWN: usize = 3;
        let touches = |footprint: &[Area]| {
            area.root().is_root() && area.path().is_some() || footprint.iter().any(|own| own.overlaps(area))
        };
        let shown = |footprint: &[Area]| footprint.iter().take(AREAS_SHOWN).cloned().collect();
        let open = self
            .intents
            .live
            .values()
            .filter(|live| self.status_of(live) == IntentStatus::Open && touches(&live.intent.footprint));
        let needs: Vec<_> = open.map(|live| (&live.intent, self.need(&live.intent, now))).collect();
        let claims = self
            .field
            .claims
            .all()
            .filter(|(_, claim)| touches(&claim.footprint))
            .map(|held| (held, self.strength(held.1, now)));
        let marked = |marks: &Latest<Fading>, half_life| {
            mark_views(marks.within(area).map(|(path, mark)| (path, mark.at(half_life, now))), limit)
        };
        Sensed {
            open: needs.len(),
            needs: strongest(needs, limit)
                .map(|(intent, strength)| NeedView {
                    intent_id: intent.id,
                    title: intent.title.clone(),
                    footprint: shown(&intent.footprint),
                    strength,
                })
                .collect(),
            claims: strongest(claims.collect(), limit)
                .map(|((intent_id, claim), strength)| ClaimView {
                    intent_id,
                    agent: claim.agent.clone(),
                    footprint: shown(&claim.footprint),
                    strength,
                })
                .collect(),
            trails: mark_views(
                self.trails_in(area).map(|(path, trail)| (path, trail.strength.at(marks::TRAIL, now))),
                limit,
            ),
            failures: marked(&self.field.failures, marks::FAILURE),
            dangers: marked(&self.field.dangers, marks::DANGER),
            contended: self.contended_regions(limit, now),
        }
    }

    /// The files of `area` on which something has lately landed.
    pub fn trails_in<'a>(&'a self, area: &'a Area) -> impl Iterator<Item = (&'a RepoPath, &'a Trail)> {
        self.field.trails.within(area)
    }

    /// The worst first.
    pub fn contended_regions(&self, limit: usize, now: Timestamp) -> Vec<RegionView> {
        let everywhere = Area::from(RepoPath::default());
        let ratios =
            self.field.regions.within(&everywhere).map(|region| (region, region.1.branching_ratio(now)));
        let view = |((region, state), branching_ratio): ((&RepoPath, &super::Region), f64)| RegionView {
            region: region.clone(),
            holders: self.field.claims.holders_in(region),
            branching_ratio,
            cascading: state.is_cascading(now),
        };
        strongest(ratios.filter(|(_, ratio)| *ratio > marks::FAINT).collect(), limit).map(view).collect()
    }
}

fn mark_views<'a>(marks: impl Iterator<Item = (&'a RepoPath, f64)>, limit: usize) -> Vec<MarkView> {
    let marks = marks.filter(|(_, strength)| *strength > marks::FAINT).collect();
    strongest(marks, limit).map(|(path, strength)| MarkView { path: path.clone(), strength }).collect()
}

/// The strongest first, with strengths to two places.
fn strongest<T>(mut items: Vec<(T, f64)>, limit: usize) -> impl Iterator<Item = (T, f64)> {
    items.sort_by(|left, right| right.1.total_cmp(&left.1));
    items.into_iter().take(limit).map(|(item, strength)| (item, (strength * 100.0).round() / 100.0))
}
