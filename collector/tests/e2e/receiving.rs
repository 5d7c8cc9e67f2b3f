//! What exporters send, checked in the stored rows.

use std::io::{Cursor, Write};

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE};
use opentelemetry_proto::tonic::logs::v1::{LogsData, ResourceLogs, ScopeLogs};
use prost::Message;
use reqwest::blocking::{Body, Response};
use serde_json::{Value, json};
use spanwarden_core::otlp::{LogRecord, Span, text_pair};
use tonic_types::StatusExt;

use crate::harness::{Collector, grpc_client};
use crate::traffic::{Script, request, resource};

const PROTOBUF: &str = "application/x-protobuf";
const TRACE_SERVICE: &str = "trace.v1.TraceService";

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn plain(trace: u128) -> Script {
    Script::new("web", trace).span("GET /", vec![text_pair("http.route", "/")])
}

fn status_of(response: Response) -> (u16, String) {
    let code = response.status().as_u16();
    (code, tonic_types::Status::decode(response.bytes().unwrap()).unwrap().message)
}

/// The call's status if it is refused; a success is in trailers, and leaves none in the headers.
fn grpc(
    collector: &Collector,
    service: &str,
    encoding: &str,
    message: &[u8],
) -> Option<tonic::Status> {
    let framed =
        [&[u8::from(encoding != "identity")][..], &(message.len() as u32).to_be_bytes(), message]
            .concat();
    let url = format!("{}/opentelemetry.proto.collector.{service}/Export", collector.grpc);
    let call = grpc_client()
        .post(url)
        .header("content-type", "application/grpc")
        .header("grpc-encoding", encoding);
    tonic::Status::from_header_map(call.body(framed).send().unwrap().headers())
}

#[test]
fn json_in_every_spelling_gives_the_rows_of_protobuf() {
    let collector = Collector::start();
    let mut span = plain(0xab).spans.remove(0);
    (span.kind, span.start_time_unix_nano, span.end_time_unix_nano) =
        (2, 1_700_000_000_000_000_001, 1_700_000_000_000_000_005);
    span.attributes =
        vec![spanwarden_core::otlp::pair("n", spanwarden_core::otlp::Value::IntValue(7))];
    span.status = Some(spanwarden_core::otlp::Status { code: 2, message: "no".into() });
    collector.send_spans("web", vec![span.clone()]);

    let service = json!({"attributes": [{"key": "service.name", "value": {"stringValue": "web"}}]});
    let upper_case = json!({"resourceSpans": [{"resource": service, "future": 1, "scopeSpans": [{"spans": [{
        "traceId": format!("{:032X}", 0xac), "spanId": "0000000000000001", "parentSpanId": hex::encode(&span.parent_span_id),
        "name": "GET /", "kind": 2, "startTimeUnixNano": "1700000000000000001", "endTimeUnixNano": "1700000000000000005",
        "attributes": [{"key": "n", "value": {"intValue": "7", "future": {}}}], "status": {"code": 2, "message": "no"}, "links": null,
    }]}]}]});
    let snake_case = json!({"resource_spans": [{"resource": service, "scope_spans": [{"spans": [{
        "trace_id": BASE64_STANDARD.encode(0xad_u128.to_be_bytes()), "span_id": BASE64_STANDARD.encode(&span.span_id),
        "parent_span_id": BASE64_STANDARD.encode(&span.parent_span_id), "name": "GET /", "kind": "SPAN_KIND_SERVER",
        "start_time_unix_nano": 1_700_000_000_000_000_001_u64, "end_time_unix_nano": 1_700_000_000_000_000_005_u64,
        "attributes": [{"key": "n", "value": {"int_value": 7}}], "status": {"code": "STATUS_CODE_ERROR", "message": "no"},
    }]}]}]});
    for body in [upper_case, snake_case] {
        let response = collector
            .export_as("traces", "Application/JSON; charset=utf-8")
            .body(body.to_string())
            .send()
            .unwrap();
        assert_eq!(response.headers()["content-type"], "application/json");
        assert_eq!(response.json::<Value>().unwrap(), json!({}));
    }
    collector.flush();
    let ids = collector.scalar("SELECT arraySort(groupArray(right(TraceId, 2))) FROM otel_traces");
    assert_eq!(ids, json!(["ab", "ac", "ad"]));
    let rows = collector.sql("SELECT DISTINCT * EXCEPT TraceId FROM otel_traces");
    assert_eq!(rows.len(), 1);
    let row = &rows[0];
    assert_eq!(
        json!([row["SpanKind"], row["StatusCode"], row["Duration"], row["SpanAttributes"]]),
        json!(["Server", "Error", 4, {"n": "7"}])
    );
    assert_eq!(collector.get("runs")["runs"], json!([]));
}

