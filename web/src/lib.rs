//! The REST door and the dashboard. Each turns requests into the service's operations, and holds no state or rules.

mod api;
mod call;
pub mod connect;
mod dashboard;
mod download;
mod forward;
mod routes;

pub use forward::in_cluster;

use axum::Router;
use axum::extract::{DefaultBodyLimit, Path, Query, State};
use axum::http::HeaderMap;
use axum::response::Response;
use axum::routing::{get, post};
use githost::wire::http::bearer;
use service::Service;

pub fn routes(service: Service) -> Router {
    let keys = async |State(service): State<Service>| axum::Json(service.published_keys());
    let signers = async |State(service): State<Service>| service.signers().to_string();
    let metrics = async |State(service): State<Service>, headers: HeaderMap| {
        service.metrics(&bearer(&headers)).map_err(call::refusal)
    };
    Router::new()
        .route("/health", get(async || "ok\n"))
        .route("/metrics", get(metrics))
        .route(
            "/hooks/{colony}",
            post(webhook).layer(DefaultBodyLimit::max(config::limits::TOOL_REQUEST_BYTES)),
        )
        .route(&format!("{}{{colony}}", service::dispatch::protocol::PATH), post(runner))
        .merge(dashboard::routes())
        .route("/start.md", get(guide))
        .route("/.well-known/firetrident-keys.json", get(keys))
        .route("/.well-known/firetrident-allowed-signers", get(signers))
        .nest("/api", routes::api().into_router())
        .with_state(service)
}

#[derive(serde::Deserialize)]
struct Chosen {
    colony: Option<colony::ColonyName>,
}

/// It is the same for any name, so it tells a stranger nothing.
async fn guide(State(service): State<Service>, Query(Chosen { colony }): Query<Chosen>) -> String {
    connect::Setup::new(service.url(), colony.as_ref()).guide(&connect::Program::ALL)
}

async fn runner(
    State(service): State<Service>,
    Path(colony): Path<String>,
    request: axum::extract::Request,
) -> Response {
    let answer = async {
        let access = service.admit_runner(&colony, &bearer(request.headers()))?;
        access
            .answer(&call::read_body(request.into_body(), config::limits::RUNNER_REQUEST_BYTES).await?)
            .await
    };
    answer.await.map_or_else(call::refusal, axum::response::IntoResponse::into_response)
}

async fn webhook(
    State(service): State<Service>,
    Path(colony): Path<String>,
    headers: HeaderMap,
    body: axum::body::Bytes,
) -> Result<(), Response> {
    let signature =
        headers.get("x-hub-signature-256").and_then(|value| value.to_str().ok()).unwrap_or_default();
    service.hear_webhook(&colony, signature, &body).await.map_err(call::refusal)
}
