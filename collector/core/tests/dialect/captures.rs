//! What real instrumentations sent, against what their agents really did.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use opentelemetry_proto::tonic::logs::v1::LogsData;
use opentelemetry_proto::tonic::trace::v1::TracesData;
use prost::Message;
use serde_json::{Value as Json, json};
use spanwarden_core::dialect::is_derived;
use spanwarden_core::model::{Run, StepKind};
use spanwarden_core::otlp::Origin;

use crate::intake::{Item, Sent, read_all};

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

fn captures() -> Vec<PathBuf> {
    let stacks = entries(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/captures"));
    let captures: Vec<_> =
        stacks.iter().filter(|it| it.is_dir()).flat_map(|it| entries(it)).collect();
    assert!(captures.len() >= 64);
    captures
}

fn load(capture: &Path) -> Vec<Sent> {
    let mut sent = Vec::new();
    let origin = |resource, scope| Arc::new(Origin { resource, scope, ..Origin::default() });
    for path in entries(capture) {
        let body = fs::read(&path).unwrap();
        let (traces, logs) =
            match path.file_name().unwrap().to_str().unwrap().split_once('.').unwrap().1 {
                "traces.binpb" => (TracesData::decode(&*body).unwrap(), LogsData::default()),
                "traces.json" => (serde_json::from_slice(&body).unwrap(), LogsData::default()),
                "logs.binpb" => (TracesData::default(), LogsData::decode(&*body).unwrap()),
                _ => continue,
            };
        for resource in traces.resource_spans {
            for scope in resource.scope_spans {
                let origin = origin(resource.resource.clone(), scope.scope);
                sent.extend(scope.spans.into_iter().map(|it| (Item::Span(it), origin.clone())));
            }
        }
        for resource in logs.resource_logs {
            for scope in resource.scope_logs {
                let origin = origin(resource.resource.clone(), scope.scope);
                sent.extend(
                    scope.log_records.into_iter().map(|it| (Item::Log(it), origin.clone())),
                );
            }
        }
    }
    sent
}

fn expected(capture: &Path) -> Json {
    serde_json::from_slice(&fs::read(capture.join("expected.json")).unwrap()).unwrap()
}

fn faults(run: &Run, want: &Json) -> Vec<String> {
    // A wrong total that the stack reports can be put right.
    let absent = |key: &str| {
        want["not_on_the_wire"].as_array().unwrap().contains(&key.into())
            && want["reported_instead"][key].is_null()
    };
    let mut faults = Vec::new();
    let mut check = |key: &str, got: Json, wanted: &Json| {
        if !absent(key) && got != *wanted {
            faults.push(format!("{key} is {got}, not {wanted}"));
        }
    };
    let summary = json!(run.summary);
    for key in
        ["llm_calls", "input_tokens", "cached_input_tokens", "output_tokens", "reasoning_tokens"]
    {
        check(key, summary[key].clone(), &want[key]);
    }
    if !want["conversation_id"].is_null() {
        check("conversation_id", summary["conversation_id"].clone(), &want["conversation_id"]);
    }
    check("final_answer", json!(run.answer.as_deref().map(str::trim_end)), &want["final_answer"]);
    check("outcome", summary["outcome"].clone(), &json!("success"));
    check("notices", json!(run.notices), &json!([]));
    check("unassessed", summary["unassessed_steps"].clone(), &json!(0));
    let stack = want["stack"].as_str().unwrap();
    let is_bare_client = stack.starts_with("otel-openai-v2") || stack == "codex-cli";
    let agent = if is_bare_client { &run.summary.service } else { "repo_agent" };
    check("agent", summary["agent"].clone(), &json!(agent));
    check("has a task", json!(run.task.is_some()), &json!(true));
    if want["scenario"] == "failure" {
        check("task", json!(run.task), &json!("Refund order 1042."));
    }
    let unexported = ["codex-cli", "otel-openai-agents-v2"].contains(&stack);
    check("has a system prompt", json!(run.system_prompt.is_some() || unexported), &json!(true));
    let is_extra = |kind| !matches!(kind, StepKind::Llm | StepKind::Tool);
    let extras =
        run.steps.iter().filter(|step| is_extra(step.kind) || !step.user_messages.is_empty());
    check("other steps and user messages", json!(extras.collect::<Vec<_>>()), &json!([]));

    let calls = run.steps.iter().filter(|step| step.kind == StepKind::Llm);
    let thoughts = calls.map(|step| json!(step.reasoning.as_ref().or(step.result.as_ref())));
    check("reasoning", thoughts.collect(), &want["reasoning"]);
    let tools: Vec<_> = run.steps.iter().filter(|step| step.is_tool()).collect();
    let wanted = want["tool_calls"].as_array().unwrap();
    check("tool count", json!(tools.len()), &json!(wanted.len()));
    for (at, (step, call)) in tools.iter().zip(wanted).enumerate() {
        check("name", json!(step.name), &call["name"]);
        check("arguments", json!(step.arguments), &call["arguments"]);
        check("tool_calls.raised", json!(step.error), &call["raised"]);
        check("tool_calls.raised", json!(step.error_message.is_some()), &call["raised"]);
        check("reasoning", json!(step.reasoning), &want["reasoning"][at]);
        if call["raised"] == false {
            check("result", json!(step.result), &call["result"]);
        }
    }
    faults
}

#[test]
fn every_capture_is_read_exactly() {
    let mut report = Vec::new();
    for capture in captures() {
        let want = expected(&capture);
        let runs = read_all(&load(&capture), true);
        let traced: Vec<_> = runs.values().filter(|run| !is_derived(run)).collect();
        let ids: Json = traced.iter().map(|run| json!(run.summary.trace_id)).collect();
        assert_eq!(ids, want["trace_ids"], "{capture:?}");
        for run in runs.values() {
            assert_eq!(run.summary.conversation_id, traced[0].summary.conversation_id);
            assert!(run.summary.cost_usd.is_some_and(|cost| cost > 0.0), "{capture:?}");
        }
        let faults = faults(traced[0], &want).into_iter();
        report
            .extend(faults.map(|fault| format!("{}/{}: {fault}", want["stack"], want["scenario"])));
    }
    assert!(report.is_empty(), "{}", report.join("\n"));
}

#[test]
fn order_never_changes_a_run_nor_any_part_of_one() {
    let mut random = fastrand::Rng::with_seed(2);
    for capture in captures() {
        let mut sent = load(&capture);
        for (kept_in_ten, closed) in [(10, true), (7, false), (7, true)] {
            sent.retain(|_| random.u8(..10) < kept_in_ten);
            let before = read_all(&sent, closed);
            random.shuffle(&mut sent);
            assert_eq!(read_all(&sent, closed), before, "{capture:?}");
        }
    }
}

#[test]
fn codex_with_tracing_off_gives_the_same_run() {
    for capture in captures().iter().filter(|path| path.parent().unwrap().ends_with("codex-cli")) {
        let logs = load(capture).into_iter().filter_map(|(item, origin)| {
            let Item::Log(mut log) = item else { return None };
            (log.trace_id, log.span_id) = (Vec::new(), Vec::new());
            Some((Item::Log(log), origin))
        });
        let runs: Vec<_> = read_all(&logs.collect::<Vec<_>>(), true).into_values().collect();
        assert!(runs.len() == 1 && is_derived(&runs[0]));
        assert_eq!(faults(&runs[0], &expected(capture)), [""; 0]);
    }
}
