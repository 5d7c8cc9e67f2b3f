//! Builds telemetry and feeds it to the dialect.

use std::collections::BTreeMap;
use std::sync::Arc;

use prost::Message;
use serde_json::{Value as Json, json};
use spanwarden_core::content::{Content, Storing};
use spanwarden_core::dialect::{Facts, is_agent_span, log_home};
use spanwarden_core::mask::Masker;
use spanwarden_core::model::{Run, Step, TraceId};
use spanwarden_core::otlp::{
    Event, InstrumentationScope, KeyValue, LogRecord, Origin, Resource, Span, Status, Value, pair,
    text_pair,
};
use spanwarden_core::price::Prices;

/// In January 2026.
const EPOCH_MS: u64 = 1_768_000_000_000;

#[derive(Clone, Debug)]
pub enum Item {
    Span(Span),
    Log(LogRecord),
}

pub type Sent = (Item, Arc<Origin>);

pub fn read_all(items: &[Sent], closed: bool) -> BTreeMap<TraceId, Run> {
    let masker = Masker::new([7; 32], &Default::default()).unwrap();
    let mut traces: BTreeMap<TraceId, (Content, Facts)> = BTreeMap::new();
    for (item, origin) in items.iter().cloned() {
        let home = match &item {
            Item::Span(span) => TraceId::from_wire(&span.trace_id),
            Item::Log(log) => log_home(log, &origin),
        };
        let Some(home) = home else { continue };
        let (content, facts) =
            traces.entry(home).or_insert_with(|| (Content::new(1), Facts::default()));
        match item {
            Item::Span(mut span) => {
                let how = Storing { masker: &masker, move_texts: is_agent_span(&span) };
                content.store_attributes(&mut span.attributes, how);
                span.events
                    .iter_mut()
                    .for_each(|it| content.store_attributes(&mut it.attributes, how));
                facts.add_span(&span, &origin, content);
            }
            Item::Log(mut log) => {
                let hash = xxhash_rust::xxh3::xxh3_64(&log.encode_to_vec());
                let how = Storing { masker: &masker, move_texts: true };
                content.store_attributes(&mut log.attributes, how);
                log.body.iter_mut().for_each(|body| content.store_value("", body, how));
                facts.add_log(&log, hash, &origin, content);
            }
        }
    }
    let prices = Prices::new(&BTreeMap::new()).unwrap();
    let runs =
        traces.into_iter().map(|(id, (_, facts))| Some((id, facts.assemble(id, &prices, closed)?)));
    runs.flatten().collect()
}

pub fn runs(items: &[Item], closed: bool) -> Vec<Run> {
    runs_of(&[("", items)], closed)
}

/// Items by their scope, which is `name` or `name@version`.
pub fn runs_of(scopes: &[(&str, &[Item])], closed: bool) -> Vec<Run> {
    let mut sent = Vec::new();
    for (scope, items) in scopes {
        let attributes = vec![text_pair("service.name", "shop")];
        let (name, version) = scope.split_once('@').unwrap_or((scope, ""));
        let origin = Arc::new(Origin {
            resource: Some(Resource { attributes, ..Resource::default() }),
            scope: Some(InstrumentationScope {
                name: name.into(),
                version: version.into(),
                ..Default::default()
            }),
            ..Origin::default()
        });
        sent.extend(items.iter().map(|item| (item.clone(), origin.clone())));
    }
    let forwards = read_all(&sent, closed);
    sent.reverse();
    assert!(forwards == read_all(&sent, closed), "the order of arrival changed a run");
    forwards.into_values().collect()
}

/// The one run in `items`, closed.
pub fn run(items: &[Item]) -> Run {
    run_of(&[("", items)])
}

pub fn run_of(scopes: &[(&str, &[Item])]) -> Run {
    let [run] = runs_of(scopes, true).try_into().unwrap();
    run
}

/// Each tool call as `[name, arguments, result, error]`.
pub fn tools(run: &Run) -> Json {
    let row = |step: &Step| json!([step.name, step.arguments, step.result, step.error]);
    run.steps.iter().filter(|step| step.is_tool()).map(row).collect()
}

/// Objects and arrays become JSON text, as on real spans.
pub fn attributes(json: Json) -> Vec<KeyValue> {
    let value = |json: &Json| match json {
        Json::String(text) => Value::StringValue(text.clone()),
        Json::Bool(flag) => Value::BoolValue(*flag),
        Json::Number(number) if number.is_i64() => Value::IntValue(number.as_i64().unwrap()),
        other => Value::StringValue(other.to_string()),
    };
    json.as_object().unwrap().iter().map(|(key, json)| pair(key, value(json))).collect()
}

fn id_bytes(id: u64) -> Vec<u8> {
    if id == 0 { Vec::new() } else { id.to_be_bytes().into() }
}

/// A span from one millisecond to another. Parent 0 is none.
pub fn span(id: u64, parent: u64, (start, end): (u64, u64), name: &str, json: Json) -> Item {
    Item::Span(Span {
        trace_id: vec![1; 16],
        span_id: id_bytes(id),
        parent_span_id: id_bytes(parent),
        name: name.into(),
        start_time_unix_nano: (EPOCH_MS + start) * 1_000_000,
        end_time_unix_nano: (EPOCH_MS + end) * 1_000_000,
        attributes: attributes(json),
        ..Span::default()
    })
}

/// A log record in a span, or with no trace at all for span 0.
pub fn log(span: u64, time: u64, name: &str, json: Json) -> Item {
    Item::Log(LogRecord {
        trace_id: if span == 0 { Vec::new() } else { vec![1; 16] },
        span_id: id_bytes(span),
        event_name: name.into(),
        observed_time_unix_nano: (EPOCH_MS + time) * 1_000_000,
        attributes: attributes(json),
        ..LogRecord::default()
    })
}

pub fn agent(id: u64, parent: u64, times: (u64, u64), name: &str) -> Item {
    span(
        id,
        parent,
        times,
        "",
        json!({"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}),
    )
}

pub fn chat(id: u64, parent: u64, start: u64) -> Item {
    let json = json!({"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-5-mini"});
    span(id, parent, (start, start + 5), "", json)
}

pub fn tool(id: u64, parent: u64, times: (u64, u64), name: &str) -> Item {
    span(
        id,
        parent,
        times,
        "",
        json!({"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}),
    )
}

impl Item {
    pub fn edit(mut self, change: impl FnOnce(&mut Span)) -> Self {
        let Self::Span(span) = &mut self else { panic!("not a span") };
        change(span);
        self
    }

    /// These come first, so they replace attributes of the same name.
    pub fn with(self, json: Json) -> Self {
        self.edit(|span| drop(span.attributes.splice(..0, attributes(json))))
    }

    pub fn using(self, input: u64, output: u64) -> Self {
        self.with(json!({"gen_ai.usage.input_tokens": input, "gen_ai.usage.output_tokens": output}))
    }

    pub fn event(self, name: &str, json: Json) -> Self {
        let event = Event { name: name.into(), attributes: attributes(json), ..Event::default() };
        self.edit(|span| span.events.push(event))
    }

    pub fn raising(self, kind: &str, message: &str) -> Self {
        self.event("exception", json!({"exception.type": kind, "exception.message": message}))
            .edit(|span| span.status = Some(Status { code: 2, ..Status::default() }))
    }
}
