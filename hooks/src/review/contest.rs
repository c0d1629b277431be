//! Picks a contest's winner: by evidence, then by judges, and then the smaller diff.

use std::sync::Arc;

use colony::{Proposal, text};
use config::{Policy, limits};
use githost::Result;
use models::{Answer, Failure, Form, Models, Prompt, family_of};
use notes::{Alternative, Decision};
use serde_json::json;

use super::{Dossier, redact};
use crate::fence;
use crate::inspect::Inspection;
use crate::lanes::Context;

pub struct Entry {
    pub proposal: Arc<Proposal>,
    evidence: Evidence,
    dossier: Dossier,
}

/// Less is better, and an earlier field counts first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Evidence {
    needs_person: bool,
    lacks_proof: bool,
    paths_outside: usize,
}

/// A knockout among the entries with the best evidence. The smallest diff stands first, and stays on a tie.
pub struct Judging {
    standing: Vec<Entry>,
    judges: Vec<String>,
    /// For each judge and each order of the match under way: whether it prefers the challenger, and why.
    votes: Vec<(usize, Option<bool>, String)>,
    record: notes::Contest,
}

/// One judge's look at a match, in one order.
#[derive(Clone, Copy)]
pub struct Ballot {
    judge: usize,
    is_challenger_first: bool,
}

impl Entry {
    pub fn of(context: Context<'_>, proposal: &Arc<Proposal>, inspection: &Inspection) -> Result<Self> {
        let footprint = context.colony.intent(proposal.intent.id).map_or(&[][..], |it| &it.intent.footprint);
        let is_outside = |path| !footprint.is_empty() && !footprint.iter().any(|area| area.covers(path));
        let evidence = Evidence {
            needs_person: inspection.screening.needs_person(),
            lacks_proof: inspection.screening.proof.is_none(),
            paths_outside: inspection.writes().iter().filter(|write| is_outside(&write.path)).count(),
        };
        Ok(Self {
            proposal: proposal.clone(),
            evidence,
            dossier: Dossier::of(context, proposal, inspection)?,
        })
    }

    fn size(&self) -> usize {
        self.dossier.diff.as_ref().map_or(usize::MAX, String::len)
    }
}

impl Judging {
    /// There is at least one entry.
    pub fn new(mut entries: Vec<Entry>, policy: &Policy, models: &Models) -> Self {
        entries.sort_by_key(|entry| (entry.evidence, entry.size(), entry.proposal.id));
        let best = entries[0].evidence;
        let beaten = entries.split_off(entries.partition_point(|entry| entry.evidence == best));
        let authors: Vec<_> =
            entries.iter().filter_map(|it| it.proposal.model.as_deref().map(family_of)).collect();
        let is_neutral = |name: &&String| models.get(name).is_some_and(|it| !authors.contains(&it.family()));
        let judges = match &policy.review.jury_models[..] {
            [] => policy.review.second_opinion_models.iter().find(is_neutral).into_iter().cloned().collect(),
            jury => jury.iter().filter(is_neutral).cloned().collect(),
        };
        let record = notes::Contest { decided_by: "as its only entry".into(), ..Default::default() };
        let mut judging = Self { standing: entries, judges, votes: Vec::new(), record };
        for entry in beaten.into_iter().rev() {
            let why = match entry.evidence {
                Evidence { needs_person: true, .. } if !best.needs_person => "by raising no danger signal",
                Evidence { lacks_proof: true, .. } if !best.lacks_proof => "by a proof",
                _ => "by fewer paths outside the footprint",
            };
            judging.eliminate(entry, why.into());
        }
        judging
    }

    /// The calls of the next match, each of which [`Self::hear`] must be told of. With none, there is a winner.
    pub fn next_match(&mut self) -> Vec<(Ballot, String, Prompt)> {
        while let [holder, challenger, ..] = &self.standing[..] {
            if let Some((holder_diff, challenger_diff)) =
                holder.dossier.diff.as_ref().zip(challenger.dossier.diff.as_ref())
                && holder_diff != challenger_diff
                && !self.judges.is_empty()
            {
                let call = |(judge, name): (usize, &String), is_challenger_first| {
                    let mut diffs = [holder_diff.as_str(), challenger_diff];
                    diffs.rotate_left(usize::from(is_challenger_first));
                    (Ballot { judge, is_challenger_first }, name.clone(), prompt(&holder.dossier, diffs))
                };
                let judges = self.judges.iter().enumerate();
                return judges.flat_map(|judge| [call(judge, false), call(judge, true)]).collect();
            }
            self.end_match();
        }
        Vec::new()
    }

