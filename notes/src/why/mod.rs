//! Why a line exists: the commit that wrote it, past those that only reformatted or moved it, and that commit's note.

mod lines;

pub use lines::kept_lines;

use bstr::ByteSlice;
use bytes::Bytes;
use githost::tree::{self, Finder};
use githost::{Commit, Error, Kind, ObjectId, Objects, RepoPath, Result};
use lines::Origin;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Note, seal, seal_of};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Answer {
    /// The line as it is now.
    pub text: String,
    pub commit: ObjectId,
    pub author: String,
    pub subject: String,
    /// Where it stood in that commit.
    pub path: RepoPath,
    pub line: usize,
    /// Null unless the commit is a landing whose note is at hand and matches its seal.
    #[schemars(with = "Option<serde_json::Value>")]
    pub note: Option<Note>,
    /// Whether that landing stands, and all that it read is still as it was.
    pub holds: Option<bool>,
    /// What it read that has changed since.
    pub stale_reads: Vec<RepoPath>,
    pub reverted_by: Option<String>,
    /// The later commits that only reformatted the line, and those that moved it. Newest first.
    pub reformatted_by: Vec<ObjectId>,
    pub moved_by: Vec<ObjectId>,
}

/// A commit that changes a file, and what its first parent has there.
pub struct Edit {
    pub commit: ObjectId,
    pub replaced: Option<ObjectId>,
}

pub trait Log {
    /// Along first parents, starting with `from`.
    fn edits<'a>(
        &'a self,
        from: ObjectId,
        path: &'a RepoPath,
    ) -> Result<Box<dyn Iterator<Item = Result<Edit>> + 'a>>;
}

/// Finds the edits of a file by looking at every commit.
pub struct Walk<'a> {
    objects: &'a dyn Objects,
    next: Option<ObjectId>,
    path: &'a RepoPath,
}

/// One line of one commit.
struct Place {
    commit: ObjectId,
    path: RepoPath,
    text: Bytes,
    /// From 0.
    line: usize,
}

/// `notes` is the tip of the notes ref, and `line` counts from 1.
pub fn why(
    objects: &dyn Objects,
    log: &dyn Log,
    notes: Option<ObjectId>,
    tip: ObjectId,
    path: RepoPath,
    line: usize,
) -> Result<Answer> {
    let root = objects.commit(tip)?.tree;
    let file = tree::lookup(objects, root, &path)?.filter(|entry| entry.is_file());
    let text =
        objects.blob(file.ok_or_else(|| Error::Invalid(format!("{tip:.12} has no file {path}")))?.id)?;
    let asked =
        line.checked_sub(1).and_then(|at| text.lines().nth(at)).map(|it| it.to_str_lossy().into_owned());
    let asked = asked.ok_or_else(|| {
        Error::Invalid(format!("the lines of {path} run from 1 to {}", text.lines().count()))
    })?;

    let (mut place, mut reformatted_by, mut moved_by) =
        (Place { commit: tip, path, text, line: line - 1 }, Vec::new(), Vec::new());
    let commit = loop {
        for edit in log.edits(place.commit, &place.path.clone())? {
            let Edit { commit, replaced } = edit?;
            let old = blob(objects, replaced)?;
            place.commit = commit;
            match lines::origin(&old, &place.text, place.line) {
                Origin::Kept(line) => (place.text, place.line) = (old, line),
                Origin::Indented(_) if reads_indentation(&place.path) => break,
                Origin::Reformatted(line) | Origin::Indented(line) => {
                    (place.text, place.line) = (old, line);
                    reformatted_by.push(commit);
                }
                Origin::New => break,
            }
        }
        let commit = objects.commit(place.commit)?;
        if let Some(earlier) = merged_from(objects, &commit, &place)? {
            place = earlier;
        } else if let Some(earlier) = moved_from(objects, &commit, &place)? {
            place = earlier;
            moved_by.push(commit.id);
        } else {
            break commit;
        }
    };

    let note = note_of(objects, notes, &commit)?;
    let (mut finder, mut stale_reads) = (Finder::new(objects), Vec::new());
    for read in note.iter().flat_map(|note| {
        note.reads.iter().filter(|read| note.writes.iter().all(|write| write.path != read.path))
    }) {
        let [then, now] = [commit.tree, root].map(|root| finder.lookup(root, &read.path));
        let (then, now) = (then?, now?);
        let is_listing = then.zip(now).is_some_and(|(then, now)| then.is_folder() && now.is_folder());
        stale_reads.extend((then != now && !is_listing).then(|| read.path.clone()));
    }
    Ok(Answer {
        text: asked,
        commit: commit.id,
        author: commit.author().person().to_str_lossy().into(),
        subject: commit.subject(),
        path: place.path,
        line: place.line + 1,
        holds: note.as_ref().map(|_| stale_reads.is_empty()),
        note,
        stale_reads,
        reverted_by: None,
        reformatted_by,
        moved_by,
    })
}

