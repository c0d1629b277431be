//! Makes a commit of file contents that an agent sends without git. From there on it is like a push.

use std::collections::BTreeMap;

use bstr::ByteSlice;
use colony::{AgentName, Problem, ProblemKind, Seen};
use config::limits;
use githost::incoming::entry_fault;
use githost::object::{Ident, write_commit};
use githost::tree::{self, Finder};
use githost::{Entry, Kind, Mode, ObjectId, Objects, Overlay, RepoPath};
use jiff::Timestamp;

use crate::writer::collisions;

pub enum FileEdit {
    Write(String),
    /// `find` must stand in the file exactly once.
    Replace {
        find: String,
        replace: String,
    },
    Delete,
}

pub struct Inline<'a> {
    pub agent: &'a AgentName,
    pub base: ObjectId,
    pub reads: &'a BTreeMap<RepoPath, Seen>,
    pub summary: &'a str,
    /// In order. A file may be edited more than once.
    pub edits: Vec<(RepoPath, FileEdit)>,
}

/// A file as the edits so far have left it.
struct File {
    /// What the base has there.
    before: Option<Entry>,
    content: Option<Vec<u8>>,
}

pub fn commit(objects: &mut Overlay<'_>, inline: Inline<'_>, now: Timestamp) -> Result<ObjectId, Problem> {
    let root = objects.commit(inline.base)?.tree;
    let (mut files, mut finder) = (BTreeMap::<RepoPath, File>::new(), Finder::new(objects));
    for (path, edit) in inline.edits {
        let file = match files.remove(&path) {
            Some(File { before, content: Some(content) }) if matches!(edit, FileEdit::Replace { .. }) => {
                apply(before, Some(content), edit).map(|content| File { before, content })
            }
            Some(_) => Err(Problem::validation(
                "it is given twice, and only find and replace can follow another entry",
            )),
            None => first_edit(objects, finder.lookup(root, &path)?, inline.reads.get(&path), edit),
        };
        files.insert(path.clone(), file.map_err(|problem| problem.about(&path))?);
    }

    let mut edits = Vec::with_capacity(files.len());
    for (path, File { before, content }) in &files {
        let mode = before.map_or(Mode::File, |before| before.mode);
        let blob = content
            .clone()
            .map(|content| objects.write(Kind::Blob, content, before.map(|before| before.id)))
            .transpose()?;
        let entry = blob.map(|id| Entry { mode, id });
        entry
            .map(|entry| check_names(objects, path, entry))
            .transpose()
            .map_err(|problem| problem.about(path))?;
        edits.push((path, entry));
    }
    let tree = tree::edit(objects, root, edits)?;
    if let Some(collision) = collisions::find(objects, root, tree)? {
        let message = format!(
            "{} cannot stand beside {}, which is a file, a folder or differs only in case",
            collision.added, collision.other.0
        );
        return Err(
            Problem::validation(message).then("choose another path, or delete the other in the same call")
        );
    }
    Ok(commit_tree(objects, tree, inline.base, inline.agent, inline.summary, now)?)
}

/// A commit that the host makes in an agent's name.
pub fn commit_tree(
    objects: &mut Overlay<'_>,
    tree: ObjectId,
    parent: ObjectId,
    agent: &AgentName,
    summary: &str,
    now: Timestamp,
) -> githost::Result<ObjectId> {
    let ident = format!("{} {} +0000", crate::message::person(agent), now.as_second().max(0));
    let message = format!("{}\n", summary.replace('\0', " ").trim());
    objects.write(
        Kind::Commit,
        write_commit(tree, &[parent], [Ident(ident.as_bytes()); 2], &[], message.as_bytes()),
        None,
    )
}

fn first_edit(
    objects: &dyn Objects,
    found: Option<Entry>,
    seen: Option<&Seen>,
    edit: FileEdit,
) -> Result<File, Problem> {
    // A folder there is a collision, unless the same change empties it.
    let before = found.filter(|entry| !entry.is_folder());
    let content = match (&edit, before, seen) {
        (FileEdit::Delete, ..) | (_, None, _) => None,
        (_, Some(entry), _) if !entry.is_file() => {
            return Err(Problem::validation("it is a link or a submodule").then("change it with git"));
        }
        (FileEdit::Write(_), _, None | Some(Seen { unread_from: Some(_), .. })) => {
            let message =
                "it exists and you have not read all of it, so new content could undo someone's work";
            return Err(Problem::validation(message).then("call read first, or use find and replace"));
        }
        (FileEdit::Write(_), ..) => None,
        (FileEdit::Replace { .. }, Some(entry), _)
            if objects.size_of(entry.id)? > limits::TEXT_FILE_BYTES as u64 =>
        {
            return Err(Problem::new(
                ProblemKind::TooLarge,
                format!("it is over {} bytes", limits::TEXT_FILE_BYTES),
            )
            .then("change it with git"));
        }
        (FileEdit::Replace { .. }, Some(entry), _) => Some(objects.blob(entry.id)?.into()),
    };
    Ok(File { before, content: apply(before, content, edit)? })
}

fn apply(
    before: Option<Entry>,
    content: Option<Vec<u8>>,
    edit: FileEdit,
) -> Result<Option<Vec<u8>>, Problem> {
    let missing = || {
        Problem::validation("there is no such file at your base")
            .then("call list, or give content to create it")
    };
    let (find, replace, mut content) = match edit {
        FileEdit::Write(text) => return Ok(Some(text.into())),
        FileEdit::Delete => return before.map(|_| None).ok_or_else(missing),
        FileEdit::Replace { find, replace } => (find, replace, content.ok_or_else(missing)?),
    };
    match (content.find(&find), content.rfind(&find)) {
        (Some(first), Some(last)) if first == last => {
            drop(content.splice(first..first + find.len(), replace.into_bytes()))
        }
        (Some(_), _) => {
            return Err(Problem::validation("find stands in it more than once")
                .then("give more of the text around it"));
        }
        (None, _) => {
            let hint = if content.contains_str("\r\n") && !find.contains('\r') {
                ", whose lines end in \\r\\n"
            } else {
                ""
            };
            return Err(Problem::validation(format!("find is not in the file{hint}"))
                .then("call read, and copy the text exactly"));
        }
    }
    Ok(Some(content))
}

/// Holds a path to the rules that a pushed tree must pass.
fn check_names(objects: &dyn Objects, path: &RepoPath, entry: Entry) -> Result<(), Problem> {
    let depth = path.names().count();
    if !(1..=limits::TREE_DEPTH).contains(&depth) {
        return Err(Problem::validation(format!("a path has from 1 to {} names", limits::TREE_DEPTH)));
    }
    for (position, name) in (1..).zip(path.names()) {
        let entry = if position == depth { entry } else { Entry::folder(ObjectId::EMPTY_TREE) };
        if let Some(fault) = entry_fault(objects, name, entry)? {
            return Err(Problem::validation(fault));
        }
    }
    Ok(())
}
