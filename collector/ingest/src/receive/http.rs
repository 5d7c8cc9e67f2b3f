//! OTLP over HTTP.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::header::{ALLOW, CONTENT_TYPE, RETRY_AFTER};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use prost::Message;
use serde_json::json;
use spanwarden_wire::{Encoding, Rejected, Signal, WireError};

use super::{ExportResponse, Receiver, Refusal, Upload, authenticate, compression, langfuse};

/// Langfuse's SDKs add this to the host that they are given.
const LANGFUSE_PREFIX: &str = "/api/public/otel";

pub fn router(receiver: Arc<Receiver>) -> Router {
    Router::new().fallback(export).with_state(receiver)
}

async fn export(State(receiver): State<Arc<Receiver>>, request: Request) -> Response {
    if langfuse::route(request.uri().path()).is_some() {
        return langfuse::answer(&receiver, request).await;
    }
    if request.method() != Method::POST {
        let help =
            "This is Spanwarden's OTLP/HTTP port. POST to /v1/traces, /v1/logs or /v1/metrics.\n";
        return (StatusCode::METHOD_NOT_ALLOWED, [(ALLOW, "POST")], help).into_response();
    }
    let reply_in = encoding(request.headers()).unwrap_or(Encoding::Protobuf);
    let taken = async {
        authenticate(request.extensions())?;
        take(&receiver, signal(request.uri().path())?, false, request).await
    };
    match taken.await {
        Ok(rejected) => accepted(reply_in, rejected),
        Err(refusal) => {
            receiver.count(&refusal);
            refused(reply_in, &refusal)
        }
    }
}

/// For the API, which checks the token and words its own replies.
pub async fn import(
    receiver: &Receiver,
    signal: Signal,
    request: Request,
) -> Result<Rejected, (StatusCode, String)> {
    take(receiver, signal, true, request).await.map_err(|refusal| {
        receiver.count(&refusal);
        (status_of(&refusal), refusal.to_string())
    })
}

async fn take(
    receiver: &Receiver,
    signal: Signal,
    imported: bool,
    request: Request,
) -> Result<Rejected, Refusal> {
    let (parts, body) = request.into_parts();
    let encoding = encoding(&parts.headers).ok_or_else(|| {
        Refusal::Unsupported(
            "Content-Type must be application/x-protobuf or application/json".into(),
        )
    })?;
    let compression = compression(&parts.headers, "content-encoding")?;
    let (body, _memory) = receiver.read_body(body, 0).await?;
    receiver.accept(Upload { signal, encoding, compression, imported, body }).await
}

fn signal(path: &str) -> Result<Signal, Refusal> {
    let name =
        path.strip_prefix(LANGFUSE_PREFIX).unwrap_or(path).trim_matches('/').strip_prefix("v1/");
    Signal::ALL.into_iter().find(|signal| Some(signal.as_str()) == name).ok_or_else(|| {
        let likely = if path.starts_with("/opentelemetry.proto") {
            "this is gRPC, which goes to the gRPC port (4317 by default)"
        } else {
            "use /v1/traces, /v1/logs or /v1/metrics. OTEL_EXPORTER_OTLP_ENDPOINT takes no path, and \
             OTEL_EXPORTER_OTLP_TRACES_ENDPOINT takes the whole one"
        };
        Refusal::WrongPath(format!("nothing is at {:?}: {likely}", spanwarden_core::model::head(path, 100)))
    })
}

fn encoding(headers: &HeaderMap) -> Option<Encoding> {
    let media_type = headers.get(CONTENT_TYPE)?.to_str().ok()?.split(';').next()?;
    match media_type.trim().to_ascii_lowercase().as_str() {
        "application/x-protobuf" | "application/protobuf" => Some(Encoding::Protobuf),
        "application/json" => Some(Encoding::Json),
        _ => None,
    }
}

fn reply(
    status: StatusCode,
    encoding: Encoding,
    message: &impl Message,
    json: &serde_json::Value,
) -> Response {
    match encoding {
        Encoding::Protobuf => {
            (status, [(CONTENT_TYPE, "application/x-protobuf")], message.encode_to_vec())
                .into_response()
        }
        Encoding::Json => (status, axum::Json(json)).into_response(),
    }
}

fn accepted(encoding: Encoding, rejected: Rejected) -> Response {
    let json = match rejected.count {
        0 => json!({}),
        count => {
            json!({"partialSuccess": {"rejectedSpans": count.to_string(), "errorMessage": rejected.message}})
        }
    };
    reply(StatusCode::OK, encoding, &ExportResponse::from(rejected), &json)
}

fn status_of(refusal: &Refusal) -> StatusCode {
    match refusal {
        Refusal::Wire(WireError::Malformed(_)) => StatusCode::BAD_REQUEST,
        Refusal::Wire(WireError::TooLarge(_)) => StatusCode::PAYLOAD_TOO_LARGE,
        Refusal::Unsupported(_) => StatusCode::UNSUPPORTED_MEDIA_TYPE,
        Refusal::WrongPath(_) => StatusCode::NOT_FOUND,
        Refusal::Unauthenticated => StatusCode::UNAUTHORIZED,
        Refusal::TooFast { .. } => StatusCode::TOO_MANY_REQUESTS,
        Refusal::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
    }
}

pub(super) fn refused(encoding: Encoding, refusal: &Refusal) -> Response {
    let status = status_of(refusal);
    let body = tonic_types::Status {
        code: refusal.code().into(),
        message: refusal.to_string(),
        details: Vec::new(),
    };
    let mut response =
        reply(status, encoding, &body, &json!({"code": body.code, "message": body.message}));
    if let Some(wait) = refusal.retry_after() {
        response.headers_mut().insert(RETRY_AFTER, HeaderValue::from(wait.as_secs()));
    }
    response
}
