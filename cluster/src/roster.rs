//! Which nodes live, and which writes each colony, as last seen.

use std::collections::BTreeMap;

use config::limits;
use parking_lot::RwLockReadGuard;
use sha2::{Digest, Sha256};

use crate::{Cluster, Epoch, Result};

/// One run of a server.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct NodeId(pub i64);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Node {
    pub id: NodeId,
    pub url: String,
    /// Whether its disk works, and other nodes reach it.
    pub is_fit: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Place {
    /// `None` if nothing needs it loaded. One that is not live means that it wants a writer.
    pub writer: Option<NodeId>,
    pub epoch: Epoch,
}

/// One run of one database server. The next may lack the last commits of this one, so all is then read again.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Era(pub i64);

#[derive(Default)]
pub struct Roster {
    pub era: Era,
    placements: i64,
    pub nodes: Vec<Node>,
    pub colonies: BTreeMap<String, Place>,
}

/// Within an era, each rises with every change.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Versions {
    pub era: Era,
    /// How many entries the directory has.
    pub directory: u64,
    pub secrets: u64,
}

impl NodeId {
    /// It is never live.
    pub const NOBODY: Self = Self(0);

    pub(crate) fn unused() -> Self {
        Self((crate::random() >> 1) as i64 | 1)
    }
}

impl Roster {
    /// The live node that holds the colony's lease.
    pub fn writer_of(&self, colony: &str) -> Option<&Node> {
        let writer = self.colonies.get(colony)?.writer?;
        self.nodes.iter().find(|node| node.id == writer)
    }

    /// Where the colony belongs. Every node works out the same, and a node that comes or goes changes it only for its own share.
    pub fn home_of(&self, colony: &str) -> Option<&Node> {
        self.nodes.iter().max_by_key(|node| node.rank_for(colony))
    }

    /// The node that takes its writes: the writer, or else the one that is to become that.
    pub fn node_for(&self, colony: &str) -> Option<&Node> {
        self.writer_of(colony).or_else(|| self.home_of(colony))
    }

    /// The node that would take over from the writer.
    pub fn standby_of(&self, colony: &str) -> Option<&Node> {
        let writer = self.writer_of(colony)?;
        self.nodes.iter().filter(|node| node.id != writer.id).max_by_key(|node| node.rank_for(colony))
    }
}

impl Node {
    /// By its address, so that a node which restarts gets back the colonies that its disk has.
    fn rank_for(&self, colony: &str) -> impl Ord + use<> {
        (self.is_fit, Sha256::digest(format!("{colony} {}", self.url)))
    }
}

impl Cluster {
    pub fn roster(&self) -> RwLockReadGuard<'_, Roster> {
        self.0.roster.read()
    }

    /// Brings the roster up to now, but for nodes whose leases have merely run out.
    pub fn look(&self) -> Result<Versions> {
        self.look_closely(false)
    }

    pub(crate) fn look_closely(&self, counts_nodes: bool) -> Result<Versions> {
        let query = |sql, parameters: crate::database::Parameters<'_>| {
            self.0.lookout.query_within(limits::DATABASE_LOOK, sql, parameters)
        };
        let counters = "SELECT placements, (SELECT coalesce(max(sequence) + 1, 0) FROM directory),
            (SELECT coalesce(sum(version), 0)::bigint FROM secrets), era FROM state";
        let _looking = self.0.looking.lock();
        let state = query(counters, &[])?;
        let [placements, directory, secrets, era] =
            [0, 1, 2, 3].map(|at| state.first().map_or(0, |row| row.get::<_, i64>(at)));
        let (era, known) = (Era(era), self.roster().placements);
        let is_new_era = era != self.roster().era;
        if is_new_era || placements != known || counts_nodes {
            // A count that has gone back is that of a database restored from a backup.
            let since = if is_new_era || placements < known { 0 } else { known };
            let changed =
                query("SELECT name, is_deleted, writer, epoch FROM colonies WHERE placed > $1", &[&since])?;
            let nodes = query("SELECT id, url, is_fit FROM live_nodes ORDER BY url", &[])?;
            let nodes = Vec::from_iter(nodes.iter().map(|row| Node {
                id: NodeId(row.get(0)),
                url: row.get(1),
                is_fit: row.get(2),
            }));
            let mut roster = self.0.roster.write();
            if since == 0 {
                roster.colonies.clear();
            }
            for row in changed {
                if row.get(1) {
                    roster.colonies.remove(row.get::<_, &str>(0));
                } else {
                    let place =
                        Place { writer: row.get::<_, Option<i64>>(2).map(NodeId), epoch: Epoch(row.get(3)) };
                    roster.colonies.insert(row.get(0), place);
                }
            }
            (roster.era, roster.placements, roster.nodes) = (era, placements, nodes.clone());
            self.0.live.send_if_modified(|live| std::mem::replace(live, nodes) != *live);
        }
        Ok(Versions { era, directory: directory as u64, secrets: secrets as u64 })
    }

    /// Ends once `node` is no longer live.
    pub fn gone(&self, node: NodeId) -> impl Future<Output = ()> + Send + use<> {
        let mut live = self.0.live.subscribe();
        async move { drop(live.wait_for(|live| live.iter().all(|other| other.id != node)).await) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn roster(numbers: &[i64]) -> Roster {
        let node =
            |number: &i64| Node { id: NodeId(*number), url: format!("http://node{number}"), is_fit: true };
        Roster { nodes: numbers.iter().map(node).collect(), ..Roster::default() }
    }

    #[test]
    fn colonies_spread_evenly_and_a_lost_node_moves_only_its_own_to_their_standbys() {
        let (mut three, two) = (roster(&[1, 2, 3]), roster(&[1, 2]));
        let mut counts = [0; 3];
        for name in (0..900).map(|number| format!("colony{number}")) {
            let home = three.home_of(&name).unwrap().id;
            counts[home.0 as usize - 1] += 1;
            three.colonies.insert(name.clone(), Place { writer: Some(home), epoch: Epoch(1) });
            let heir = if home.0 == 3 { three.standby_of(&name).unwrap().id } else { home };
            assert_eq!(two.node_for(&name).unwrap().id, heir);
        }
        assert!(counts.iter().all(|count| (250..350).contains(count)), "{counts:?}");
    }

    #[test]
    fn an_unfit_node_is_a_home_only_if_there_is_no_other() {
        let mut nodes = roster(&[1, 2]);
        nodes.nodes[0].is_fit = false;
        assert!((0..50).all(|number| nodes.home_of(&number.to_string()).unwrap().id == NodeId(2)));
        nodes.nodes.pop();
        assert_eq!(nodes.home_of("any").unwrap().id, NodeId(1));
    }
}
