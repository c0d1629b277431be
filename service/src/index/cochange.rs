//! Which files usually change together, learned from imported history and from every landing.

use config::limits;
use githost::{ObjectId, Objects, RepoPath, Result, tree};
use serde::{Deserialize, Serialize};

use super::{Index, Key};

/// How many companions are kept for a file.
const KEPT: usize = 8;
/// Less than this, in changes or in percent of them, is chance.
const MIN_TOGETHER: u32 = 2;
const MIN_SHARE: u32 = 20;

#[derive(Default, Serialize, Deserialize)]
struct Companions {
    /// The number of the last change that is counted, so that counting it again changes nothing.
    through: u64,
    changes: u32,
    together: Vec<(RepoPath, u32)>,
}

impl Index {
    /// The files that usually change with one of `paths`, and how usually, in percent.
    pub fn companions_of<'a>(
        &self,
        paths: impl Iterator<Item = &'a RepoPath>,
    ) -> Result<Vec<(RepoPath, u8)>> {
        let mut found = Vec::new();
        for path in paths.take(limits::COCHANGE_FILES) {
            let Some(Companions { changes, together, .. }) = self.get(Key::Companions(path))? else {
                continue;
            };
            let shares = together
                .into_iter()
                .filter(|(_, count)| *count >= MIN_TOGETHER)
                .map(|(other, count)| (other, count * 100 / changes));
            found.extend(
                shares
                    .filter(|(_, share)| *share >= MIN_SHARE)
                    .map(|(other, share)| (other, share.min(100) as u8)),
            );
        }
        Ok(found)
    }

    /// Counts the landing at `position`.
    pub(super) fn learn_landing(&mut self, position: u64, paths: &[RepoPath]) -> Result<()> {
        self.learn(limits::COCHANGE_COMMITS as u64 + position, paths)
    }

    /// Counts the latest changes of seeded history, oldest first.
    pub(super) fn learn_history(&mut self, objects: &dyn Objects, tip: ObjectId) -> Result<()> {
        let (mut commit, mut changes) = (objects.commit(tip)?, Vec::new());
        while let Some(parent) = commit.parents.first().filter(|_| changes.len() < limits::COCHANGE_COMMITS) {
            let parent = objects.commit(*parent)?;
            // One that is too large to compare is far too large to learn from.
            let files = tree::changes(objects, parent.tree, commit.tree).unwrap_or_default();
            changes.push(
                files
                    .into_iter()
                    .take(limits::COCHANGE_FILES + 1)
                    .map(|change| change.path)
                    .collect::<Vec<_>>(),
            );
            commit = parent;
        }
        (1..).zip(changes.iter().rev()).try_for_each(|(number, paths)| self.learn(number, paths))
    }

    fn learn(&mut self, number: u64, paths: &[RepoPath]) -> Result<()> {
        for path in paths.iter().filter(|_| paths.len() <= limits::COCHANGE_FILES) {
            let known: Option<Companions> = self.get(Key::Companions(path))?;
            // A file gets an entry only once it has changed in company.
            let Some(mut entry) =
                known.or((paths.len() > 1).then(Companions::default)).filter(|entry| entry.through < number)
            else {
                continue;
            };
            (entry.through, entry.changes) = (number, entry.changes + 1);
            paths.iter().filter(|other| *other != path).for_each(|other| entry.count(other));
            self.put(Key::Companions(path), &entry);
        }
        Ok(())
    }
}

impl Companions {
    /// When the list is full a newcomer wears down its weakest member, so frequent ones find a place.
    fn count(&mut self, other: &RepoPath) {
        let is_full = self.together.len() >= KEPT;
        match self.together.iter_mut().find(|(known, _)| known == other) {
            Some((_, count)) => *count += 1,
            None if !is_full => self.together.push((other.clone(), 1)),
            None => match self.together.iter_mut().min_by_key(|(_, count)| *count) {
                Some((_, count)) if *count > 1 => *count -= 1,
                Some(weakest) => *weakest = (other.clone(), 1),
                None => {}
            },
        }
    }
}
