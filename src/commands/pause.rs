use colony::Problem;
use service::ops::Status;

use super::Named;
use crate::client::Client;
use crate::output::Output;

/// `route` is `/pause` or `/resume`.
pub async fn run(colony: Named, route: &str, output: Output) -> Result<(), Problem> {
    output.show(
        &Client::connect()?.trigger(&colony.path(route)).await?,
        |Status { colony, paused, .. }| {
            if *paused {
                format!("{colony} is paused. Pushes are kept, and nothing lands until `ft resume {colony}`.")
            } else {
                format!("{colony} is landing changes.")
            }
        },
    )
}
