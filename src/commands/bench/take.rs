//! What choosing work costs as intents pile up: the colony's rules alone, with no storage or network.

use std::time::Instant;

use agents::synthetic::project;
use colony::{AgentName, Caller, Colony, Declaration, Draft, Event, Past, Problem, Record};
use githost::ObjectId;
use jiff::Timestamp;
use serde::Serialize;

use crate::output::Output;

const TAKES: usize = 200_000;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    micros_among_1000: f64,
    micros_among_100000: f64,
    ratio: f64,
}

pub fn run(agents: usize, output: Output) -> Result<(), Problem> {
    let (few, many) = (micros_per_take(agents, 1000)?, micros_per_take(agents, 100_000)?);
    let round = |number: f64| (number * 100.0).round() / 100.0;
    let report =
        Report { micros_among_1000: round(few), micros_among_100000: round(many), ratio: round(many / few) };
    output.show(&report, |Report { micros_among_1000: few, micros_among_100000: many, ratio }| {
        format!("A take costs {few} µs among 1,000 open intents and {many} µs among 100,000: {ratio}x.")
    })
}

/// Each agent in turn is rid of its intent and takes another, and a new one is declared, so that the
/// takes move through the queue while `open` stay open.
fn micros_per_take(agents: usize, open: usize) -> Result<f64, Problem> {
    let (mut colony, now, admin) = (Colony::default(), Timestamp::now(), Caller::admin());
    let record = |colony: &mut Colony, events: Vec<Event>| {
        events.into_iter().for_each(|event| drop(colony.apply(&Record { at: now, event })))
    };
    let declare = |colony: &Colony, steps: std::ops::Range<usize>| {
        let draft = |step| {
            (
                None,
                Draft {
                    title: format!("Revision {step}"),
                    footprint: vec![project::path_of(step)],
                    ..Draft::default()
                },
            )
        };
        let declaration = Declaration {
            by: admin.name.clone(),
            is_by_agent: false,
            drafts: steps.map(draft).collect(),
            is_forced: false,
        };
        colony.declare(declaration, &Past::new(), now).map(|(_, events)| events)
    };
    let start = [vec![colony.seed(&admin, ObjectId::NULL, Vec::new())?], declare(&colony, 0..open + agents)?]
        .concat();
    record(&mut colony, start);

    let names =
        (0..agents).map(|number| format!("a{number}").parse()).collect::<Result<Vec<AgentName>, _>>()?;
    let mut spent = std::time::Duration::ZERO;
    for (step, agent) in (open + agents..).zip(names.iter().cycle()).take(TAKES) {
        if let Some(held) = colony.lease_of(agent).map(|lease| lease.intent) {
            let events =
                [colony.withdraw(&admin, held, "", &Past::new(), now)?, declare(&colony, step..step + 1)?]
                    .concat();
            record(&mut colony, events);
        }
        let started = Instant::now();
        let intent = colony.choose(agent, now).ok_or_else(|| Problem::server("a take found no work"))?;
        let took = colony.take(agent, intent, Vec::new(), Vec::new(), now)?;
        record(&mut colony, vec![took]);
        spent += started.elapsed();
    }
    Ok(spent.as_secs_f64() * 1e6 / TAKES as f64)
}
