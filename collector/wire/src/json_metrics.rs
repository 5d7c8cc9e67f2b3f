//! The metrics of OTLP/JSON.

use opentelemetry_proto::tonic::metrics::v1::exponential_histogram_data_point::Buckets;
use opentelemetry_proto::tonic::metrics::v1::metric::Data;
use opentelemetry_proto::tonic::metrics::v1::summary_data_point::ValueAtQuantile;
use opentelemetry_proto::tonic::metrics::v1::{
    AggregationTemporality, Exemplar, ExponentialHistogram, ExponentialHistogramDataPoint, Gauge,
    Histogram, HistogramDataPoint, Metric, NumberDataPoint, ResourceMetrics, ScopeMetrics, Sum,
    Summary, SummaryDataPoint, exemplar, number_data_point,
};

use super::json::{Fields, Read, boolean, number, resource, scope};

pub(crate) fn resource_metrics(mut f: Fields) -> Read<ResourceMetrics> {
    let scope_metrics = |mut f: Fields| {
        Ok(ScopeMetrics {
            scope: f.message(f.name_or("scope", "instrumentationLibrary"), scope)?,
            metrics: f.messages("metrics", metric)?,
            schema_url: f.string("schemaUrl")?,
        })
    };
    Ok(ResourceMetrics {
        resource: f.message("resource", resource)?,
        scope_metrics: f
            .messages(f.name_or("scopeMetrics", "instrumentationLibraryMetrics"), scope_metrics)?,
        schema_url: f.string("schemaUrl")?,
    })
}

fn temporality(f: &mut Fields) -> Read<i32> {
    f.variant("aggregationTemporality", AggregationTemporality::from_str_name)
}

fn metric(mut f: Fields) -> Read<Metric> {
    let gauge = |mut f: Fields| {
        Ok(Data::Gauge(Gauge { data_points: f.messages("dataPoints", number_point)? }))
    };
    let sum = |mut f: Fields| {
        Ok(Data::Sum(Sum {
            data_points: f.messages("dataPoints", number_point)?,
            aggregation_temporality: temporality(&mut f)?,
            is_monotonic: f.optional("isMonotonic", boolean)?.unwrap_or_default(),
        }))
    };
    let histogram = |mut f: Fields| {
        Ok(Data::Histogram(Histogram {
            data_points: f.messages("dataPoints", histogram_point)?,
            aggregation_temporality: temporality(&mut f)?,
        }))
    };
    let exponential = |mut f: Fields| {
        Ok(Data::ExponentialHistogram(ExponentialHistogram {
            data_points: f.messages("dataPoints", exponential_point)?,
            aggregation_temporality: temporality(&mut f)?,
        }))
    };
    let summary = |mut f: Fields| {
        Ok(Data::Summary(Summary { data_points: f.messages("dataPoints", summary_point)? }))
    };
    Ok(Metric {
        name: f.string("name")?,
        description: f.string("description")?,
        unit: f.string("unit")?,
        metadata: f.attributes("metadata")?,
        data: (f.message("gauge", gauge)?)
            .or(f.message("sum", sum)?)
            .or(f.message("histogram", histogram)?)
            .or(f.message("exponentialHistogram", exponential)?)
            .or(f.message("summary", summary)?),
    })
}

fn number_point(mut f: Fields) -> Read<NumberDataPoint> {
    use number_data_point::Value::{AsDouble, AsInt};
    Ok(NumberDataPoint {
        attributes: f.attributes("attributes")?,
        start_time_unix_nano: f.number("startTimeUnixNano")?,
        time_unix_nano: f.number("timeUnixNano")?,
        exemplars: f.messages("exemplars", exemplar)?,
        flags: f.number("flags")?,
        value: f
            .optional("asDouble", number)?
            .map(AsDouble)
            .or(f.optional("asInt", number)?.map(AsInt)),
    })
}

fn histogram_point(mut f: Fields) -> Read<HistogramDataPoint> {
    Ok(HistogramDataPoint {
        attributes: f.attributes("attributes")?,
        start_time_unix_nano: f.number("startTimeUnixNano")?,
        time_unix_nano: f.number("timeUnixNano")?,
        count: f.number("count")?,
        sum: f.optional("sum", number)?,
        bucket_counts: f.list("bucketCounts", number)?,
        explicit_bounds: f.list("explicitBounds", number)?,
        exemplars: f.messages("exemplars", exemplar)?,
        flags: f.number("flags")?,
        min: f.optional("min", number)?,
        max: f.optional("max", number)?,
    })
}

fn exponential_point(mut f: Fields) -> Read<ExponentialHistogramDataPoint> {
    let buckets = |mut f: Fields| {
        Ok(Buckets { offset: f.number("offset")?, bucket_counts: f.list("bucketCounts", number)? })
    };
    Ok(ExponentialHistogramDataPoint {
        attributes: f.attributes("attributes")?,
        start_time_unix_nano: f.number("startTimeUnixNano")?,
        time_unix_nano: f.number("timeUnixNano")?,
        count: f.number("count")?,
        sum: f.optional("sum", number)?,
        scale: f.number("scale")?,
        zero_count: f.number("zeroCount")?,
        positive: f.message("positive", buckets)?,
        negative: f.message("negative", buckets)?,
        flags: f.number("flags")?,
        exemplars: f.messages("exemplars", exemplar)?,
        min: f.optional("min", number)?,
        max: f.optional("max", number)?,
        zero_threshold: f.number("zeroThreshold")?,
    })
}

fn summary_point(mut f: Fields) -> Read<SummaryDataPoint> {
    let quantile = |mut f: Fields| {
        Ok(ValueAtQuantile { quantile: f.number("quantile")?, value: f.number("value")? })
    };
    Ok(SummaryDataPoint {
        attributes: f.attributes("attributes")?,
        start_time_unix_nano: f.number("startTimeUnixNano")?,
        time_unix_nano: f.number("timeUnixNano")?,
        count: f.number("count")?,
        sum: f.number("sum")?,
        quantile_values: f.messages("quantileValues", quantile)?,
        flags: f.number("flags")?,
    })
}

fn exemplar(mut f: Fields) -> Read<Exemplar> {
    use exemplar::Value::{AsDouble, AsInt};
    Ok(Exemplar {
        filtered_attributes: f.attributes("filteredAttributes")?,
        time_unix_nano: f.number("timeUnixNano")?,
        span_id: f.id("spanId")?,
        trace_id: f.id("traceId")?,
        value: f
            .optional("asDouble", number)?
            .map(AsDouble)
            .or(f.optional("asInt", number)?.map(AsInt)),
    })
}
