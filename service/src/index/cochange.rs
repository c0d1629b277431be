//! Which files usually change together, learned from imported history and from every landing.

use colony::Companions;
use config::limits;
use githost::{ObjectId, Objects, RepoPath, Result, tree};

use super::{Index, Key};

/// With the number of the last change that is counted, so that counting it again changes nothing.
type Counted = (u64, Companions);

impl Index {
    /// The files that usually change with one of `paths`, and how usually, in percent.
    pub fn companions_of<'a>(
        &self,
        paths: impl Iterator<Item = &'a RepoPath>,
    ) -> Result<Vec<(RepoPath, u8)>> {
        let mut found = Vec::new();
        for path in paths.take(limits::COCHANGE_FILES) {
            found.extend(
                self.get::<Counted>(Key::Companions(path))?.iter().flat_map(|(_, known)| known.usual()),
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
            let known: Option<Counted> = self.get(Key::Companions(path))?;
            // A file gets an entry only once it has changed in company.
            if let Some((_, mut companions)) =
                known.or((paths.len() > 1).then(Counted::default)).filter(|(through, _)| *through < number)
            {
                companions.count(paths.iter().filter(|other| *other != path));
                self.put(Key::Companions(path), &(number, companions));
            }
        }
        Ok(())
    }
}
