//! Reading trunk as a person does: its landings, its files, and which landing wrote each line.

use bstr::ByteSlice;
use colony::{Outcome, Problem, ProposalId};
use config::limits;
use githost::tree::{self, Change};
use githost::wire::offload;
use githost::{Commit, Entry, ObjectId, Objects, RepoPath};
use hooks::History;
use jiff::Timestamp;
use notes::why::Answer;
use notes::{Fault, Note};

use super::Access;
use crate::runner::Runner;

/// A commit on trunk. One that was imported has no note.
pub struct Landed {
    pub commit: ObjectId,
    pub parent: Option<ObjectId>,
    pub subject: String,
    pub author: String,
    pub at: Timestamp,
    pub note: Option<Note>,
}

pub struct Lineage {
    pub landed: Landed,
    /// `None` for a commit that was imported.
    pub verified: Option<Result<(), Fault>>,
    pub reverted_by: Option<ProposalId>,
    pub diff: Excerpt,
}

/// As much of a diff as a page can show.
#[derive(Default)]
pub struct Excerpt {
    pub patch: String,
    /// How many files are cut short or left out.
    pub cut: usize,
}

pub enum Content {
    Folder(Vec<(RepoPath, Entry)>),
    /// With, for each line, the one of `landings` that last wrote it, unless that is none of the latest.
    Text {
        text: String,
        writers: Vec<Option<usize>>,
        landings: Vec<Outcome>,
    },
    /// Binary, or too large.
    Opaque,
}

impl Access {
    /// Newest first, from the tip or from `first`.
    pub async fn landings(&self, first: Option<ObjectId>, count: u64) -> Result<Vec<Landed>, Problem> {
        let runner = self.readable().await?;
        offload(move || {
            let Some(tip) = first.or(runner.tip()) else { return Ok(Vec::new()) };
            githost::history::first_parents(&runner.repository, on_trunk(&runner, tip)?.id)
                .take(count as usize)
                .map(|commit| landed(&runner, &commit?))
                .collect()
        })
        .await
    }

    /// `id` is a proposal's, or a commit's in full.
    pub async fn lineage(&self, id: &str) -> Result<Lineage, Problem> {
        let (runner, signers, id) = (self.readable().await?, self.service.signers(), id.to_owned());
        offload(move || {
            let (objects, index) = (&runner.repository, &runner.index);
            let by_proposal =
                || Ok::<_, Problem>(index.outcome(id.parse()?)?.and_then(|outcome| outcome.verdict.commit()));
            let commit = id.parse().map_or_else(|_| by_proposal(), |commit| Ok(Some(commit)))?;
            let commit =
                on_trunk(&runner, commit.ok_or_else(|| Problem::not_found(format!("{id} has not landed")))?)?;
            let (landed, is_landing) =
                (landed(&runner, &commit)?, index.position_of((&commit).into())? > Some(0));
            let note = notes::why::note_bytes(objects, objects.target_of(&notes::notes_ref()), commit.id)?;
            let proposal = landed.note.as_ref().and_then(|note| note.proposal_id.parse().ok());
            Ok(Lineage {
                verified: is_landing.then(|| notes::check(&commit, note.as_deref(), &signers)),
                reverted_by: proposal.map(|id| index.revert_of(id)).transpose()?.flatten(),
                diff: Excerpt::of(objects, &tree::changes_in(objects, commit.id)?)?,
                landed,
            })
        })
        .await
    }

