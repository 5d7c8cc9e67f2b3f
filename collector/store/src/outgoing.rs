//! What is forwarded: items as they were received, masked, with the latest verdicts.

use bytes::Bytes;
use foldhash::HashMap;
use prost::Message;
use spanwarden_core::content::Content;
use spanwarden_core::model::Text;
use spanwarden_core::otlp::text_pair;
use spanwarden_wire::{Envelope, Signal};

use crate::rows::{Blob, LogRow, SpanRow};
use crate::{Chunk, Rows};

/// Under the 4 MiB that many receivers take.
const REQUEST_BYTES: usize = 3 << 20;

pub struct Outgoing {
    signal: Signal,
    origin: Blob,
    /// A span's trace and span id.
    span: Option<(Text, u64)>,
    protobuf: Bytes,
}

impl Outgoing {
    pub fn bytes(&self) -> usize {
        size_of::<Self>() + self.protobuf.len()
    }
}

impl Rows {
    /// Copies the items for forwarding. `content` must hold the texts that they refer to.
    pub fn copy_out(&mut self, signals: &[Signal], content: &Content) {
        let wanted = |signal| signals.contains(&signal);
        let spans = self.spans.iter().filter(|_| wanted(Signal::Traces)).filter_map(|row| {
            let mut span = row.clone().into_span().ok()?;
            SpanRow::restore(&mut span, content);
            row.replace_claimed_verdicts(&mut span);
            Some((
                Signal::Traces,
                &row.origin,
                Some((row.trace_id.clone(), row.span_id)),
                span.encode_to_vec(),
            ))
        });
        let logs = self.logs.iter().filter(|_| wanted(Signal::Logs)).filter_map(|row| {
            let mut log = row.clone().into_log().ok()?;
            LogRow::restore(&mut log, content);
            Some((Signal::Logs, &row.origin, None, log.encode_to_vec()))
        });
        let metrics = self.metrics.iter().filter(|_| wanted(Signal::Metrics));
        let metrics = metrics.map(|row| (Signal::Metrics, &row.origin, None, row.metric.to_vec()));
        for (signal, origin, span, protobuf) in spans.chain(logs).chain(metrics) {
            self.outgoing.push(Outgoing {
                signal,
                origin: origin.clone(),
                span,
                protobuf: protobuf.into(),
            });
        }
    }
}

/// The export requests that pass these chunks' items on.
pub fn requests(batch: &[Chunk]) -> anyhow::Result<Vec<(Signal, Envelope)>> {
    let mut runs: Vec<_> = batch.iter().flat_map(|chunk| chunk.runs.rows()).collect();
    runs.sort_by_key(|run| run.revision);
    let verdicts: HashMap<(&str, u64), _> = runs
        .iter()
        .flat_map(|run| run.marks.iter().map(|it| ((&*run.trace_id, it.span_id), &it.attributes.0)))
        .collect();
    let mut groups: [HashMap<&Blob, Vec<Bytes>>; 3] = Default::default();
    for item in batch.iter().flat_map(|chunk| &chunk.outgoing) {
        let protobuf =
            match item.span.as_ref().and_then(|(trace, span)| verdicts.get(&(&**trace, *span))) {
                None => item.protobuf.clone(),
                Some(marks) => {
                    // Protobuf merges messages that follow each other.
                    let attributes =
                        marks.iter().map(|(key, value)| text_pair(&**key, value)).collect();
                    let added = spanwarden_core::otlp::Span { attributes, ..Default::default() };
                    [&item.protobuf[..], &added.encode_to_vec()].concat().into()
                }
            };
        groups[item.signal as usize].entry(&item.origin).or_default().push(protobuf);
    }
    let mut requests = Vec::new();
    for (signal, by_origin) in Signal::ALL.into_iter().zip(groups) {
        let mut envelope = Envelope::default();
        for (origin, items) in by_origin {
            envelope.add(origin.received_origin()?, items);
        }
        requests.extend(envelope.split(REQUEST_BYTES).into_iter().map(|part| (signal, part)));
    }
    Ok(requests)
}
