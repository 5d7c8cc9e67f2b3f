//! Writes the calls that were held or denied into their runs, by way of the journal.

use prost::Message;
use spanwarden_core::dialect::derived_id;
use spanwarden_core::gate::Verdict;
use spanwarden_core::gate::record::{Record, Ruled};
use spanwarden_core::model::{Finding, Severity, SpanId, Step, TraceId, head};
use spanwarden_core::otlp::{Origin, Resource, text_pair};
use spanwarden_ingest::journal;
use spanwarden_runtime::clock;
use spanwarden_wire::{Envelope, Request, Signal};

use super::{Control, Hold, Question};

const MAX_USER_MESSAGE_BYTES: usize = 16 << 10;

/// The trace that a run's steps go to: its own, or for a run that has only a name, a hash of that.
pub fn trace_of(run_id: &str) -> TraceId {
    run_id.parse().unwrap_or_else(|_| derived_id("spanwarden.gate", "", run_id))
}

/// They lose the earlier steps that they cite, which only the gate may know by those ids.
fn weighty(findings: &[Finding]) -> Vec<Finding> {
    let weighty = findings.iter().filter(|finding| finding.severity > Severity::Info);
    weighty.map(|finding| Finding { earlier_steps: Vec::new(), ..finding.clone() }).collect()
}

/// The record of a hold that has ended. `step` is the call's id at the gate.
pub(super) fn of_settled(hold: &Hold, step: SpanId) -> Record {
    let mut call = hold.call(step);
    call.reasoning = hold.reasoning.as_deref().map(Into::into);
    if let Some(original) = hold.original_arguments.clone() {
        call.changed_arguments = call.arguments.replace(original);
    }
    Record {
        agent: hold.agent.clone(),
        conversation_id: hold.conversation_id.clone(),
        user_message: None,
        call,
        ruled: Ruled {
            step,
            span: None,
            decision: hold.decision,
            asked_at: hold.created_at,
            decided_at: hold.decided_at.unwrap_or(hold.created_at),
            hint: hold.hint.clone(),
            findings: weighty(&hold.findings),
        },
    }
}

impl Control {
    pub(super) fn record_of(&self, question: &Question, call: &Step, verdict: &Verdict) -> Record {
        let said = question.user_message.as_deref().map(|words| self.masked(words));
        Record {
            agent: question.agent.clone(),
            conversation_id: question.conversation_id.clone(),
            user_message: said.map(|words| head(&words, MAX_USER_MESSAGE_BYTES).to_owned()),
            call: call.clone(),
            ruled: Ruled {
                step: verdict.call,
                span: question.span_id.filter(|id| *id != SpanId::default()),
                decision: verdict.decision,
                asked_at: call.start_time,
                decided_at: call.start_time,
                hint: verdict.hint.clone(),
                findings: weighty(&verdict.findings),
            },
        }
    }

    /// The decision stands, and is in the log, whether or not the journal has room for this.
    pub(super) async fn add_to_run(&self, run_id: &str, record: &Record) {
        if let Err(error) = self.append(trace_of(run_id), record).await {
            tracing::warn!(
                "a call that the gate held or denied is not added to its run: {error:#}"
            );
        }
    }

    async fn append(&self, trace_id: TraceId, record: &Record) -> anyhow::Result<()> {
        let attributes = vec![text_pair("service.name", &record.agent)];
        let resource = Some(Resource { attributes, ..Resource::default() });
        let mut envelope = Envelope::default();
        let log = record.to_log(trace_id).encode_to_vec();
        envelope.add(Origin { resource, ..Origin::default() }, vec![log.into()]);
        let protobuf = envelope.encode_to_vec();
        let request = Request::decode(Signal::Logs, &protobuf)?;
        let entry = journal::Entry {
            request,
            arrived: clock::now(),
            imported: false,
            bytes: protobuf.len(),
        };
        Ok(self.parts.journal.append(journal::Record::new(&entry, &protobuf)?, None).await?)
    }
}
