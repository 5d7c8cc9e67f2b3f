//! What is kept of one span or event.

use std::sync::Arc;

use serde_json::Value as Json;

use super::aliases::Field;
use super::conversation::{Heard, Messages, Reader, Reply};
use super::cut::Fullness;
use super::failure::Failure;
use super::fields::Fields;
use super::item::{Item, read_agent, read_call, read_model_call, step_name};
use super::role::Role;
use super::{claude_code, envelope, event, python, usage};
use crate::model::{Phase, SpanId, Text, Time, ToolDefinition, Usage, head};
use crate::otlp::Origin;
use crate::price::DearTokens;

/// Names and ids are cut to this length.
const MAX_LABEL_BYTES: usize = 512;

/// In order of preference, where two nodes have the same id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Form {
    Span,
    /// A span whose start was announced.
    Announced,
    /// A log record that may be about its span, or about a call of its own.
    Details,
    /// A log record with the content of its span.
    Moved,
    /// A coding agent's log event.
    Event,
    /// Its event for whether a tool call may run.
    Decision,
}

#[derive(Clone)]
pub struct Node {
    pub id: SpanId,
    /// The span that this is or, for a log record, was written in. Else the same as `id`.
    pub span_id: SpanId,
    pub parent: Option<SpanId>,
    pub start: Time,
    pub end: Time,
    pub role: Role,
    pub form: Form,
    pub has_remote_parent: bool,
    /// Its id is that of the event that told of the decision on it.
    pub is_decided: bool,
    pub dropped_attributes: u32,
    /// Tells apart log records that agree in all else.
    pub hash: u64,
    pub origin: Arc<Origin>,
    pub labels: Vec<(Field, Text)>,
    pub failure: Option<Box<Failure>>,
    pub detail: Option<Box<Detail>>,
}

#[derive(Clone, Default)]
pub struct Detail {
    pub usage: Usage,
    /// The provider's own total has put `usage` right, so it outranks that of a twin.
    pub is_corrected: bool,
    pub dear: DearTokens,
    /// What the stack says that the call cost.
    pub cost_usd: Option<f64>,
    pub phase: Option<Phase>,
    pub idempotent: Option<bool>,
    pub guarded: bool,
    pub denied: bool,
    /// It passes the conversation to another agent, and does not name the tool that did so.
    pub is_handoff: bool,
    pub reasoning: Option<Text>,
    pub heard: Option<Heard>,
    pub reply: Option<Reply>,
    /// The reasoning before the answer, in the final state that an agent returned.
    pub closing_thought: Option<Text>,
    pub arguments: Option<Arc<Json>>,
    pub fullness: Fullness,
    pub changed_arguments: Option<Arc<Json>>,
    /// A tool's result or, for others, an output in no known shape.
    pub result: Option<Text>,
}

impl Node {
    pub fn new(id: SpanId, form: Form, role: Role, time: Time, origin: &Arc<Origin>) -> Self {
        Self {
            id,
            span_id: id,
            parent: None,
            start: time,
            end: time,
            role,
            form,
            has_remote_parent: false,
            is_decided: false,
            dropped_attributes: 0,
            hash: 0,
            origin: origin.clone(),
            labels: Vec::new(),
            failure: None,
            detail: None,
        }
    }

    pub fn label(&self, field: Field) -> Option<&Text> {
        self.labels.iter().find(|(known, _)| *known == field).map(|(_, text)| text)
    }

    pub fn name(&self) -> Option<&Text> {
        self.label(Field::SpanName)
    }

    pub fn usage(&self) -> Usage {
        self.detail.as_ref().map(|detail| detail.usage).unwrap_or_default()
    }

    pub fn heard(&self) -> Option<&Heard> {
        self.detail.as_ref()?.heard.as_ref()
    }

    pub fn reply(&self) -> Option<&Reply> {
        self.detail.as_ref()?.reply.as_ref()
    }

    /// The failure, unless it was only a pause.
    pub fn error(&self) -> Option<&Failure> {
        self.failure.as_deref().filter(|failure| !failure.is_pause)
    }

