use std::sync::Arc;

use colony::{Colony, Problem, Right, Rule, RuleDraft, RuleId};
use githost::ObjectId;
use githost::wire::offload;
use hooks::inspect::rules::audit;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Access;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct RuleView {
    #[serde(flatten)]
    pub rule: Arc<Rule>,
    /// The rule in words.
    pub text: String,
    /// How many files have an open intent to keep it.
    pub violations: usize,
    /// When it is added: what may be a typing mistake in it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remark: Option<String>,
}

impl RuleView {
    fn of(colony: &Colony, rule: &Arc<Rule>) -> Self {
        Self {
            rule: rule.clone(),
            text: rule.to_string(),
            violations: colony.violations_of(rule.id),
            remark: None,
        }
    }
}

impl Access {
    pub async fn rules(&self) -> Result<Vec<RuleView>, Problem> {
        self.in_cycle(Right::Read, |cycle, _| {
            Ok(cycle.colony().rules().map(|rule| RuleView::of(cycle.colony(), rule)).collect())
        })
        .await
    }

    /// Looks through trunk beside the landings, and catches up with them as the rule takes effect.
    pub async fn add_rule(&self, draft: RuleDraft) -> Result<RuleView, Problem> {
        let (rule, runner) =
            (Arc::new(draft.approve(&self.caller, Timestamp::now())?), self.running().await?);
        let audited = rule.clone();
        let (tree, is_idle, broken) = offload(move || {
            let code = runner.index.code_map()?;
            let files = codemap::files_of(&runner.repository, code.tree(), |path| audited.covers(path))?;
            let mut files: Vec<_> = files.into_iter().map(|(path, _)| path).collect();
            files.sort_unstable();
            let mut audits = audit(&runner.repository, &code, code.tree(), &[audited], &files)?;
            audits.retain(|audit| !audit.violations.is_empty());
            Ok::<_, Problem>((code.tree(), files.is_empty() && code.tree() != ObjectId::EMPTY_TREE, audits))
        })
        .await?;
        self.in_cycle(Right::Manage, move |cycle, _| {
            let rule = cycle.add_rule(Arc::unwrap_or_clone(rule), tree, broken)?;
            let remark = is_idle
                .then(|| "It covers no file on trunk. Globs start at the root, as in src/**/*.ts.".into());
            Ok(RuleView { remark, ..RuleView::of(cycle.colony(), &rule) })
        })
        .await
    }

    /// Answers with the rule as it stood.
    pub async fn retract_rule(&self, id: RuleId) -> Result<RuleView, Problem> {
        self.in_cycle(Right::Manage, move |cycle, caller| {
            let view = RuleView::of(cycle.colony(), cycle.colony().rule(id)?);
            cycle.record_all(cycle.colony().retract_rule(caller, id, cycle.now())?)?;
            Ok(view)
        })
        .await
    }
}
