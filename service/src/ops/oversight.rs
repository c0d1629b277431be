//! How a colony decides, how well, and at what cost.

use std::collections::BTreeMap;

use colony::{Area, Bills, Detector, IntentId, Layer, Probation, Problem, Right, Score, Shot, Trust};
use githost::RepoPath;
use hooks::review::antibodies;
use models::{Bill, Money};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Access;
use crate::engine::Cycle;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Decides {
    pub preset: config::Preset,
    /// The keys in which the policy is not the preset.
    pub differences: BTreeMap<String, serde_json::Value>,
    /// What lands without a person.
    pub sentence: String,
    /// The landings of the last 30 days, by what confirmed them.
    pub confirmed_by: BTreeMap<Layer, u64>,
    pub audits: BTreeMap<Layer, Measure>,
    pub canaries: Measure,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Measure {
    #[serde(flatten)]
    pub score: Score,
    /// The 95% interval for the share that is wrong.
    pub interval: [f64; 2],
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spend {
    pub total: Bill,
    pub by_layer: Bills,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Metrics {
    /// Of the calls that this server has made. What agents spend on their own models is not in it.
    pub spend: Spend,
    pub usd_per_landing: Money,
    pub cap_usd: f64,
    pub review_reserve_usd: f64,
    #[serde(flatten)]
    pub tally: colony::Tally,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Immunity {
    pub regions: Vec<RegionTrust>,
    pub detectors: BTreeMap<String, DetectorView>,
    pub antibodies: Vec<AntibodyView>,
    /// Where the last vaccination's cases went, and how many are still before a model.
    pub vaccination: BTreeMap<String, Shot>,
    pub pending_cases: usize,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct RegionTrust {
    pub region: RepoPath,
    pub autonomous: bool,
    #[serde(flatten)]
    pub trust: Trust,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct DetectorView {
    pub probation: Probation,
    #[serde(flatten)]
    pub record: Detector,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct AntibodyView {
    pub name: String,
    pub question: String,
    pub scope: Vec<Area>,
}

impl From<Score> for Measure {
    fn from(score: Score) -> Self {
        Self { score, interval: score.interval() }
    }
}

impl From<Bills> for Spend {
    fn from(by_layer: Bills) -> Self {
        Self { total: by_layer.values().copied().sum(), by_layer }
    }
}

impl Immunity {
    fn of(cycle: &Cycle<'_>) -> Result<Self, Problem> {
        let (state, policy) = (&cycle.colony().oversight, &cycle.colony().policy.review);
        let regions = state.trust.iter().map(|(region, trust)| RegionTrust {
            region: region.clone(),
            autonomous: trust.is_earned(policy),
            trust: trust.clone(),
        });
        let detectors = state.detectors.iter().map(|(name, record)| {
            (name.clone(), DetectorView { probation: record.probation(policy), record: *record })
        });
        let antibodies = antibodies::all(cycle.context())?;
        Ok(Self {
            regions: regions.collect(),
            detectors: detectors.collect(),
            antibodies: antibodies
                .iter()
                .map(|it| AntibodyView {
                    name: it.name.clone(),
                    question: it.question.clone(),
                    scope: it.scope.clone(),
                })
                .collect(),
            vaccination: state.shots.clone(),
            pending_cases: cycle.pending_vaccines(),
        })
    }
}

impl Access {
    pub async fn decides(&self) -> Result<Decides, Problem> {
        self.in_cycle(Right::Read, |cycle, _| {
            let (state, policy) = (&cycle.colony().oversight, &cycle.colony().policy);
            Ok(Decides {
                preset: policy.preset,
                differences: policy
                    .differences()
                    .into_iter()
                    .map(|(key, value)| (key, serde_json::json!(value)))
                    .collect(),
                sentence: policy.sentence(),
                confirmed_by: state.split(cycle.now()),
                audits: state.audits.iter().map(|(layer, score)| (*layer, (*score).into())).collect(),
                canaries: state.canary_score.into(),
            })
        })
        .await
    }

    pub async fn colony_metrics(&self) -> Result<Metrics, Problem> {
        self.in_cycle(Right::Read, |cycle, _| {
            let colony = cycle.colony();
            Ok(Metrics {
                spend: colony.oversight.bills.clone().into(),
                usd_per_landing: Money(colony.spent().usd.0 / colony.tally.landed.max(1)),
                cap_usd: colony.policy.spend.cap_usd,
                review_reserve_usd: colony.policy.spend.review_reserve_usd,
                tally: colony.tally,
            })
        })
        .await
    }

    pub async fn intent_spend(&self, id: IntentId) -> Result<Spend, Problem> {
        self.in_cycle(Right::Read, move |cycle, _| {
            match id {
                IntentId::Declared(_) => drop(cycle.view_intent(id)?),
                IntentId::Of(proposal) => drop(cycle.outcome(proposal)?),
            }
            Ok(cycle.index().spent_on(id)?.into())
        })
        .await
    }

    /// It tells where review is weakest, so it is not for agents.
    pub async fn immunity(&self) -> Result<Immunity, Problem> {
        self.in_cycle(Right::Decide, |cycle, _| Immunity::of(cycle)).await
    }

    pub async fn vaccinate(&self) -> Result<Immunity, Problem> {
        self.in_cycle(Right::Manage, |cycle, _| {
            cycle.vaccinate()?;
            Immunity::of(cycle)
        })
        .await
    }
}
