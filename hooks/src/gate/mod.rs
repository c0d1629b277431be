//! The gate: a queue ahead of the trunk writer, which lets a tree land only once the tests have passed on it.

mod search;

use std::sync::Arc;

use colony::{Proposal, Stage};
use config::limits;
use githost::{IdMap, Object, Overlay, Result};
pub use search::{Mark, Search, Step};

use crate::certify::{Candidate, Layered};
use crate::inspect::{Inspection, inspect};
use crate::lanes::{self, Context};
use crate::{Stop, admit, review};

/// Changes as they would land, each on the one before.
#[derive(Default)]
pub struct Chain {
    pub links: Vec<(Arc<Proposal>, Inspection)>,
    objects: Arc<IdMap<Object>>,
}

impl Chain {
    /// Passes over those that could not land after the ones before them. They have their turn when they are first.
    pub fn of<'p>(context: Context<'_>, queue: impl Iterator<Item = &'p Arc<Proposal>>) -> Result<Self> {
        let (mut links, mut objects, mut code) = (Vec::new(), IdMap::default(), context.code.clone());
        for proposal in queue.take(limits::CYCLE_PROPOSALS) {
            let Some(Stage::Approved(approval)) =
                context.colony.proposal(proposal.id).map(|open| &open.stage)
            else {
                continue;
            };
            let (stored, layered) = (context.objects, Layered(Some(&objects), context.objects));
            if !matches!(
                admit::readmit(&mut Overlay::new(stored), context.history, &proposal.agent, &proposal.patch),
                Ok(None)
            ) {
                continue;
            }
            let context = Context { objects: &layered, code: &code, trunk: code.tree(), ..context };
            let plan = lanes::plan(context, proposal)
                .map(|plan| Some(plan).filter(|plan| !plan.writes.is_empty() || proposal.joins.is_some()));
            let inspection =
                match plan.and_then(|plan| plan.map(|plan| inspect(context, proposal, plan)).transpose()) {
                    Err(Stop::Failed(error @ githost::Error::Disk { .. })) => return Err(error),
                    inspected => inspected.ok().flatten(),
                };
            let confirmed = inspection
                .and_then(|it| review::confirm(&context.colony.policy, proposal, approval, it).ok());
            let Some(inspection) = confirmed.map(|approved| approved.inspection) else { continue };
            objects.extend(inspection.plan.objects.objects().map(|(id, object)| (id, object.clone())));
            code.advance(&Layered(Some(&objects), stored), inspection.tree, &inspection.plan.writes)?;
            links.push((proposal.clone(), inspection));
            // Those after it must have it made to them first.
            if proposal.recipe.is_some() {
                break;
            }
        }
        Ok(Self { links, objects: Arc::new(objects) })
    }

    pub fn trees(&self) -> Vec<githost::ObjectId> {
        self.links.iter().map(|(_, inspection)| inspection.tree).collect()
    }

    /// The tree that the links up to and with `last` would make.
    pub fn candidate(&self, last: usize) -> Candidate {
        let proposals =
            self.links[..=last].iter().map(|(proposal, _)| (proposal.id, proposal.agent.clone())).collect();
        Candidate { tree: self.links[last].1.tree, objects: self.objects.clone(), proposals }
    }
}
