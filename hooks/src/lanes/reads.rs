//! Whether what an agent read still holds.

use codemap::Drift;
use githost::{Entry, Kind, ObjectId, RepoPath, Result};
use notes::{Revalidation, RevalidationRule};

use super::Context;
use crate::explain::listing;

#[derive(PartialEq)]
pub enum Freshness {
    Same,
    /// The file has changed, and all that it said before it still says.
    Holds(Revalidation),
    Stale,
}

/// A read whose file has changed, and of which tests are to say whether it holds.
#[derive(Clone)]
pub struct Doubt {
    pub path: RepoPath,
    pub had: ObjectId,
    pub now: ObjectId,
    /// Whether it is stale unless they do. An inferred read holds if there are none.
    pub is_hooked: bool,
}

/// How a read that found `seen` stands, given what is at `path` now. A folder must have the same names.
pub fn freshness(
    context: Context<'_>,
    path: &RepoPath,
    seen: Option<ObjectId>,
    now: Option<Entry>,
) -> Result<Freshness> {
    let Context { objects, code, colony, .. } = context;
    let same_if = |is_same| if is_same { Freshness::Same } else { Freshness::Stale };
    let Some((seen, now)) = seen.zip(now).filter(|(seen, now)| *seen != now.id) else {
        return Ok(same_if(seen == now.map(|entry| entry.id)));
    };
    if now.is_folder() {
        return Ok(same_if(
            objects.kind_of(seen)? == Some(Kind::Tree)
                && listing(objects, seen)? == listing(objects, now.id)?,
        ));
    }
    let rule = match colony
        .policy
        .code
        .revalidate
        .then(|| code.outlines.drift(objects, path, seen, now))
        .transpose()?
        .flatten()
    {
        Some(Drift::Comments) => RevalidationRule::Comments,
        Some(Drift::Additions) => RevalidationRule::Additions,
        None => return Ok(Freshness::Stale),
    };
    Ok(Freshness::Holds(Revalidation { path: path.clone(), rule, blob: now.id }))
}
