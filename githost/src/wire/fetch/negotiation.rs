use std::sync::Arc;

use super::Request;
use crate::reach::{Boundary, Deepen};
use crate::wire::Session;
use crate::wire::pkt::Packets;
use crate::wire::visibility::hidden;
use crate::{Error, IdSet, Kind, ObjectId, Objects, Result, history};

/// What a client wants, and which commits it has said it shares with the server.
pub struct Negotiation<S> {
    pub session: Arc<S>,
    pub request: Request,
    pub boundary: Boundary,
    pub common: IdSet,
}

impl<S: Session> Negotiation<S> {
    /// Refuses a want that the client's refs do not reach, in the same words as one that does not exist.
    pub fn new(session: Arc<S>, mut request: Request) -> Result<Self> {
        request.wants = Vec::from_iter(IdSet::from_iter(request.wants));
        if let Some(want) = hidden(&*session, request.wants.iter().copied(), &[])?.first() {
            return Err(Error::invalid(format!("{want} is not in the history of a ref that you can see")));
        }
        let boundary = if request.deepens() { boundary(&*session, &request)? } else { Boundary::default() };
        Ok(Self { session, request, boundary, common: IdSet::default() })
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
        if had.is_empty() {
            return Ok(false);
        }
        for want in history::commits_among(repository, self.request.wants.iter().copied())? {
            if !history::reaches(repository, &[want], oldest, |id| had.contains(&id))? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn tell_boundary(&self, out: &mut Packets) {
        for (word, ids) in [("shallow", &self.boundary.shallow), ("unshallow", &self.boundary.unshallow)] {
            for id in ids {
                out.line(format_args!("{word} {id}"));
            }
        }
    }
}

fn boundary(session: &impl Session, request: &Request) -> Result<Boundary> {
    /// What `--unshallow` asks for. It opens every end, also those that no want leads to.
    const UNLIMITED_DEPTH: u64 = 0x7fff_ffff;
    let objects = session.repository();
    let mut starts = request.wants.clone();
    let deepen = match request.depth {
        Some(_) if request.since.is_some() || !request.excluded.is_empty() => {
            return Err(Error::invalid("--depth cannot be used with --shallow-since or --shallow-exclude"));
        }
        Some(depth) if request.is_relative || depth >= UNLIMITED_DEPTH => {
            let hidden = hidden(session, request.shallow.iter().copied(), &[])?;
            starts = request.shallow.difference(&hidden).copied().collect();
            Deepen::To(depth.saturating_add(1))
        }
        Some(depth) => Deepen::To(depth),
        None => {
            let refs = session.visible_refs();
            let resolve = |name: &String| {
                let found = ["", "refs/", "refs/tags/", "refs/heads/"]
                    .iter()
                    .find_map(|prefix| refs.get(format!("{prefix}{name}").as_str()));
                found.copied().ok_or_else(|| {
                    Error::invalid(format!("--shallow-exclude names no branch or tag: {name:?}"))
                })
            };
            let excluded = request.excluded.iter().map(resolve).collect::<Result<Vec<_>>>()?;
            Deepen::After {
                since: request.since.unwrap_or(0),
                excluded: history::commits_among(objects, excluded)?,
            }
        }
    };
    Boundary::find(objects, &history::commits_among(objects, starts)?, &deepen, &request.shallow)
}
