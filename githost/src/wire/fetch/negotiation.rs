use std::sync::Arc;

use crate::wire::Session;
use crate::wire::visibility::first_unreachable;
use crate::{Error, IdSet, Kind, ObjectId, Objects, Result, history};

/// What a client wants, and which commits it has said it shares with the server.
pub struct Negotiation<S> {
    pub session: Arc<S>,
    pub wants: Vec<ObjectId>,
    pub common: IdSet,
}

impl<S: Session> Negotiation<S> {
    /// Refuses a want that the client's refs do not reach, in the same words as one that does not exist.
    pub fn new(session: Arc<S>, wants: Vec<ObjectId>) -> Result<Self> {
        if let Some(want) = first_unreachable(&*session, &wants)? {
            return Err(Error::invalid(format!("{want} is not in the history of a ref that you can see")));
        }
        Ok(Self { session, wants, common: IdSet::default() })
    }

    /// Takes note that the client has `id`, and says whether the server does too.
    pub fn have(&mut self, id: ObjectId) -> Result<bool> {
        let is_common = self.session.repository().kind_of(id)? == Some(Kind::Commit);
        self.common.extend(is_common.then_some(id));
        Ok(is_common)
    }

    /// Whether every wanted commit descends from one that the client has, so that more rounds would
    /// gain little.
    pub fn is_ready(&self) -> Result<bool> {
        let repository = self.session.repository();
        let (mut had, mut oldest) = (self.common.clone(), u64::MAX);
        for id in &self.common {
            let commit = repository.commit(*id)?;
            oldest = oldest.min(commit.time());
            had.extend(commit.parents);
        }
        for want in self.wants.iter().take_while(|_| !had.is_empty()) {
            let (_, target) = repository.peel(*want)?;
            let is_commit = repository.kind_of(target)? == Some(Kind::Commit);
            if is_commit && !history::reaches(repository, &[target], oldest, |id| had.contains(&id))? {
                return Ok(false);
            }
        }
        Ok(!had.is_empty())
    }
}
