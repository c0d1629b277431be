//! The REST door. It turns requests into the service's operations, and holds no state or rules.

mod api;
mod call;
mod routes;

use axum::Router;
use axum::extract::State;
use axum::routing::get;
use service::Service;

pub fn routes(service: Service) -> Router {
    let keys = async |State(service): State<Service>| axum::Json(service.published_keys());
    let signers = async |State(service): State<Service>| service.signers().to_string();
    Router::new()
        .route("/.well-known/firetrident-keys.json", get(keys))
        .route("/.well-known/firetrident-allowed-signers", get(signers))
        .nest("/api", routes::api().into_router())
        .with_state(service)
}
