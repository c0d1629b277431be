//! Compares ways of sharing out work, on a repository's own history.

mod run;
mod workload;

use std::path::PathBuf;

use agents::git::Git;
use colony::Problem;
use config::{Policy, PolicyChange};
use rayon::prelude::*;
use run::{Run, Strategy, Totals, World};
use serde::Serialize;
use workload::Workload;

use super::policy::assignment;
use crate::objects::RepositoryObjects;
use crate::output::Output;

const NO_FIELD: &str = "field.claims=false field.admission=false field.cochange_weight=0 field.import_weight=0 field.import_claims=false";
/// Each mechanism's key, with its value when off and when on.
const MECHANISMS: [(&str, &str, &str); 7] = [
    ("field.import_claims", "false", "true"),
    ("field.claims", "false", "true"),
    ("field.cochange_weight", "0", "5"),
    ("field.import_weight", "0", "5"),
    ("field.admission", "false", "true"),
    ("field.age_cap", "0", "4"),
    ("merge.text", "false", "true"),
];

#[derive(clap::Args)]
pub struct Arguments {
    /// A clone, whose latest commits are the work
    repository: PathBuf,
    #[arg(long, value_delimiter = ',', default_value = "10,100,1000", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    agents: Vec<u32>,
    /// How many runs each figure is the mean of
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u64).range(1..=1000))]
    seeds: u64,
    #[command(flatten)]
    world: World,
    /// Set a policy key for the field
    #[arg(long, value_name = "KEY=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,
    /// Try each mechanism off and on, in place of locks and queues
    #[arg(long)]
    mechanisms: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    agents: u32,
    strategy: String,
    landings_a_minute: f64,
    /// Agents' time that went into those. Racing favours short changes, and this does not.
    minutes_landed_a_minute: f64,
    /// Of all the work that has had a verdict.
    redone_share: f64,
    /// From a change being finished.
    seconds_to_land: f64,
}

pub fn run(
    Arguments { repository, agents, seeds, world, set, mechanisms }: Arguments,
    output: Output,
) -> Result<(), Problem> {
    let field = Policy::default()
        .changed(&PolicyChange { set: set.into_iter().collect(), ..PolicyChange::default() })?;
    let (strategies, git) = (strategies(&field, mechanisms)?, Git::at(&repository));
    let tip = git
        .text(&["rev-parse", "--verify", "HEAD"])
        .map_err(|problem| problem.then("give the path of a clone that has commits"))?;
    let workload = Workload::of(&RepositoryObjects::open(&git)?.trusting(), tip.parse()?)?;
    output.say(&format!(
        "The work is drawn from {} commits, which change {} files.",
        workload.changes.len(),
        workload.files.len()
    ));
    let row = |(agents, strategy): (u32, &Strategy)| {
        let runs = (0..seeds)
            .into_par_iter()
            .map(|seed| Run::new(&workload, world, strategy, agents as usize, seed)?.play());
        let runs = runs.collect::<Result<Vec<_>, _>>()?;
        let sum = |part: fn(&Totals) -> u64| runs.iter().map(part).sum::<u64>() as f64;
        Ok(Row {
            agents,
            strategy: strategy.name.clone(),
            landings_a_minute: sum(|it| it.landings) / (seeds * world.minutes) as f64,
            minutes_landed_a_minute: sum(|it| it.useful) / (60 * seeds * world.minutes) as f64,
            redone_share: sum(|it| it.redone) / sum(|it| it.redone + it.useful).max(1.0),
            seconds_to_land: sum(|it| it.waited) / sum(|it| it.landings).max(1.0),
        })
    };
    let cases = Vec::from_iter(
        agents.iter().flat_map(|agents| strategies.iter().map(move |strategy| (*agents, strategy))),
    );
    output.show(&cases.into_par_iter().map(row).collect::<Result<Vec<_>, Problem>>()?, |rows| {
        let rows =
            rows.iter().map(|Row { agents, strategy, landings_a_minute, minutes_landed_a_minute: useful, redone_share, seconds_to_land }| {
                format!(
                    "{agents:>6}  {strategy:28}{landings_a_minute:>17.1}{useful:>15.1}{:>7.1}%{seconds_to_land:>17.0}\n",
                    100.0 * redone_share
                )
            });
        format!(
            "Agents  {:28}Landings a minute  Useful agents  Redone  Seconds to land\n{}",
            "Strategy",
            String::from_iter(rows)
        )
    })
}

fn strategies(field: &Policy, are_mechanisms: bool) -> Result<Vec<Strategy>, Problem> {
    let with = |name: &str, keys: &str| {
        let set = keys.split_whitespace().filter_map(|key| assignment(key).ok()).collect();
        Ok::<_, Problem>(Strategy {
            name: name.into(),
            policy: field.changed(&PolicyChange { set, ..PolicyChange::default() })?,
            locks_reads: false,
            batch: None,
        })
    };
    let mut all = vec![with("the field", "")?, with("optimistic claims", NO_FIELD)?];
    if are_mechanisms {
        for setting in
            MECHANISMS.iter().flat_map(|(key, off, on)| [format!("{key}={off}"), format!("{key}={on}")])
        {
            all.extend(Some(with(&setting, &setting)?).filter(|it| it.policy != *field));
        }
    } else {
        all.push(Strategy {
            locks_reads: true,
            ..with("exclusive locks", &format!("{NO_FIELD} field.claims=true"))?
        });
        all.push(Strategy { batch: Some(1), ..with("serial merge queue", NO_FIELD)? });
        all.push(Strategy { batch: Some(32), ..with("merge queue, batches of 32", NO_FIELD)? });
    }
    Ok(all)
}
