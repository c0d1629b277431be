//! The parts of a request, each refused with a [`Problem`] when it is wrong.

use std::convert::Infallible;
use std::str::FromStr;

use axum::extract::{FromRequest, FromRequestParts, RawPathParams, Request};
use axum::http::header;
use axum::http::request::Parts;
use colony::{Problem, ProblemKind};
use config::limits;
use githost::wire::Credential;
use serde::de::DeserializeOwned;
use service::{Access, Service};

use crate::ErrorBody;

/// Only a Bearer token counts: a browser would send Basic credentials on another site's behalf.
pub struct Bearer(pub Credential);

/// The caller, inside the colony that the path names.
pub struct Inside(pub Access);

/// The path's last parameter.
pub struct Item<T>(pub T);

pub struct Body<T>(pub T);

impl FromRequestParts<Service> for Bearer {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &Service) -> Result<Self, Infallible> {
        let value =
            parts.headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let token = value.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        Ok(Self(token.map_or(Credential::None, |(_, token)| Credential::Token(token.trim().to_owned()))))
    }
}

impl FromRequestParts<Service> for Inside {
    type Rejection = ErrorBody;

    async fn from_request_parts(parts: &mut Parts, service: &Service) -> Result<Self, ErrorBody> {
        let Ok(Bearer(credential)) = Bearer::from_request_parts(parts, service).await;
        Ok(Self(service.enter(&parameter(parts, "colony").await?, &credential)?))
    }
}

impl<T: FromStr<Err = Problem>> FromRequestParts<Service> for Item<T> {
    type Rejection = ErrorBody;

    async fn from_request_parts(parts: &mut Parts, _: &Service) -> Result<Self, ErrorBody> {
        Ok(Self(parameter(parts, "item").await?.parse()?))
    }
}

impl<T: DeserializeOwned> FromRequest<Service> for Body<T> {
    type Rejection = ErrorBody;

    async fn from_request(request: Request, _: &Service) -> Result<Self, ErrorBody> {
        let limit = limits::API_REQUEST_BYTES;
        let bytes = axum::body::to_bytes(request.into_body(), limit).await;
        let bytes = bytes.map_err(|_| {
            Problem::new(ProblemKind::TooLarge, format!("a request holds at most {limit} bytes"))
        })?;
        Ok(Self(serde_json::from_slice(&bytes).map_err(|cause| Problem::validation(cause.to_string()))?))
    }
}

async fn parameter(parts: &mut Parts, name: &str) -> Result<String, Problem> {
    let parameters = RawPathParams::from_request_parts(parts, &())
        .await
        .map_err(|cause| Problem::validation(cause.body_text()))?;
    Ok(parameters.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_owned()).unwrap_or_default())
}
