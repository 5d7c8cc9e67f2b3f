//! Reads spans that follow the GenAI conventions.

use std::sync::Arc;

use serde_json::Value as Json;

use crate::content::Content;
use crate::model::{Outcome, Phase, Run, SpanId, Step, StepKind, Text, Time, TraceId, head};
use crate::otlp::{AnyValue, Span, Value};

#[derive(Default)]
pub struct Plain {
    steps: Vec<Step>,
    pub run: Run,
}

fn said(content: &Content, value: &AnyValue, role: &str) -> Option<Text> {
    let messages: Json = serde_json::from_str(&content.str(value)?).ok()?;
    let message = messages.as_array()?.iter().find(|message| message["role"] == role)?;
    message["parts"].as_array()?.iter().find_map(|part| part["content"].as_str()).map(Text::from)
}

impl Plain {
    pub fn add(&mut self, span: &Span, content: &Content) -> Option<StepKind> {
        let id = SpanId::from_wire(&span.span_id)?;
        let get = |key: &str| span.attributes.iter().find(|pair| pair.key == key)?.value.as_ref();
        let string = |key: &str| Some(content.str(get(key)?)?.into_owned());
        let count = |key: &str| match get(key).and_then(|value| value.value.as_ref()) {
            Some(Value::IntValue(count)) => u64::try_from(*count).unwrap_or(0),
            _ => 0,
        };
        let reply = get("gen_ai.output.messages").and_then(|v| said(content, v, "assistant"));
        let mut step = Step {
            id,
            span_id: id,
            start_time: Time(span.start_time_unix_nano),
            end_time: Time(span.end_time_unix_nano),
            error: span.status.as_ref().is_some_and(|status| status.code == 2),
            ..Step::default()
        };
        if SpanId::from_wire(&span.parent_span_id).is_none() {
            self.run.root_span_id = Some(id);
            self.run.task = get("gen_ai.input.messages").and_then(|v| said(content, v, "user"));
            self.run.answer = reply.clone();
            let summary = &mut self.run.summary;
            summary.agent = string("gen_ai.agent.name").unwrap_or_default();
            summary.version = string("gen_ai.agent.version").unwrap_or_default();
            summary.outcome = if step.error { Outcome::Error } else { Outcome::Success };
            (summary.start_time, summary.end_time) = (step.start_time, step.end_time);
        }
        match string("gen_ai.operation.name")?.as_str() {
            "chat" => {
                (step.kind, step.phase) = (StepKind::Llm, Phase::Reasoning);
                step.model = string("gen_ai.request.model");
                step.name = step.model.clone().unwrap_or_default();
                step.usage.input_tokens = count("gen_ai.usage.input_tokens");
                step.usage.output_tokens = count("gen_ai.usage.output_tokens");
                step.result = reply;
            }
            "execute_tool" => {
                step.name = string("gen_ai.tool.name").unwrap_or_default();
                step.call_id = string("gen_ai.tool.call.id");
                step.arguments = string("gen_ai.tool.call.arguments")
                    .map(|text| Arc::new(serde_json::from_str(&text).unwrap_or(text.into())));
                step.result = get("gen_ai.tool.call.result").and_then(|value| content.text(value));
            }
            _ => return None,
        }
        let kind = step.kind;
        self.steps.push(step);
        Some(kind)
    }

    pub fn assemble(&self, trace_id: TraceId, closed: bool) -> Option<Run> {
        let mut run = Run { steps: self.steps.clone(), ..self.run.clone() };
        run.steps.sort_by_key(|step| (step.start_time, step.id));
        let summary = &mut run.summary;
        summary.trace_id = trace_id;
        if run.root_span_id.is_none() {
            summary.start_time = run.steps.first()?.start_time;
            summary.end_time = run.steps.last()?.end_time;
            summary.outcome = if closed { Outcome::Incomplete } else { Outcome::Running };
        } else if run.steps.is_empty() && summary.agent.is_empty() {
            return None;
        }
        summary.duration_ms = summary.end_time.since(summary.start_time).as_secs_f64() * 1e3;
        summary.title = head(run.task.as_deref().unwrap_or(""), 120).replace('\n', " ");
        for step in &run.steps {
            summary.step_count += 1;
            summary.llm_calls += u32::from(!step.is_tool());
            summary.tool_calls += u32::from(step.is_tool());
            summary.tool_errors += u32::from(step.is_tool() && step.error);
            summary.usage.add(&step.usage);
        }
        Some(run)
    }
}
