//! Nobody gets an object that the refs they may see do not reach.

use super::Session;
use crate::reach::{Filter, select};
use crate::{IdSet, Kind, ObjectId, Objects, Result, history};

/// Those of `ids` that neither the client's refs nor the commits `further` reach.
pub fn hidden(
    session: &impl Session,
    ids: impl IntoIterator<Item = ObjectId>,
    further: &[ObjectId],
) -> Result<IdSet> {
    let (refs, repository) = (session.visible_refs(), session.repository());
    let objects = &*repository.layers();
    let tips: IdSet = refs.values().chain(further).copied().collect();
    let (mut absent, mut commits, mut others) = (IdSet::default(), IdSet::default(), IdSet::default());
    for id in ids.into_iter().filter(|id| !tips.contains(id)) {
        match objects.kind_of(id)? {
            None => absent.insert(id),
            Some(Kind::Commit) => (refs.is_empty() || !session.is_on_head(id)) && commits.insert(id),
            Some(_) => others.insert(id),
        };
    }

    // Over HTTP a ref may have moved on since it was listed, so this is an everyday case.
    if !commits.is_empty() {
        history::reaches(objects, &history::commits_among(objects, tips.iter().copied())?, 0, |id| {
            commits.swap_remove(&id);
            commits.is_empty()
        })?;
    }

    let mut walked = Vec::new();
    for (name, tip) in session.lasting_refs().iter().filter_map(|name| refs.get_key_value(name)) {
        if !others.is_empty() {
            let mut reached = repository.reached();
            reached.advance(objects, name, *tip)?;
            others.retain(|id| !reached.contains(*id));
            walked.push(*tip);
        }
    }
    if !others.is_empty() {
        let rest = select(objects, &Vec::from_iter(tips), &walked, Filter::default())?;
        others.retain(|id| !rest.objects.contains_key(id));
    }
    Ok(absent.into_iter().chain(commits).chain(others).collect())
}
