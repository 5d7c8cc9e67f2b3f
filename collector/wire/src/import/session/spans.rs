//! A turn as spans in the GenAI conventions.

use serde_json::{Value as Json, json};
use spanwarden_core::model::head;
use spanwarden_core::otlp::Span;
use xxhash_rust::xxh3::xxh3_64;

use super::Turn;
use super::work::{Ending, ModelCall, ToolCall, Work};
use crate::file::Saved;
use crate::import::batch::{Batch, origin};
use crate::import::value::{as_text, attributes, status};

const MAX_ERROR_BYTES: usize = 1024;

impl Turn {
    /// The requests that store these turns.
    pub fn requests(turns: &[Self]) -> impl Iterator<Item = Saved> + use<> {
        let mut batch = Batch::default();
        turns.iter().for_each(|turn| turn.add_to(&mut batch));
        batch.take()
    }

    fn add_to(&self, batch: &mut Batch) {
        let setting = &self.setting;
        let resource =
            json!({"service.name": setting.host, "service.version": filled(&setting.version)});
        let origin = origin(attributes(&resource), "spanwarden.import", "");
        let root = self.span_id("", "agent", 0);
        for agent in &self.sub_agents {
            let parent = self.span_of_call(&agent.call_id).unwrap_or_else(|| root.clone());
            for span in self.spans(&agent.id, &agent.name, &agent.work, parent) {
                batch.add_span(&origin, &span);
            }
        }
        for span in self.spans("", setting.host, &self.work, Vec::new()) {
            batch.add_span(&origin, &span);
        }
    }

    /// `scope` is the sub-agent's id. Stored spans are recognised by this, so it never changes.
    fn span_id(&self, scope: &str, kind: &str, place: usize) -> Vec<u8> {
        xxh3_64(format!("{}\0{scope}\0{kind}\0{place}", self.id).as_bytes()).to_be_bytes().into()
    }

    fn span_of_call(&self, call_id: &str) -> Option<Vec<u8>> {
        let inner = self.sub_agents.iter().map(|agent| (agent.id.as_str(), &agent.work));
        [("", &self.work)].into_iter().chain(inner).find_map(|(scope, work)| {
            let place = work.tools.iter().position(|tool| tool.id == call_id)?;
            Some(self.span_id(scope, "tool", place))
        })
    }

    /// The agent's own span comes last, as it would from a live one.
    fn spans(&self, scope: &str, name: &str, work: &Work, parent: Vec<u8>) -> Vec<Span> {
        let own = self.span_id(scope, "agent", 0);
        let trace_id = self.trace_id().0.to_vec();
        let placed = |span: Span, span_id, parent_span_id| Span {
            trace_id: trace_id.clone(),
            span_id,
            parent_span_id,
            ..span
        };
        let calls = work.calls.iter().enumerate().map(|(place, call)| {
            placed(self.model_span(call), self.span_id(scope, "model", place), own.clone())
        });
        let tools = work.tools.iter().enumerate().map(|(place, tool)| {
            let parent = tool.inside.map_or(own.clone(), |it| self.span_id(scope, "tool", it));
            placed(tool_span(tool), self.span_id(scope, "tool", place), parent)
        });
        calls
            .chain(tools)
            .chain([placed(self.agent_span(name, work), own.clone(), parent)])
            .collect()
    }

    fn agent_span(&self, name: &str, work: &Work) -> Span {
        let (outcome, error) = match &work.ending {
            Ending::Failed(message) => (None, Some(message.as_str())),
            Ending::Finished => (None, None),
            Ending::Unstated if work.has_reply() => (None, None),
            Ending::Unstated | Ending::Interrupted => (Some("incomplete"), None),
        };
        let labels = json!({
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.agent.name": name,
            "gen_ai.conversation.id": self.setting.session,
            "gen_ai.input.messages": user_messages(work.prompt.as_slice()),
            "process.working_directory": filled(&self.setting.folder),
            "spanwarden.outcome": outcome,
        });
        span(format!("invoke_agent {name}"), work.start, work.end, &labels, error)
    }

    fn model_span(&self, call: &ModelCall) -> Span {
        let count = |tokens: u64| Some(tokens).filter(|tokens| *tokens > 0);
        let reply = json!([{"role": "assistant", "parts": call.parts}]).to_string();
        let labels = json!({
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": filled(&self.setting.provider),
            "gen_ai.request.model": filled(&call.model),
            "gen_ai.response.id": filled(&call.response_id),
            "gen_ai.response.finish_reasons": call.finish_reason.as_ref().map(|reason| [reason]),
            "gen_ai.input.messages": user_messages(&call.heard),
            "gen_ai.output.messages": call.error.is_none().then_some(reply),
            "gen_ai.usage.input_tokens": count(call.usage.input_tokens),
            "gen_ai.usage.output_tokens": count(call.usage.output_tokens),
            "gen_ai.usage.cache_read.input_tokens": count(call.usage.cached_input_tokens),
            "gen_ai.usage.cache_creation.input_tokens": count(call.usage.cache_write_tokens),
            "gen_ai.usage.reasoning.output_tokens": count(call.usage.reasoning_tokens),
        });
        let name = format!("chat {}", call.model);
        let mut span = span(name, call.start, call.end, &labels, call.error.as_deref());
        span.attributes.extend(attributes(&call.billing));
        span
    }
}

fn tool_span(tool: &ToolCall) -> Span {
    let labels = json!({
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": tool.name,
        "gen_ai.tool.call.id": tool.id,
        "gen_ai.tool.call.arguments": as_text(&tool.arguments),
        "gen_ai.tool.call.result": tool.result,
        "spanwarden.tool.denied": tool.denied.then_some(true),
    });
    // The result says why it failed.
    let error = (tool.failed && !tool.denied).then_some("");
    span(format!("execute_tool {}", tool.name), tool.start, tool.end, &labels, error)
}

fn span(name: String, start: u64, end: u64, labels: &Json, error: Option<&str>) -> Span {
    Span {
        name,
        start_time_unix_nano: start,
        end_time_unix_nano: end,
        attributes: attributes(labels),
        status: error.and_then(|message| status("error", head(message, MAX_ERROR_BYTES))),
        ..Span::default()
    }
}

fn user_messages(texts: &[String]) -> Option<String> {
    let message = |text| json!({"role": "user", "parts": [{"type": "text", "content": text}]});
    (!texts.is_empty()).then(|| texts.iter().map(message).collect::<Json>().to_string())
}

fn filled(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}
