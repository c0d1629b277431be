//! Which files usually change with one.

use githost::RepoPath;
use serde::{Deserialize, Serialize};

/// How many are kept for a file.
const KEPT: usize = 8;
/// Less than this, in changes or in percent of them, is chance.
const MIN_TOGETHER: u32 = 2;
const MIN_SHARE: u32 = 20;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Companions {
    changes: u32,
    together: Vec<(RepoPath, u32)>,
}

impl Companions {
    /// Counts one change of the file. When the list is full a newcomer wears down its weakest member, so frequent ones find a place.
    pub fn count<'a>(&mut self, others: impl Iterator<Item = &'a RepoPath>) {
        self.changes += 1;
        for other in others {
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

    /// Each with how usually, in percent.
    pub fn usual(&self) -> impl Iterator<Item = (RepoPath, u8)> {
        let shares = self
            .together
            .iter()
            .filter(|(_, count)| *count >= MIN_TOGETHER)
            .map(|(other, count)| (other, count * 100 / self.changes));
        shares
            .filter(|(_, share)| *share >= MIN_SHARE)
            .map(|(other, share)| (other.clone(), share.min(100) as u8))
    }
}
