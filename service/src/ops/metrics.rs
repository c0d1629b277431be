//! Figures for Prometheus, in its text format.

use std::fmt::Write as _;
use std::sync::atomic::Ordering::Relaxed;

use colony::Problem;
use githost::wire::Credential;

use crate::Service;
use crate::runner::Runner;

/// A name, a type, what it counts, and how to read it.
type Metric = (&'static str, &'static str, &'static str, fn(&Runner) -> u64);

const METRICS: [Metric; 10] = [
    ("up", "gauge", "Whether the colony takes writes", |runner| runner.is_running().into()),
    ("landed_total", "counter", "Proposals that have landed", |runner| runner.front().tally.landed),
    ("closed_total", "counter", "Proposals that changed nothing", |runner| runner.front().tally.closed),
    ("returned_total", "counter", "Proposals that went back", |runner| runner.front().tally.returned),
    ("rejected_total", "counter", "Proposals that were rejected", |runner| runner.front().tally.rejected),
    ("queued_requests", "gauge", "Requests waiting for a cycle", |runner| runner.queued() as u64),
    ("fetches_total", "counter", "Packs sent", |runner| runner.counts.fetches.load(Relaxed)),
    ("pushes_total", "counter", "Pushes received", |runner| runner.counts.pushes.load(Relaxed)),
    ("packs", "gauge", "Stored packs", |runner| runner.repository.usage().packs as u64),
    ("pack_bytes", "gauge", "Bytes of stored packs", |runner| runner.repository.usage().bytes),
];

impl Service {
    /// Covers the loaded colonies that `credential` opens.
    pub fn metrics(&self, credential: &Credential) -> Result<String, Problem> {
        let loaded = |name| self.0.colonies.loaded(&name).map(|runner| (name, runner));
        let colonies: Vec<_> = self.colonies(credential)?.into_iter().filter_map(loaded).collect();
        let mut text = String::new();
        for (name, kind, help, read) in METRICS {
            let _ = writeln!(text, "# HELP ft_colony_{name} {help}\n# TYPE ft_colony_{name} {kind}");
            for (colony, runner) in &colonies {
                let _ = writeln!(text, "ft_colony_{name}{{colony=\"{colony}\"}} {}", read(runner));
            }
        }
        Ok(text)
    }
}
