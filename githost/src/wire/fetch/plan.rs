//! Decides what a pack holds, and how much of it an earlier answer can supply.

use std::sync::Arc;

use super::Negotiation;
use crate::reach::{Filter, Grafted, Selection, select};
use crate::store::{Answer, Layers, PackWriter, Question, Reader, Served};
use crate::wire::Session;
use crate::{IdSet, ObjectId, Objects, Result, history};

/// How far a fetch looks for the tips of an earlier clone.
const NEARBY_COMMITS: usize = 64;

pub fn plan<S: Session>(
    Negotiation { session, request, boundary, common }: &Negotiation<S>,
) -> Result<Answer> {
    let (repository, layers) = (session.repository(), session.repository().layers());
    session.serving(&request.wants);
    let ends: IdSet = request.shallow.iter().chain(&boundary.shallow).copied().collect();
    let objects = Grafted { objects: &*layers, ends: &ends };
    let (mut wants, mut haves) = (request.wants.clone(), Vec::from_iter(common.iter().copied()));
    for id in &boundary.unshallow {
        haves.push(*id);
        wants.extend(layers.commit(*id)?.parents);
    }

    let is_clone = haves.is_empty()
        && request.shallow.is_empty()
        && history::commits_among(&*layers, wants.iter().copied())?.len() == wants.len();
    let question = Question {
        wants: wants.iter().copied().collect(),
        ends: boundary.shallow.clone(),
        filter: request.filter,
        takes_offset_deltas: request.takes_offset_deltas,
    };
    let earlier_within = |steps| earlier_answer(&layers, &question, repository.served_like(&question), steps);
    let earlier = if is_clone { earlier_within(usize::MAX)? } else { None };
    if let Some(earlier) = &earlier {
        haves = history::commits_among(&*layers, earlier.question.wants.iter().copied())?;
    }

    let Selection { objects: mut selected, replaced } = select(&objects, &wants, &haves, request.filter)?;
    let is_in_earlier = |id: &ObjectId| earlier.as_ref().is_some_and(|earlier| earlier.objects.contains(id));
    selected.retain(|id, _| !is_in_earlier(id));
    // Tags that were not asked for may be gone tomorrow, so they are kept out of what is remembered.
    let mut tags = IdSet::default();
    if request.includes_tags {
        for (_, id) in session.visible_refs().into_iter().filter(|(name, _)| name.is_tag()) {
            let (chain, target) = layers.peel(id)?;
            if selected.contains_key(&target) || is_in_earlier(&target) {
                tags.extend(
                    chain.into_iter().filter(|tag| !selected.contains_key(tag) && !is_in_earlier(tag)),
                );
            }
        }
    }

    let mut had = Vec::from_iter(earlier.as_ref().map(|earlier| earlier.objects.clone()));
    // A partial clone may lack the earlier versions.
    if !is_clone && request.is_thin && request.filter == Filter::default() {
        had.push(Arc::new(replaced));
        // What the wants reach is sent or had, and imported deltas may be based on any of it.
        if ends.is_empty() {
            had.extend(earlier_within(NEARBY_COMMITS)?.map(|earlier| earlier.objects.clone()));
        }
    }
    let reader = Reader {
        takes_offset_deltas: request.takes_offset_deltas,
        had,
        is_lasting: false,
        is_catching_up: !haves.is_empty(),
    };
    Answer::new(
        repository,
        PackWriter::new(layers, selected, reader)?,
        tags,
        is_clone.then_some(question),
        earlier,
    )
}

/// One of `candidates` that holds nothing but what `question` asks for, as far as `steps` commits can show.
fn earlier_answer(
    layers: &Layers,
    question: &Question,
    candidates: Vec<Arc<Served>>,
    mut steps: usize,
) -> Result<Option<Arc<Served>>> {
    for served in candidates {
        let mut others: IdSet = served.question.wants.difference(&question.wants).copied().collect();
        if (1..=steps).contains(&others.len()) && question.ends.is_empty() {
            // One that is no commit, or has been collected, is never found.
            let oldest =
                others.iter().map(|id| layers.commit(*id).map_or(u64::MAX, |commit| commit.time())).min();
            let tips = history::commits_among(layers, question.wants.iter().copied())?;
            history::reaches(layers, &tips, oldest.unwrap_or(0), |id| {
                others.swap_remove(&id);
                steps = steps.saturating_sub(1);
                others.is_empty() || steps == 0
            })?;
        }
        if others.is_empty() {
            return Ok(Some(served));
        }
    }
    Ok(None)
}
