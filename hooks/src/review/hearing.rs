//! One change before the models: which is asked next, and what its answer comes to.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use colony::{Approval, Code, Concern, ConcernKind, Confirmation, Escalation, Expense, Layer, Reason, text};
use config::Policy;
use models::{Answer, Failure, Models, Prompt, Source, family_of};
use notes::Decision;

use super::prompts::{self, Opinion};
use super::{Dossier, redact, terms};

pub struct Hearing {
    dossier: Dossier,
    policy: Arc<Policy>,
    /// Those yet to be asked. Each second opinion is the stand-in of the one before.
    panel: VecDeque<(Expense, String)>,
    decisions: Vec<Decision>,
    /// Why there is no finding so far.
    doubt: Concern,
    /// The detectors that have fired.
    pub hits: Vec<String>,
}

pub struct Call {
    pub expense: Expense,
    pub model: String,
    pub prompt: Prompt,
}

pub enum Finding {
    Approved(Approval),
    Returned(Reason),
    Escalated(Escalation),
}

impl Hearing {
    pub fn new(dossier: Dossier, policy: Arc<Policy>, models: &Models) -> Self {
        let (review, author) = (&policy.review, dossier.author.as_deref().map(family_of));
        let reflex = [&review.reflex_model].into_iter().filter(|name| !name.is_empty());
        let others = review
            .second_opinion_models
            .iter()
            .filter(|name| models.get(name).is_none_or(|model| Some(model.family()) != author));
        let panel = reflex
            .map(|name| (Expense::Reflex, name.clone()))
            .chain(others.map(|name| (Expense::SecondOpinion, name.clone())));
        let doubt = Concern::new(
            ConcernKind::Doubt,
            "no model of another family than its author's is set to give a second opinion",
        );
        Self { panel: panel.collect(), dossier, policy, decisions: Vec::new(), doubt, hits: Vec::new() }
    }

    /// The call that [`Self::hear`] is to be given the answer to, or what comes of there being none to make.
    pub fn next(&mut self, models: &Models) -> Result<Call, Finding> {
        let Some(diff) = &self.dossier.diff else {
            return Err(self.escalate(Concern::new(
                ConcernKind::NeedsHuman,
                "it is too large or not all text, so no model can see all of it",
            )));
        };
        while let Some((expense, name)) = self.panel.front().cloned() {
            let room = models.get(&name).map(|model| model.settings.prompt_bytes as usize);
            let prompt = |with_files| match expense {
                Expense::Reflex => prompts::reflex(&self.dossier, diff),
                _ => prompts::second_opinion(&self.dossier, diff, &self.hits, with_files),
            };
            if let Some(prompt) =
                [true, false].into_iter().map(prompt).find(|prompt| Some(prompt.bytes()) <= room)
            {
                return Ok(Call { expense, model: name, prompt });
            }
            self.panel.pop_front();
            self.doubt = match room {
                Some(_) => Concern::new(
                    ConcernKind::NeedsHuman,
                    format!("it is too large for {name} to see all of it"),
                ),
                None => Concern::new(
                    ConcernKind::Outage,
                    format!("the model {name} is not in the server's settings"),
                ),
            };
        }
        Err(self.escalate(self.doubt.clone()))
    }

    /// `None` if another is to be asked.
    pub fn hear(&mut self, answer: Result<Answer, Failure>) -> Option<Finding> {
        let (expense, model) = self.panel.pop_front()?;
        let (kind, cause) = match answer {
            Ok(Answer::YesNo(odds, source)) => return self.reflex(model, &odds, source),
            Ok(Answer::Object(object)) => match serde_json::from_value::<Opinion>(object) {
                Ok(opinion)
                    if [opinion.should_land, opinion.needs_human]
                        .iter()
                        .all(|it| (0.0..=1.0).contains(it)) =>
                {
                    return Some(self.second_opinion(model, opinion));
                }
                _ => (ConcernKind::Unchecked, "gave no readable answer".into()),
            },
            Err(Failure::Unusable(cause)) => (ConcernKind::Unchecked, cause),
            Err(Failure::Outage(cause)) => {
                (ConcernKind::Outage, format!("{cause}, and is to be asked again"))
            }
        };
        self.decisions.push(decision(expense, &model, "unanswered", cause.clone()));
        self.doubt = Concern::new(kind, format!("the model {model} {cause}"));
        None
    }

