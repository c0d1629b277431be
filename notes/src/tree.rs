//! The tree of notes, in which a note's path is its commit's id with slashes put in.

use githost::{Entry, IdMap, ObjectId, Objects, Overlay, RepoPath, Result, tree};

/// The tree `root` with `notes` added, each a commit and its note's blob.
///
/// Two levels of fan-out keep every folder near 256 entries up to 16 million notes, so no note is
/// ever moved and only the touched folders are written.
pub fn add(objects: &mut Overlay<'_>, root: ObjectId, notes: &[(ObjectId, ObjectId)]) -> Result<ObjectId> {
    let path = |commit: &ObjectId| {
        let hex = commit.to_string();
        RepoPath::default().join([&hex[..2], &hex[2..4], &hex[4..]].join("/").as_bytes())
    };
    let files: Vec<_> = notes.iter().map(|(commit, blob)| (path(commit), Entry::file(*blob))).collect();
    tree::edit(objects, root, files.iter().map(|(path, entry)| (path, Some(*entry))))
}

/// One commit's note blob, at whatever fan-out the tree `root` keeps it.
pub fn find(objects: &dyn Objects, mut root: ObjectId, commit: ObjectId) -> Result<Option<ObjectId>> {
    let hex = commit.to_string();
    for rest in (0..hex.len()).step_by(2).map(|at| &hex.as_bytes()[at..]) {
        let folder = objects.tree(root)?;
        match (folder.child(rest)?, folder.child(&rest[..2])?) {
            (Some(note), _) => return Ok(Some(note.id)),
            (_, Some(inner)) if inner.is_folder() => root = inner.id,
            _ => break,
        }
    }
    Ok(None)
}

/// Each commit's note blob, at whatever fan-out the tree `root` keeps it.
pub fn all(objects: &dyn Objects, root: ObjectId) -> Result<IdMap<ObjectId>> {
    let mut notes = IdMap::default();
    let mut folders = vec![(Vec::new(), root)];
    while let Some((prefix, id)) = folders.pop() {
        for child in objects.tree(id)?.children() {
            let child = child?;
            let hex = [&prefix, child.name].concat();
            if !child.entry.is_folder() {
                notes.extend(ObjectId::from_hex(&hex).map(|commit| (commit, child.entry.id)));
            } else if child.name.len() == 2 && hex.len() < 2 * ObjectId::LEN {
                folders.push((hex, child.entry.id));
            }
        }
    }
    Ok(notes)
}
