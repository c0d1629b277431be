//! What a node does about its cluster's colonies unasked. Each duty is done over and over, and none depends on being done in time.

use std::time::Instant;

use cluster::Cluster;
use colony::{ColonyName, Problem, ProblemKind};
use config::limits;

use super::{Cached, Colonies, Slot};
use crate::runner::Runner;

impl Colonies {
    /// Loads the colonies whose writer has gone, and those of this node's that have failed or whose account has changed.
    pub fn adopt_orphans(&self, cluster: &Cluster) {
        let is_wanted_here = |roster: &cluster::Roster, name: &str| {
            roster.colonies[name].writer.is_some()
                && roster.node_for(name).is_some_and(|node| node.id == cluster.me())
        };
        for name in self.names_where(cluster, is_wanted_here) {
            if self.running(&name).is_none() {
                self.attempt(&name, "load", || self.load(&name).map(drop));
            }
        }
    }

    /// Lets go of what is no longer this node's, or should not be.
    pub fn let_go(&self, cluster: &Cluster) {
        let slots = self.slots.read().clone();
        for (name, slot) in slots {
            if let Err(problem) = self.let_go_of(cluster, &name, &slot) {
                tracing::warn!(colony = %name, "cannot let go: {problem}");
            }
        }
    }

    /// Follows the colonies that this node would take over.
    pub fn stand_by_all(&self, cluster: &Cluster) {
        let is_next = |roster: &cluster::Roster, name: &str| {
            roster.standby_of(name).is_some_and(|node| node.id == cluster.me())
        };
        let names = self.names_where(cluster, is_next);
        let asked = Vec::from_iter(names.iter().map(ColonyName::as_str));
        let Some(Ok(progress)) = (!asked.is_empty()).then(|| cluster.progress_of(&asked)) else { return };
        for (name, progress) in names.iter().filter_map(|name| Some((name, *progress.get(name.as_str())?))) {
            self.attempt(name, "stand by", || self.stand_by(cluster, name, progress));
        }
    }

    fn let_go_of(&self, cluster: &Cluster, name: &ColonyName, slot: &Slot) -> Result<(), Problem> {
        let Some(mut cached) = slot.loading.try_lock() else { return Ok(()) };
        if !is_worth_keeping(cluster, name, &mut cached) {
            slot.unload();
            *cached = Cached::default();
            self.remove_files(name, slot)?;
            self.slots.write().remove(name);
            return Ok(());
        }
        let runner = self.loaded(name);
        if should_move(cluster, name, runner.as_deref()) {
            // First, since unloading waits for any checkpoint, and so for the object store.
            self.release(name, true)?;
            tracing::info!(colony = %name, "handed over");
            slot.unload();
        } else if runner.is_none() {
            slot.unload();
        }
        Ok(())
    }

    /// Refuses a colony that is another node's to load.
    pub(super) fn require_turn(&self, cluster: &Cluster, name: &ColonyName) -> Result<(), Problem> {
        let is_mine = cluster.roster().node_for(name.as_str()).is_none_or(|node| node.id == cluster.me());
        let moving = || {
            Problem::new(ProblemKind::Unavailable, "the colony is passing to another node")
                .then("try again shortly")
        };
        is_mine.then_some(()).ok_or_else(moving)
    }

    fn names_where(
        &self,
        cluster: &Cluster,
        is_chosen: impl Fn(&cluster::Roster, &str) -> bool,
    ) -> Vec<ColonyName> {
        let roster = cluster.roster();
        roster
            .colonies
            .keys()
            .filter(|name| is_chosen(&roster, name))
            .filter_map(|name| name.parse().ok())
            .collect()
    }

    /// Leaves a colony alone for a while after something has failed with it.
    fn attempt(&self, name: &ColonyName, what: &str, work: impl FnOnce() -> Result<(), Problem>) {
        let Ok(slot) = self.slot(name) else { return };
        if !self.is_stopping()
            && slot.failed_at.lock().is_none_or(|at| at.elapsed() > limits::NODE_LEASE)
            && let Err(problem) = work()
        {
            tracing::warn!(colony = %name, "cannot {what}: {problem}");
            *slot.failed_at.lock() = Some(Instant::now());
        }
    }
}

/// Whether this node is the colony's writer or its standby, or has had a use for it lately.
fn is_worth_keeping(cluster: &Cluster, name: &ColonyName, cached: &mut Cached) -> bool {
    let (roster, name) = (cluster.roster(), name.as_str());
    let is_mine = [roster.node_for(name), roster.standby_of(name)]
        .into_iter()
        .flatten()
        .any(|node| node.id == cluster.me());
    cached.unused_since = (!is_mine).then(|| cached.unused_since.unwrap_or_else(Instant::now));
    roster.colonies.contains_key(name)
        && cached.unused_since.is_none_or(|since| since.elapsed() < limits::REPLICA_IDLE)
}

/// Whether this node writes a colony that belongs on another, and either is unfit or would disturb nobody.
fn should_move(cluster: &Cluster, name: &ColonyName, runner: Option<&Runner>) -> bool {
    let is_quiet =
        runner.and_then(Runner::quiet_since).is_some_and(|since| since.elapsed() > limits::HANDOVER_QUIET);
    let roster = cluster.roster();
    roster.writer_of(name.as_str()).zip(roster.home_of(name.as_str())).is_some_and(|(writer, home)| {
        writer.id == cluster.me() && home.id != writer.id && (is_quiet || home.is_fit && !writer.is_fit)
    })
}