    pub fn is_under(&self, policy: &Policy) -> bool {
        terms(&self.policy) == terms(policy)
    }

    pub fn escalate(&self, concern: Concern) -> Finding {
        Finding::Escalated(self.dossier.signals.concerns().iter().cloned().chain([concern]).collect())
    }

    fn reflex(&mut self, model: String, odds: &[f64], source: Source) -> Option<Finding> {
        let (policy, Dossier { questions, acceptance, autonomy, is_appeal, .. }) =
            (&self.policy.review, &self.dossier);
        let (&needs_human, answers) = odds.split_first()?;
        let answers = questions.iter().zip(answers.iter().copied());
        self.hits = answers
            .clone()
            .filter(|(_, yes)| *yes >= policy.hit)
            .map(|(question, _)| question.detector.clone())
            .collect();
        let deciding = answers.clone().filter(|(question, _)| question.is_deciding);
        let mut hits = deciding.clone().filter(|(_, yes)| *yes >= policy.hit);
        let confidence = deciding.map(|(_, yes)| certainty(yes)).fold(certainty(needs_human), f64::min);
        let is_quiet = hits.clone().next().is_none()
            && confidence >= policy.confidence
            && needs_human < policy.needs_human;

        let probabilities = answers.map(|(question, yes)| (question.detector.clone(), yes));
        let why = format!("confidence {confidence:.2}");
        self.decisions.push(with_odds(
            decision(Expense::Reflex, &model, if is_quiet { "quiet" } else { "unsure" }, why),
            probabilities,
            needs_human,
            source,
        ));
        if let Some((question, _)) =
            hits.find(|(it, yes)| it.is_antibody && !is_appeal && 2.0 * yes - 1.0 >= policy.confidence)
        {
            return Some(returned(format!(
                "{model} answers yes to {}: {}",
                question.detector, question.text
            )));
        } else if 2.0 * needs_human - 1.0 >= policy.confidence {
            return Some(self.escalate(Concern::new(
                ConcernKind::NeedsHuman,
                format!("{model} holds that a person should decide it"),
            )));
        }
        if let Some(landings) =
            autonomy.filter(|_| is_quiet && (acceptance.is_empty() || !policy.quoted_acceptance))
        {
            let earned = format!(", confirmed landings {landings} >= {}", policy.autonomy_after);
            return Some(self.approve(
                Layer::Autonomy,
                &format!("earned autonomy, by {model}"),
                confidence,
                needs_human,
                &earned,
            ));
        }
        if !is_quiet {
            let hits =
                Some(text::listed(&self.hits)).filter(|it| !it.is_empty()).map(|it| format!(" ({it})"));
            self.doubt = Concern::new(
                ConcernKind::Doubt,
                format!("{model} has doubts{}, and there is no second opinion", hits.unwrap_or_default()),
            );
        }
        None
    }

