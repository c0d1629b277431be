//! Calls the server's REST door.

mod login;

use std::error::Error as _;

use agents::Door;
use agents::git::is_loopback;
use colony::{ColonyName, ErrorBody, Problem, ProblemKind};
use futures_util::future::BoxFuture;
pub use login::{Login, URL_FILE, cache_folder, default_data_folder};
use reqwest::{Method, RequestBuilder, Response, Url};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use service::ops::Status;

use crate::cannot;

pub struct Client {
    pub login: Login,
    http: reqwest::Client,
}

impl Client {
    /// A client of the server that the environment, a saved login or the data folder names.
    pub fn connect() -> Result<Self, Problem> {
        Self::new(Login::find()?)
    }

    pub fn new(login: Login) -> Result<Self, Problem> {
        Ok(Self { http: http_client(&login.url)?, login })
    }

    pub fn git_url(&self, colony: &ColonyName) -> String {
        format!("{}/git/{colony}.git", self.login.url)
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Problem> {
        self.json(self.request(Method::GET, path)).await
    }

    pub async fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T, Problem> {
        self.json(self.request(Method::POST, path).json(body)).await
    }

    /// Posts with no body.
    pub async fn trigger<T: DeserializeOwned>(&self, path: &str) -> Result<T, Problem> {
        self.json(self.request(Method::POST, path)).await
    }

    pub async fn delete<T: DeserializeOwned>(&self, path: &str) -> Result<T, Problem> {
        self.json(self.request(Method::DELETE, path)).await
    }

    /// Posts bytes, and returns those of the answer.
    pub async fn exchange(
        &self,
        path: &str,
        body: bytes::Bytes,
        patience: std::time::Duration,
    ) -> Result<bytes::Bytes, Problem> {
        let response = self.send(self.request(Method::POST, path).body(body).timeout(patience)).await?;
        response.bytes().await.map_err(|error| self.unreachable(&error))
    }

    /// A successful answer whose body has yet to be read.
    pub async fn stream(&self, path: &str) -> Result<Response, Problem> {
        self.send(self.request(Method::GET, path)).await
    }

    /// `path` starts below `/api/`, unless it starts with a slash.
    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let root = if path.starts_with('/') { "" } else { "/api/" };
        self.http.request(method, format!("{}{root}{path}", self.login.url)).bearer_auth(&self.login.token)
    }

    async fn json<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, Problem> {
        let body = self.send(request).await?.bytes().await.map_err(|error| self.unreachable(&error))?;
        serde_json::from_slice(&body).map_err(|cause| self.not_ours(cause))
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response, Problem> {
        let response = request.send().await.map_err(|error| self.unreachable(&error))?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let foreign = |_| match status.as_u16() {
            429 | 500 | 502..=504 => {
                Problem::new(ProblemKind::Unavailable, format!("{} answers {status}", self.login.url))
            }
            _ => self.not_ours(status),
        };
        let problem = response.json::<ErrorBody>().await.map_or_else(foreign, Problem::from);
        let is_denied = matches!(problem.kind, ProblemKind::Auth | ProblemKind::Forbidden);
        Err(if is_denied && self.login.is_saved {
            problem.about("with the saved login (`ft logout` forgets it)")
        } else {
            problem
        })
    }

    pub fn unreachable(&self, error: &reqwest::Error) -> Problem {
        let cause = std::iter::successors(error.source(), |cause| (*cause).source()).last().unwrap_or(error);
        Problem::new(ProblemKind::Unavailable, format!("cannot reach {}: {cause}", self.login.url))
            .then("start the server with `ft serve`, or check FT_URL")
    }

    fn not_ours(&self, cause: impl std::fmt::Display) -> Problem {
        Problem::server(format!("{} does not answer as a FireTrident server: {cause}", self.login.url))
            .then("check the address")
    }
}

/// A client with a connection pool of its own, for the server at `url`.
pub fn http_client(url: &str) -> Result<reqwest::Client, Problem> {
    let url = Url::parse(url).ok().filter(|parsed| matches!(parsed.scheme(), "http" | "https")).ok_or_else(
        || {
            Problem::validation(format!("{url:?} is not a server's address"))
                .then("write one such as http://127.0.0.1:7420")
        },
    )?;
    let mut builder = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
    if url.scheme() == "http" {
        // Loading the system's certificates would take longer than the request.
        builder = builder.tls_certs_only([]);
    }
    if is_loopback(&url) {
        builder = builder.no_proxy();
    }
    builder.build().map_err(cannot("set up an HTTP client"))
}

/// One colony of a client's server, for agents.
pub struct ColonyDoor {
    pub client: Client,
    pub colony: ColonyName,
}

impl Door for ColonyDoor {
    fn call<'a>(&'a self, tool: &'a str, arguments: &'a Value) -> BoxFuture<'a, Result<Value, Problem>> {
        Box::pin(
            async move { self.client.post(&format!("colonies/{}/{tool}", self.colony), arguments).await },
        )
    }

    fn status(&self) -> BoxFuture<'_, Result<Status, Problem>> {
        Box::pin(async move { self.client.get(&format!("colonies/{}", self.colony)).await })
    }
}