    /// The memory held, beside texts that [`Reader`] and the content count.
    pub fn bytes(&self) -> usize {
        let labels: usize = self.labels.iter().map(|(_, text)| 48 + text.len()).sum();
        let failure = self.failure.as_ref().map_or(0, |failure| failure.bytes());
        let latest = self.heard().map_or(0, |heard| heard.latest.len() * size_of::<Messages>());
        size_of::<Self>()
            + labels
            + failure
            + latest
            + self.detail.as_ref().map_or(0, |_| size_of::<Detail>())
    }

    /// Takes from another report of the same thing whatever this one lacks.
    pub fn fill(&mut self, other: &Self) {
        for (field, text) in &other.labels {
            if self.label(*field).is_none() {
                self.labels.push((*field, text.clone()));
            }
        }
        if self.failure.is_none() {
            self.failure.clone_from(&other.failure);
        }
        let Some(theirs) = other.detail.clone() else { return };
        let ours = self.detail.get_or_insert_default();
        if theirs.arguments.is_some() && is_fuller(&theirs, ours) {
            (ours.arguments, ours.fullness) = (theirs.arguments, theirs.fullness);
        }
        if ours.usage.total() == 0 || theirs.is_corrected {
            (ours.usage, ours.is_corrected) = (theirs.usage, theirs.is_corrected);
        } else if ours.usage.input_tokens == theirs.usage.input_tokens {
            let (ours, theirs) = (&mut ours.usage, theirs.usage);
            ours.cached_input_tokens = ours.cached_input_tokens.max(theirs.cached_input_tokens);
            ours.cache_write_tokens = ours.cache_write_tokens.max(theirs.cache_write_tokens);
            ours.reasoning_tokens =
                ours.reasoning_tokens.max(theirs.reasoning_tokens).min(ours.output_tokens);
        }
        if ours.usage.input_tokens == theirs.usage.input_tokens {
            ours.cost_usd = ours.cost_usd.or(theirs.cost_usd);
            ours.dear = ours.dear.max(theirs.dear);
        }
        ours.phase = ours.phase.or(theirs.phase);
        ours.idempotent = ours.idempotent.or(theirs.idempotent);
        ours.guarded |= theirs.guarded;
        ours.denied |= theirs.denied;
        ours.reasoning = ours.reasoning.take().or(theirs.reasoning);
        ours.changed_arguments = ours.changed_arguments.take().or(theirs.changed_arguments);
        ours.result = ours.result.take().or(theirs.result);
        if let Some(theirs) = theirs.heard {
            let ours = ours.heard.get_or_insert_default();
            ours.system = ours.system.take().or(theirs.system);
            if ours.latest.is_empty() {
                (ours.opening, ours.latest) = (theirs.opening, theirs.latest);
            }
        }
        if let Some(theirs) = theirs.reply {
            let ours = ours.reply.get_or_insert_default();
            ours.reasoning = ours.reasoning.take().or(theirs.reasoning);
            if ours.text.is_none() && ours.calls.is_empty() {
                (ours.text, ours.calls) = (theirs.text, theirs.calls);
            }
        }
    }

