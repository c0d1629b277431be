//! One request, taken apart. Whatever is wrong with it becomes a [`Problem`].

use std::str::FromStr;

use axum::Json;
use axum::extract::{FromRequestParts, Query, RawPathParams, Request};
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use colony::{ErrorBody, Problem, ProblemKind};
use githost::wire::Credential;
use githost::wire::http::bearer;
use serde::de::DeserializeOwned;
use service::{Access, Service};

pub struct Call {
    pub service: Service,
    pub credential: Credential,
    parameters: RawPathParams,
}

impl Call {
    /// The call, and its input: the query of a `GET`, or else a body of at most `limit` bytes.
    pub async fn read<T: DeserializeOwned>(
        service: Service,
        request: Request,
        limit: usize,
    ) -> Result<(Self, T), Problem> {
        let (mut parts, body) = request.into_parts();
        let parameters = RawPathParams::from_request_parts(&mut parts, &())
            .await
            .map_err(|cause| Problem::validation(cause.body_text()))?;
        if parts.uri.path().starts_with("/accounts/") {
            service.accounts()?;
        }
        let call = Self { service, credential: bearer(&parts.headers), parameters };
        if parts.method == Method::GET {
            return Ok((
                call,
                Query::try_from_uri(&parts.uri).map_err(|cause| Problem::validation(cause.body_text()))?.0,
            ));
        }
        // No stranger's body is read.
        call.service.identify(&call.credential)?;
        let body = read_body(body, limit).await?;
        let mut json = serde_json::Deserializer::from_slice(if body.is_empty() { b"{}" } else { &body });
        let input = serde_path_to_error::deserialize(&mut json)
            .map_err(|cause| Problem::validation(colony::text::line(&cause.to_string())))?;
        json.end().map_err(|cause| Problem::validation(cause.to_string()))?;
        Ok((call, input))
    }

    pub fn colony(&self) -> &str {
        self.parameter("colony")
    }

    /// The caller, inside the colony that the path names.
    pub fn access(&self) -> Result<Access, Problem> {
        self.service.enter(self.colony(), &self.credential)
    }

    /// The path's `id`.
    pub fn id<T: FromStr<Err = Problem>>(&self) -> Result<T, Problem> {
        self.parameter("id").parse()
    }

    pub fn parameter(&self, name: &str) -> &str {
        self.parameters.iter().find(|(key, _)| *key == name).map_or("", |(_, value)| value)
    }
}

pub async fn read_body(body: axum::body::Body, limit: usize) -> Result<bytes::Bytes, Problem> {
    let too_large = |_| {
        Problem::new(ProblemKind::TooLarge, format!("this request holds at most {limit} bytes"))
            .then("send less at a time")
    };
    axum::body::to_bytes(body, limit).await.map_err(too_large)
}

pub fn refusal(problem: Problem) -> Response {
    let status = StatusCode::from_u16(problem.status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    let retry =
        problem.retry_after().map(|delay| [(header::RETRY_AFTER, delay.as_secs_f64().ceil().to_string())]);
    (status, retry, Json(ErrorBody::from(problem))).into_response()
}
