//! JSON over HTTP, telling a server that is away from one that refuses.

use reqwest::{Body, RequestBuilder, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::Error;

/// The API hangs up on a larger body, which could pass for being away, and fail open.
const MAX_BODY_BYTES: usize = 8 << 20;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    /// No connection, no answer in time, or a 5xx status.
    #[error("{0}")]
    Away(String),
    /// Any other answer than the expected one.
    #[error("HTTP {0}: {1}")]
    Refused(StatusCode, String),
}

impl Failure {
    pub fn explain(&self, api: &str) -> Error {
        let advice = match self {
            Self::Refused(StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, _) => {
                " (check SPANWARDEN_TOKEN)"
            }
            Self::Refused(StatusCode::OK | StatusCode::NOT_FOUND, _) => " (check SPANWARDEN_API)",
            _ => "",
        };
        Error::Gate(format!("{api} answered {self}{advice}"))
    }
}

#[derive(Deserialize)]
struct Refusal {
    error: String,
}

pub(crate) async fn send<T: DeserializeOwned>(request: RequestBuilder) -> Result<T, Failure> {
    let away = |error: reqwest::Error| Failure::Away(error.to_string());
    let (http, request) = request.build_split();
    let request = request.map_err(away)?;
    if request.body().and_then(Body::as_bytes).is_some_and(|body| body.len() > MAX_BODY_BYTES) {
        let reason = "the call is larger than 8 MiB".to_owned();
        return Err(Failure::Refused(StatusCode::PAYLOAD_TOO_LARGE, reason));
    }
    let response = http.execute(request).await.map_err(away)?;
    let status = response.status();
    let body = response.bytes().await.map_err(away)?;
    if status == StatusCode::OK
        && let Ok(answer) = serde_json::from_slice(&body)
    {
        return Ok(answer);
    }
    let reason = match serde_json::from_slice::<Refusal>(&body) {
        Ok(refusal) => refusal.error,
        Err(_) => "not an answer of Spanwarden's API".to_owned(),
    };
    let refusal = Failure::Refused(status, reason);
    Err(if status.is_server_error() { Failure::Away(refusal.to_string()) } else { refusal })
}
