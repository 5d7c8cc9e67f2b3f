//! `metric_rows`.

use opentelemetry_proto::tonic::metrics::v1::metric::Data;
use opentelemetry_proto::tonic::metrics::v1::{
    Exemplar, ExponentialHistogram, Gauge, Histogram, Metric, NumberDataPoint, Sum, Summary,
    exemplar, number_data_point,
};
use prost::Message;
use serde_bytes::ByteBuf;
use spanwarden_core::content::{Content, Storing};
use spanwarden_core::mask::Masker;
use spanwarden_core::model::Text;
use spanwarden_core::otlp::KeyValue;

use super::native::columns;
use super::{Attributes, Blob, Delivery, Nanos};

columns! {
    #[derive(Default)]
    pub struct MetricRow {
        arrived: u32,
        service: Text,
        origin_json: Blob,
        pub origin: Blob,
        r#type: String,
        name: String,
        description: String,
        unit: String,
        series: u64,
        hash: u64,
        attributes: Attributes,
        start_time: Nanos,
        time: Nanos,
        flags: u32,
        temporality: i32,
        monotonic: bool,
        value: f64,
        count: u64,
        min: f64,
        max: f64,
        bucket_counts: Vec<u64>,
        bounds: Vec<f64>,
        scale: i32,
        zero_count: u64,
        positive_offset: i32,
        negative_offset: i32,
        negative_counts: Vec<u64>,
        quantiles: Vec<QuantileEntry>,
        exemplars: Vec<ExemplarEntry>,
        pub metric: ByteBuf,
    }
}

columns! {
    struct QuantileEntry {
        quantile: f64,
        value: f64,
    }
}

columns! {
    struct ExemplarEntry {
        attributes: Attributes,
        time: Nanos,
        value: f64,
        span_id: String,
        trace_id: String,
    }
}

/// Masks attributes where they stand, and returns them as a column.
fn masked(attributes: &mut [KeyValue], masker: &Masker) -> Attributes {
    let mut content = Content::new(1);
    content.store_attributes(attributes, Storing { masker, move_texts: false });
    let column = Attributes::shown(attributes, &content);
    content.restore_attributes(attributes);
    column
}

impl MetricRow {
    /// One row a data point.
    pub fn of(mut metric: Metric, from: &Delivery, masker: &Masker) -> Vec<Self> {
        for text in [&mut metric.name, &mut metric.description, &mut metric.unit] {
            masker.mask_in_place(text);
        }
        masked(&mut metric.metadata, masker);
        let points = metric.data.take().map(|data| points(data, masker)).unwrap_or_default();
        let complete = |(point, alone): (Self, Data)| {
            let protobuf = Metric { data: Some(alone), ..metric.clone() }.encode_to_vec();
            let mut sorted: Vec<_> =
                point.attributes.0.iter().map(|(key, value)| format!("{key}\0{value}\0")).collect();
            sorted.sort_unstable();
            Self {
                arrived: from.arrived,
                service: from.service.clone(),
                origin_json: from.json.clone(),
                origin: from.protobuf.clone(),
                name: metric.name.clone(),
                description: metric.description.clone(),
                unit: metric.unit.clone(),
                series: from.hash(sorted.concat().as_bytes()),
                hash: from.hash(&protobuf),
                metric: protobuf.into(),
                ..point
            }
        };
        points.into_iter().map(complete).collect()
    }

    fn point(kind: &str, attributes: Attributes, start: u64, time: u64, flags: u32) -> Self {
        Self {
            r#type: kind.into(),
            attributes,
            start_time: Nanos::of(start),
            time: Nanos::of(time),
            flags,
            ..Self::default()
        }
    }

    fn number(kind: &str, p: &mut NumberDataPoint, masker: &Masker) -> Self {
        let value = match p.value {
            Some(number_data_point::Value::AsDouble(value)) => value,
            Some(number_data_point::Value::AsInt(value)) => value as f64,
            None => 0.0,
        };
        let point = Self::point(
            kind,
            masked(&mut p.attributes, masker),
            p.start_time_unix_nano,
            p.time_unix_nano,
            p.flags,
        );
        Self { value, exemplars: exemplars(&mut p.exemplars, masker), ..point }
    }
}