    /// Reads labels and content. The role, the parent and the failure are set already.
    pub fn read(&mut self, item: &Item<'_>, reader: &mut Reader) {
        let Item { fields, content, .. } = *item;
        let label = |field, word: &str| (field, Text::from(head(word, MAX_LABEL_BYTES)));
        self.labels.extend(
            super::aliases::LABELS.iter().filter_map(|it| Some(label(*it, &fields.word(*it)?))),
        );
        let is_workflow = self.role == Role::Chain && self.parent.is_none();
        let (mut usage, dear) = usage::read(fields, self.role);
        let is_corrected = usage::counts_reasoning_twice(fields, &usage);
        if is_corrected {
            usage.output_tokens -= usage.reasoning_tokens;
        }
        let is_idle = matches!(self.role, Role::Plain | Role::Chain) && usage.total() == 0;
        if is_idle && !is_workflow || self.role == Role::Aside {
            return;
        }
        let (thread, purpose) = event::thread(fields);
        let tier = usage::service_tier(fields, self.role);
        let worked_out =
            [(Field::Thread, thread), (Field::Purpose, purpose), (Field::ServiceTier, tier)];
        self.labels
            .extend(worked_out.iter().filter_map(|(it, word)| Some(label(*it, word.as_ref()?))));
        self.labels.extend(step_name(self.role, item).map(|name| label(Field::SpanName, &name)));
        reader.read_definitions(fields, content);
        if let (Role::Tool, Some(name)) = (self.role, self.name())
            && let description @ Some(_) = fields.text(Field::ToolDescription)
        {
            let name = String::from(&**name);
            reader.offer(&ToolDefinition { name, description, ..ToolDefinition::default() });
        }
        let mut detail = Box::new(Detail {
            usage,
            is_corrected,
            dear,
            cost_usd: usage::reported_cost(fields),
            phase: fields.word(Field::Phase).and_then(|it| Phase::parse(&it.to_ascii_lowercase())),
            idempotent: fields.flag(Field::Idempotent),
            guarded: fields.flag(Field::Guarded) == Some(true),
            denied: matches!(self.role, Role::Tool | Role::Stage) && event::is_denied(fields),
            is_handoff: self.role == Role::Tool && item.name.starts_with("handoff to "),
            reasoning: fields.text(Field::Reasoning),
            ..Detail::default()
        });
        match self.role {
            Role::Llm | Role::Request => read_model_call(&mut detail, item, reader),
            Role::Agent | Role::Chain => read_agent(&mut detail, item, reader),
            Role::Embedding | Role::Plain | Role::Stage | Role::Aside | Role::Duplicate => {}
            Role::Prompt => detail.result = fields.text(Field::Input),
            Role::Answer => detail.result = fields.text(Field::Output),
            Role::Tool | Role::Retrieval | Role::Memory | Role::Declared => {
                let (arguments, returned) = read_call(item);
                let sizes = [Field::Parameters, Field::Command, Field::FileContent, Field::Diff];
                let texts = sizes.into_iter().filter_map(|field| fields.text(field));
                reader.bytes +=
                    texts.chain(arguments.clone()).map(|it| 2 * it.len()).sum::<usize>();
                detail.read_arguments(arguments.as_deref(), fields, self.failure.is_some());
                if let Some(changed) = fields.text(Field::ChangedArguments) {
                    reader.bytes += 2 * changed.len();
                    detail.changed_arguments = Some(envelope::arguments(&changed));
                }
                if returned.as_ref().is_some_and(|returned| returned.failed) {
                    self.failure.get_or_insert_default();
                }
                detail.result = returned.map(|returned| returned.text);
                let copied = detail.result.as_ref().filter(|text| Arc::strong_count(text) == 1);
                reader.bytes += copied.map_or(0, |text| text.len());
            }
        }
        self.detail = Some(detail);
    }
}

impl Detail {
    fn read_arguments(&mut self, text: Option<&str>, fields: &Fields<'_>, failed: bool) {
        self.arguments = text.map(envelope::arguments);
        // If the call failed, what is not JSON may be just what the model wrote.
        let unparsed = self.arguments.as_deref().and_then(Json::as_str).filter(|_| !failed);
        if let Some(dict) = unparsed.and_then(python::dict) {
            self.arguments = Some(Arc::new(envelope::bare_arguments(dict)));
        }
        self.fullness = self.arguments.as_deref().map(Fullness::of).unwrap_or_default();
        if let Some((arguments, fullness)) =
            claude_code::arguments(fields, self.arguments.as_deref())
        {
            (self.arguments, self.fullness) = (Some(arguments), fullness);
        }
    }
}

fn is_fuller(theirs: &Detail, ours: &Detail) -> bool {
    let size = |detail: &Detail| detail.arguments.as_ref().map(|it| it.to_string().len());
    let both_cut = theirs.fullness.max(ours.fullness) == Fullness::Cut;
    ours.arguments.is_none()
        || theirs.fullness > ours.fullness
        || both_cut && size(theirs) > size(ours)
}