    /// Says whether that was the last answer of its match.
    pub fn hear(&mut self, ballot: Ballot, answer: Result<Answer, Failure>) -> bool {
        let object = if let Ok(Answer::Object(object)) = answer { object } else { json!({}) };
        let prefers_challenger = match object["better"].as_str() {
            Some("A") => Some(ballot.is_challenger_first),
            Some("B") => Some(!ballot.is_challenger_first),
            _ => None,
        };
        let why = text::line(&redact(object["reason"].as_str().unwrap_or("it gave no readable answer")));
        self.votes.push((ballot.judge, prefers_challenger, why));
        let is_over = self.votes.len() == 2 * self.judges.len();
        if is_over {
            self.end_match();
        }
        is_over
    }

    /// Those that have yet to lose.
    pub fn standing(&self) -> impl Iterator<Item = &Arc<Proposal>> {
        self.standing.iter().map(|entry| &entry.proposal)
    }

    pub fn finish(mut self) -> (Arc<Proposal>, notes::Contest) {
        (self.standing.swap_remove(0).proposal, self.record)
    }

    /// A judge counts only if it says the same in both orders, and it takes a majority of them all.
    fn end_match(&mut self) {
        let mut votes = std::mem::take(&mut self.votes);
        votes.sort_by_key(|(judge, ..)| *judge);
        let mut backers = [Vec::new(), Vec::new()];
        for [(judge, one, why), (_, other, _)] in votes.as_chunks().0 {
            let (side, name) = (one.filter(|_| one == other).map(usize::from), &self.judges[*judge]);
            side.into_iter().for_each(|side| backers[side].push(name.clone()));
            let outcome =
                side.map_or("tie".into(), |side| format!("prefers {}", self.standing[side].proposal.id));
            self.record.decisions.push(Decision {
                layer: "judge".into(),
                outcome,
                by: Some(name.clone()),
                why: why.clone(),
                ..Decision::default()
            });
        }
        let (loser, why) = match backers.iter().position(|backers| 2 * backers.len() > self.judges.len()) {
            Some(side) => (1 - side, format!("by the judgement of {}", text::listed(&backers[side]))),
            None => (1, "by the smaller or earlier diff".into()),
        };
        let loser = self.standing.remove(loser);
        self.eliminate(loser, why);
    }

    fn eliminate(&mut self, Entry { proposal, evidence, dossier }: Entry, why: String) {
        let is_shown = |diff: &String| !evidence.needs_person && diff.len() <= limits::ALTERNATIVE_DIFF_BYTES;
        let paths = proposal.patch.writes.iter().take(limits::LISTED_FILES).map(|write| write.path.clone());
        self.record.alternatives.push(Alternative {
            proposal_id: proposal.id.to_string(),
            agent: proposal.agent.to_string(),
            model: proposal.model.as_deref().map(|model| redact(model).into()),
            head: proposal.patch.head.1,
            paths: paths.collect(),
            beaten: why.clone(),
            diff: dossier.diff.filter(is_shown),
        });
        self.record.decided_by = why;
    }
}

fn prompt(dossier: &Dossier, [first, second]: [&str; 2]) -> Prompt {
    const INSTRUCTIONS: &str = "Decide which does the task better: correctly, completely, and with nothing else. Reply with one JSON \
        object. `reason`: one sentence. `better`: \"A\", \"B\", or \"neither\" if there is no clear difference.";
    let schema = json!({
        "type": "object",
        "required": ["reason", "better"],
        "properties": { "reason": { "type": "string" }, "better": { "type": "string", "enum": ["A", "B", "neither"] } },
    });
    let acceptance = dossier.acceptance.join("\n");
    let parts = [
        ("task", dossier.goal.as_str()),
        ("acceptance", &acceptance),
        ("change A", first),
        ("change B", second),
    ];
    fence::prompt(
        "You compare two changes that coding agents have made for one task.",
        INSTRUCTIONS,
        &parts,
        Form::Object(schema),
    )
}
