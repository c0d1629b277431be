//! Admission: works out what a head changes, and runs the checks that every proposal gets.

mod base;
mod comeback;
pub mod inline;
mod innate;
mod options;

use base::Base;
use colony::{AgentName, Code, Dated, Outcome, Patch, Reason, Submission, Verdict};
use config::limits;
use githost::RepoPath;
use githost::store::Pointer;
use githost::tree::{self, Finder};
use githost::{Commit, Error, ObjectId, Objects, Overlay, RefName, Result};
use notes::{Known, Read};
pub use options::{DeclaredRead, Options};

use crate::message::{self, Squashed};
use crate::review::redact;
use crate::{History, Stop};

/// A head that can be proposed.
pub struct Admission {
    pub submission: Submission,
    /// With those given as trailers.
    pub options: Options,
    /// Set if it goes straight back.
    pub fault: Option<Reason>,
    /// The Git LFS objects that must be stored before it is proposed.
    pub large_files: Vec<(RepoPath, Pointer)>,
}

/// `Err` means that the head is no proposal at all. Writes to `objects` the base, if that needs merging.
pub fn admit(
    objects: &mut Overlay<'_>,
    history: &dyn History,
    agent: &AgentName,
    workspace: RefName,
    head: ObjectId,
    mut options: Options,
) -> Result<Admission> {
    let (mut patch, base) = outline(objects, history, head)?;
    let commits = &base.unlanded;
    if commits.iter().map(|commit| commit.message().len()).sum::<usize>() > limits::MESSAGE_BYTES {
        return Err(Error::Invalid(format!("the commit messages are over {} bytes", limits::MESSAGE_BYTES)));
    }
    for commit in commits {
        options.read_trailers(commit.message(), commit.id == head)?;
    }
    patch.reads = resolve_reads(objects, &patch, &options.reads)?;
    let fault = check(objects, history, agent, &mut patch, &base, options.is_made_here)?;

    let message = if commits.is_empty() {
        Squashed::new([objects.commit(head)?.message()])
    } else {
        Squashed::new(message::authored(commits).map(Commit::message))
    };
    let submission = Submission {
        intent: options.intent,
        title: redact(&message.subject()).into(),
        why: redact(&message.body()).into(),
        model: options.model.clone(),
        not_verified: options.not_verified.join("\n"),
        usage: options.usage,
        keeps_lease: options.keeps_lease,
        lesson: options.lesson.as_deref().map(|lesson| {
            let lesson = redact(lesson);
            lesson[..lesson.floor_char_boundary(limits::LESSON_BYTES)].to_owned()
        }),
        is_appeal: options.is_appeal,
        reproduces: options.recipe.clone(),
        ..Submission::plain(workspace, agent.clone(), patch)
    };
    let large_files = innate::large_files(objects, &submission.patch)?;
    Ok(Admission { submission, options, fault, large_files })
}

/// The patch of an admitted head worked out again, if some of its commits have since landed or been rejected.
pub fn readmit(
    objects: &mut Overlay<'_>,
    history: &dyn History,
    agent: &AgentName,
    old: &Patch,
) -> Result<Option<Patch>, Stop> {
    let mut has_changed = false;
    for commit in old.commits.iter().filter(|commit| **commit != old.head) {
        has_changed |= history.settled(*commit)?.is_some_and(
            |outcome| !matches!(outcome.verdict, Verdict::Returned(reason) if reason.code != Code::Reverted),
        );
    }
    if !has_changed {
        return Ok(None);
    }
    let (mut patch, base) = outline(objects, history, old.head.1)?;
    let mut finder = Finder::new(objects);
    for read in &old.reads {
        let mut at = |root| Ok::<_, Error>(finder.lookup(root, &read.path)?.map(|entry| entry.id));
        let is_at_base = read.known != Known::Observed && read.blob == at(old.base_tree)?;
        patch
            .reads
            .push(Read { blob: if is_at_base { at(patch.base_tree)? } else { read.blob }, ..read.clone() });
    }
    match check(objects, history, agent, &mut patch, &base, false)? {
        Some(reason) => Err(reason.into()),
        None => Ok(Some(patch)),
    }
}

/// The patch without its reads and edits.
fn outline(objects: &mut Overlay<'_>, history: &dyn History, head: ObjectId) -> Result<(Patch, Base)> {
    let head = objects.commit(head)?;
    let base = base::find(objects, history, head.id)?;
    let patch = Patch {
        head: Dated::from(&head),
        base: base.point,
        base_tree: base.tree,
        commits: base.unlanded.iter().map(Dated::from).collect(),
        writes: tree::changes(objects, base.tree, head.tree)?,
        reads: Vec::new(),
        edits: Vec::new(),
    };
    Ok((patch, base))
}

/// A commit that the host has just made is in nobody's clone, so it neither is nor will be a comeback.
fn check(
    objects: &dyn Objects,
    history: &dyn History,
    agent: &AgentName,
    patch: &mut Patch,
    base: &Base,
    is_made_here: bool,
) -> Result<Option<Reason>> {
    if let Some(Outcome { verdict: Verdict::Returned(reverted), .. }) = &base.rejected {
        return Ok(Some(reverted.clone()));
    } else if let Some(rejected) = &base.rejected {
        let why = rejected.verdict.reason().map_or("", |reason| &reason.message);
        let message = format!("it builds on {}, which was rejected by {why}", rejected.proposal);
        return Ok(Some(
            Reason::new(Code::Review, message).with_detail("Take the rejected commits out of your branch."),
        ));
    }
    let fault = innate::check(objects, patch, &base.unlanded)?;
    if fault.is_some() || is_made_here {
        return Ok(fault);
    }
    let edits = comeback::edits(objects, agent, patch, &base.unlanded)?;
    patch.edits = edits.iter().flat_map(comeback::Edit::ids).collect();
    comeback::check(objects, history, patch, &edits)
}

fn resolve_reads(objects: &dyn Objects, patch: &Patch, declared: &[DeclaredRead]) -> Result<Vec<Read>> {
    if declared.len() > limits::PROPOSAL_READS {
        return Err(Error::Invalid(format!("a proposal declares at most {} reads", limits::PROPOSAL_READS)));
    }
    let (mut reads, mut finder) = (Vec::with_capacity(declared.len()), Finder::new(objects));
    for DeclaredRead { path, version, known } in declared {
        // Having read one's own new version of a file means relying on the one it was made from.
        let is_own = patch
            .write_of(path)
            .is_some_and(|write| Some(write.after.map_or(ObjectId::NULL, |after| after.id)) == *version);
        let blob = match version {
            Some(version) if !is_own => version.non_null(),
            _ => finder.lookup(patch.base_tree, path)?.map(|entry| entry.id),
        };
        reads.push(Read { path: path.clone(), blob, known: *known });
    }
    reads.sort_by(|left, right| (&left.path, left.blob).cmp(&(&right.path, right.blob)));
    reads.dedup();
    Ok(reads)
}
