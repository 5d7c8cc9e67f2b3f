//! What lies behind one step: its prompt, its documents and its raw telemetry.

use std::collections::BTreeMap;

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use spanwarden_core::dialect::prompt::{self, Document, Prompt, json_of};
use spanwarden_core::model::{Run, RunSummary, SpanId, Step, StepKind, Time, TraceId};
use spanwarden_core::otlp::{KeyValue, LogRecord, log_time};
use spanwarden_store::items::Items;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::loaded_run::{LoadedRun, find_run};
use super::{ApiError, ApiResult, CanRead, Routes, Segment};
use crate::collector::Shared;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(step_prompt)).routes(routes!(step_telemetry))
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct StepPrompt {
    /// Empty unless the step is a model call.
    #[serde(flatten)]
    pub prompt: Prompt,
    /// The same agent's model call before this one, against which messages are `new`.
    pub previous_step: Option<SpanId>,
    /// The run of `previous_step`: this one, or for a turn's first call the turn before.
    pub previous_run: Option<TraceId>,
    /// What a retrieval found.
    pub documents: Vec<Document>,
}

#[derive(Serialize, ToSchema)]
struct StepTelemetry {
    /// Null for a step that was read from log records.
    span_name: Option<String>,
    attributes: BTreeMap<String, Value>,
    resource: BTreeMap<String, Value>,
    scope: String,
    events: Vec<Happening>,
    /// The first 1,000.
    logs: Vec<Happening>,
}

/// A span's event, or a log record.
#[derive(Default, Serialize, ToSchema)]
struct Happening {
    time: Time,
    name: String,
    severity: String,
    body: Value,
    attributes: BTreeMap<String, Value>,
}

fn attributes(pairs: &[KeyValue]) -> BTreeMap<String, Value> {
    pairs.iter().map(|pair| (pair.key.clone(), json_of(&pair.value))).collect()
}

impl From<&LogRecord> for Happening {
    fn from(log: &LogRecord) -> Self {
        Self {
            time: Time(log_time(log)),
            name: log.event_name.clone(),
            severity: log.severity_text.clone(),
            body: json_of(&log.body),
            attributes: attributes(&log.attributes),
        }
    }
}

async fn stored_run(collector: &Shared, id: TraceId) -> ApiResult<LoadedRun> {
    // The latest items of an open run may not be in ClickHouse yet.
    if collector.pipeline.live_run(id).is_some() {
        collector.store.query("SELECT 1").execute().await?;
        collector.pipeline.store().await?;
    }
    find_run(collector, id).await?.in_turn(collector).await
}

fn position(run: &Run, step: SpanId) -> ApiResult<usize> {
    let id = run.summary.trace_id;
    let found = run.steps.iter().position(|it| it.id == step);
    found.ok_or_else(|| ApiError::not_found(format!("run {id} has no step {step}")))
}

fn last_call(steps: &[Step], agent: Option<&str>) -> Option<Step> {
    steps.iter().rfind(|it| it.kind == StepKind::Llm && it.agent.as_deref() == agent).cloned()
}

/// The agent's last model call in the turn before `run`.
async fn last_turns_call(
    collector: &Shared,
    run: &RunSummary,
    agent: Option<&str>,
) -> ApiResult<Option<(TraceId, Step)>> {
    let Some(turn) = super::transcript::earlier_turns(collector, run, 1).await?.pop() else {
        return Ok(None);
    };
    let earlier = stored_run(collector, turn.trace_id).await?;
    Ok(last_call(&earlier.steps, agent).map(|step| (turn.trace_id, step)))
}

/// What a model call was given and what it replied, or the documents that a retrieval found.
#[utoipa::path(
    get,
    path = "/api/v1/runs/{trace_id}/steps/{step_id}/prompt",
    params(("trace_id" = String, Path), ("step_id" = String, Path)),
    responses((status = OK, body = StepPrompt), (status = NOT_FOUND))
)]
async fn step_prompt(
    _: CanRead,
    State(collector): State<Shared>,
    Segment((id, step)): Segment<(TraceId, SpanId)>,
) -> ApiResult<impl IntoResponse> {
    let mut run = stored_run(&collector, id).await?;
    let at = position(&run, step)?;
    let (id, step) = (run.summary.trace_id, run.steps[at].clone());
    let (is_model_call, agent) = (step.kind == StepKind::Llm, step.agent.as_deref());
    let mut previous =
        last_call(&run.steps[..at], agent).filter(|_| is_model_call).map(|it| (id, it));
    if is_model_call && previous.is_none() && !run.summary.conversation_id.is_empty() {
        // A request holds one run at a time.
        let summary = run.summary.clone();
        drop(run);
        previous = last_turns_call(&collector, &summary, agent).await?;
        run = stored_run(&collector, id).await?;
    }
    let items = match &previous {
        None => collector.store.items(id, &[&step]).await?,
        Some((turn, call)) if *turn == id => collector.store.items(id, &[&step, call]).await?,
        Some((turn, call)) => {
            let mut items = collector.store.items(id, &[&step]).await?;
            items.extend(collector.store.items(*turn, &[call]).await?);
            items
        }
    };
    let (previous_run, previous_step) = previous.map(|(turn, call)| (turn, call.id)).unzip();
    let mut view = StepPrompt { previous_run, previous_step, ..StepPrompt::default() };
    let reading = tokio::task::spawn_blocking(move || {
        let read = |items: &Items| Prompt::read(items.span.as_ref(), &items.logs);
        if is_model_call {
            view.prompt = read(&items[0]);
            items[1..].iter().for_each(|previous| view.prompt.mark_repeats(&read(previous)));
        } else {
            view.documents = items[0].span.iter().flat_map(prompt::documents).collect();
        }
        view
    });
    let view = reading.await.map_err(anyhow::Error::from)?;
    Ok(([(CONTENT_TYPE, "application/json")], run.send(view).await?))
}

/// A step's span and log records as they were received, secrets and media aside.
#[utoipa::path(
    get,
    path = "/api/v1/runs/{trace_id}/steps/{step_id}/telemetry",
    params(("trace_id" = String, Path), ("step_id" = String, Path)),
    responses((status = OK, body = StepTelemetry), (status = NOT_FOUND))
)]
async fn step_telemetry(
    _: CanRead,
    State(collector): State<Shared>,
    Segment((id, step)): Segment<(TraceId, SpanId)>,
) -> ApiResult<impl IntoResponse> {
    let run = stored_run(&collector, id).await?;
    let step = &run.steps[position(&run, step)?];
    let Items { span, logs, origin } =
        collector.store.items(run.summary.trace_id, &[step]).await?.remove(0);
    let events = span.iter().flat_map(|span| &span.events).map(|event| Happening {
        time: Time(event.time_unix_nano),
        name: event.name.clone(),
        attributes: attributes(&event.attributes),
        ..Happening::default()
    });
    let events = events.collect();
    let view = StepTelemetry {
        span_name: span.as_ref().map(|span| span.name.clone()),
        attributes: span.as_ref().map(|span| attributes(&span.attributes)).unwrap_or_default(),
        resource: attributes(origin.resource_attributes()),
        scope: origin.scope_name().to_owned(),
        events,
        logs: logs.iter().map(Happening::from).collect(),
    };
    Ok(([(CONTENT_TYPE, "application/json")], run.send(view).await?))
}
