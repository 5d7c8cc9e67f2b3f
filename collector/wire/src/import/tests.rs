use std::fs;

use opentelemetry_proto::tonic::trace::v1::TracesData;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use prost::Message;
use serde_json::json;
use spanwarden_core::otlp::{Span, find_str};

use super::*;

const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/imports");
/// Ten minutes after the samples begin.
const SOON: Time = Time(1_772_358_000_000_000_000);

fn sample(name: &str) -> String {
    fs::read_to_string(Path::new(SAMPLES).join(name)).unwrap()
}

/// The spans and the faults of a file that holds this.
fn read(text: &str, now: Time) -> (Vec<Span>, Vec<String>) {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();
    let (mut requests, mut faults) = (Vec::new(), Vec::new());
    for found in Reader::open(file.path(), None, now).unwrap() {
        match found {
            Found::Request(saved) => requests.push(saved),
            Found::Session(session) => requests.extend(Turn::requests(&session.turns)),
            Found::Fault(error) => faults.push(format!("{error:#}")),
        }
    }
    let traces = requests.into_iter().filter(|saved| saved.signal == Signal::Traces);
    let groups = traces.flat_map(|it| TracesData::decode(it.protobuf).unwrap().resource_spans);
    (groups.flat_map(|it| it.scope_spans).flat_map(|it| it.spans).collect(), faults)
}

fn samples() -> Vec<String> {
    let files = walkdir::WalkDir::new(SAMPLES).sort_by_file_name().into_iter().flatten();
    files.filter_map(|file| fs::read_to_string(file.path()).ok()).collect()
}

#[test]
fn line_ends_marks_and_colour_change_nothing() {
    for text in samples() {
        let expected = read(&text, SOON);
        assert!(!expected.0.is_empty() && expected.1.is_empty(), "{:?} in {text}", expected.1);
        for variant in [
            format!("\u{feff}{}", text.replace('\n', "\r\n")),
            text.replace('\n', "\r"),
            format!("\n\n{}", text.replace('\n', "\n\n").trim_end()),
            format!("\x1b[32m$ run\x1b[0m\n{}", text.replace('{', "\x1b[1m{\x1b[0m")),
        ] {
            assert!(read(&variant, SOON) == expected, "{variant}");
        }
    }
}

#[test]
fn a_broken_line_is_named_and_costs_only_itself() {
    let whole = sample("traces/tempo.json");
    for cut in [12, 13, 30, 700] {
        let (spans, faults) = read(&format!("{whole}{}\n{whole}{whole}", &whole[..cut]), SOON);
        // After an opening bracket, the next line may well be its first member.
        assert!(spans.len() == 9 || cut < 14 && spans.len() == 6, "{cut}: {}", spans.len());
        assert!(faults.len() == 1 && faults[0].contains("not valid JSON"), "{faults:?}");
    }
    let no_time = sample("traces/jaeger.json").replace("\"startTime\"", "\"began\"");
    assert_eq!(
        read(&format!("\n{no_time}"), SOON).1,
        ["line 2: Jaeger: startTime: expected microseconds"]
    );
}

#[test]
fn a_session_that_grows_never_changes_a_span_that_it_gave() {
    for name in ["claude-code/s-claude.jsonl", "codex/rollout.jsonl", "codex/rollout-early.jsonl"] {
        let text = sample(&format!("sessions/{name}"));
        let (all, _) = read(&text, SOON);
        let mut counts = Vec::new();
        for end in (0..text.len()).step_by(53).chain([text.len()]).skip(4) {
            let last =
                text[..end].rsplit("\"timestamp\":\"").find_map(|it| it.get(..24)?.parse().ok());
            let (spans, faults) = read(&text[..end], last.unwrap());
            assert!(
                faults.is_empty() && spans.iter().all(|span| all.contains(span)),
                "{name} to {end}"
            );
            counts.push(spans.len());
        }
        assert!(counts.is_sorted() && counts[0] == 0 && counts.last() > Some(&0), "{counts:?}");
    }
}

