//! Stands before every door of a cluster's node: it has the node catch up, and passes a request on to its colony's writer.

use axum::Router;
use axum::body::{Body, HttpBody};
use axum::extract::{Request, State};
use axum::http::{HeaderMap, Method, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use colony::Problem;
use config::limits;
use futures_util::StreamExt;
use githost::wire::Denied;
use githost::wire::http::bearer;
use serde_json::Value;
use service::{Peer, Service};

use crate::call::{read_body, refusal};

/// A server with its own storage gets its routes back as they are.
pub fn in_cluster(routes: Router, service: &Service) -> Router {
    if service.cluster_id().is_none() {
        return routes;
    }
    let hear = async |State(service), request| hear_peer(service, request).await.unwrap_or_else(refusal);
    let routes = routes.route(Peer::PATH, post(hear).with_state(service.clone()));
    routes.layer(from_fn_with_state(service.clone(), direct))
}

async fn hear_peer(service: Service, request: Request) -> Result<Response, Problem> {
    service.require_peer(&bearer(request.headers()))?;
    // Written out again, a tool's arguments can be longer than they came.
    let body = read_body(request.into_body(), 2 * limits::TOOL_REQUEST_BYTES).await?;
    let call = serde_json::from_slice(&body).map_err(|cause| Problem::validation(cause.to_string()))?;
    Ok(axum::Json(service.answer_peer(call).await?).into_response())
}

async fn direct(State(service): State<Service>, mut request: Request, next: Next) -> Response {
    let is_git = request.uri().path().starts_with("/git/");
    let answer = async {
        service.refresh().await?;
        let colony = if service.is_passed_on(request.headers())? {
            None
        } else {
            writing_colony(&mut request).await?
        };
        match colony.and_then(|colony| service.peer_for(&colony)) {
            Some(peer) => Box::pin(forward(peer, request)).await,
            None => Ok(next.run(request).await),
        }
    };
    // Git shows its user only plain text.
    answer.await.unwrap_or_else(|problem: Problem| {
        if is_git { Denied::Unavailable(problem.to_string()).into_response() } else { refusal(problem) }
    })
}

/// The colony whose writer must answer, if any must. MCP's calls find their own way, once they are decoded.
async fn writing_colony(request: &mut Request) -> Result<Option<String>, Problem> {
    let (is_get, uri) = (request.method() == Method::GET, request.uri().clone());
    let colony = match uri.path().split('/').skip(1).collect::<Vec<_>>()[..] {
        ["git", _, "git-upload-pack"] => None,
        ["git", _, "info", "refs"]
            if !uri.query().is_some_and(|query| query.contains("git-receive-pack")) =>
        {
            None
        }
        ["git", _, "info", "lfs", "objects", _] if is_get => None,
        ["git", _, "info", "lfs", "objects", "batch"] if peek(request).await?["operation"] == "download" => {
            None
        }
        ["git", name, ..] => Some(name.strip_suffix(".git").unwrap_or(name)),
        ["api", "colonies", name, ..] | ["colonies" | "a2a" | "hooks", name, ..] | ["runner", _, name] => {
            Some(name)
        }
        // A colony is created on the node where it belongs.
        ["api", "colonies"] if !is_get => return Ok(peek(request).await?["name"].as_str().map(String::from)),
        _ => None,
    };
    Ok(colony.map(|name| percent_encoding::percent_decode_str(name).decode_utf8_lossy().into()))
}

/// The request's JSON, if it is so small that it may be read before its sender is known.
async fn peek(request: &mut Request) -> Result<Value, Problem> {
    if request.body().size_hint().upper().is_none_or(|len| len > limits::PUBLIC_REQUEST_BYTES as u64) {
        return Ok(Value::Null);
    }
    let body = read_body(std::mem::take(request.body_mut()), limits::PUBLIC_REQUEST_BYTES).await?;
    *request.body_mut() = body.clone().into();
    Ok(serde_json::from_slice(&body).unwrap_or_default())
}

async fn forward(peer: Peer, request: Request) -> Result<Response, Problem> {
    let (mut parts, body) = request.into_parts();
    let url = format!("{}{}", peer.url, parts.uri.path_and_query().map_or("/", |path| path.as_str()));
    let has_body = [header::CONTENT_LENGTH, header::TRANSFER_ENCODING]
        .iter()
        .any(|name| parts.headers.contains_key(name));
    drop_hop_headers(&mut parts.headers);
    parts.headers.extend(peer.headers.clone());
    let mut request = peer.http.request(parts.method, url).headers(parts.headers);
    if has_body {
        request = request.body(reqwest::Body::wrap_stream(body.into_data_stream()));
    }
    let mut response = peer.wait_for(request.send()).await?;
    let (status, mut headers) = (response.status(), std::mem::take(response.headers_mut()));
    drop_hop_headers(&mut headers);
    // A stream of events ends with its node, and its client connects again.
    Ok((status, headers, Body::from_stream(response.bytes_stream().take_until(peer.gone()))).into_response())
}

/// Those that speak of one connection.
fn drop_hop_headers(headers: &mut HeaderMap) {
    for name in ["connection", "keep-alive", "transfer-encoding", "te", "trailer", "upgrade", "expect"] {
        headers.remove(name);
    }
}
