//! Passes a push that came over SSH on to another server, over HTTP. A push is one round either way.

use futures_util::future::BoxFuture;
use reqwest::header::HeaderMap;
use reqwest::{Body, Method, RequestBuilder, Response};

use super::Direction;
use super::pkt::Packets;
use super::stream::{Input, Output};

const LOST: &str = "the server that takes this repository's pushes does not answer; push again shortly";

pub struct Relay {
    pub http: reqwest::Client,
    /// The repository's, on that server.
    pub url: String,
    /// For each request.
    pub headers: HeaderMap,
    /// Stands in for the client's key.
    pub token: String,
    /// Ends once that server is no longer worth waiting for.
    pub gone: BoxFuture<'static, ()>,
}

impl Relay {
    /// An error is for the user's terminal.
    pub(super) async fn pass_on(self, input: Input, output: Output) -> Result<(), String> {
        let Self { http, url, headers, token, gone } = self;
        let request = |method, path: &str| {
            http.request(method, format!("{url}/{path}")).headers(headers.clone()).bearer_auth(&token)
        };
        let service = Direction::Push.service();
        let pass_on = async {
            let listed = send(request(Method::GET, &format!("info/refs?service={service}"))).await?;
            let mut preface = Packets::default();
            preface.line(format_args!("# service={service}")).flush();
            let listed = listed.bytes().await.map_err(|_| LOST)?;
            let advertisement = listed.strip_prefix(&preface.0[..]).ok_or(LOST)?;
            output.send(advertisement.into()).await.map_err(|error| error.report())?;

            let push = request(Method::POST, service)
                .header("content-type", format!("application/x-{service}-request"));
            let mut report = send(push.body(Body::wrap_stream(input.into_stream()))).await?;
            while let Some(chunk) = report.chunk().await.map_err(|_| LOST)? {
                output.send(chunk.into()).await.map_err(|error| error.report())?;
            }
            Ok(())
        };
        tokio::select! {
            outcome = pass_on => outcome,
            () = gone => Err(LOST.into()),
        }
    }
}

async fn send(request: RequestBuilder) -> Result<Response, String> {
    let response = request.send().await.map_err(|_| LOST)?;
    if response.status().is_success() {
        return Ok(response);
    }
    let refusal = response.text().await.unwrap_or_default();
    Err(refusal.strip_prefix("ft: ").unwrap_or(LOST).trim_end().to_owned())
}
