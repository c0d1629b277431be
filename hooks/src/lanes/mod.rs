//! Lanes: approved changes queue by region, leave in batches that share no path, and are merged
//! with trunk side by side, so that the writer only checks, links and signs.

mod file_merge;
mod plan;
mod queue;
mod reads;
mod resolver;
mod trunk_view;

use codemap::CodeMap;
use colony::{Colony, Proposal};
use githost::tree::Finder;
use githost::{ObjectId, Objects};
pub use plan::{Plan, plan};
pub use queue::Lanes;
use rayon::prelude::*;
pub use reads::{Doubt, Freshness, freshness};
pub use resolver::Conflict;

use crate::History;

/// What a change is merged against.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub objects: &'a dyn Objects,
    pub history: &'a dyn History,
    pub colony: &'a Colony,
    /// Describes `trunk`.
    pub code: &'a CodeMap,
    /// The tree of trunk's tip.
    pub trunk: ObjectId,
}

/// On the worker pool, parses the files of a batch, and plans those changes whose files trunk has changed.
///
/// This only saves the writer work. It plans for itself whatever has no plan, or one that no longer holds.
pub fn prepare(context: Context<'_>, batch: &[impl AsRef<Proposal> + Sync]) -> Vec<Option<Plan>> {
    let writes = batch.iter().flat_map(|proposal| &proposal.as_ref().patch.writes);
    context.code.outlines.warm(
        context.objects,
        writes.flat_map(|write| [(&write.path, write.before), (&write.path, write.after)]),
    );
    let mut finder = Finder::new(context.objects);
    let mut needs_merging = |proposal: &Proposal| {
        let mut edits = proposal.patch.writes.iter().filter(|write| write.before.is_some());
        edits.any(|write| finder.lookup(context.trunk, &write.path).is_ok_and(|now| now != write.before))
    };
    let merging: Vec<_> =
        (0..batch.len()).filter(|at| batch.len() > 1 && needs_merging(batch[*at].as_ref())).collect();
    let mut plans: Vec<_> = batch.iter().map(|_| None).collect();
    if merging.len() > 1 {
        let planned: Vec<_> = merging.par_iter().map(|at| plan(context, batch[*at].as_ref()).ok()).collect();
        merging.into_iter().zip(planned).for_each(|(at, plan)| plans[at] = plan);
    }
    plans
}
