//! All that models are told of a change. No credential is in it.

use colony::{Escalation, Probation, Proposal};
use config::limits;
use githost::tree::Change;
use githost::{Objects, Result};

use super::{acceptance, antibodies, prompts, redact};
use crate::certify::Layered;
use crate::inspect::Inspection;
use crate::lanes::Context;
use crate::{show_patch, text};

pub struct Dossier {
    /// The intent, in its author's words.
    pub(super) task: String,
    /// The lines of its acceptance that take judgement.
    pub(super) acceptance: Vec<String>,
    /// `None` if no text can show all of it.
    pub(super) diff: Option<String>,
    /// Its files as they would be.
    pub(super) files: String,
    pub(super) signals: Escalation,
    pub(super) questions: Vec<Question>,
    pub(super) author: Option<String>,
    pub(super) autonomy: Option<u32>,
    pub(super) is_appeal: bool,
}

pub(super) struct Question {
    pub detector: String,
    pub text: String,
    pub is_deciding: bool,
    pub is_antibody: bool,
}

impl Dossier {
    pub fn of(context: Context<'_>, proposal: &Proposal, inspection: &Inspection) -> Result<Self> {
        let (screening, added) = (&inspection.screening, inspection.candidate(proposal).objects);
        let context = Context { objects: &Layered(Some(&added), context.objects), ..context };
        let mut task = format!("{}\n\n{}", proposal.intent.title, proposal.intent.why);
        if let Some(recipe) = proposal.reproduces.as_ref().filter(|_| !screening.residue.is_empty()) {
            task += &format!("\n\nThe diff leaves out what the tool step `{recipe}` has made.");
        }
        if !proposal.not_verified.is_empty() {
            task += &format!("\n\nThe author has not verified: {}", proposal.not_verified);
        }
        let shown = if screening.residue.is_empty() { inspection.writes() } else { &screening.residue };
        let mut dossier = Self {
            signals: screening.concerns.clone(),
            author: proposal.model.clone(),
            autonomy: screening.autonomy,
            is_appeal: proposal.is_appeal,
            ..Self::of_writes(context, &task, shown)?
        };
        for line in context.colony.intent(proposal.intent.id).iter().flat_map(|live| &live.intent.acceptance)
        {
            dossier.acceptance.extend(
                acceptance::settle(context, inspection.tree, line)?
                    .is_none()
                    .then(|| redact(line).into_owned()),
            );
        }
        Ok(dossier)
    }

    pub(super) fn of_writes(context: Context<'_>, task: &str, writes: &[Change]) -> Result<Self> {
        let (colony, files) = (context.colony, whole_files(context.objects, writes)?);
        let question = |detector: &str, text: &str, is_antibody| {
            let probation = colony.probation(detector);
            (probation != Probation::Off).then(|| Question {
                detector: detector.into(),
                text: redact(text).into(),
                is_deciding: probation == Probation::Deciding,
                is_antibody,
            })
        };
        let antibodies = antibodies::all(context)?;
        let covering = antibodies
            .iter()
            .filter(|it| it.scope.iter().any(|area| writes.iter().any(|write| area.covers(&write.path))));
        let learned = covering
            .filter_map(|it| question(&format!("antibody:{}", it.name), &it.question, true))
            .take(colony.policy.review.max_antibodies as usize);
        Ok(Self {
            task: redact(task).into(),
            acceptance: Vec::new(),
            diff: files
                .is_some()
                .then(|| show_patch(context.objects, writes))
                .transpose()?
                .map(|diff| redact(&diff).into()),
            files: redact(&files.unwrap_or_default()).into(),
            signals: Escalation::default(),
            questions: prompts::DETECTORS
                .iter()
                .filter_map(|(name, text)| question(name, text, false))
                .chain(learned)
                .collect(),
            author: None,
            autonomy: None,
            is_appeal: false,
        })
    }
}

/// `None` unless all are text, and few enough. Only the first are given if they are long.
fn whole_files(objects: &dyn Objects, writes: &[Change]) -> Result<Option<String>> {
    const ROOM: usize = 256 << 10;
    let (mut files, mut bytes) = (String::new(), 0);
    for Change { path, before, after } in writes {
        let Some((old, new)) = text::content(objects, *before)?.zip(text::content(objects, *after)?) else {
            return Ok(None);
        };
        bytes += (old.len() + new.len()) as u64;
        if bytes > limits::HEARD_FILE_BYTES || str::from_utf8(&new).is_err() {
            return Ok(None);
        } else if before.is_some() && after.is_some() && files.len() + new.len() < ROOM {
            files += &format!("=== {path}\n{}\n", String::from_utf8_lossy(&new));
        }
    }
    Ok(Some(files))
}
