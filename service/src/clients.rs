use std::sync::OnceLock;

use colony::Problem;
use githost::remote::Reach;

/// The HTTP client for each [`Reach`], made on first use, since that loads the system's certificates.
#[derive(Default)]
pub struct Clients([OnceLock<Result<reqwest::Client, String>>; 2]);

impl Clients {
    pub fn of(&self, reach: Reach) -> Result<reqwest::Client, Problem> {
        let made = self.0[reach as usize].get_or_init(|| reach.client().map_err(|cause| cause.to_string()));
        made.clone().map_err(|cause| Problem::server(format!("cannot set up an HTTP client: {cause}")))
    }
}
