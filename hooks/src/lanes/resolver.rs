//! Has a model merge the edits that overlap, and holds its answer to both of them.
//!
//! The model writes only the contested hunks, so all else is the clean merge.

use std::collections::BTreeSet;

use colony::{Proposal, Resolution};
use config::limits;
use githost::tree::Finder;
use githost::{Entry, Kind, Overlay, RepoPath, Result};
use models::{Answer, Form, Prompt};
use serde::Deserialize;
use serde_json::json;

use super::{Context, plan};
use crate::review::redact;
use crate::text::{self, Piece};
use crate::{Stop, fence};

/// Lines that the model sees on each side of a hunk.
const CONTEXT_LINES: usize = 12;

/// A change that would land but for hunks which trunk has edited too.
pub struct Conflict {
    tasks: String,
    files: Vec<File>,
}

struct File {
    path: RepoPath,
    trunk: Entry,
    /// The clean text around the hunks, so one more than there are of those.
    clean: Vec<String>,
    hunks: Vec<Hunk>,
}

struct Hunk {
    base: String,
    trunk: String,
    change: String,
}

impl Conflict {
    /// `None` if anything else stands in its way, or if a model must not decide it.
    pub fn of(context: Context<'_>, proposal: &Proposal) -> Result<Option<Self>> {
        let (mut finder, mut files) = (Finder::new(context.objects), Vec::new());
        let mut tasks = format!("The change: {}\n{}\n", proposal.intent.title, proposal.intent.why);
        for write in &proposal.patch.writes {
            let now = finder.lookup(context.trunk, &write.path)?.filter(|now| Some(*now) != write.before);
            let (Some(base), Some(trunk), Some(change)) = (write.before, now, write.after) else { continue };
            let texts = [base, trunk, change].map(|entry| text::content(context.objects, Some(entry)));
            let Some(texts) = texts.into_iter().collect::<Result<Option<Vec<_>>>>()? else { continue };
            let Some(file) = File::split(&write.path, trunk, [&texts[0], &texts[1], &texts[2]]) else {
                return Ok(None);
            };
            if !file.hunks.is_empty() {
                let landing = context.history.last_landing_on(&write.path)?;
                tasks.extend(
                    landing.map(|it| format!("Trunk, in {}: {}\n{}\n", write.path, it.title, it.why)),
                );
                files.push(file);
            }
        }
        if !(1..=limits::RESOLVED_HUNKS).contains(&files.iter().map(|file| file.hunks.len()).sum::<usize>()) {
            return Ok(None);
        }
        // With trunk's versions standing in for the answers, the plan shows whatever else is wrong.
        let stand_in =
            |file: &File| Resolution { path: file.path.clone(), trunk: file.trunk.id, merged: file.trunk.id };
        match plan(
            context,
            &Proposal { resolutions: files.iter().map(stand_in).collect(), ..proposal.clone() },
        ) {
            Ok(_) => Ok(Some(Self { tasks: redact(&tasks).into(), files })),
            Err(Stop::Returned(_)) => Ok(None),
            Err(Stop::Failed(error)) => Err(error),
        }
    }

    pub fn prompt(&self) -> Prompt {
        const INSTRUCTIONS: &str = "For each hunk, write the lines that are to stand between its `before` and its `after`. \
            Keep every line that `trunk` or `change` has added to `base`, exactly and in that side's order, and add none of your own. Bring back no line \
            that either has removed. Reply with one JSON object: `hunks` has one text for each hunk, in order, or is empty if the \
            two cannot both be kept.";
        let mut parts = vec![("tasks".to_owned(), self.tasks.clone())];
        let hunks = self.files.iter().flat_map(|file| (0..file.hunks.len()).map(move |at| (file, at)));
        for (number, (file, at)) in (1..).zip(hunks) {
            let (Hunk { base, trunk, change }, [before, after]) =
                (&file.hunks[at], [at, at + 1].map(|at| lines(&file.clean[at])));
            let before = before[before.len().saturating_sub(CONTEXT_LINES)..].concat();
            let after = after[..after.len().min(CONTEXT_LINES)].concat();
            let texts = [
                ("file", &file.path.to_string()),
                ("before", &before),
                ("base", base),
                ("trunk", trunk),
                ("change", change),
                ("after", &after),
            ];
            parts.extend(texts.map(|(name, text)| (format!("hunk {number} {name}"), text.clone())));
        }
        let schema = json!({
            "type": "object",
            "required": ["hunks"],
            "properties": { "hunks": { "type": "array", "items": { "type": "string" } } },
        });
        let parts: Vec<_> = parts.iter().map(|(name, text)| (name.as_str(), text.as_str())).collect();
        fence::prompt("You merge two edits of the same lines.", INSTRUCTIONS, &parts, Form::Object(schema))
    }