    fn second_opinion(
        &mut self,
        model: String,
        Opinion { reason, acceptance, needs_human, should_land }: Opinion,
    ) -> Finding {
        let (policy, reason) = (&self.policy.review, text::line(&redact(&reason)));
        let lines = (1..)
            .zip(&self.dossier.acceptance)
            .map(|(number, line)| (line, acceptance.iter().find(|it| it.line == number)));
        let unmet = lines.clone().find(|(_, evidence)| evidence.is_some_and(|it| !it.met));
        let unproven = lines.clone().find(|(_, evidence)| {
            policy.quoted_acceptance && !evidence.is_some_and(|it| self.is_changed_line(&it.quote))
        });
        let (confidence, may_return) = (certainty(should_land), !self.dossier.is_appeal);
        let (kind, text) = match (unmet, unproven) {
            (Some((line, _)), _) if may_return => {
                return returned(format!("{model} finds that it does not meet \"{line}\": {reason}"));
            }
            _ if needs_human >= policy.needs_human => {
                (ConcernKind::NeedsHuman, "holds that a person should decide it".into())
            }
            _ if confidence < policy.confidence || should_land == 0.5 => {
                (ConcernKind::Doubt, "is not sure of it".into())
            }
            _ if should_land < 0.5 && may_return => return returned(format!("{model}: {reason}")),
            _ if should_land < 0.5 || unmet.is_some() => {
                (ConcernKind::Objection, "is against it, and its agent appeals".into())
            }
            (_, Some((line, _))) => (ConcernKind::Doubt, format!("quotes no changed line for \"{line}\"")),
            _ => {
                let quotes: String = lines
                    .filter_map(|(line, it)| {
                        Some(format!(" \"{line}\": `{}`", text::line(&redact(&it?.quote))))
                    })
                    .collect();
                let decision =
                    decision(Expense::SecondOpinion, &model, "approved", format!("{reason}{quotes}"));
                self.decisions.push(with_odds(
                    decision,
                    [("should_land".into(), should_land)],
                    needs_human,
                    Source::Stated,
                ));
                return self.approve(
                    Layer::Model,
                    &format!("second opinion, by {model}"),
                    confidence,
                    needs_human,
                    "",
                );
            }
        };
        self.escalate(Concern::new(kind, format!("{model} {text} ({reason})")))
    }

    fn approve(&self, layer: Layer, rule: &str, confidence: f64, needs_human: f64, more: &str) -> Finding {
        let policy = &self.policy.review;
        let rule = format!(
            "{rule}: confidence {confidence:.2} >= {}, p(needs_human) {needs_human:.2} < {}{more}",
            policy.confidence, policy.needs_human
        );
        Finding::Approved(Approval::Model(Arc::new(Confirmation {
            layer,
            rule,
            terms: terms(&self.policy),
            decisions: self.decisions.clone(),
        })))
    }

    fn is_changed_line(&self, quote: &str) -> bool {
        /// Less than this could be found in any line, unless it is all of one.
        const TELLING_BYTES: usize = 12;
        let (quote, diff) = (
            quote.trim().trim_start_matches(['+', '-']).trim(),
            self.dossier.diff.as_deref().unwrap_or_default(),
        );
        let changed = diff
            .lines()
            .filter(|line| !line.starts_with("+++ ") && !line.starts_with("--- "))
            .filter_map(|line| line.strip_prefix(['+', '-']));
        quote.contains(char::is_alphanumeric)
            && changed
                .map(str::trim)
                .any(|line| line == quote || (quote.len() >= TELLING_BYTES && line.contains(quote)))
    }
}

/// To the thousandth, so that a stated 0.9 meets a threshold of 0.8.
fn certainty(yes: f64) -> f64 {
    rounded((2.0 * yes - 1.0).abs())
}

fn rounded(share: f64) -> f64 {
    (share * 1000.0).round() / 1000.0
}

fn returned(message: String) -> Finding {
    Finding::Returned(
        Reason::new(Code::Review, message)
            .with_detail("If that is wrong, propose it again with the option `appeal`."),
    )
}

fn decision(expense: Expense, model: &str, outcome: &str, why: String) -> Decision {
    let layer = if expense == Expense::Reflex { "reflex" } else { "second_opinion" };
    Decision {
        layer: layer.into(),
        outcome: outcome.into(),
        by: Some(model.into()),
        why,
        ..Decision::default()
    }
}

fn with_odds(
    decision: Decision,
    odds: impl IntoIterator<Item = (String, f64)>,
    needs_human: f64,
    source: Source,
) -> Decision {
    let odds =
        odds.into_iter().chain([("needs_human".into(), needs_human)]).map(|(name, yes)| (name, rounded(yes)));
    let source = if source == Source::Logprobs { "logprobs" } else { "stated" };
    Decision { probabilities: BTreeMap::from_iter(odds), probabilities_from: Some(source.into()), ..decision }
}