/// Each point's own columns, and the data with that point alone.
fn points(data: Data, masker: &Masker) -> Vec<(MetricRow, Data)> {
    let mut rows = Vec::new();
    match data {
        Data::Gauge(gauge) => {
            for mut p in gauge.data_points {
                rows.push((
                    MetricRow::number("gauge", &mut p, masker),
                    Data::Gauge(Gauge { data_points: vec![p] }),
                ));
            }
        }
        Data::Sum(Sum { data_points, aggregation_temporality, is_monotonic }) => {
            for mut p in data_points {
                let point = MetricRow::number("sum", &mut p, masker);
                let row = MetricRow {
                    temporality: aggregation_temporality,
                    monotonic: is_monotonic,
                    ..point
                };
                rows.push((
                    row,
                    Data::Sum(Sum { data_points: vec![p], aggregation_temporality, is_monotonic }),
                ));
            }
        }
        Data::Histogram(Histogram { data_points, aggregation_temporality }) => {
            for mut p in data_points {
                let attributes = masked(&mut p.attributes, masker);
                let row = MetricRow {
                    temporality: aggregation_temporality,
                    count: p.count,
                    value: p.sum(),
                    min: p.min(),
                    max: p.max(),
                    bucket_counts: p.bucket_counts.clone(),
                    bounds: p.explicit_bounds.clone(),
                    exemplars: exemplars(&mut p.exemplars, masker),
                    ..MetricRow::point(
                        "histogram",
                        attributes,
                        p.start_time_unix_nano,
                        p.time_unix_nano,
                        p.flags,
                    )
                };
                rows.push((
                    row,
                    Data::Histogram(Histogram { data_points: vec![p], aggregation_temporality }),
                ));
            }
        }
        Data::ExponentialHistogram(ExponentialHistogram {
            data_points,
            aggregation_temporality,
        }) => {
            for mut p in data_points {
                let attributes = masked(&mut p.attributes, masker);
                let (positive, negative) = (
                    p.positive.clone().unwrap_or_default(),
                    p.negative.clone().unwrap_or_default(),
                );
                let row = MetricRow {
                    temporality: aggregation_temporality,
                    count: p.count,
                    value: p.sum(),
                    min: p.min(),
                    max: p.max(),
                    scale: p.scale,
                    zero_count: p.zero_count,
                    positive_offset: positive.offset,
                    bucket_counts: positive.bucket_counts,
                    negative_offset: negative.offset,
                    negative_counts: negative.bucket_counts,
                    exemplars: exemplars(&mut p.exemplars, masker),
                    ..MetricRow::point(
                        "exponential_histogram",
                        attributes,
                        p.start_time_unix_nano,
                        p.time_unix_nano,
                        p.flags,
                    )
                };
                let alone = ExponentialHistogram { data_points: vec![p], aggregation_temporality };
                rows.push((row, Data::ExponentialHistogram(alone)));
            }
        }
        Data::Summary(summary) => {
            for mut p in summary.data_points {
                let attributes = masked(&mut p.attributes, masker);
                let row = MetricRow {
                    count: p.count,
                    value: p.sum,
                    quantiles: p
                        .quantile_values
                        .iter()
                        .map(|at| QuantileEntry { quantile: at.quantile, value: at.value })
                        .collect(),
                    ..MetricRow::point(
                        "summary",
                        attributes,
                        p.start_time_unix_nano,
                        p.time_unix_nano,
                        p.flags,
                    )
                };
                rows.push((row, Data::Summary(Summary { data_points: vec![p] })));
            }
        }
    }
    rows
}

fn exemplars(list: &mut [Exemplar], masker: &Masker) -> Vec<ExemplarEntry> {
    let column = |it: &mut Exemplar| {
        let value = match it.value {
            Some(exemplar::Value::AsDouble(value)) => value,
            Some(exemplar::Value::AsInt(value)) => value as f64,
            None => 0.0,
        };
        let attributes = masked(&mut it.filtered_attributes, masker);
        ExemplarEntry {
            attributes,
            time: Nanos::of(it.time_unix_nano),
            value,
            span_id: hex::encode(&it.span_id),
            trace_id: hex::encode(&it.trace_id),
        }
    };
    list.iter_mut().map(column).collect()
}