    pub async fn browse(&self, path: RepoPath) -> Result<Content, Problem> {
        let runner = self.readable().await?;
        offload(move || {
            let (objects, Some(tip)) = (&runner.repository, runner.tip()) else {
                return Ok(Content::Folder(Vec::new()));
            };
            let (tip, entry) = entry_at(&runner, tip, &path)?;
            if entry.is_folder() {
                let folder = objects.tree(entry.id)?;
                let children =
                    folder.children().map(|child| child.map(|child| (path.join(child.name), child.entry)));
                return Ok(Content::Folder(children.collect::<githost::Result<_>>()?));
            }
            let is_small = entry.is_file() && objects.size_of(entry.id)? <= limits::PAGE_TEXT_BYTES as u64;
            let Some(mut text) =
                is_small.then(|| hooks::text::content(objects, Some(entry))).transpose()?.flatten()
            else {
                return Ok(Content::Opaque);
            };
            // Where each line stands in the version that has been reached.
            let mut places = Vec::from_iter((0..text.lines().count()).enumerate());
            let (shown, mut writers, mut landings) =
                (text.to_str_lossy().into_owned(), vec![None; places.len()], Vec::new());
            let versions =
                runner.index.versions_until(&path, runner.index.position_of((&tip).into())?.unwrap_or(0));
            for version in versions.take(limits::GUTTER_BYTES / (text.len() + 4096)) {
                let version = version?;
                let older = hooks::text::content(objects, version.replaced.map(Entry::file))
                    .ok()
                    .flatten()
                    .unwrap_or_default();
                let (Some(outcome), false) = (runner.index.outcome(version.proposal)?, places.is_empty())
                else {
                    break;
                };
                let kept = notes::why::kept_lines(&older, &text);
                places.retain_mut(|(line, place)| {
                    let earlier = kept.get(*place).copied().flatten();
                    writers[*line] = earlier.is_none().then_some(landings.len());
                    earlier.map(|earlier| *place = earlier).is_some()
                });
                landings.push(outcome);
                text = older;
            }
            Ok(Content::Text { text: shown, writers, landings })
        })
        .await
    }

    /// Of trunk's tip. `line` counts from 1.
    pub async fn why(&self, path: RepoPath, line: usize) -> Result<Answer, Problem> {
        let trunk = self.in_cycle(colony::Right::Read, |cycle, _| {
            Ok((cycle.colony().tip()?.commit, cycle.colony().trunk.as_ref().map(|it| it.seed)))
        });
        let ((tip, seed), runner) = (trunk.await?, self.readable().await?);
        offload(move || crate::tools::why::answer(&runner, tip, seed.unwrap_or(tip), path, line)).await
    }
}

impl Excerpt {
    pub(super) fn of(objects: &dyn Objects, writes: &[Change]) -> githost::Result<Self> {
        let mut excerpt = Self { patch: String::new(), cut: writes.len() };
        for write in writes.iter().take(limits::PAGE_FILES) {
            let (patch, room) = (
                hooks::show_patch(objects, std::slice::from_ref(write))?,
                limits::PAGE_TEXT_BYTES - excerpt.patch.len(),
            );
            let lines = patch
                .split_inclusive('\n')
                .take(limits::PAGE_LINES.saturating_sub(excerpt.patch.lines().count()));
            let shown = &patch[..patch.floor_char_boundary(lines.map(str::len).sum::<usize>().min(room))];
            excerpt.patch += shown;
            if shown.len() < patch.len() {
                break;
            }
            excerpt.cut -= 1;
        }
        Ok(excerpt)
    }
}

/// The commit `tip`, and what it has at `path`.
pub(super) fn entry_at(runner: &Runner, tip: ObjectId, path: &RepoPath) -> Result<(Commit, Entry), Problem> {
    let tip = runner.repository.commit(tip)?;
    let entry = if path.is_root() {
        Some(Entry::folder(tip.tree))
    } else {
        tree::lookup(&runner.repository, tip.tree, path)?
    };
    Ok((tip, entry.ok_or_else(|| Problem::not_found(format!("trunk has no {path}")))?))
}

/// Any other commit may be one that the caller is not to see.
fn on_trunk(runner: &Runner, commit: ObjectId) -> Result<Commit, Problem> {
    if !runner.is_on_trunk(commit) {
        return Err(Problem::not_found(format!("trunk has never been at {commit}")));
    }
    Ok(runner.repository.commit(commit)?)
}

fn landed(runner: &Runner, commit: &Commit) -> Result<Landed, Problem> {
    let author = commit.author().person().to_str_lossy();
    Ok(Landed {
        commit: commit.id,
        parent: commit.parents.first().copied(),
        subject: commit.subject(),
        author: author.split(" <").next().unwrap_or_default().into(),
        at: Timestamp::from_second(commit.time().try_into().unwrap_or(0)).unwrap_or_default(),
        note: notes::why::note_of(
            &runner.repository,
            runner.repository.target_of(&notes::notes_ref()),
            commit,
        )?,
    })
}
