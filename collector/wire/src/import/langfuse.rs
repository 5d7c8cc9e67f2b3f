//! A trace as Langfuse's page downloads it and its API gives it. Observations get the attributes
//! that Langfuse's SDKs send, so they are read as live ones are.

use anyhow::ensure;
use serde_json::{Value as Json, json};
use spanwarden_core::dialect::EVALUATION;
use spanwarden_core::otlp::{Event, Origin, Span};
use xxhash_rust::xxh3::xxh3_128;

use super::batch::{Batch, origin};
use super::value::{as_text, attributes, count, instant, items, required_instant, status, text};

pub fn trace(export: &Json, batch: &mut Batch) -> anyhow::Result<()> {
    let trace = export.get("trace").unwrap_or(export);
    let observations = items(&export["observations"]);
    ensure!(
        observations.iter().all(Json::is_object),
        "this lists traces without their observations; save each from /api/public/traces/ID"
    );
    let spans = observations.iter().map(|observation| span(observation, trace));
    let mut spans = spans.collect::<anyhow::Result<Vec<_>>>()?;
    let is_root = |span: &&mut Span| span.parent_span_id.is_empty();
    if spans.iter_mut().filter(is_root).count() != 1 {
        let root = root_over(&mut spans, trace)?;
        spans.push(root);
    }
    if let Some(root) = spans.iter_mut().find(is_root) {
        root.attributes.extend(attributes(&json!({
            "langfuse.trace.name": trace["name"],
            "langfuse.trace.input": content(&trace["input"]),
            "langfuse.trace.output": content(&trace["output"]),
        })));
        let scores = items(export.get("scores").unwrap_or(&trace["scores"]));
        root.events.extend(scores.iter().filter(|score| score.is_object()).map(evaluation));
    }
    let origin = origin_of(trace, &trace["name"]);
    spans.iter().for_each(|span| batch.add_span(&origin, span));
    Ok(())
}

/// One that comes without its trace, and may carry the trace's labels itself.
pub fn observation(observation: &Json, batch: &mut Batch) -> anyhow::Result<()> {
    let origin = origin_of(observation, &observation["traceName"]);
    batch.add_span(&origin, &span(observation, observation)?);
    Ok(())
}

/// The trace itself as a span, for observations that have no one root.
fn root_over(spans: &mut [Span], trace: &Json) -> anyhow::Result<Span> {
    let observation = json!({
        "id": format!("trace {}", text(&trace["id"])),
        "type": "CHAIN",
        "name": trace["name"],
        "startTime": trace["timestamp"],
    });
    let mut root = span(&observation, trace)?;
    for span in spans {
        root.start_time_unix_nano = root.start_time_unix_nano.min(span.start_time_unix_nano);
        root.end_time_unix_nano = root.end_time_unix_nano.max(span.end_time_unix_nano);
        if span.parent_span_id.is_empty() {
            span.parent_span_id.clone_from(&root.span_id);
        }
    }
    Ok(root)
}

fn span(observation: &Json, trace: &Json) -> anyhow::Result<Span> {
    let metadata = metadata(observation);
    let model = observation.get("model").unwrap_or(&observation["providedModelName"]);
    let cost = Some(&observation["costDetails"]).filter(|cost| is_filled(cost));
    let mut all = json!({
        "langfuse.observation.type": text(&observation["type"]).to_lowercase(),
        "langfuse.observation.input": content(&observation["input"]),
        "langfuse.observation.output": content(&observation["output"]),
        "langfuse.observation.model.name": model.as_str().filter(|name| !name.is_empty()),
        "langfuse.observation.usage_details": usage(observation).map(|it| it.to_string()),
        "langfuse.observation.cost_details": cost.map(Json::to_string),
        "langfuse.observation.prompt.version": observation["promptVersion"],
        "langfuse.environment": trace["environment"],
        "langfuse.version": trace["version"],
        "session.id": trace["sessionId"],
        "user.id": trace["userId"],
    });
    for (key, value) in metadata.as_object().into_iter().flatten() {
        if !["attributes", "resourceAttributes", "scope"].contains(&key.as_str()) {
            all[format!("langfuse.observation.metadata.{key}")] = content(value).into();
        }
    }
    // What came to Langfuse over OTLP keeps its own attributes here.
    for (key, value) in metadata["attributes"].as_object().into_iter().flatten() {
        if all[key].is_null() {
            all[key] = value.clone();
        }
    }
    let start = required_instant(observation, "startTime")?;
    Ok(Span {
        trace_id: id(observation.get("traceId").unwrap_or(&trace["id"]), 16),
        span_id: id(&observation["id"], 8),
        parent_span_id: id(&observation["parentObservationId"], 8),
        name: text(&observation["name"]).to_owned(),
        start_time_unix_nano: start,
        end_time_unix_nano: instant(&observation["endTime"]).unwrap_or(start),
        attributes: attributes(&all),
        status: status(text(&observation["level"]), text(&observation["statusMessage"])),
        ..Span::default()
    })
}

/// Langfuse takes any string for an id. One that is no OpenTelemetry id is hashed into one.
fn id(json: &Json, bytes: usize) -> Vec<u8> {
    let given = text(json);
    match hex::decode(given.replace('-', "")) {
        Ok(id) if id.len() == bytes || given.is_empty() => id,
        _ => xxh3_128(given.as_bytes()).to_be_bytes()[..bytes].to_vec(),
    }
}

fn content(json: &Json) -> Option<String> {
    (!json.is_null()).then(|| as_text(json))
}

fn is_filled(counts: &Json) -> bool {
    counts.as_object().is_some_and(|it| it.values().any(|count| count.as_f64() > Some(0.0)))
}

fn usage(observation: &Json) -> Option<Json> {
    let older = &observation["usage"];
    let is_tokens = older["unit"].is_null() || older["unit"] == "TOKENS";
    let older = is_tokens.then(|| json!({"input": older["input"], "output": older["output"]}));
    let whole = |counts: Json| -> Option<Json> {
        Some(counts.as_object()?.iter().map(|(key, it)| (key.clone(), count(it))).collect())
    };
    let given = [observation.get("usageDetails").cloned(), older];
    given.into_iter().flatten().filter_map(whole).find(is_filled)
}

/// The page gives it as JSON text, and the API as JSON.
fn metadata(json: &Json) -> Json {
    let parsed = json["metadata"].as_str().and_then(|it| spanwarden_core::json::from_str(it).ok());
    parsed.unwrap_or_else(|| json["metadata"].clone())
}

fn origin_of(json: &Json, trace_name: &Json) -> Origin {
    let mut resource =
        metadata(json)["resourceAttributes"].as_object().cloned().unwrap_or_default();
    let service = resource.get("service.name").and_then(Json::as_str);
    if service.is_none_or(|name| name.starts_with("unknown_service")) {
        resource.insert("service.name".into(), trace_name.as_str().unwrap_or("langfuse").into());
    }
    origin(attributes(&resource.into()), "langfuse-sdk", "")
}

fn evaluation(score: &Json) -> Event {
    Event {
        time_unix_nano: instant(&score["timestamp"]).unwrap_or(0),
        name: EVALUATION.to_owned(),
        attributes: attributes(&json!({
            "gen_ai.evaluation.name": score["name"],
            "gen_ai.evaluation.score.value": score["value"],
            "gen_ai.evaluation.score.label": score["stringValue"],
            "gen_ai.evaluation.explanation": score["comment"],
        })),
        dropped_attributes_count: 0,
    }
}