#[test]
fn a_turn_that_was_abandoned_comes_after_a_day() {
    let text = sample("sessions/codex/rollout.jsonl");
    let abandoned = text.trim_end().rsplit_once('\n').unwrap().0;
    let incomplete = |now| {
        let (spans, _) = read(abandoned, now);
        spans
            .iter()
            .filter(|span| find_str(&span.attributes, "spanwarden.outcome").is_some())
            .count()
    };
    let hours = |count| SOON.plus(std::time::Duration::from_hours(count));
    assert_eq!([incomplete(hours(23)), incomplete(hours(24))], [0, 1]);
}

#[test]
fn what_node_prints_becomes_json() {
    let printed = r#"{
  quoted: [ `it's "x"`, "it's", 'a \'b\' `c` "d" \x1B \\x \ud83d' ],
  'gen_ai.prompt': 'one\n' +
    'two'... 5 more characters,
  numbers: [ 1, -2.5, 1e+21, NaN, ... 2 more items ],
  deep: { list: [Array], map: [Object], none: undefined, null: true },
  bare: [Object: null prototype] { a: [] },
  state: TraceState { _internalState: Map(1) { 'k' => 'v' } }
}"#;
    let json: Json = spanwarden_core::json::from_str(&inspect::to_json(printed).unwrap()).unwrap();
    let expected = json!({
        "quoted": ["it's \"x\"", "it's", "a 'b' `c` \"d\" \x1b \\x \u{fffd}"],
        "gen_ai.prompt": "one\ntwo... 5 more characters",
        "numbers": [1, -2.5, 1e21, "NaN", "... 2 more items"],
        "deep": {"list": "[Array]", "map": "[Object]", "none": null, "null": true},
        "bare": {"a": []},
        "state": {"_internalState": {"k": "v"}},
    });
    assert_eq!(json, expected);
}

#[test]
fn what_python_prints_for_no_number_is_kept_as_text() {
    let text = sample("traces/python-console.txt")
        .replace(": 120", ": NaN")
        .replace(": 8,", ": -Infinity,");
    let (spans, _) = read(&text, SOON);
    let counts = ["input", "output"].map(|it| format!("gen_ai.usage.{it}_tokens"));
    assert_eq!(
        counts.map(|key| find_str(&spans[0].attributes, &key)),
        [Some("NaN"), Some("-Infinity")]
    );
}

#[test]
fn zipkin_events_of_each_exporter_and_shared_ids() {
    let values =
        [r#"e|{"k":"v"}|0"#, r#"{"e": {"k": "v"}}"#, r#""e":{"k":"v"}"#, r#"e: {"k":"v"}"#];
    let annotations = values.map(|value| json!({"timestamp": 1, "value": value}));
    let half = |shared| json!({"traceId": "a", "id": "b", "timestamp": 1, "duration": 1, "shared": shared, "annotations": annotations});
    let (spans, _) = read(&json!([[half(false), half(true)]]).to_string(), SOON);
    assert!(
        spans[0]
            .events
            .iter()
            .all(|it| it.name == "e" && find_str(&it.attributes, "k") == Some("v"))
    );
    assert_eq!((spans[0].events.len(), &spans[0].trace_id[..]), (4, &10_u128.to_be_bytes()[..]));
    assert!(spans[1].parent_span_id == spans[0].span_id && spans[1].span_id != spans[0].span_id);
}

#[test]
fn no_damage_to_a_file_is_a_crash() {
    let samples = samples();
    let parts =
        ["", "{", "}", "[", "]", "\"", "'", "\\", "\n", ":", ",", "é", " +", "-1", "null", "1e99"];
    let edits = prop::collection::vec(
        (0..9000_usize, 0..30_usize, prop::sample::select(parts.to_vec())),
        1..4,
    );
    let config = ProptestConfig { cases: 600, rng_seed: RngSeed::Fixed(1), ..Default::default() };
    proptest!(config, |(mut text in prop::sample::select(samples), edits in edits)| {
        for (at, length, part) in edits {
            let start = text.floor_char_boundary(at % text.len());
            text.replace_range(start..text.ceil_char_boundary(start + length), part);
        }
        let (spans, _) = read(&text, SOON);
        prop_assert!(spans.len() <= 20);
    });
}
