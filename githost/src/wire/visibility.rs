use super::Session;
use crate::{IdSet, Kind, ObjectId, Objects, Result, history};

/// One of `ids` that is neither where a ref that the client can see points, nor a commit in its history.
pub fn first_unreachable(session: &impl Session, ids: &[ObjectId]) -> Result<Option<ObjectId>> {
    let repository = session.repository();
    let tips: IdSet = session.visible_refs().into_values().collect();
    let mut unlisted: IdSet = ids.iter().copied().filter(|id| !tips.contains(id)).collect();
    if unlisted.is_empty() {
        return Ok(None);
    }
    // Over HTTP a ref may have moved on since it was listed, so this is an everyday case.
    let mut commits = Vec::new();
    for tip in tips {
        let (_, target) = repository.peel(tip)?;
        unlisted.swap_remove(&target);
        commits.extend((repository.kind_of(target)? == Some(Kind::Commit)).then_some(target));
    }
    for id in &unlisted {
        if repository.kind_of(*id)? != Some(Kind::Commit) {
            return Ok(Some(*id));
        }
    }
    history::reaches(repository, &commits, 0, |id| {
        unlisted.swap_remove(&id);
        unlisted.is_empty()
    })?;
    Ok(unlisted.first().copied())
}
