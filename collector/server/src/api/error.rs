//! Errors as `{"error": text}`, and extractors that fail in that form.

use axum::Json;
use axum::body::Bytes;
use axum::extract::rejection::JsonRejection;
use axum::extract::{FromRequest, FromRequestParts, Path, Query, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use serde::de::DeserializeOwned;
use spanwarden_services::Refusal;

use super::audit::Draft;

pub type ApiResult<T> = Result<T, ApiError>;

#[derive(Debug)]
pub struct ApiError {
    status: StatusCode,
    message: String,
}

impl ApiError {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    pub fn bad_request(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }
}

impl From<anyhow::Error> for ApiError {
    fn from(error: anyhow::Error) -> Self {
        use clickhouse::error::Error::{InvalidParams, Network, TimedOut};
        match error.downcast_ref() {
            Some(Network(_) | TimedOut) => {
                Self::new(StatusCode::SERVICE_UNAVAILABLE, format!("ClickHouse is away: {error}"))
            }
            Some(InvalidParams(cause)) if cause.is::<url::ParseError>() => Self::new(
                StatusCode::NOT_IMPLEMENTED,
                "this collector only forwards, and stores nothing",
            ),
            _ => Self::new(StatusCode::INTERNAL_SERVER_ERROR, format!("{error:#}")),
        }
    }
}

impl From<clickhouse::error::Error> for ApiError {
    fn from(error: clickhouse::error::Error) -> Self {
        anyhow::Error::from(error).into()
    }
}

impl From<Refusal> for ApiError {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Invalid(why) => Self::bad_request(why),
            Refusal::Unknown(why) => Self::not_found(why),
            Refusal::Conflict(why) => Self::new(StatusCode::CONFLICT, why),
            Refusal::Forbidden(why) => Self::new(StatusCode::FORBIDDEN, why),
            Refusal::Failed(error) => error.into(),
        }
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        (self.status, Json(serde_json::json!({"error": self.message}))).into_response()
    }
}

/// A JSON body, whatever its `Content-Type` says. An empty one reads as `{}`.
pub struct Body<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &S) -> ApiResult<Self> {
        let audit = request.extensions().get::<Draft>().cloned();
        let bytes = Bytes::from_request(request, state)
            .await
            .map_err(|it| ApiError::new(it.status(), it.body_text()))?;
        // Agents cut texts in mid-emoji, and the gate must not turn their calls away for that.
        let text = String::from_utf8_lossy(if bytes.is_empty() { b"{}" } else { &bytes });
        let text = spanwarden_core::json::well_formed(&text);
        let parsed = Json::from_bytes(text.as_bytes());
        if let Some(audit) = audit.filter(|_| parsed.is_ok()) {
            audit.add_body(&text)?;
        }
        parsed
            .map(|Json(value)| Self(value))
            .map_err(|it| ApiError::bad_request(in_plain_words(&it)))
    }
}

/// A bad value is named by its field. People type such values into forms, and never see the JSON.
fn in_plain_words(rejection: &JsonRejection) -> String {
    let text = rejection.body_text();
    let (JsonRejection::JsonDataError(_), Some((_, cause))) = (rejection, text.split_once(": "))
    else {
        return text;
    };
    cause.rsplit_once(" at line ").map_or(cause, |(cause, _)| cause).to_owned()
}

/// The query string.
pub struct Params<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for Params<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> ApiResult<Self> {
        Query::try_from_uri(&parts.uri)
            .map(|Query(value)| Self(value))
            .map_err(|it| ApiError::bad_request(it.body_text()))
    }
}

/// The variable parts of the path. One that cannot be read names nothing, so it is a 404.
pub struct Segment<T>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Segment<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> ApiResult<Self> {
        let path = Path::from_request_parts(parts, state).await;
        path.map(|Path(value)| Self(value)).map_err(|it| ApiError::not_found(it.body_text()))
    }
}
