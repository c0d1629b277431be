//! Streamable HTTP at `/mcp`, answered in plain JSON.

use std::net::IpAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use colony::{ErrorBody, Problem};
use config::{Settings, limits};
use githost::wire::http::bearer;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use service::Service;

use crate::door::{Door, Local};

type Transport = StreamableHttpService<Door<Local>, NeverSessionManager>;

pub fn routes(service: Service) -> Router {
    // Hosts are checked here instead, where a refusal can name the setting.
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(limits::TOOL_REQUEST_BYTES)
        .disable_allowed_hosts();
    let transport = Transport::new(|| Ok(Door(None)), Arc::default(), config);
    Router::new().route("/mcp", post(handle)).with_state((service, Arc::new(transport)))
}

async fn handle(
    State((service, transport)): State<(Service, Arc<Transport>)>,
    mut request: Request,
) -> Response {
    let credential = bearer(request.headers());
    if let Err(problem) =
        check_hosts(service.settings(), request.headers()).and_then(|()| service.identify(&credential))
    {
        let status = StatusCode::from_u16(problem.status()).unwrap_or(StatusCode::BAD_REQUEST);
        let challenge =
            (status == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        return (status, challenge, axum::Json(ErrorBody::from(problem))).into_response();
    }
    request.extensions_mut().insert(Local { service, credential, colony: None });
    // No answer is ever a stream, so a client need not offer to take one.
    request
        .headers_mut()
        .insert(header::ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
    transport.handle(request).await.into_response()
}

/// A web page can reach a local server under a name of its own, so only known names are served.
fn check_hosts(settings: &Settings, headers: &HeaderMap) -> Result<(), Problem> {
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
