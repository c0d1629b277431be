use bstr::ByteSlice;

use super::{Child, Entry, Tree, order};
use crate::{Kind, ObjectId, Objects, Overlay, RepoPath, Result};

/// Writes the tree that is `root` with each file set or removed. Folders come and go with their files.
///
/// Each path may be given once. Setting a file where a folder stays, or the reverse, gives a tree
/// with both, which the caller must rule out.
pub fn edit<'a>(
    objects: &mut Overlay<'_>,
    root: ObjectId,
    files: impl IntoIterator<Item = (&'a RepoPath, Option<Entry>)>,
) -> Result<ObjectId> {
    let mut edits: Vec<_> = files.into_iter().map(|(path, entry)| (path.as_bytes(), entry)).collect();
    // Whole paths in byte order are in tree order at every level.
    edits.sort_unstable_by_key(|(path, _)| *path);
    match edit_folder(objects, root, &edits, 0)? {
        Some(id) => Ok(id),
        None => objects.write(Kind::Tree, Vec::new(), None),
    }
}

/// `edits` all lie in this folder, whose path takes up their first `start` bytes.
fn edit_folder(
    objects: &mut Overlay<'_>,
    id: ObjectId,
    edits: &[(&[u8], Option<Entry>)],
    start: usize,
) -> Result<Option<ObjectId>> {
    let mut old = objects.tree(id)?;
    let keys = match keys_of(&old)? {
        Some(keys) => keys,
        None => {
            old = Tree::new(id, tidied(&old)?.into());
            keys_of(&old)?.unwrap_or_default()
        }
    };

    let mut data = Vec::with_capacity(old.data.len() + 64 * edits.len());
    let (mut kept, mut copied) = (&keys[..], 0);
    for group in edits.chunk_by(|left, right| child_of(&left.0[start..]) == child_of(&right.0[start..])) {
        let key @ (name, is_folder) = child_of(&group[0].0[start..]);
        let position = kept.binary_search_by(|(child, _)| order((child.name, child.entry.is_folder()), key));
        let (Ok(end) | Err(end)) = position;
        let start_of = |at: usize| kept.get(at).map_or(old.data.len(), |(_, start)| *start);
        data.extend_from_slice(&old.data[copied..start_of(end)]);
        let replaced = position.ok().map(|at| kept[at].0.entry.id);
        let next = end + usize::from(replaced.is_some());
        (copied, kept) = (start_of(next), &kept[next..]);

        let entry = if is_folder {
            let folder = replaced.unwrap_or(ObjectId::EMPTY_TREE);
            edit_folder(objects, folder, group, start + name.len() + 1)?.map(Entry::folder)
        } else {
            group[0].1
        };
        if let Some(entry) = entry {
            write_child(&mut data, name, entry);
        }
    }
    data.extend_from_slice(&old.data[copied..]);
    (!data.is_empty()).then(|| objects.write(Kind::Tree, data, Some(id))).transpose()
}

/// Each child and where its bytes start, unless the tree is not as git would write it.
fn keys_of(tree: &Tree) -> Result<Option<Vec<(Child<'_>, usize)>>> {
    let (mut keys, mut children) =
        (Vec::<(Child<'_>, _)>::with_capacity(tree.data.len() / 28), tree.children());
    loop {
        let start = tree.data.len() - children.rest.len();
        let Some(child) = children.next().transpose()? else { return Ok(Some(keys)) };
        if !child.is_canonical || keys.last().is_some_and(|(last, _)| last.order(&child).is_gt()) {
            return Ok(None);
        }
        keys.push((child, start));
    }
}

/// An imported tree, as git would write it.
fn tidied(tree: &Tree) -> Result<Vec<u8>> {
    let (mut children, mut data) = (tree.children().collect::<Result<Vec<_>>>()?, Vec::new());
    children.sort_by(Child::order);
    children.iter().for_each(|child| write_child(&mut data, child.name, child.entry));
    Ok(data)
}

/// The first name of `path`, and whether it is a folder's.
fn child_of(path: &[u8]) -> (&[u8], bool) {
    path.find_byte(b'/').map_or((path, false), |slash| (&path[..slash], true))
}

#[inline]
fn write_child(data: &mut Vec<u8>, name: &[u8], entry: Entry) {
    data.extend_from_slice(entry.mode.octal().as_bytes());
    data.push(b' ');
    data.extend_from_slice(name);
    data.push(0);
    data.extend_from_slice(entry.id.as_bytes());
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::tree::{changes, lookup};

    #[test]
    fn edits_lookups_and_changes_agree_with_a_map_of_paths() {
        let paths = ["a/b", "a.b", "a0", "a/c/d", "a/c.d", "a-b/c", "z", "a/c/e"]
            .map(|p| RepoPath::parse(p).unwrap());
        let mut random = fastrand::Rng::with_seed(7);
        let mut objects = Overlay::new(&());
        let (mut root, mut model) = (ObjectId::EMPTY_TREE, BTreeMap::new());
        for _ in 0..500 {
            let mut edits = BTreeMap::new();
            for _ in 0..random.usize(1..5) {
                let entry = random.bool().then(|| Entry::file([random.u8(..3); 20].into()));
                edits.insert(random.choice(&paths).unwrap(), entry);
            }
            let edited = edit(&mut objects, root, edits.clone()).unwrap();

            edits.retain(|path, entry| model.insert(*path, *entry).flatten() != *entry);
            let found = changes(&objects, root, edited).unwrap();
            assert_eq!(found.iter().map(|c| (&c.path, c.after)).collect::<BTreeMap<_, _>>(), edits);
            assert_eq!(edit(&mut objects, ObjectId::EMPTY_TREE, model.clone()).unwrap(), edited);
            for (path, entry) in &model {
                assert_eq!(lookup(&objects, edited, path).unwrap(), *entry);
            }
            root = edited;
        }
    }
}
