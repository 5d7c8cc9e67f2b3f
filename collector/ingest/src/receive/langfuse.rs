//! The part of Langfuse's public API that its SDKs send scores to. Their spans come as OTLP.

use axum::Json;
use axum::extract::Request;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::{Value, json};
use spanwarden_core::model::{Evaluation, Time, TraceId, head};
use spanwarden_runtime::clock;
use spanwarden_wire::{Encoding, Signal, WireError};

use super::{Receiver, Refusal, Upload};
use crate::feedback;

const PREFIX: &str = "/api/public/";
const MAX_BODY_BYTES: usize = 4 << 20;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Score {
    trace_id: Option<String>,
    observation_id: Option<String>,
    name: String,
    value: Value,
    data_type: Option<String>,
    comment: Option<String>,
    timestamp: Option<String>,
}

/// The rest of a path that is Langfuse's and not its OTLP endpoint.
pub(super) fn route(path: &str) -> Option<&str> {
    path.strip_prefix(PREFIX).filter(|rest| !rest.starts_with("otel"))
}

pub(super) async fn answer(receiver: &Receiver, request: Request) -> Response {
    take(receiver, request).await.unwrap_or_else(|refusal| {
        receiver.count(&refusal);
        super::http::refused(Encoding::Json, &refusal)
    })
}

async fn take(receiver: &Receiver, request: Request) -> Result<Response, Refusal> {
    super::authenticate(request.extensions())?;
    let route = route(request.uri().path()).unwrap_or_default().trim_end_matches('/').to_owned();
    if request.method() != Method::POST || !matches!(&*route, "scores" | "ingestion") {
        // The SDKs retry a 5xx, and take a 404 for a prompt that has been deleted.
        let message = format!(
            "This is Spanwarden, which takes Langfuse's traces and scores and does not serve \
             {PREFIX}{}. Keep a second client for it, with Langfuse's own base URL and keys.",
            head(&route, 100)
        );
        return Ok(
            (StatusCode::METHOD_NOT_ALLOWED, Json(json!({"message": message}))).into_response()
        );
    }
    let (body, _memory) = receiver.read_body(request.into_body(), 0).await?;
    if body.len() > MAX_BODY_BYTES {
        return Err(WireError::TooLarge("a batch of scores is over 4 MiB".into()).into());
    }
    let body: Value = spanwarden_core::json::from_slice(&body)
        .map_err(|error| WireError::Malformed(format!("the scores are not JSON: {error}")))?;
    let (scores, status, reply) =
        if route == "scores" { of_scores(&body) } else { of_events(&body) };
    let body = feedback::as_logs("langfuse-scores", scores).into();
    let (signal, encoding) = (Signal::Logs, Encoding::Protobuf);
    receiver.accept(Upload { signal, encoding, compression: None, imported: false, body }).await?;
    Ok((status, Json(reply)).into_response())
}

/// The scores that can be stored, and the reply.
type Taken = (Vec<(TraceId, Evaluation)>, StatusCode, Value);

/// One score or, from Python's SDK 5, a list.
fn of_scores(body: &Value) -> Taken {
    let given = body.as_array().map_or(std::slice::from_ref(body), Vec::as_slice);
    let (mut scores, mut errors) = (Vec::new(), Vec::new());
    for score in given {
        match read(score, None) {
            Ok(score) => scores.push(score),
            Err(message) => errors.push(json!({"message": message})),
        }
    }
    let (status, reply) = match (body.is_array(), errors.len()) {
        (false, 0) => (StatusCode::OK, json!({"id": body["id"].as_str().unwrap_or_default()})),
        (false, _) => (StatusCode::BAD_REQUEST, errors.remove(0)),
        (true, 0) => (StatusCode::ACCEPTED, json!({"message": "Accepted"})),
        (true, rejected) => (
            StatusCode::MULTI_STATUS,
            json!({"accepted": scores.len(), "rejected": rejected, "errors": errors}),
        ),
    };
    (scores, status, reply)
}

/// A batch of events, as JavaScript's SDK sends.
fn of_events(body: &Value) -> Taken {
    let (mut scores, mut successes, mut errors) = (Vec::new(), Vec::new(), Vec::new());
    for event in body["batch"].as_array().into_iter().flatten() {
        let score = match event["type"].as_str() {
            Some("score-create") => read(&event["body"], event["timestamp"].as_str()),
            _ => Err("only scores are taken here; use an SDK that sends traces as OTLP".into()),
        };
        match score {
            Ok(score) => {
                scores.push(score);
                successes.push(json!({"id": event["id"], "status": 201}));
            }
            Err(message) => {
                errors.push(json!({"id": event["id"], "status": 400, "message": message}))
            }
        }
    }
    (scores, StatusCode::MULTI_STATUS, json!({"successes": successes, "errors": errors}))
}

fn read(score: &Value, sent: Option<&str>) -> Result<(TraceId, Evaluation), String> {
    let score = Score::deserialize(score).map_err(|error| format!("not a score: {error}"))?;
    let run = score.trace_id.and_then(|id| id.parse().ok());
    let run = run.ok_or(
        "a score needs a traceId of 32 hex digits; one on a session or a dataset run is not taken",
    )?;
    let time = score.timestamp.as_deref().or(sent).and_then(|time| time.parse::<Time>().ok());
    let number = score.value.as_f64().or(score.value.as_bool().map(f64::from));
    // A yes fails `hallucination` and passes `solved`, which a bare 1 cannot say.
    let is_boolean = score.value.is_boolean() || score.data_type.as_deref() == Some("BOOLEAN");
    let answer = number.filter(|_| is_boolean).map(|number| (number != 0.0).to_string());
    let evaluation = Evaluation {
        name: score.name,
        score: number,
        label: answer.or(score.value.as_str().map(str::to_owned)),
        explanation: score.comment,
        time: time.unwrap_or_else(clock::now),
        step_id: score.observation_id.and_then(|id| id.parse().ok()),
        ..Evaluation::default()
    };
    feedback::check(&evaluation)?;
    Ok((run, evaluation))
}
