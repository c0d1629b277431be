//! What a node does about its cluster's colonies unasked. Each duty is done over and over, and none depends on being done in time.

use std::time::Instant;

use cluster::Cluster;
use colony::{ColonyName, Problem};
use config::limits;

use super::{Colonies, Slot};

impl Colonies {
    /// Loads the colonies whose writer has gone, and those of this node's that have failed.
    pub fn adopt_orphans(&self, cluster: &Cluster) {
        let is_wanted_here = |roster: &cluster::Roster, name: &str| {
            roster.colonies[name].writer.is_some()
                && roster.node_for(name).is_some_and(|node| node.id == cluster.me())
        };
        for name in self.names_where(cluster, is_wanted_here) {
            if !self.loaded(&name).is_some_and(|runner| runner.is_running()) {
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
        for account in self.commons.directory.take_edited() {
            // One that fails to start again is an orphan.
            self.commons.directory.colonies_of(&account).iter().for_each(|colony| drop(self.restart(colony)));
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
        let (me, roster) = (Some(cluster.me()), cluster.roster());
        let (place, home) =
            (roster.colonies.get(name.as_str()).copied(), roster.home_of(name.as_str()).map(|node| node.id));
        let is_fit = roster.nodes.iter().any(|node| Some(node.id) == me && node.is_fit);
        let is_mine = [roster.node_for(name.as_str()), roster.standby_of(name.as_str())]
            .iter()
            .any(|node| node.map(|node| node.id) == me);
        drop(roster);
        cached.unused_since = (!is_mine).then(|| cached.unused_since.unwrap_or_else(Instant::now));
        let Some(place) =
            place.filter(|_| cached.unused_since.is_none_or(|since| since.elapsed() < limits::REPLICA_IDLE))
        else {
            slot.unload();
            *cached = Default::default();
            self.remove_files(name, slot)?;
            self.slots.write().remove(name);
            return Ok(());
        };
        let runner = self.loaded(name);
        if runner.is_none() {
            slot.unload();
        }
        if place.writer == me && home.is_some() && home != me {
            let is_due = match runner.filter(|runner| runner.is_running()) {
                Some(runner) => {
                    runner.quiet_since().is_some_and(|since| since.elapsed() > limits::HANDOVER_QUIET)
                }
                None => !is_fit,
            };
            if is_due {
                slot.unload();
                self.release(name, true)?;
                tracing::info!(colony = %name, "handed over");
            }
        }
        Ok(())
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
