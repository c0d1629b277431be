//! Streamable HTTP at `/mcp` and `/public/mcp`, answered in plain JSON.

use std::net::IpAddr;
use std::sync::Arc;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use colony::{ErrorBody, Problem, ProblemKind};
use config::{Settings, limits};
use githost::wire::http::bearer;
use parking_lot::Mutex;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::{Value, json};
use service::Service;
use service::tools::{Arguments, Tool};
use tokio::sync::Semaphore;

use crate::door::{Backend, Door, structured};

/// How many requests are inside `rmcp` at once.
const DECODING: usize = 32;

struct Endpoint {
    service: Service,
    is_public: bool,
    transport: StreamableHttpService<Door<Deferred>, NeverSessionManager>,
    decoding: Semaphore,
}

/// Takes a tool call out of `rmcp` without carrying it out.
///
/// `rmcp` holds over 100 KB for each request in progress, and thousands of agents wait at once. So it
/// checks the request and frames the answer, and the call runs after it has let go.
#[derive(Clone, Default)]
struct Deferred(Arc<Mutex<Option<(&'static Tool, Arguments)>>>);

impl Backend for Deferred {
    async fn call(&self, tool: &'static Tool, arguments: Arguments) -> Result<Value, Problem> {
        *self.0.lock() = Some((tool, arguments));
        Ok(Value::Null)
    }
}

pub fn routes(service: Service) -> Router {
    route("/mcp", service.clone(), false).merge(route("/public/mcp", service, true))
}

fn route(path: &str, service: Service, is_public: bool) -> Router {
    // Hosts are checked here instead, where a refusal can name the setting.
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(limits::TOOL_REQUEST_BYTES)
        .disable_allowed_hosts();
    let transport =
        StreamableHttpService::new(move || Ok(Door { backend: None, is_public }), Arc::default(), config);
    let endpoint = Endpoint { service, is_public, transport, decoding: Semaphore::new(DECODING) };
    let serve = async |State(endpoint): State<Arc<Endpoint>>, request| {
        endpoint.answer(request).await.unwrap_or_else(refusal)
    };
    Router::new().route(path, post(serve)).with_state(Arc::new(endpoint))
}

impl Endpoint {
    /// If the client goes away this is dropped, and so stops waiting.
    async fn answer(&self, request: Request) -> Result<Response, Problem> {
        let (mut parts, body) = request.into_parts();
        let (credential, deferred, limit) = (
            bearer(&parts.headers),
            Deferred::default(),
            if self.is_public { limits::PUBLIC_REQUEST_BYTES } else { limits::TOOL_REQUEST_BYTES },
        );
        check_hosts(self.service.settings(), &parts.headers)?;
        if !self.is_public {
            self.service.identify(&credential)?;
        }
        let too_large = |_| {
            Problem::new(ProblemKind::TooLarge, format!("a call holds at most {limit} bytes"))
                .then("send less at a time")
        };
        let body = Body::from(to_bytes(body, limit).await.map_err(too_large)?);

        parts.extensions.insert(deferred.clone());
        // No answer is ever a stream, so a client need not offer to take one.
        parts.headers.insert(header::ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        let framed = {
            let _turn = self.decoding.acquire().await;
            Box::pin(self.transport.handle(Request::from_parts(parts, body))).await
        };
        let Some((tool, arguments)) = deferred.0.lock().take() else { return Ok(framed.into_response()) };

        let (head, frame) = framed.into_parts();
        let frame = to_bytes(Body::new(frame), limit)
            .await
            .ok()
            .and_then(|frame| serde_json::from_slice::<Value>(&frame).ok());
        let mut frame = frame.ok_or_else(|| Problem::server("the answer could not be framed"))?;
        let (reply, is_error) = structured(if self.is_public {
            self.service.call_public_tool(tool, arguments).await
        } else {
            self.service.call_tool(&credential, None, tool, arguments).await
        });
        frame["result"]["content"] = json!([{ "type": "text", "text": reply.to_string() }]);
        (frame["result"]["structuredContent"], frame["result"]["isError"]) = (reply, is_error.into());
        Ok((head, axum::Json(frame)).into_response())
    }
}

pub(crate) fn refusal(problem: Problem) -> Response {
    let status = StatusCode::from_u16(problem.status()).unwrap_or(StatusCode::BAD_REQUEST);
    let challenge = (status == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
    (status, challenge, axum::Json(ErrorBody::from(problem))).into_response()
}

/// A web page can reach a local server under a name of its own, so only known names are served.
pub(crate) fn check_hosts(settings: &Settings, headers: &HeaderMap) -> Result<(), Problem> {
    let host_of =
        |text: &str| Some(text.parse::<Uri>().ok()?.host()?.trim_matches(['[', ']']).to_ascii_lowercase());
    for name in [header::HOST, header::ORIGIN] {
        let Some(value) = headers.get(&name) else { continue };
        let host = value.to_str().ok().and_then(host_of).unwrap_or_default();
        let is_address =
            host.parse().is_ok_and(|address: IpAddr| name == header::HOST || address.is_loopback());
        let mut configured =
            settings.public_url.iter().chain(&settings.allowed_hosts).filter_map(|text| host_of(text));
        if !is_address && host != "localhost" && !configured.any(|known| known == host) {
            return Err(Problem::forbidden(format!(
                "this server does not answer MCP for the {name} {host:?}"
            ))
            .then("set public_url, or add that name to allowed_hosts, in the server's settings"));
        }
    }
    Ok(())
}
