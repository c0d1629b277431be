//! Git's smart HTTP, at `/git/<name>.git`.

use std::convert::Infallible;
use std::io::Read as _;
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::{Path, RawQuery, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use bytes::Bytes;
use config::limits;
use futures_util::{StreamExt, TryStreamExt, stream};

use super::advertise::advertise;
use super::pkt::Packets;
use super::{Conversation, Credential, Denied, Direction, Hooks, Input, Output, Version};
use crate::{Error, Result};

pub fn routes<H: Hooks>(hooks: H) -> Router {
    Router::new()
        .route("/git/{repository}/info/refs", get(discover::<H>))
        .route("/git/{repository}/{service}", post(converse::<H>))
        .nest("/git/{repository}/info/lfs", super::lfs::routes())
        .with_state(hooks)
}

/// Outside git only a Bearer token counts: a browser would send Basic credentials on another site's behalf.
pub fn bearer(headers: &HeaderMap) -> Credential {
    let token = text(headers, "authorization")
        .split_once(' ')
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    token.map_or(Credential::None, |(_, token)| Credential::Token(token.trim().to_owned()))
}

/// A Basic password with any user name, or a Bearer token.
pub(super) fn credential(headers: &HeaderMap) -> Credential {
    let token = || {
        let (_, value) = text(headers, "authorization")
            .split_once(' ')
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("basic"))?;
        let pair = String::from_utf8(BASE64_STANDARD.decode(value.trim()).ok()?).ok()?;
        let (user, password) = pair.split_once(':')?;
        Some(if password.is_empty() { user } else { password }.to_owned())
    };
    token().map_or_else(|| bearer(headers), Credential::Token)
}

async fn discover<H: Hooks>(
    State(hooks): State<H>,
    Path(repository): Path<String>,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
) -> Result<Response, Denied> {
    let query = query.unwrap_or_default();
    let service = query.split('&').find_map(|pair| pair.strip_prefix("service=")).unwrap_or_default();
    let (session, direction, version) = open(&hooks, &repository, service, &headers).await?;
    let mut out = Packets::default();
    if version == Version::V0 {
        out.line(format_args!("# service={service}")).flush();
    }
    advertise(&session, direction, version, &mut out).map_err(|error| Denied::Unavailable(error.report()))?;
    Ok(reply(direction, "advertisement", out.0.into()))
}

async fn converse<H: Hooks>(
    State(hooks): State<H>,
    Path((repository, service)): Path<(String, String)>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Denied> {
    let (session, direction, version) = open(&hooks, &repository, &service, &headers).await?;
    // A browser can post a form to another site with saved credentials, but not with this type.
    if text(&headers, "content-type") != format!("application/x-{service}-request") {
        return Ok(StatusCode::UNSUPPORTED_MEDIA_TYPE.into_response());
    }
    let input = if text(&headers, "content-encoding").ends_with("gzip") {
        Input::new(stream::once(gunzip(body)))
    } else {
        Input::new(body.into_data_stream().map_err(|_| Error::Disconnected))
    };
    let (output, mut chunks) = Output::channel();
    tokio::spawn(
        Conversation { session: Arc::new(session), input, output, is_stateless: true }
            .run(direction, version),
    );

    // Proxies stop forwarding a request once its response begins, so that waits for the first output.
    let first = chunks.recv().await;
    let rest = stream::poll_fn(move |context| chunks.poll_recv(context));
    Ok(reply(
        direction,
        "result",
        Body::from_stream(stream::iter(first).chain(rest).map(Ok::<_, Infallible>)),
    ))
}

async fn open<H: Hooks>(
    hooks: &H,
    repository: &str,
    service: &str,
    headers: &HeaderMap,
) -> Result<(H::Session, Direction, Version), Denied> {
    let direction = Direction::from_service(service)
        .ok_or_else(|| Denied::NotFound("only git's smart protocol is served here".into()))?;
    let session = hooks.open(super::repository_name(repository), credential(headers), direction).await?;
    Ok((session, direction, Version::choose(direction, text(headers, "git-protocol"))))
}

async fn gunzip(body: Body) -> Result<Bytes> {
    let limit = limits::GIT_REQUEST_BYTES;
    let too_large = || Error::invalid(format!("a compressed request holds at most {limit} bytes"));
    let compressed = axum::body::to_bytes(body, limit).await.map_err(|_| too_large())?;
    let mut plain = Vec::new();
    let read =
        flate2::bufread::GzDecoder::new(&compressed[..]).take(limit as u64 + 1).read_to_end(&mut plain);
    let len = read.map_err(|_| Error::invalid("the request is not the gzip that it claims to be"))?;
    if len > limit { Err(too_large()) } else { Ok(plain.into()) }
}

fn reply(direction: Direction, part: &str, body: Body) -> Response {
    let content_type = format!("application/x-{}-{part}", direction.service());
    ([(header::CONTENT_TYPE, content_type.as_str()), (header::CACHE_CONTROL, "no-cache")], body)
        .into_response()
}

pub(super) fn text<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

impl Denied {
    pub(super) fn status(&self) -> StatusCode {
        match self {
            Self::Unauthenticated(_) => StatusCode::UNAUTHORIZED,
            Self::Forbidden(_) => StatusCode::FORBIDDEN,
            Self::NotFound(_) => StatusCode::NOT_FOUND,
            Self::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
        }
    }
}

/// Git shows its user a plain-text body, and sends a token only after a Basic challenge.
impl IntoResponse for Denied {
    fn into_response(self) -> Response {
        let status = self.status();
        let challenge = (status == StatusCode::UNAUTHORIZED)
            .then_some([(header::WWW_AUTHENTICATE, "Basic realm=\"FireTrident\"")]);
        (status, challenge, format!("ft: {}\n", self.message())).into_response()
    }
}