#[test]
fn all_five_metric_types_are_stored_once() {
    let collector = Collector::start();
    let point = |fields: Value| {
        let mut point = json!({"timeUnixNano": "1700000000000000000", "attributes": [{"key": "k", "value": {"boolValue": true}}]});
        point.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        json!([point])
    };
    let metrics = json!([
        {"name": "g", "gauge": {"dataPoints": point(json!({"asDouble": 1.5, "exemplars": [{"asInt": "2", "spanId": "00000000000000AA"}]}))}},
        {"name": "s", "unit": "1", "sum": {"aggregationTemporality": "AGGREGATION_TEMPORALITY_DELTA", "isMonotonic": true, "data_points": point(json!({"asInt": "9"}))}},
        {"name": "h", "histogram": {"aggregationTemporality": 2, "dataPoints": point(json!({"count": 3, "sum": 6, "bucketCounts": ["1", 2], "explicitBounds": [2], "max": 4}))}},
        {"name": "e", "exponentialHistogram": {"dataPoints": point(json!({"count": "4", "scale": -1, "zeroCount": "1", "positive": {"offset": 2, "bucketCounts": ["3"]}}))}},
        {"name": "q", "summary": {"dataPoints": point(json!({"count": "2", "sum": 8, "quantileValues": [{"quantile": 0.5, "value": 4}]}))}},
    ]);
    let body = json!({"resourceMetrics": [{"scopeMetrics": [{"scope": {"name": "lib"}, "metrics": metrics}]}]});
    for _ in 0..2 {
        assert_eq!(
            collector
                .export_as("metrics", "application/json")
                .body(body.to_string())
                .send()
                .unwrap()
                .status(),
            200
        );
        collector.flush();
    }
    for (table, columns, expected) in [
        (
            "gauge",
            "Value, `Exemplars.Value`, `Exemplars.SpanId`, Attributes['k'], ScopeName",
            json!([1.5, [2], ["00000000000000aa"], "true", "lib"]),
        ),
        ("sum", "Value, AggregationTemporality, IsMonotonic, MetricUnit", json!([9, 1, true, "1"])),
        (
            "histogram",
            "Count, Sum, BucketCounts, ExplicitBounds, Max",
            json!([3, 6, [1, 2], [2], 4]),
        ),
        (
            "exponential_histogram",
            "Count, Scale, ZeroCount, PositiveOffset, PositiveBucketCounts",
            json!([4, -1, 1, 2, [3]]),
        ),
        ("summary", "Count, Sum, `ValueAtQuantiles.Value`", json!([2, 8, [4]])),
    ] {
        assert_eq!(
            collector.scalar(&format!("SELECT groupArray(({columns})) FROM otel_metrics_{table}")),
            json!([expected]),
            "{table}"
        );
    }
}

#[test]
fn every_transport_and_compression_delivers() {
    let collector = Collector::start();
    let zstd = |bytes: &[u8]| zstd::encode_all(bytes, 1).unwrap();
    let post = || collector.export_as("traces", PROTOBUF);
    let langfuse = collector
        .http
        .post(format!("{}/api/public/otel/v1/traces", collector.otlp))
        .header("content-type", PROTOBUF);
    for call in [
        post().body(Body::new(Cursor::new(plain(1).body()))),
        post().header("content-encoding", "gzip").body(gzip(&plain(2).body())),
        post().header("content-encoding", "zstd").body(zstd(&plain(3).body())),
        langfuse.header("content-encoding", "gzip").body(gzip(&plain(4).body())),
        post().body(Vec::new()),
    ] {
        let response = call.send().unwrap();
        assert_eq!(
            (response.status().as_u16(), response.headers()["content-type"].to_str().unwrap()),
            (200, PROTOBUF)
        );
    }
    for (encoding, message) in [
        ("identity", plain(5).body()),
        ("gzip", gzip(&plain(6).body())),
        ("zstd", zstd(&plain(7).body())),
    ] {
        assert!(grpc(&collector, TRACE_SERVICE, encoding, &message).is_none());
    }

    let statement = "select 1; ".repeat(100_000);
    let large = (0..20).fold(Script::new("web", 8), |script, _| {
        script.span("query", vec![text_pair("db.query.text", &statement)])
    });
    assert!(grpc(&collector, TRACE_SERVICE, "identity", &large.body()).is_none());
    let bomb = zstd(&vec![0; 65 << 20]);
    let (code, message) =
        status_of(post().header("content-encoding", "zstd").body(bomb.clone()).send().unwrap());
    assert!(code == 413 && message.contains("64.0 MiB"), "{message}");
    assert_eq!(
        grpc(&collector, TRACE_SERVICE, "zstd", &bomb).unwrap().code(),
        tonic::Code::ResourceExhausted
    );

    collector.flush();
    assert_eq!(collector.scalar("SELECT uniqExact(TraceId) FROM otel_traces"), 8);
    assert_eq!(
        collector.scalar("SELECT sum(length(SpanAttributes['db.query.text'])) FROM otel_traces"),
        20_000_000
    );
}

