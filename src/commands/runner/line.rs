//! A runner's calls to its server.

use std::time::Instant;

use bytes::Bytes;
use colony::{ColonyName, Problem, ProblemKind};
use config::limits;
use serde::de::DeserializeOwned;
use service::dispatch::protocol::{Ask, PATH, Step, Ticket};

use crate::client::Client;

pub struct Line {
    pub client: Client,
    path: String,
}

impl Line {
    pub fn new(client: Client, colony: &ColonyName) -> Self {
        Self { client, path: format!("{PATH}{colony}") }
    }

    pub async fn ask<T: DeserializeOwned>(&self, ask: &Ask) -> Result<T, Problem> {
        decode(&self.ask_encoded(ask).await?)
    }

    /// A step of a run is tried again for as long as the server would keep that run for this runner.
    pub async fn ask_encoded(&self, ask: &Ask) -> Result<Bytes, Problem> {
        let (request, started) =
            (Bytes::from(postcard::to_vec(ask).expect("a request always encodes")), Instant::now());
        let patience = match ask {
            Ask::About(_, Step::Beat) => limits::RUNNER_SILENCE / 2,
            Ask::About(..) => limits::RUNNER_FETCH,
            Ask::Hello | Ask::Take => limits::RUNNER_POLL + limits::RUNNER_SILENCE,
        };
        loop {
            match self.client.exchange(&self.path, request.clone(), patience).await {
                Err(problem)
                    if problem.kind == ProblemKind::Unavailable
                        && matches!(ask, Ask::About(..))
                        && started.elapsed() < limits::RUNNER_SILENCE =>
                {
                    tokio::time::sleep(limits::RUNNER_BEAT).await;
                }
                answer => return answer,
            }
        }
    }

    /// Tells the server that the run goes on, until that no longer counts on it.
    pub async fn keep(&self, ticket: Ticket) -> Problem {
        loop {
            tokio::time::sleep(limits::RUNNER_BEAT).await;
            if let Err(problem) = self.ask::<()>(&Ask::About(ticket, Step::Beat)).await {
                return problem;
            }
        }
    }
}

pub fn decode<T: DeserializeOwned>(answer: &[u8]) -> Result<T, Problem> {
    postcard::from_bytes(answer).map_err(|_| {
        Problem::server("the server's answer cannot be read").then("run the server's version of ft")
    })
}