    /// Writes the merged files to `objects`, or says what is wrong with the answer, after "it".
    pub fn resolve(
        &self,
        objects: &mut Overlay<'_>,
        answer: Answer,
    ) -> Result<Result<Vec<Resolution>, &str>> {
        #[derive(Deserialize)]
        struct Merged {
            hunks: Vec<String>,
        }
        let Answer::Object(object) = answer else { return Ok(Err("gave no readable answer")) };
        let mut answers =
            serde_json::from_value(object).map_or(Vec::new(), |it: Merged| it.hunks).into_iter();
        if answers.len() != self.files.iter().map(|file| file.hunks.len()).sum::<usize>() {
            return Ok(Err("found no way to keep both"));
        }
        let mut resolutions = Vec::new();
        for File { path, trunk, clean, hunks } in &self.files {
            let mut merged = clean[0].clone();
            for ((hunk, after), answer) in hunks.iter().zip(&clean[1..]).zip(&mut answers) {
                let ending = if hunk.trunk.contains("\r\n") { "\r\n" } else { "\n" };
                let answer: String = answer.lines().flat_map(|line| [line, ending]).collect();
                if let Some(fault) = hunk.fault_of(&answer) {
                    return Ok(Err(fault));
                }
                merged.extend([answer.as_str(), after]);
            }
            let merged = objects.write(Kind::Blob, merged, Some(trunk.id))?;
            resolutions.push(Resolution { path: path.clone(), trunk: trunk.id, merged });
        }
        Ok(Ok(resolutions))
    }
}

impl File {
    /// `None` if one side repeats any of the other's edit, or the file is not for a model to see.
    fn split(path: &RepoPath, trunk: Entry, texts: [&[u8]; 3]) -> Option<Self> {
        let (mut clean, mut hunks) = (vec![String::new()], Vec::new());
        let joined = |lines: Vec<&[u8]>| String::from_utf8(lines.concat()).ok();
        for piece in text::pieces(texts[0], texts[1], texts[2]) {
            match piece {
                Piece::Clean(lines) => clean.last_mut()?.push_str(&joined(lines)?),
                Piece::Contested { is_repeat: true, .. } => return None,
                Piece::Contested { base, trunk, change, .. } => {
                    hunks.push(Hunk { base: joined(base)?, trunk: joined(trunk)?, change: joined(change)? });
                    clean.push(String::new());
                }
            }
        }
        let has_secret = |text: &&[u8]| str::from_utf8(text).map_or(true, |text| redact(text) != text);
        let is_fit =
            hunks.is_empty() || !(hunks.iter().any(Hunk::shares_an_edit) || texts.iter().any(has_secret));
        is_fit.then(|| Self { path: path.clone(), trunk, clean, hunks })
    }
}

impl Hunk {
    /// The lines that `side` adds to the base, and those that it removes.
    fn edit<'a>(&'a self, side: &'a str) -> [Vec<&'a str>; 2] {
        let (base, side): (Vec<_>, Vec<_>) = (self.base.lines().collect(), side.lines().collect());
        let [old, new] = [&base, &side].map(|lines| Vec::from_iter(lines.iter().map(|line| line.as_bytes())));
        let hunks = text::hunks(&old, &new);
        [
            hunks.iter().flat_map(|hunk| &side[hunk.after.clone()]).copied().collect(),
            hunks.iter().flat_map(|hunk| &base[hunk.before.clone()]).copied().collect(),
        ]
    }

    /// Two increments from one read add the same line, and keeping it once would lose one of them.
    fn shares_an_edit(&self) -> bool {
        let [ours, theirs] = [&self.trunk, &self.change].map(|side| {
            let [added, _] = self.edit(side);
            BTreeSet::from_iter(added.into_iter().map(str::trim).filter(|line| is_telling(line)))
        });
        !ours.is_disjoint(&theirs)
    }

    fn fault_of(&self, answer: &str) -> Option<&'static str> {
        let count = |text: &str, line: &str| text.lines().filter(|other| other.trim() == line.trim()).count();
        for (side, other) in [(&self.trunk, &self.change), (&self.change, &self.trunk)] {
            let ([added, removed], mut rest) = (self.edit(side), answer.lines());
            let [others, _] = self.edit(other);
            let is_back =
                |line: &&str| count(answer, line) > count(side, line) + count(&others.join("\n"), line);
            let is_dropped = |line: &str| {
                Some(count(answer, line))
                    < [&self.base, side, other].map(|it| count(it, line)).into_iter().min()
            };
            if answer.lines().eq(side.lines()) {
                return Some("took one side whole");
            } else if !added.iter().all(|line| rest.any(|it| it == *line)) {
                return Some("dropped or moved a line that one side added");
            } else if removed.iter().filter(|line| is_telling(line)).any(is_back) {
                return Some("brought back a line that one side removed");
            } else if self.base.lines().any(is_dropped) {
                return Some("dropped a line that both sides kept");
            } else if answer
                .lines()
                .any(|line| is_telling(line) && count(side, line) + count(other, line) < count(answer, line))
            {
                return Some("wrote a line of its own");
            }
        }
        None
    }
}

fn lines(text: &str) -> Vec<&str> {
    text.split_inclusive('\n').collect()
}

/// Whether it is more than a bracket or a blank.
fn is_telling(line: &str) -> bool {
    line.contains(char::is_alphanumeric)
}