#[test]
fn mistakes_are_named_and_good_spans_beside_bad_ones_are_kept() {
    let collector = Collector::start();
    let log_records =
        vec![LogRecord { time_unix_nano: 1, severity_text: "INFO".into(), ..Default::default() }];
    let scope_logs = vec![ScopeLogs { log_records, ..Default::default() }];
    let logs = LogsData {
        resource_logs: vec![ResourceLogs {
            resource: resource("web"),
            scope_logs,
            ..Default::default()
        }],
    };
    let (code, message) = status_of(collector.export("traces", logs.encode_to_vec()));
    assert!(code == 400 && message.contains("/v1/logs"), "{message}");
    let response = collector
        .export_as("traces", "application/json")
        .body(r#"{"resourceLogs": []}"#)
        .send()
        .unwrap();
    assert_eq!(response.status(), 400);
    assert!(response.json::<Value>().unwrap()["message"].as_str().unwrap().contains("/v1/logs"));
    assert_eq!(status_of(collector.export("traces/v1/traces", Vec::new())).0, 404);
    assert_eq!(status_of(collector.export_as("traces", "text/plain").send().unwrap()).0, 415);

    let astray = collector.http.post(format!("{}/v1/traces", collector.api)).send().unwrap();
    assert!(astray.text().unwrap().contains(collector.otlp.rsplit(':').next().unwrap()));
    let misused = collector.http.delete(collector.url("runs")).send().unwrap();
    assert_eq!(misused.status(), 405);
    assert!(misused.json::<Value>().unwrap()["error"].is_string());

    let good = plain(1).spans.remove(0);
    let bad = [
        Span { trace_id: vec![0; 16], ..good.clone() },
        Span { span_id: Vec::new(), ..good.clone() },
    ];
    let reply =
        collector.export("traces", request("web", [&bad[..], &[good]].concat()).encode_to_vec());
    assert_eq!(reply.status(), 200);
    let reply =
        opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceResponse::decode(
            reply.bytes().unwrap(),
        );
    let partial = reply.unwrap().partial_success.unwrap();
    assert!(partial.rejected_spans == 2 && partial.error_message.contains("span id"));
    collector.flush();
    assert_eq!(collector.scalar("SELECT count() FROM otel_traces"), 1);

    let doctor = collector.cli(&["doctor"]);
    assert!(
        ["web", "malformed", "invalid_id", "wrong_path", "the API's port", "none is a run"]
            .iter()
            .all(|it| doctor.contains(it)),
        "{doctor}"
    );
}

#[test]
fn a_full_journal_tells_clients_to_retry_and_keeps_what_it_took() {
    let mut collector = Collector::prepare("limits: {journal_size: 2KiB}");
    // Bound and not listening, so the port refuses connections and no other test is given it.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let closed = socket.local_addr().unwrap();
    collector.flags = vec!["--clickhouse-url".into(), format!("http://{closed}")];
    collector.launch();
    let (accepted, refusal) = (1..)
        .map(|n| (n - 1, collector.export("traces", plain(n).body())))
        .find(|(_, it)| it.status() != 200)
        .unwrap();
    assert_eq!(refusal.headers()["retry-after"], "1");
    assert_eq!(status_of(refusal).0, 503);
    let status = grpc(&collector, TRACE_SERVICE, "identity", &plain(999).body()).unwrap();
    assert!(status.code() == tonic::Code::Unavailable && status.get_details_retry_info().is_some());
    assert_eq!(
        collector.http.get(format!("{}/readyz", collector.api)).send().unwrap().status(),
        503
    );

    collector.stop();
    collector.flags.clear();
    collector.launch();
    collector.flush();
    assert!(accepted > 5);
    assert_eq!(collector.scalar("SELECT count() FROM otel_traces"), accepted as u64);
    collector.send(&plain(1000));
}

#[test]
fn a_batch_sent_again_is_stored_once_billed_once_and_no_loop() {
    let mut collector = Collector::start();
    let script = Script::new("a", 1)
        .llm("gpt-4o", 100, 10)
        .tool("search", json!({"q": "x"}), &"found ".repeat(50))
        .end();
    let first = collector.judge(&script);
    assert_eq!((&first["input_tokens"], &first["flags"]), (&json!(100), &json!([])));
    collector.send(&script);
    collector.stop();
    collector.launch();
    assert_eq!(collector.judge(&script), first);
    assert_eq!(collector.scalar("SELECT count() FROM span_rows"), 3);
    assert_eq!(collector.scalar("SELECT count() FROM content_rows"), 1);
    assert_eq!(collector.scalar("SELECT sum(input_tokens) FROM runs"), 100);
}

#[test]
fn odd_times_are_stored_and_single_spans_share_inserts() {
    let collector = Collector::start();
    let day = 86_400_000_000_000;
    let mut script = (0..203).fold(Script::new("a", 1), |script, _| script.llm("gpt-4o", 1, 1));
    let year_2500 = 16_725_225_600_000_000_000;
    let times = (0..200).map(|n| (script.start - n * day, script.start - n * day + 1));
    let times: Vec<_> = times
        .chain([(0, 0), (year_2500, year_2500 + 5), (script.start, script.start - 5)])
        .collect();
    for (span, times) in script.spans.iter_mut().zip(times) {
        (span.start_time_unix_nano, span.end_time_unix_nano) = times;
    }
    assert_eq!(collector.judge(&script)["llm_calls"], 203);
    assert_eq!(collector.get("runs")["runs"][0]["llm_calls"], 203);
    assert!(
        collector.cli(&["export"]).contains(&format!(r#""endTimeUnixNano":"{}""#, year_2500 + 5))
    );

    std::thread::scope(|threads| {
        for sender in 0..8 {
            let collector = &collector;
            threads.spawn(move || {
                (0..250).for_each(|n| collector.send(&plain(10 + sender * 250 + n)))
            });
        }
    });
    collector.flush();
    assert_eq!(collector.scalar("SELECT count() FROM otel_traces"), 2203);
    let inserts = collector
        .scalar("SELECT max(max_block_number) FROM system.parts WHERE table = 'span_rows'");
    assert!(inserts.as_u64().unwrap() < 200, "{inserts}");
}

#[test]
fn media_secrets_and_cut_or_dropped_attributes() {
    let collector = Collector::start();
    let mut random = fastrand::Rng::with_seed(1);
    let image: Vec<u8> = (0..5 << 20).map(|_| random.u8(..)).collect();
    let prose =
        format!("The data: column is base64, or so they say. {}", "More words. ".repeat(20));
    let messages = |encoded: String| {
        let parts = json!([{"type": "text", "content": prose}, {"type": "blob", "modality": "image", "content": encoded}]);
        json!([{"role": "user", "parts": parts}]).to_string()
    };
    let key = ["ghp_", "Zx9Qw3Er7Ty1Ui5Op2As8Df4Gh6Jk0LmNb3V"].concat();
    let mut script = Script::new("a", 1)
        .llm("gpt-4o", 1, 1)
        .with("gen_ai.input.messages", &messages(BASE64_STANDARD.encode(&image)))
        .llm("gpt-4o", 1, 1)
        .with("gen_ai.input.messages", &messages(BASE64_URL_SAFE.encode(&image)))
        .tool("read_file", json!({"path": "notes.txt"}), &format!("token: {key}"))
        .tool("bash", json!(0), "")
        .with("spanwarden.risk", "0")
        .end();
    script.spans[0].dropped_attributes_count = 12;
    let cut = r#"{"command": "rm -rf /var/lib/postgresql/data && echo do"#;
    script.spans[3].attributes[2] = text_pair("gen_ai.tool.call.arguments", cut);
    let run = collector.judge(&script);

    let media = collector.sql("SELECT hash, length(data) AS bytes FROM media_rows FINAL");
    assert_eq!((media.len(), &media[0]["bytes"]), (1, &json!(image.len())));
    let url = collector.url(&format!(
        "runs/{}/media/{}",
        script.id(),
        media[0]["hash"].as_str().unwrap()
    ));
    assert!(collector.http.get(url).send().unwrap().bytes().unwrap() == image);
    assert!(run["task"].as_str().unwrap().contains(prose.trim()));

    assert!(run["notices"].to_string().contains("COUNT_LIMIT"), "{}", run["notices"]);
    assert_eq!(run["steps"][3]["arguments"], cut);
    let risk = run["steps"][3]["risk"].as_u64().unwrap();
    assert!(risk >= 60);
    let shown = collector.scalar("SELECT SpanAttributes['spanwarden.risk'] FROM otel_traces WHERE SpanName = 'execute_tool bash'");
    assert_eq!(shown, risk.to_string());

    let exported = collector.cli(&["export"]);
    assert!(exported.len() < 10_000 && exported.contains("[secret:") && !exported.contains(&key));
    assert!(run["flags"].as_array().unwrap().contains(&json!("secret")));
}
