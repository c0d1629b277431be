//! Which batches of a queue to test, so as to land the most for the fewest rounds.

use config::limits;

/// What is known of the tree that a queue makes up to one of its changes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mark {
    Untested,
    Green,
    /// With how many runs have said so.
    Red(u8),
}

#[derive(Debug, PartialEq, Eq)]
pub enum Step {
    /// Land the changes up to and with this one.
    Land(usize),
    /// The first change fails alone.
    Refuse,
    /// It has failed alone once, and may be flaky.
    Doubt,
    /// Test the trees up to each of these.
    Test(Vec<usize>),
}

/// Learns how often changes are bad.
#[derive(Default)]
pub struct Search {
    /// Recent changes, and the bad ones among them. Both fade.
    seen: f64,
    bad: f64,
}

impl Search {
    /// `marks` is not empty, and `width` runs can be made at once.
    pub fn step(&self, marks: &[Mark], width: usize, retries: u8) -> Step {
        if let Some(last) = marks.iter().rposition(|mark| *mark == Mark::Green) {
            return Step::Land(last);
        }
        let mut probes: Vec<_> = match marks.iter().position(|mark| *mark != Mark::Untested) {
            Some(0) if matches!(marks[0], Mark::Red(runs) if runs > retries) => return Step::Refuse,
            Some(0) => return Step::Doubt,
            Some(red) => (1..=width).map(|part| ((red + 1) * part / (width + 1)).clamp(1, red) - 1).collect(),
            None => (1..=width).map(|part| (self.batch(width) * part).min(marks.len()) - 1).collect(),
        };
        probes.dedup();
        Step::Test(probes)
    }

    pub fn learn(&mut self, landed: usize, refused: usize) {
        /// How many changes it takes for what was learned to fade by about two thirds.
        const MEMORY: f64 = 300.0;
        let count = (landed + refused) as f64;
        let kept = (-count / MEMORY).exp();
        (self.seen, self.bad) = (self.seen * kept + count, self.bad * kept + refused as f64);
    }

    /// A round tells the most when each of its outcomes is about as likely as the others.
    fn batch(&self, width: usize) -> usize {
        const PRIOR: f64 = 20.0;
        let changes_between_bad = (self.seen + PRIOR) / self.bad.max(f64::MIN_POSITIVE);
        let batch = changes_between_bad * ((width + 1) as f64).ln() / width as f64;
        batch.clamp(1.0, limits::CYCLE_PROPOSALS as f64) as usize
    }
}
