//! The checks that no policy turns off. Paths and sizes were checked when the objects arrived.

use bstr::ByteSlice;
use colony::{Code, Patch, Reason, text::listed};
use githost::store::Pointer;
use githost::{Commit, Objects, RepoPath, Result, tree};
use gix_attributes::State;

use crate::attributes::attribute;
use crate::{message, text};

const MARKER_SIZE: usize = 7;

pub fn check(objects: &dyn Objects, patch: &Patch, commits: &[Commit]) -> Result<Option<Reason>> {
    // An imported branch may hold such a commit, and its author would be copied onto trunk.
    if let Some(commit) = message::authored(commits).find(|commit| commit.fault().is_some()) {
        let message =
            format!("commit {:.12} fails `git fsck`: {}", commit.id, commit.fault().unwrap_or_default());
        return Ok(Some(
            Reason::new(Code::Review, message).with_detail("Make the change again in a new commit."),
        ));
    }

    // A file that only moves gains nothing.
    let moved: githost::IdSet = patch.writes.iter().filter_map(|write| Some(write.before?.id)).collect();
    let mut marked = Vec::new();
    for write in &patch.writes {
        let after = text::content(objects, write.after)?.unwrap_or_default();
        if after.contains_str("<".repeat(MARKER_SIZE)) {
            let trunk = objects.commit(patch.base.commit)?.tree;
            let size = match attribute(
                objects,
                |path| tree::lookup(objects, trunk, path),
                &write.path,
                "conflict-marker-size",
            )? {
                State::Value(size) => size.as_ref().as_bstr().to_str_lossy().parse().unwrap_or(MARKER_SIZE),
                _ => MARKER_SIZE,
            };
            let before = text::content(objects, write.before)?.unwrap_or_default();
            if conflicts(&after, size) > conflicts(&before, size)
                && !write.after.is_some_and(|after| moved.contains(&after.id))
            {
                marked.push(&write.path);
            }
        }
    }
    Ok((!marked.is_empty()).then(|| {
        Reason::new(Code::BrokenMerge, format!("conflict markers are left in {}", listed(marked))).with_detail(
            "Finish the merge. If a file must show markers, first give it another conflict-marker-size in .gitattributes.",
        )
    }))
}

/// The pointers that `patch` writes where `.gitattributes` has git-lfs replace them.
pub fn large_files(objects: &dyn Objects, patch: &Patch) -> Result<Vec<(RepoPath, Pointer)>> {
    let mut found = Vec::new();
    for write in &patch.writes {
        if let Some(after) = write.after.filter(|after| after.is_file())
            && objects.size_of(after.id)? < Pointer::MAX_BYTES
            && let Some(pointer) = Pointer::parse(&objects.blob(after.id)?)
        {
            let head = objects.commit(patch.head.1)?.tree;
            let filter = attribute(objects, |path| tree::lookup(objects, head, path), &write.path, "filter")?;
            if matches!(filter, State::Value(name) if name.as_ref().as_bstr() == "lfs") {
                found.push((write.path.clone(), pointer));
            }
        }
    }
    Ok(found)
}

/// How many times the three markers of a conflict stand in their order.
fn conflicts(text: &[u8], size: usize) -> usize {
    let is_marker = |line: &[u8], sign: u8| {
        line.iter().take_while(|byte| **byte == sign).count() == size
            && line.get(size).is_none_or(|next| *next == b' ')
    };
    text.lines().fold(0, |seen, line| seen + usize::from(is_marker(line, b"<=>"[seen % 3]))) / 3
}
