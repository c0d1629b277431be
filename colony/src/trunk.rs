use githost::ObjectId;
use serde::{Deserialize, Serialize};

/// A commit on trunk, and how many landings led up to it. All seeded history stands at 0.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct TrunkPoint {
    pub commit: ObjectId,
    pub position: u64,
}

/// A trunk that has commits.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Trunk {
    pub tip: TrunkPoint,
    /// The tip before the first landing.
    pub seed: ObjectId,
    /// Earlier tips, oldest first, thinned so that their spacing grows with their age.
    earlier: Vec<TrunkPoint>,
}

impl Trunk {
    pub(crate) fn seeded(tip: ObjectId, older: &[ObjectId]) -> Self {
        let seeded = |commit: &ObjectId| TrunkPoint { commit: *commit, position: 0 };
        Self { tip: seeded(&tip), seed: tip, earlier: older.iter().rev().map(seeded).collect() }
    }

    pub(crate) fn advance(&mut self, tip: TrunkPoint) {
        self.earlier.push(std::mem::replace(&mut self.tip, tip));
        // A point stays while its age is under four times the largest power of two dividing its position.
        self.earlier
            .retain(|point| (tip.position - point.position).ilog2() < point.position.trailing_zeros() + 2);
    }

    /// A few dozen ancestors of the tip. A client at any distance behind shares one not much further back.
    pub fn milestones(&self) -> impl Iterator<Item = ObjectId> {
        self.earlier.iter().map(|point| point.commit)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn milestones_stay_few_and_close_behind_any_point() {
        let mut trunk = Trunk::seeded(ObjectId::NULL, &[]);
        for position in 1..=100_000 {
            trunk.advance(TrunkPoint { commit: ObjectId::NULL, position });
        }
        assert!(trunk.earlier.len() < 40);
        for client in (1..100_000).step_by(37) {
            let shared = trunk.earlier.iter().rfind(|point| point.position <= client).unwrap();
            assert!(client - shared.position <= 100_000 - client);
        }
    }
}
