//! All that models are told of a change. No credential is in it.

use std::borrow::Cow;

use colony::{Escalation, Probation, Proposal};
use config::limits;
use githost::tree::Change;
use githost::{Kind, Objects, Overlay, Result};

use super::{acceptance, antibodies, prompts, redact};
use crate::certify::Layered;
use crate::inspect::Inspection;
use crate::lanes::Context;
use crate::{show_patch, text};

pub struct Dossier {
    /// The intent, in its author's words.
    pub(super) goal: String,
    /// That, and what the agent says of its change.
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
        let goal = format!("{}\n\n{}", proposal.intent.title, proposal.intent.why);
        let mut task = goal.clone();
        if let Some(recipe) = proposal.reproduces.as_ref().filter(|_| !screening.residue.is_empty()) {
            task += &format!("\n\nThe diff leaves out what the tool step `{recipe}` has made.");
        }
        if !proposal.not_verified.is_empty() {
            task += &format!("\n\nThe author has not verified: {}", proposal.not_verified);
        }
        let shown = if screening.residue.is_empty() { inspection.writes() } else { &screening.residue };
        let mut dossier = Self {
            goal: redact(&goal).into(),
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
        let (colony, mut objects) = (context.colony, Overlay::new(context.objects));
        let shown = redacted(&mut objects, writes)?;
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
            goal: String::new(),
            task: redact(task).into(),
            acceptance: Vec::new(),
            diff: shown.as_ref().map(|writes| show_patch(&objects, writes)).transpose()?,
            files: whole_files(&objects, &shown.unwrap_or_default())?,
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

/// Whole files are redacted, since a hunk can show part of a key. `None` unless all are text, and few enough.
fn redacted(objects: &mut Overlay<'_>, writes: &[Change]) -> Result<Option<Vec<Change>>> {
    let (mut writes, mut bytes) = (writes.to_vec(), 0);
    for entry in writes.iter_mut().flat_map(|write| [&mut write.before, &mut write.after]).flatten() {
        let content = text::content(objects, Some(*entry))?;
        let Some(content) = content.as_deref().and_then(|content| str::from_utf8(content).ok()) else {
            return Ok(None);
        };
        bytes += content.len() as u64;
        if bytes > limits::HEARD_FILE_BYTES {
            return Ok(None);
        } else if let Cow::Owned(clean) = redact(content) {
            entry.id = objects.write(Kind::Blob, clean, None)?;
        }
    }
    Ok(Some(writes))
}

/// Of those that are edited, as many as there is room for.
fn whole_files(objects: &dyn Objects, writes: &[Change]) -> Result<String> {
    const ROOM: usize = 256 << 10;
    let mut files = String::new();
    for (path, after) in writes.iter().filter_map(|write| Some((&write.path, write.before.and(write.after)?)))
    {
        let content = objects.blob(after.id)?;
        if files.len() + content.len() < ROOM {
            files += &format!("=== {path}\n{}\n", String::from_utf8_lossy(&content));
        }
    }
    Ok(files)
}
