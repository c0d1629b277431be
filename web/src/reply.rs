use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use colony::{Problem, ProblemKind};
use serde::{Deserialize, Serialize};

/// The body of every refusal.
#[derive(Debug, Serialize, Deserialize)]
pub struct ErrorBody {
    pub error: Problem,
}

pub type Reply<T> = Result<Json<T>, ErrorBody>;

impl From<Problem> for ErrorBody {
    fn from(error: Problem) -> Self {
        Self { error }
    }
}

impl IntoResponse for ErrorBody {
    fn into_response(self) -> Response {
        let status = match self.error.kind {
            ProblemKind::Validation => StatusCode::BAD_REQUEST,
            ProblemKind::Auth => StatusCode::UNAUTHORIZED,
            ProblemKind::Forbidden => StatusCode::FORBIDDEN,
            ProblemKind::NotFound => StatusCode::NOT_FOUND,
            ProblemKind::Conflict => StatusCode::CONFLICT,
            ProblemKind::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            ProblemKind::Server => StatusCode::INTERNAL_SERVER_ERROR,
            ProblemKind::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        };
        (status, Json(self)).into_response()
    }
}
