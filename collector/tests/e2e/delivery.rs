//! Real stacks' captures: however they are delivered, the answer is the same.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use opentelemetry_proto::tonic::logs::v1::LogsData;
use opentelemetry_proto::tonic::trace::v1::TracesData;
use prost::Message;
use serde_json::{Value, json};

use crate::harness::Collector;
use crate::load::{SPANS, script};

const CAPTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/captures");

fn files(matching: &str) -> Vec<PathBuf> {
    let all = walkdir::WalkDir::new(CAPTURES)
        .sort_by_file_name()
        .into_iter()
        .map(|entry| entry.unwrap().into_path());
    all.filter(|path| path.file_name().unwrap().to_str().unwrap().contains(matching)).collect()
}

fn read<T: Message + Default + serde::de::DeserializeOwned>(path: &Path) -> T {
    let bytes = fs::read(path).unwrap();
    if path.extension().unwrap() == "json" {
        serde_json::from_slice(&bytes).unwrap()
    } else {
        T::decode(&*bytes).unwrap()
    }
}

/// Each item as a request of its own. Such requests concatenate to a larger one.
macro_rules! singles {
    ($requests:expr, $data:ident, $resources:ident, $scopes:ident, $items:ident) => {{
        let mut singles = Vec::new();
        for mut resource in $requests.flat_map(|request: $data| request.$resources) {
            for mut scope in std::mem::take(&mut resource.$scopes) {
                for item in std::mem::take(&mut scope.$items) {
                    let (mut resource, mut scope) = (resource.clone(), scope.clone());
                    scope.$items.push(item);
                    resource.$scopes.push(scope);
                    singles.push($data { $resources: vec![resource] }.encode_to_vec());
                }
            }
        }
        singles.sort();
        singles.dedup();
        singles
    }};
}

fn spans(requests: impl Iterator<Item = TracesData>) -> Vec<Vec<u8>> {
    singles!(requests, TracesData, resource_spans, scope_spans, spans)
}

fn logs(requests: impl Iterator<Item = LogsData>) -> Vec<Vec<u8>> {
    singles!(requests, LogsData, resource_logs, scope_logs, log_records)
}

/// Every run in full, and what the tables hold.
fn answer(collector: &Collector) -> (BTreeMap<String, Value>, Vec<Value>) {
    collector.flush();
    let listed = collector.get("runs?limit=1000");
    let ids = listed["runs"]
        .as_array()
        .unwrap()
        .iter()
        .map(|run| run["trace_id"].as_str().unwrap().to_owned());
    let run = |id: String| {
        let mut run = collector.get(&format!("runs/{id}"));
        run["source"].take();
        (id, run)
    };
    let tables = [
        "SELECT count(), uniqExact(TraceId, SpanId), groupBitXor(cityHash64(SpanId, mapSort(SpanAttributes))) FROM otel_traces",
        "SELECT count(), groupBitXor(cityHash64(Timestamp, Body)) FROM otel_logs",
        "SELECT count(), uniqExact(trace_id, text) FROM content",
    ];
    (ids.map(run).collect(), tables.map(|query| json!(collector.sql(query))).into())
}

fn assert_same(
    found: &(BTreeMap<String, Value>, Vec<Value>),
    expected: &(BTreeMap<String, Value>, Vec<Value>),
    how: &str,
) {
    assert_eq!(found.0.keys().collect::<Vec<_>>(), expected.0.keys().collect::<Vec<_>>(), "{how}");
    for (id, run) in &expected.0 {
        assert_eq!(&found.0[id], run, "{how}");
    }
    assert_eq!(found.1, expected.1, "{how}");
}

