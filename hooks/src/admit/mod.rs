//! Admission: works out what a pushed head changes, and runs the checks that every proposal gets.

mod base;
mod comeback;
mod innate;
mod options;

use colony::{AgentName, Dated, Patch, Reason, Submission};
use config::limits;
use githost::{Commit, Error, ObjectId, Objects, Overlay, RefName, Result, tree};
use notes::{Known, Read};
pub use options::{DeclaredRead, Options};

use crate::message::{self, Squashed};
use crate::{History, Stop};

/// A head that can be proposed.
pub struct Admission {
    pub submission: Submission,
    /// With those given as trailers.
    pub options: Options,
    /// Set if it goes straight back.
    pub fault: Option<Reason>,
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
    let (mut patch, commits) = outline(objects, history, head)?;
    if commits.iter().map(|commit| commit.message().len()).sum::<usize>() > limits::MESSAGE_BYTES {
        return Err(Error::Invalid(format!("the commit messages are over {} bytes", limits::MESSAGE_BYTES)));
    }
    for commit in &commits {
        options.read_trailers(commit.message(), commit.id == head)?;
    }
    patch.reads = resolve_reads(objects, &patch, &options.reads)?;
    let fault = check(objects, history, agent, &mut patch, &commits)?;

    let message = if commits.is_empty() {
        Squashed::new([objects.commit(head)?.message()])
    } else {
        Squashed::new(message::authored(&commits).map(Commit::message))
    };
    let submission = Submission {
        agent: agent.clone(),
        workspace,
        title: message.subject(),
        why: message.body(),
        model: options.model.clone(),
        not_verified: options.not_verified.join("\n"),
        patch,
    };
    Ok(Admission { submission, options, fault })
}

/// The patch of an admitted head worked out again, if some of its commits have landed since.
pub fn readmit(
    objects: &mut Overlay<'_>,
    history: &dyn History,
    agent: &AgentName,
    old: &Patch,
) -> Result<Option<Patch>, Stop> {
    let mut absorbed = old.commits.iter().filter_map(|commit| history.absorbed(*commit).transpose());
    if absorbed.next().transpose()?.is_none() {
        return Ok(None);
    }
    let (mut patch, commits) = outline(objects, history, old.head.1)?;
    for read in &old.reads {
        let at = |root| Ok::<_, Error>(tree::lookup(objects, root, &read.path)?.map(|entry| entry.id));
        let blob = if read.blob == at(old.base_tree)? { at(patch.base_tree)? } else { read.blob };
        patch.reads.push(Read { blob, ..read.clone() });
    }
    match check(objects, history, agent, &mut patch, &commits)? {
        Some(reason) => Err(reason.into()),
        None => Ok(Some(patch)),
    }
}

/// The patch without its reads and edits, and the commits that have not landed.
fn outline(objects: &mut Overlay<'_>, history: &dyn History, head: ObjectId) -> Result<(Patch, Vec<Commit>)> {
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
    Ok((patch, base.unlanded))
}

fn check(
    objects: &dyn Objects,
    history: &dyn History,
    agent: &AgentName,
    patch: &mut Patch,
    commits: &[Commit],
) -> Result<Option<Reason>> {
    let edits = comeback::edits(objects, agent, patch, commits)?;
    patch.edits = edits.iter().map(|edit| edit.id).collect();
    match innate::check(objects, patch, commits)? {
        None => comeback::check(objects, history, agent, &edits),
        fault => Ok(fault),
    }
}

fn resolve_reads(objects: &dyn Objects, patch: &Patch, declared: &[DeclaredRead]) -> Result<Vec<Read>> {
    if declared.len() > limits::PROPOSAL_READS {
        return Err(Error::Invalid(format!("a proposal declares at most {} reads", limits::PROPOSAL_READS)));
    }
    let mut reads = Vec::with_capacity(declared.len());
    for DeclaredRead { path, version } in declared {
        let written = patch.writes.binary_search_by(|write| write.path.cmp(path)).map(|at| &patch.writes[at]);
        // Having read one's own new version of a file means relying on the one it was made from.
        let is_own =
            written.is_ok_and(|write| Some(write.after.map_or(ObjectId::NULL, |after| after.id)) == *version);
        let blob = match version {
            Some(version) if !is_own => version.non_null(),
            _ => tree::lookup(objects, patch.base_tree, path)?.map(|entry| entry.id),
        };
        reads.push(Read { path: path.clone(), blob, known: Known::Declared });
    }
    reads.sort_by(|left, right| (&left.path, left.blob).cmp(&(&right.path, right.blob)));
    reads.dedup();
    Ok(reads)
}
