use colony::Problem;
use config::PolicyChange;
use service::ops::{Metrics, PolicyView};

use super::Named;
use crate::client::Client;
use crate::output::{Output, word};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    colony: Named,
    /// What the colony's model calls may cost in all, in dollars. Without it, what they have cost is shown
    usd: Option<f64>,
    /// The part of that which only review may spend
    #[arg(long, value_name = "USD")]
    review_reserve: Option<f64>,
}

pub async fn run(
    Arguments { colony, usd, review_reserve }: Arguments,
    output: Output,
) -> Result<(), Problem> {
    let (client, keys) =
        (Client::connect()?, [("spend.cap_usd", usd), ("spend.review_reserve_usd", review_reserve)]);
    let change = PolicyChange {
        set: keys.into_iter().filter_map(|(key, usd)| Some((key.into(), usd?.to_string()))).collect(),
        ..PolicyChange::default()
    };
    if !change.set.is_empty() {
        client.post::<PolicyView>(&colony.path("/decide/policy"), &change).await?;
    }
    output.show(&client.get(&colony.path("/metrics")).await?, |Metrics { spend, usd_per_landing, cap_usd, review_reserve_usd, .. }| {
        let layers = spend.by_layer.iter().map(|(layer, bill)| format!("\n  {}: {} for {} calls, {} of them priced without a count of tokens", word(layer), bill.usd, bill.calls, bill.uncounted_calls));
        format!("Models have cost {} of ${cap_usd}, of which ${review_reserve_usd} is kept for review. That is {usd_per_landing} a landing.{}", spend.total.usd, layers.collect::<String>())
    })
}