/// The note that `commit` has sealed, if it is among `notes`.
pub fn note_of(objects: &dyn Objects, notes: Option<ObjectId>, commit: &Commit) -> Result<Option<Note>> {
    let Some(sealed) = seal_of(commit.message()) else { return Ok(None) };
    let note = note_bytes(objects, notes, commit.id)?.unwrap_or_default();
    Ok(serde_json::from_slice(&note).ok().filter(|_| seal(&note).as_bytes() == sealed))
}

/// Whatever `notes` have for `commit`, unchecked.
pub fn note_bytes(objects: &dyn Objects, notes: Option<ObjectId>, commit: ObjectId) -> Result<Option<Bytes>> {
    let found =
        notes.map(|notes| crate::tree::find(objects, objects.commit(notes)?.tree, commit)).transpose()?;
    found.flatten().map(|id| blob(objects, Some(id))).transpose()
}

fn reads_indentation(path: &RepoPath) -> bool {
    [".py", ".pyi", ".yml", ".yaml"].iter().any(|ending| path.as_bytes().ends_with_str(ending))
}

fn merged_from(objects: &dyn Objects, commit: &Commit, place: &Place) -> Result<Option<Place>> {
    for &parent in commit.parents.iter().skip(1) {
        let text = blob(
            objects,
            tree::lookup(objects, objects.commit(parent)?.tree, &place.path)?.map(|entry| entry.id),
        )?;
        if let Origin::Kept(line) = lines::origin(&text, &place.text, place.line) {
            return Ok(Some(Place { commit: parent, path: place.path.clone(), text, line }));
        }
    }
    Ok(None)
}

/// Looks among the lines that `commit` takes out of any file.
fn moved_from(objects: &dyn Objects, commit: &Commit, place: &Place) -> Result<Option<Place>> {
    let Some(&parent) = commit.parents.first() else { return Ok(None) };
    let mut best: Option<(usize, Place)> = None;
    for change in tree::changes(objects, objects.commit(parent)?.tree, commit.tree)? {
        let text = blob(objects, change.before.map(|entry| entry.id))?;
        let found = lines::moved(
            &text,
            || blob(objects, change.after.map(|entry| entry.id)),
            &place.text,
            place.line,
        )?;
        if let Some((weight, line)) =
            found.filter(|(weight, _)| best.as_ref().is_none_or(|(most, _)| weight > most))
        {
            best = Some((weight, Place { commit: parent, path: change.path, text, line }));
        }
    }
    Ok(best.map(|(_, place)| place))
}

/// Empty for nothing, a folder or a submodule's pointer.
fn blob(objects: &dyn Objects, id: Option<ObjectId>) -> Result<Bytes> {
    let found = id.map(|id| objects.find(id)).transpose()?.flatten();
    Ok(found.filter(|object| object.kind == Kind::Blob).map(|object| object.data).unwrap_or_default())
}

impl<'a> Walk<'a> {
    pub fn new(objects: &'a dyn Objects, from: ObjectId, path: &'a RepoPath) -> Self {
        Self { objects, next: Some(from), path }
    }

    fn step(&mut self) -> Result<Option<Edit>> {
        let visit = |id| {
            let commit = self.objects.commit(id)?;
            Ok::<_, Error>((
                tree::lookup(self.objects, commit.tree, self.path)?.map(|entry| entry.id),
                commit.parents.first().copied(),
            ))
        };
        let Some(mut commit) = self.next.take() else { return Ok(None) };
        let (version, mut parent) = visit(commit)?;
        while let Some(id) = parent {
            let (replaced, grandparent) = visit(id)?;
            if replaced != version {
                self.next = parent;
                return Ok(Some(Edit { commit, replaced }));
            }
            (commit, parent) = (id, grandparent);
        }
        Ok(Some(Edit { commit, replaced: None }))
    }
}

impl Iterator for Walk<'_> {
    type Item = Result<Edit>;

    fn next(&mut self) -> Option<Self::Item> {
        self.step().transpose()
    }
}
