//! What a browser is sent.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use colony::{Problem, ProblemKind};
use config::limits;
use cookie::Cookie;
use maud::{Html, html};

use super::frame::{self, Place};
use super::visit::Visit;
use super::widgets::sentence;

const NOTICE: &str = "notice";
const HEADERS: [(&str, &str); 4] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "no-referrer"),
    ("cache-control", "no-store"),
];

pub enum Answer {
    Page(Page),
    /// With a notice for the page that it leads to.
    Go {
        to: String,
        notice: Option<String>,
        cookies: Vec<Cookie<'static>>,
    },
    Raw(Response),
}

pub struct Page {
    pub title: String,
    pub body: Html,
    /// Whether it follows its colony's changes.
    pub is_live: bool,
}

impl Answer {
    pub fn page(title: impl Into<String>, body: Html) -> Self {
        Self::Page(Page { title: title.into(), body, is_live: false })
    }

    pub fn live(title: impl Into<String>, body: Html) -> Self {
        Self::Page(Page { title: title.into(), body, is_live: true })
    }

    pub fn done(to: impl Into<String>, notice: impl Into<String>) -> Self {
        Self::Go { to: to.into(), notice: Some(notice.into()), cookies: Vec::new() }
    }

    pub fn with_cookies(to: impl Into<String>, cookies: impl Into<Vec<Cookie<'static>>>) -> Self {
        Self::Go { to: to.into(), notice: None, cookies: cookies.into() }
    }
}

pub fn respond(visit: &Visit, place: Option<Place<'_>>, answer: Result<Answer, Problem>) -> Response {
    let status = answer
        .as_ref()
        .err()
        .and_then(|problem| StatusCode::from_u16(problem.status()).ok())
        .unwrap_or(StatusCode::OK);
    let (mut response, cookies) = match answer.unwrap_or_else(|problem| refusal(visit, &problem)) {
        Answer::Raw(response) => (response, Vec::new()),
        Answer::Go { to, notice, mut cookies } => {
            let sealed = notice.map(|text| {
                visit.service.seal(NOTICE, &&text[..text.floor_char_boundary(600)], limits::SIGN_IN)
            });
            cookies.extend(sealed.map(|sealed| visit.new_cookie(NOTICE, sealed)));
            (Redirect::to(&to).into_response(), cookies)
        }
        Answer::Page(page) => {
            let sealed = visit.cookie(NOTICE);
            let notice = sealed.as_ref().and_then(|sealed| visit.service.unseal(NOTICE, sealed));
            let cookies = Vec::from_iter(sealed.map(|_| visit.new_cookie(NOTICE, String::new())));
            (
                (status, axum::response::Html(frame::document(visit, place, &page, notice).into_string()))
                    .into_response(),
                cookies,
            )
        }
    };
    let headers = response.headers_mut();
    HEADERS.into_iter().for_each(|(name, value)| drop(headers.insert(name, HeaderValue::from_static(value))));
    headers.extend(
        cookies.iter().filter_map(|cookie| Some((header::SET_COOKIE, cookie.to_string().parse().ok()?))),
    );
    response
}

fn refusal(visit: &Visit, problem: &Problem) -> Answer {
    let words = html! { p.problem role="alert" { (sentence(&problem.to_string())) } };
    match problem.kind {
        ProblemKind::Auth => Answer::page("Sign in", super::pages::home::ways_in(visit, Some(words))),
        ProblemKind::NotFound => Answer::page(
            "Not found",
            html! { h1 { "Not found" } (words) p { a href="/" { "See your colonies" } } },
        ),
        _ => Answer::page("That did not work", html! { h1 { "That did not work" } (words) }),
    }
}
