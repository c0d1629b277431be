use colony::{Dated, EditId, Outcome, ProposalId};
use githost::{ObjectId, RepoPath, Result};
use serde::{Deserialize, Serialize};

/// What one landing did to one file.
#[derive(Serialize, Deserialize)]
pub struct Version {
    pub proposal: ProposalId,
    /// In seconds since 1970.
    pub time: u64,
    pub replaced: Option<ObjectId>,
}

/// What a colony remembers of decided proposals. Each answer costs one look-up in an index.
pub trait History: Sync {
    /// How many landings led up to `commit`, if it is on trunk.
    fn position_of(&self, commit: Dated) -> Result<Option<u64>>;

    /// The last proposal of `head` that landed, closed, was rejected or went back for a stale read.
    fn settled(&self, head: Dated) -> Result<Option<Outcome>>;

    /// How a decided proposal ended.
    fn outcome(&self, id: ProposalId) -> Result<Option<Outcome>>;

    /// Newest first.
    fn versions_of(&self, path: &RepoPath) -> Box<dyn Iterator<Item = Result<Version>> + '_>;

    /// The last landing that brought this edit.
    fn landing_of(&self, edit: EditId) -> Result<Option<Outcome>>;

    /// The landings that changed the file at `path`, newest first.
    fn landings_on(&self, path: &RepoPath) -> Box<dyn Iterator<Item = Result<Outcome>> + '_> {
        Box::new(
            self.versions_of(path)
                .filter_map(|version| version.and_then(|it| self.outcome(it.proposal)).transpose()),
        )
    }

    fn last_landing_on(&self, path: &RepoPath) -> Result<Option<Outcome>> {
        self.landings_on(path).next().transpose()
    }
}
