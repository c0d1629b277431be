//! The routes under `/api`.

use axum::extract::State;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::routing::{delete, get, post};
use axum::{Json, Router};
use colony::{Problem, ProblemKind};
use futures_util::StreamExt;
use service::Service;
use service::ops::CredentialKind;

use crate::ErrorBody;
use crate::extract::{Bearer, Body, Inside, Item};
use crate::reply::Reply;

pub fn routes() -> Router<Service> {
    let me = async |State(service): State<Service>, Bearer(token)| json(service.identify(&token));
    let create = async |State(service): State<Service>, Bearer(token), Body(new)| {
        json(service.create_colony(&token, new).await)
    };
    let rotate =
        async |State(service): State<Service>, Bearer(token)| json(service.rotate_signing_key(&token).await);
    Router::new()
        .route("/me", get(me))
        .route("/signing-keys", post(rotate))
        .route("/colonies", post(create))
        .nest("/colonies/{colony}", colony_routes())
        .fallback(async || ErrorBody::from(Problem::new(ProblemKind::NotFound, "there is no such route")))
}

fn colony_routes() -> Router<Service> {
    let list = |kind| get(async move |Inside(access)| json(access.credentials(kind).await));
    let revoke = |kind| delete(async move |Inside(access), Item(name)| json(access.revoke(kind, name).await));
    Router::new()
        .route("/", get(async |Inside(access)| json(access.status().await)))
        .route("/events", get(watch))
        .route("/pause", post(async |Inside(access)| json(access.set_paused(true).await)))
        .route("/resume", post(async |Inside(access)| json(access.set_paused(false).await)))
        .route("/verify", get(async |Inside(access)| json(access.verify().await)))
        .route("/decide/policy", get(async |Inside(access)| json(access.policy().await)))
        .route(
            "/decide/policy",
            post(async |Inside(access), Body(change)| json(access.change_policy(change).await)),
        )
        .route("/review", get(async |Inside(access)| json(access.review_queue().await)))
        .route("/review/{item}", get(async |Inside(access), Item(id)| json(access.show(id).await)))
        .route(
            "/review/{item}",
            post(async |Inside(access), Item(id), Body(decision)| json(access.decide(id, decision).await)),
        )
        .route("/tokens", list(CredentialKind::Token))
        .route("/tokens", post(async |Inside(access), Body(new)| json(access.create_token(new).await)))
        .route("/tokens/{item}", revoke(CredentialKind::Token))
        .route("/keys", list(CredentialKind::Key))
        .route("/keys", post(async |Inside(access), Body(new)| json(access.add_key(new).await)))
        .route("/keys/{item}", revoke(CredentialKind::Key))
}

async fn watch(Inside(access): Inside) -> Result<impl axum::response::IntoResponse, ErrorBody> {
    let events = access.watch().await?.map(|activity| Event::default().json_data(activity));
    Ok(Sse::new(events).keep_alive(KeepAlive::default()))
}

fn json<T>(result: Result<T, Problem>) -> Reply<T> {
    Ok(Json(result?))
}
