//! OTLP over gRPC.
//!
//! The one message of a call is unframed here rather than by a generated service, which would
//! inflate and decode it on an async thread, outside the memory budget, and drop the bytes that the
//! journal needs.

use std::convert::Infallible;
use std::sync::Arc;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use bytes::{Buf, BufMut};
use http_body_util::{BodyExt, Full};
use prost::Message;
use spanwarden_wire::{Encoding, Rejected, Signal, WireError};
use tonic_types::{ErrorDetails, StatusExt};

use super::{ExportResponse, Receiver, Refusal, Upload, authenticate, compression};

/// A byte that says whether the message is compressed, then its length.
const PREFIX_BYTES: usize = 5;

pub fn router(receiver: Arc<Receiver>) -> Router {
    Router::new().fallback(export).with_state(receiver)
}

async fn export(State(receiver): State<Arc<Receiver>>, request: Request) -> Response {
    let content_type = request.headers().get(CONTENT_TYPE).map(HeaderValue::as_bytes);
    if !content_type.is_some_and(|value| value.starts_with(b"application/grpc")) {
        let help = "this is the OTLP/gRPC port; OTLP/HTTP goes to the HTTP port (4318 by default)";
        receiver.count(&Refusal::WrongPath(help.into()));
        return (StatusCode::UNSUPPORTED_MEDIA_TYPE, help).into_response();
    }
    let mut response = match take(&receiver, request).await {
        Ok(rejected) => accepted(rejected),
        Err(refusal) => {
            receiver.count(&refusal);
            refused(&refusal)
        }
    };
    response
        .headers_mut()
        .insert("grpc-accept-encoding", HeaderValue::from_static("gzip,zstd,identity"));
    response
}

async fn take(receiver: &Receiver, request: Request) -> Result<Rejected, Refusal> {
    let (parts, body) = request.into_parts();
    authenticate(&parts.extensions)?;
    let signal = match parts.uri.path().strip_prefix("/opentelemetry.proto.collector.") {
        Some("trace.v1.TraceService/Export") => Signal::Traces,
        Some("logs.v1.LogsService/Export") => Signal::Logs,
        Some("metrics.v1.MetricsService/Export") => Signal::Metrics,
        _ => {
            return Err(Refusal::WrongPath(
                "only the OTLP trace, logs and metrics services are here".into(),
            ));
        }
    };
    let declared = compression(&parts.headers, "grpc-encoding")?;
    let (mut body, _memory) = receiver.read_body(body, PREFIX_BYTES).await?;
    let (Ok(compressed), Ok(length)) = (body.try_get_u8(), body.try_get_u32()) else {
        return Err(WireError::Malformed("the call holds no message".into()).into());
    };
    if length as usize != body.len() {
        return Err(WireError::Malformed(
            "the call does not hold exactly one whole message".into(),
        )
        .into());
    }
    let compression = declared.filter(|_| compressed == 1);
    receiver
        .accept(Upload { signal, encoding: Encoding::Protobuf, compression, imported: false, body })
        .await
}

fn accepted(rejected: Rejected) -> Response {
    let message = ExportResponse::from(rejected).encode_to_vec();
    let mut framed = vec![0];
    framed.put_u32(message.len() as u32);
    framed.extend(message);
    let mut trailers = HeaderMap::new();
    trailers.insert("grpc-status", HeaderValue::from_static("0"));
    let body =
        Full::new(Bytes::from(framed)).with_trailers(async { Some(Ok::<_, Infallible>(trailers)) });
    ([(CONTENT_TYPE, "application/grpc")], Body::new(body)).into_response()
}

fn refused(refusal: &Refusal) -> Response {
    let status = match refusal.retry_after() {
        Some(wait) => {
            let details = ErrorDetails::with_retry_info(Some(wait));
            tonic::Status::with_error_details(refusal.code(), refusal.to_string(), details)
        }
        None => tonic::Status::new(refusal.code(), refusal.to_string()),
    };
    status.into_http::<Body>()
}
