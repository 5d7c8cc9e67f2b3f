//! Evaluations that come by other ways than OTLP. Each becomes a `gen_ai.evaluation.result` log
//! record, so that it is masked, stored and judged like any other.

use prost::Message;
use spanwarden_core::dialect;
use spanwarden_core::model::{Evaluation, Labeller, RunSummary, Source, TraceId};
use spanwarden_core::otlp::{LogRecord, Origin, Resource, Value, pair, text_pair};
use spanwarden_runtime::clock;
use spanwarden_wire::{Envelope, Request, Signal};

use crate::journal::{Entry, Journal, Record};

const MAX_TEXT_BYTES: usize = 16 << 10;

pub fn check(evaluation: &Evaluation) -> Result<(), &'static str> {
    let Evaluation { name, score, label, explanation, by, .. } = evaluation;
    if name.trim().is_empty() || (score.is_none() && label.is_none()) {
        return Err("an evaluation needs a name, and a score or a label");
    }
    let mut texts = [name].into_iter().chain(label).chain(explanation).chain(by);
    if texts.any(|text| text.len() > MAX_TEXT_BYTES) {
        Err("a text is over 16 KiB")
    } else {
        Ok(())
    }
}

/// An OTLP logs request, as protobuf.
pub fn as_logs(service: &str, evaluations: Vec<(TraceId, Evaluation)>) -> Vec<u8> {
    let attributes = vec![text_pair("service.name", service)];
    let resource = Some(Resource { attributes, ..Resource::default() });
    let logs = evaluations.into_iter().map(|(run, it)| as_log(run, it).encode_to_vec().into());
    let mut envelope = Envelope::default();
    envelope.add(Origin { resource, ..Origin::default() }, logs.collect());
    envelope.encode_to_vec()
}

fn as_log(run: TraceId, it: Evaluation) -> LogRecord {
    let labeller = Some(it.labelled_by).filter(|labeller| *labeller != Labeller::Program);
    let attributes = [
        Some(text_pair("gen_ai.evaluation.name", it.name)),
        it.score.map(|score| pair("gen_ai.evaluation.score.value", Value::DoubleValue(score))),
        it.label.map(|label| text_pair("gen_ai.evaluation.score.label", label)),
        it.explanation.map(|text| text_pair("gen_ai.evaluation.explanation", text)),
        labeller.map(|labeller| text_pair("spanwarden.evaluation.labelled_by", labeller.as_str())),
        it.by.map(|name| text_pair("spanwarden.evaluation.by", name)),
        it.step_id.map(|step| text_pair("spanwarden.evaluation.step", step.to_string())),
    ];
    LogRecord {
        time_unix_nano: it.time.0,
        trace_id: run.0.into(),
        event_name: dialect::EVALUATION.into(),
        attributes: attributes.into_iter().flatten().collect(),
        ..LogRecord::default()
    }
}

/// Returns once it is in the journal.
pub async fn attach(journal: &Journal, run: &RunSummary, it: Evaluation) -> anyhow::Result<()> {
    let protobuf = as_logs(&run.service, vec![(run.trace_id, it)]);
    let entry = Entry {
        request: Request::decode(Signal::Logs, &protobuf)?,
        arrived: clock::now(),
        imported: run.source == Source::Import,
        bytes: protobuf.len(),
    };
    let record = Record::new(&entry, &protobuf)?;
    Ok(journal.append(record, None).await?)
}
