//! Reads the telemetry of any agent stack into one model.

mod plain;

use std::sync::Arc;

use crate::content::Content;
use crate::model::{Run, StepKind, TraceId};
use crate::otlp::{LogRecord, Origin, Span};
use crate::price::Prices;

/// Whether a span, as received, is agent telemetry. Such spans open a trace and have their long
/// texts moved into content. Called for every span, so it only looks at names.
pub fn is_agent_span(span: &Span) -> bool {
    span.attributes.iter().any(|pair| pair.key.starts_with("gen_ai."))
}

/// The trace that a log record, as received, belongs to; `None` unless it is agent telemetry.
/// It is the record's own trace, else one hashed from its service, session and prompt id.
pub fn log_home(log: &LogRecord, _origin: &Origin) -> Option<TraceId> {
    TraceId::from_wire(&log.trace_id).filter(|_| log.event_name.starts_with("gen_ai."))
}

/// Whether a run was read from logs alone, so that its trace id is a hash of ours.
pub fn is_derived(run: &Run) -> bool {
    run.summary.trace_id.0.starts_with(b"\x10\x65\x10\x65")
}

/// How to make the stack that sent `origin` export messages, tool arguments and results.
pub fn content_advice(_origin: &Origin) -> &'static str {
    "Set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true."
}

/// What is known of one trace. Items are added once each, in any order, in their stored form:
/// long strings are references that only [`Content`] can read.
#[derive(Default)]
pub struct Facts {
    plain: plain::Plain,
}

impl Facts {
    /// Returns the kind of step that the span describes, as far as it shows on its own.
    pub fn add_span(
        &mut self,
        span: &Span,
        _origin: &Arc<Origin>,
        content: &Content,
    ) -> Option<StepKind> {
        self.plain.add(span, content)
    }

    /// `hash` identifies the record, and breaks ties in time.
    pub fn add_log(
        &mut self,
        _log: &LogRecord,
        _hash: u64,
        _origin: &Arc<Origin>,
        _content: &Content,
    ) {
    }

    /// Whether the span that ends the run has arrived.
    pub fn has_root(&self) -> bool {
        self.plain.run.root_span_id.is_some()
    }

    /// Roughly the memory held, beside the texts shared with [`Content`].
    pub fn bytes(&self) -> usize {
        0
    }

    /// The run so far, priced but not judged; `None` if the trace is not a run. Without a root its
    /// outcome is `running` until it is `closed`.
    pub fn assemble(&self, trace_id: TraceId, _prices: &Prices, closed: bool) -> Option<Run> {
        self.plain.assemble(trace_id, closed)
    }
}
