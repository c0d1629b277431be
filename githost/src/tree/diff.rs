use std::cmp::Ordering;
use std::collections::BTreeMap;

use config::limits;
use serde::{Deserialize, Serialize};

use super::{Child, Entry, Tree};
use crate::pack::delta::{shared_prefix, shared_suffix};
use crate::{Error, ObjectId, Objects, RepoPath, Result};

/// One file's change. Neither side is a folder.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    pub path: RepoPath,
    pub before: Option<Entry>,
    pub after: Option<Entry>,
}

/// One child in which two trees differ. A file and a folder of one name are two children.
pub struct Difference<'a> {
    pub name: &'a [u8],
    pub before: Option<Entry>,
    pub after: Option<Entry>,
}

impl Difference<'_> {
    /// The trees to compare next, if this child is a folder.
    pub fn subtrees(&self) -> Option<(ObjectId, ObjectId)> {
        let id = |side: Option<Entry>| side.map_or(ObjectId::EMPTY_TREE, |entry| entry.id);
        self.before.or(self.after)?.is_folder().then(|| (id(self.before), id(self.after)))
    }
}

/// The children in which two trees differ, without looking into folders.
pub fn differences<'a>(old: &'a Tree, new: &'a Tree) -> Result<Vec<Difference<'a>>> {
    let (mut olds, mut news) = (old.children(), new.children());
    // Most edits change one child, so the bytes on either side of it need no comparing by name.
    let (prefix, suffix) = (shared_prefix(&old.data, &new.data), shared_suffix(&old.data, &new.data));
    let mut skipped = 0;
    let mut ahead = old.children();
    while ahead.next().transpose()?.is_some() && old.data.len() - ahead.rest.len() <= prefix {
        skipped = old.data.len() - ahead.rest.len();
    }
    (olds.rest, news.rest) = (&old.data[skipped..], &new.data[skipped..]);

    let mut found = Vec::new();
    while olds.rest.len() != news.rest.len() || olds.rest.len() > suffix {
        let (old_rest, new_rest) = (olds.rest, news.rest);
        let (mut before, mut after) = (olds.next().transpose()?, news.next().transpose()?);
        match before.zip(after).map(|(before, after)| before.order(&after)) {
            Some(Ordering::Less) => (after, news.rest) = (None, new_rest),
            Some(Ordering::Greater) => (before, olds.rest) = (None, old_rest),
            _ => {}
        }
        let entry = |side: Option<Child<'_>>| side.map(|child| child.entry);
        if let Some(child) = before.or(after).filter(|_| entry(before) != entry(after)) {
            found.push(Difference { name: child.name, before: entry(before), after: entry(after) });
        }
    }
    Ok(found)
}

/// What a commit does to its first parent.
pub fn changes_in(objects: &dyn Objects, commit: ObjectId) -> Result<Vec<Change>> {
    let (old, new) = objects.trees_around(commit)?;
    changes(objects, old, new)
}

/// Every file that differs between two trees, by path.
pub fn changes(objects: &dyn Objects, old: ObjectId, new: ObjectId) -> Result<Vec<Change>> {
    let mut sides = BTreeMap::<RepoPath, (Option<Entry>, Option<Entry>)>::new();
    let mut folders = vec![(RepoPath::default(), old, new)];
    // Folders count too: a few small trees can name one another into billions of paths.
    let mut allowance = 4 * limits::PROPOSAL_WRITES;
    while let Some((folder, old, new)) = folders.pop() {
        let (old, new) = (objects.tree(old)?, objects.tree(new)?);
        for difference in differences(&old, &new)? {
            let path = folder.join(difference.name);
            if path.as_bytes().len() > limits::PATH_BYTES {
                return Err(Error::invalid(format!("a path is longer than {} bytes", limits::PATH_BYTES)));
            }
            if let Some((old, new)) = difference.subtrees() {
                folders.push((path, old, new));
            } else {
                // An imported tree may be out of order, and then one path comes up twice.
                let (before, after) = sides.entry(path).or_default();
                (*before, *after) = (before.or(difference.before), after.or(difference.after));
            }
            allowance -= 1;
            if allowance == 0 || sides.len() > limits::PROPOSAL_WRITES {
                let limit = limits::PROPOSAL_WRITES;
                return Err(Error::invalid(format!("more than {limit} files differ; split the change")));
            }
        }
    }
    let changes = sides.into_iter().map(|(path, (before, after))| Change { path, before, after });
    Ok(changes.filter(|change| change.before != change.after).collect())
}
