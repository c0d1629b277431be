//! One request from a browser, taken apart and checked.

use std::ops::Deref;
use std::str::FromStr;
use std::sync::Arc;

use axum::extract::{FromRequestParts, RawPathParams, Request};
use axum::http::{HeaderMap, Method, Uri, header};
use colony::{AgentName, Problem, ProblemKind, Right};
use config::limits;
use cookie::{Cookie, SameSite};
use maud::{Html, html};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use service::accounts::Visitor;
use service::ops::Status;
use service::{Access, Service};
use tokio::sync::OnceCell;

use super::frame::Tab;

pub const SESSION: &str = "session";

pub struct Visit {
    pub service: Service,
    pub visitor: Visitor,
    pub uri: Uri,
    pub is_form: bool,
    pub headers: HeaderMap,
    parameters: Option<RawPathParams>,
}

/// A visit to one colony.
pub struct Desk {
    visit: Arc<Visit>,
    pub access: Access,
    status: OnceCell<Status>,
}

/// The input of a page or a form that takes none.
#[derive(Deserialize)]
pub struct Blank {}

#[derive(Deserialize)]
struct Keyed {
    #[serde(default)]
    form_key: String,
}

impl Visit {
    /// With its input: its query, or the form that it sends.
    pub async fn read<I: DeserializeOwned>(
        service: Service,
        request: Request,
    ) -> (Arc<Self>, Result<I, Problem>) {
        let (mut parts, body) = request.into_parts();
        let parameters = RawPathParams::from_request_parts(&mut parts, &()).await.ok();
        let (visitor, is_form) = (service.visitor(None), parts.method == Method::POST);
        let mut visit =
            Self { service, visitor, uri: parts.uri, is_form, headers: parts.headers, parameters };
        visit.visitor = visit.service.visitor(visit.cookie(SESSION).as_deref());
        let input = async {
            if visit.uri.path().starts_with("/account") {
                visit.service.accounts()?;
            }
            if !is_form {
                return parse(visit.uri.query().unwrap_or_default().as_bytes());
            } else if visit.headers.get("sec-fetch-site").is_some_and(|site| site != "same-origin") {
                return Err(Problem::forbidden("that form was sent from another site"));
            }
            let too_large = |_| {
                Problem::new(
                    ProblemKind::TooLarge,
                    format!("a form holds at most {} bytes", limits::API_REQUEST_BYTES),
                )
            };
            let form = axum::body::to_bytes(body, limits::API_REQUEST_BYTES).await.map_err(too_large)?;
            visit.visitor.check_form_key(&parse::<Keyed>(&form)?.form_key).and_then(|()| parse(&form))
        };
        let input = input.await;
        (visit.into(), input)
    }

    pub fn parameter(&self, name: &str) -> &str {
        self.parameters.iter().flatten().find(|(key, _)| *key == name).map_or("", |(_, value)| value)
    }

    pub fn id<T: FromStr<Err = Problem>>(&self) -> Result<T, Problem> {
        self.parameter("id").parse()
    }

    pub fn cookie(&self, purpose: &str) -> Option<String> {
        let lines = self.headers.get_all(header::COOKIE).into_iter().filter_map(|line| line.to_str().ok());
        let name = self.cookie_name(purpose);
        lines
            .flat_map(Cookie::split_parse)
            .flatten()
            .find(|cookie| cookie.name() == name)
            .map(|cookie| cookie.value().into())
    }

    /// An empty one removes it.
    pub fn new_cookie(&self, purpose: &str, value: String) -> Cookie<'static> {
        let seconds = if value.is_empty() { 0 } else { limits::SESSION.as_secs() as i64 };
        let cookie = Cookie::build((self.cookie_name(purpose), value))
            .path("/")
            .max_age(cookie::time::Duration::seconds(seconds));
        cookie.http_only(true).same_site(SameSite::Lax).secure(self.is_secure()).build()
    }

    pub fn form(&self, action: &str, fields: Html) -> Html {
        html! { form method="post" action=(action) { input type="hidden" name="form_key" value=(self.visitor.form_key()); (fields) } }
    }

    /// Browsers share cookies among a host's ports, and let no other host set one that starts with `__Host-`.
    fn cookie_name(&self, purpose: &str) -> String {
        let port = self.service.url().parse::<Uri>().ok().and_then(|url| url.port_u16()).unwrap_or(0);
        let server = self.service.cluster_id().map_or(port.to_string(), |id| format!("{id:.8}"));
        format!("{}ft-{server}-{purpose}", if self.is_secure() { "__Host-" } else { "" })
    }

    fn is_secure(&self) -> bool {
        self.service.url().starts_with("https:")
    }
}

impl Desk {
    pub async fn open(visit: Arc<Visit>, tab: Tab) -> Result<Arc<Self>, Problem> {
        let desk = Self {
            access: visit.visitor.enter(visit.parameter("colony")).await?,
            visit,
            status: OnceCell::new(),
        };
        if desk.is_onlooker() && (desk.is_form || !desk.sees(tab)) {
            return Err(Problem::new(ProblemKind::Auth, "this is for those who have a token for the colony"));
        }
        desk.access.caller().require(tab.right().unwrap_or(Right::Read)).map(|()| desk.into())
    }

    pub async fn status(&self) -> Result<&Status, Problem> {
        self.status.get_or_try_init(|| self.access.status()).await
    }

    pub fn colony(&self) -> &str {
        self.parameter("colony")
    }

    /// The path of one of the colony's pages.
    pub fn at(&self, rest: impl std::fmt::Display) -> String {
        format!("/colonies/{}{rest}", self.colony())
    }

    pub fn may(&self, right: Right) -> bool {
        self.access.caller().role.has(right)
    }

    pub fn sees(&self, tab: Tab) -> bool {
        tab.right().is_none_or(|right| self.may(right) && !self.is_onlooker())
    }

    fn is_onlooker(&self) -> bool {
        self.access.caller().name == AgentName::anonymous()
    }
}

impl Deref for Desk {
    type Target = Visit;

    fn deref(&self) -> &Visit {
        &self.visit
    }
}

fn parse<I: DeserializeOwned>(form: &[u8]) -> Result<I, Problem> {
    serde_path_to_error::deserialize(serde_urlencoded::Deserializer::new(form_urlencoded::parse(form)))
        .map_err(|cause| Problem::validation(colony::text::line(&cause.to_string())))
}

/// A field that may be left empty.
pub fn given(text: &str) -> Option<&str> {
    Some(text.trim()).filter(|text| !text.is_empty())
}

pub fn number<T: FromStr>(field: &str, text: &str) -> Result<Option<T>, Problem> {
    given(text)
        .map(str::parse)
        .transpose()
        .map_err(|_| Problem::validation(format!("{field} is no whole number in its range")))
}

pub fn lines(text: &str) -> Vec<String> {
    text.lines().filter_map(given).map(String::from).collect()
}
