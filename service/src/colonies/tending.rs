//! What a node does about its cluster's colonies unasked. Each duty is done over and over, and none depends on being done in time.

use std::time::Instant;

use cluster::Cluster;
use colony::{ColonyName, Problem, ProblemKind};
use config::limits;

use super::{Colonies, Slot};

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
        let (me, roster) = (Some(cluster.me()), cluster.roster());
        let (place, home) =
            (roster.colonies.get(name.as_str()).copied(), roster.home_of(name.as_str()).map(|node| node.id));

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
        let is_quiet = runner
            .and_then(|runner| runner.quiet_since())
            .is_some_and(|since| since.elapsed() > limits::HANDOVER_QUIET);
        if is_quiet && place.writer == me && home.is_some() && home != me {
            slot.unload();
            self.release(name, true)?;
            tracing::info!(colony = %name, "handed over");
        }
        Ok(())
    }

    /// Refuses a colony that is another node's to load. One that this node's disk has failed with becomes that now.
    pub(super) fn require_turn(&self, cluster: &Cluster, name: &ColonyName) -> Result<(), Problem> {
        let is_me = |node: Option<&cluster::Node>| node.is_none_or(|node| node.id == cluster.me());
        let roster = cluster.roster();
        let is_unfit =
            roster.writer_of(name.as_str()).is_some_and(|writer| writer.id == cluster.me() && !writer.is_fit);
        let is_given_up = is_unfit && !is_me(roster.home_of(name.as_str()));
        drop(roster);
        if is_given_up {
            self.release(name, true)?;
        }
        let moving = || {
            Problem::new(ProblemKind::Unavailable, "the colony is passing to another node")
                .then("try again shortly")
        };
        is_me(cluster.roster().node_for(name.as_str())).then_some(()).ok_or_else(moving)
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
