//! Takes a subject's items out of an OTLP request, and leaves the others.

use foldhash::HashSet;
use opentelemetry_proto::tonic::metrics::v1::Metric;
use opentelemetry_proto::tonic::metrics::v1::metric::Data;
use spanwarden_core::dialect;
use spanwarden_core::model::TraceId;
use spanwarden_core::otlp::{self, KeyValue, Origin, Resource, Value};
use spanwarden_ingest::forward::Sieve;
use spanwarden_store::erase::{Doomed, Subject};
use spanwarden_wire::Request;

/// One span, log record or metric point.
struct Item<'a> {
    /// The traces that it belongs to: its own, and a log record's home.
    traces: [Option<TraceId>; 2],
    attributes: [&'a [KeyValue]; 2],
}

impl Item<'_> {
    fn is_labelled(&self, keys: &[&str], wanted: &str) -> bool {
        let values = self.attributes.iter().flat_map(|attributes| {
            keys.iter().filter_map(|key| otlp::find(attributes, key)?.value.as_ref())
        });
        values.into_iter().any(|value| match value {
            Value::StringValue(text) => text == wanted,
            Value::IntValue(number) => number.to_string() == wanted,
            _ => false,
        })
    }
}

/// The traces in which an item carries the subject's label.
pub(super) fn traces_of(mut request: Request, subject: &Subject) -> Vec<TraceId> {
    let (keys, mut found) = (subject.keys(), Vec::new());
    drop_items(&mut request, |item| {
        if item.is_labelled(&keys, subject.value()) {
            found.extend(item.traces.into_iter().flatten());
        }
        false
    });
    found
}

pub(super) fn sieve(doomed: Doomed) -> Sieve {
    let traces: HashSet<TraceId> = doomed.run_ids.iter().filter_map(|id| id.parse().ok()).collect();
    let (keys, value) =
        doomed.subject.map(|it| (it.keys(), it.value().to_owned())).unwrap_or_default();
    Box::new(move |request| {
        let mut count = 0;
        drop_items(request, |item| {
            let goes = item.traces.iter().flatten().any(|id| traces.contains(id))
                || item.is_labelled(&keys, &value);
            count += u64::from(goes);
            goes
        });
        count
    })
}

fn attributes_of(resource: &Option<Resource>) -> &[KeyValue] {
    resource.as_ref().map_or(&[], |resource| &resource.attributes)
}

/// A resource that is left with no item goes too, since it may name the subject.
fn drop_items(request: &mut Request, mut goes: impl FnMut(Item) -> bool) {
    match request {
        Request::Traces(data) => data.resource_spans.retain_mut(|group| {
            let shared = attributes_of(&group.resource);
            group.scope_spans.retain_mut(|scoped| {
                scoped.spans.retain(|span| {
                    let traces = [TraceId::from_wire(&span.trace_id), None];
                    !goes(Item { traces, attributes: [&span.attributes, shared] })
                });
                !scoped.spans.is_empty()
            });
            !group.scope_spans.is_empty()
        }),
        Request::Logs(data) => data.resource_logs.retain_mut(|group| {
            let shared = attributes_of(&group.resource);
            group.scope_logs.retain_mut(|scoped| {
                let (resource, scope) = (group.resource.clone(), scoped.scope.clone());
                let origin = Origin { resource, scope, ..Origin::default() };
                scoped.log_records.retain(|log| {
                    let traces =
                        [TraceId::from_wire(&log.trace_id), dialect::log_home(log, &origin)];
                    !goes(Item { traces, attributes: [&log.attributes, shared] })
                });
                !scoped.log_records.is_empty()
            });
            !group.scope_logs.is_empty()
        }),
        Request::Metrics(data) => data.resource_metrics.retain_mut(|group| {
            let shared = attributes_of(&group.resource);
            let mut stays =
                |own: &[KeyValue]| !goes(Item { traces: [None; 2], attributes: [own, shared] });
            group.scope_metrics.retain_mut(|scoped| {
                scoped.metrics.retain_mut(|metric| keep_points(metric, &mut stays));
                !scoped.metrics.is_empty()
            });
            !group.scope_metrics.is_empty()
        }),
    }
}

/// Returns whether any point is left.
fn keep_points(metric: &mut Metric, stays: &mut impl FnMut(&[KeyValue]) -> bool) -> bool {
    fn keep<T>(points: &mut Vec<T>, stays: impl FnMut(&T) -> bool) -> bool {
        points.retain(stays);
        !points.is_empty()
    }
    match &mut metric.data {
        Some(Data::Gauge(it)) => keep(&mut it.data_points, |point| stays(&point.attributes)),
        Some(Data::Sum(it)) => keep(&mut it.data_points, |point| stays(&point.attributes)),
        Some(Data::Histogram(it)) => keep(&mut it.data_points, |point| stays(&point.attributes)),
        Some(Data::ExponentialHistogram(it)) => {
            keep(&mut it.data_points, |point| stays(&point.attributes))
        }
        Some(Data::Summary(it)) => keep(&mut it.data_points, |point| stays(&point.attributes)),
        None => false,
    }
}
