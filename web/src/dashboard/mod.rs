//! The pages for people. All are made here, and a little script keeps them fresh.

mod answer;
mod charts;
mod frame;
mod pages;
mod providers;
mod source;
mod treemap;
mod visit;
mod widgets;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use answer::Answer;
use axum::Router;
use axum::extract::{Request, State};
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::routing::{MethodFilter, MethodRouter, get, on};
use colony::Problem;
use frame::Tab;
use futures_util::StreamExt;
use pages::{
    access, account, agents, code, connect, home, intents, landings, map, overview, policy, review, rules,
    tests,
};
use serde::de::DeserializeOwned;
use service::Service;
use visit::{Blank, Desk, Visit};

const GET: MethodFilter = MethodFilter::GET;
const POST: MethodFilter = MethodFilter::POST;

pub fn routes() -> Router<Service> {
    let asset = |kind, text: &'static str| {
        get(async move || ([("content-type", kind), ("cache-control", "max-age=31536000, immutable")], text))
    };
    Router::new()
        .route("/assets/style.css", asset("text/css; charset=utf-8", frame::STYLE))
        .route("/assets/live.js", asset("text/javascript; charset=utf-8", frame::SCRIPT))
        .route("/assets/icon.svg", asset("image/svg+xml", include_str!("../../assets/icon.svg")))
        .route("/", page(GET, home::colonies).merge(page(POST, home::create)))
        .route("/connect", page(GET, connect::anywhere))
        .route("/signin", page(GET, home::door).merge(page(POST, home::sign_in)))
        .route("/signout", page(POST, home::sign_out))
        .route("/account", page(GET, account::show))
        .route("/account/signin/{id}", page(GET, providers::start))
        .route("/account/callback/{id}", page(GET, providers::finish))
        .route("/account/redeem", page(POST, account::redeem))
        .route("/account/requests", page(POST, account::ask))
        .route("/account/requests/{id}", page(GET, account::petition).merge(page(POST, account::decide)))
        .route("/account/invites", page(POST, account::invite))
        .route("/account/models", page(POST, account::add_model))
        .route("/account/models/{id}", page(POST, account::remove_model))
        .route("/account/webhook", page(POST, account::set_webhook))
        .route("/colonies/{colony}/", tab(GET, Tab::Overview, overview::show))
        .nest("/colonies/{colony}", colony())
}

fn colony() -> Router<Service> {
    use Tab::*;
    Router::new()
        .route("/", tab(GET, Overview, overview::show))
        .route("/live", tab(GET, Overview, live))
        .route("/pause", tab(POST, Overview, overview::pause))
        .route("/map", tab(GET, Map, map::show))
        .route("/review", tab(GET, Review, review::queue).merge(tab(POST, Review, review::decide_batch)))
        .route("/review/{id}", tab(GET, Review, review::card).merge(tab(POST, Review, review::decide)))
        .route("/intents", tab(GET, Intents, intents::list).merge(tab(POST, Intents, intents::add)))
        .route("/intents/{id}", tab(GET, Intents, intents::show).merge(tab(POST, Intents, intents::amend)))
        .route("/intents/{id}/withdraw", tab(POST, Intents, intents::withdraw))
        .route("/intents/{id}/dismiss", tab(POST, Intents, intents::dismiss))
        .route("/agents", tab(GET, Agents, agents::list))
        .route("/landings", tab(GET, Landings, landings::list))
        .route("/landings/{id}", tab(GET, Landings, landings::show))
        .route("/landings/{id}/revert", tab(POST, Landings, landings::revert))
        .route("/code", tab(GET, Code, code::show))
        .route("/tests", tab(GET, Tests, tests::list).merge(tab(POST, Tests, tests::rerun)))
        .route("/tests/{id}", tab(GET, Tests, tests::show))
        .route("/rules", tab(GET, Rules, rules::list).merge(tab(POST, Rules, rules::add)))
        .route("/rules/{id}/retract", tab(POST, Rules, rules::retract))
        .route("/lessons", tab(GET, Lessons, rules::lessons))
        .route("/lessons/{id}", tab(POST, Lessons, rules::judge_lesson))
        .route("/policy", tab(GET, Policy, policy::show).merge(tab(POST, Policy, policy::change)))
        .route("/access", tab(GET, Access, access::show).merge(tab(POST, Access, access::grant)))
        .route("/access/{id}/revoke", tab(POST, Access, access::revoke))
        .route("/delete", tab(POST, Access, access::delete))
        .route("/connect", tab(GET, Connect, connect::show))
}

fn page<I, F>(method: MethodFilter, handler: fn(Arc<Visit>, I) -> F) -> MethodRouter<Service>
where
    I: DeserializeOwned + Send + 'static,
    F: Future<Output = Result<Answer, Problem>> + Send + 'static,
{
    on(method, async move |State(service): State<Service>, request: Request| {
        let (visit, input) = Visit::read(service, request).await;
        let answer = async { handler(visit.clone(), input?).await }.await;
        answer::respond(&visit, None, answer)
    })
}

/// A page or a form of one colony.
fn tab<I, F>(method: MethodFilter, tab: Tab, handler: fn(Arc<Desk>, I) -> F) -> MethodRouter<Service>
where
    I: DeserializeOwned + Send + 'static,
    F: Future<Output = Result<Answer, Problem>> + Send + 'static,
{
    on(method, async move |State(service): State<Service>, request: Request| {
        let (visit, input) = Visit::read(service, request).await;
        let desk = match Desk::open(visit.clone(), tab).await {
            Ok(desk) => desk,
            Err(problem) => return answer::respond(&visit, None, Err(problem)),
        };
        // Asked together, these two wait for the same cycle.
        let (status, answer) = tokio::join!(desk.status(), async { handler(desk.clone(), input?).await });
        answer::respond(&visit, status.ok().map(|status| (&*desk, tab, status)), answer)
    })
}

/// Says only that something has changed, so it costs the same at any rate of landing.
async fn live(desk: Arc<Desk>, _: Blank) -> Result<Answer, Problem> {
    let changes = desk.access.changes(Duration::from_secs(1)).await?;
    let events = futures_util::stream::iter([()])
        .chain(changes)
        .map(|()| Ok::<_, Infallible>(Event::default().data("changed")));
    Ok(Answer::Raw(Sse::new(events).keep_alive(KeepAlive::default()).into_response()))
}