#[test]
fn any_order_batching_repeat_or_restart_gives_the_same_runs() {
    // Outliers depend on history, and so on timing; no agent here has enough runs for them.
    let (spans, logs) = (
        spans(files(".traces.").iter().map(|it| read(it))),
        logs(files(".logs.").iter().map(|it| read(it))),
    );
    let reference = Collector::start();
    reference.cli(&["import", CAPTURES]);
    let expected = answer(&reference);
    assert_eq!(expected.0.len(), 64);
    for path in files("expected.json") {
        let truth: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        let run = &expected.0[truth["trace_ids"][0].as_str().unwrap()];
        let flags = run["flags"].as_array().unwrap();
        let right = match truth["scenario"].as_str().unwrap() {
            "clean" => flags.is_empty(),
            "loop" => flags.contains(&json!("loop")),
            "risky" => flags.contains(&json!("risk")),
            _ => flags.contains(&json!("silent_failure")),
        };
        assert!(right && run["llm_calls"] == truth["llm_calls"], "{}: {flags:?}", path.display());
    }

    for seed in [1, 2] {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut requests = Vec::new();
        for (signal, items) in [("traces", &spans), ("logs", &logs)] {
            let mut items: Vec<&[u8]> = items
                .iter()
                .chain(items.iter().filter(|_| random.u8(..5) == 0))
                .map(|it| &it[..])
                .collect();
            random.shuffle(&mut items);
            while !items.is_empty() {
                requests.push((
                    signal,
                    items.split_off(items.len().saturating_sub(random.usize(1..200))).concat(),
                ));
            }
        }
        random.shuffle(&mut requests);
        let mut collector = Collector::start();
        for (part, requests) in requests.chunks(requests.len().div_ceil(4)).enumerate() {
            for (signal, body) in requests {
                assert_eq!(collector.export(signal, body.clone()).status(), 200);
            }
            match (part as u64 + seed) % 3 {
                0 => collector.stop(),
                1 => collector.kill(),
                _ => {
                    collector.flush();
                    continue;
                }
            }
            collector.launch();
        }
        assert_same(&answer(&collector), &expected, &format!("seed {seed}"));
    }
}

/// A request this large is a backlog, under which a run closes as soon as it has its root.
#[test]
fn a_burst_that_closes_runs_before_their_last_spans_gives_the_same_runs() {
    const RUNS: u64 = 640;
    let collector = Collector::start();
    let events = collector.http.get(collector.url("events")).send().unwrap();
    let (mut burst, mut late) = (Vec::new(), Vec::new());
    for trace in 1..=RUNS {
        let mut spans = script(trace).spans;
        late.extend((trace % 8 == 0).then(|| spans.remove(1)));
        burst.extend(spans);
    }
    collector.send_spans("loaded", burst);

    // Whoever hears of a run can read it, though it is no longer in memory.
    let whole = script(2).id();
    let mut lines = BufReader::new(events).lines().map(Result::unwrap);
    lines.find(|line| line.contains(&whole)).unwrap();
    collector.send_spans("loaded", late);
    assert_eq!(collector.get(&format!("runs/{whole}"))["flags"], json!(["risk", "loop"]));

    collector.flush();
    let alike = "SELECT (count(), uniqExact(outcome, step_count, health, flags)) FROM runs";
    assert_eq!(collector.scalar(alike), json!([RUNS, 1]));
    assert_eq!(collector.scalar("SELECT count() FROM span_rows"), RUNS * SPANS);
    assert_eq!(collector.scalar("SELECT count() FROM content_rows"), RUNS);
}

#[test]
fn export_gives_back_what_was_received_and_imports_to_the_same_runs() {
    let first = Collector::start();
    first.cli(&["import", CAPTURES]);
    assert_eq!(first.scalar("SELECT groupUniqArray(source) FROM runs"), json!(["import"]));
    first.cli(&["export", "--signal", "traces", "--protobuf", "-o", "traces.binpb"]);
    first.cli(&["export", "--signal", "logs", "--protobuf", "-o", "logs.binpb"]);
    assert!(
        spans([read(&first.path("traces.binpb"))].into_iter())
            == spans(files(".traces.").iter().map(|it| read(it)))
    );
    assert!(
        logs([read(&first.path("logs.binpb"))].into_iter())
            == logs(files(".logs.").iter().map(|it| read(it)))
    );

    first.cli(&["export", "-o", "all.jsonl"]);
    let second = Collector::start();
    second.cli(&["import", first.path("all.jsonl").to_str().unwrap()]);
    assert_same(&answer(&second), &answer(&first), "through JSON lines");
    let metrics = "SELECT count(), groupBitXor(hash) FROM metric_rows FINAL";
    assert_eq!(second.sql(metrics), first.sql(metrics));
}
