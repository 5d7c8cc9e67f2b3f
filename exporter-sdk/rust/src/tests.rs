//! Against a scripted API, for answers and faults that the real collector gives only rarely.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::body::Bytes;
use axum::http::{StatusCode, Uri};
use axum::routing::{get, post};
use opentelemetry_sdk::trace::SdkTracerProvider;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::Notify;

use crate::{Answer, Builder, Error, Fail, Phase, Scope, Spanwarden};

type Requests = Arc<Mutex<Vec<(String, Value)>>>;

/// Serves each answer once, in order.
async fn serve(answers: impl Into<VecDeque<(u16, Value)>>) -> (String, Requests) {
    let answers = Arc::new(Mutex::new(answers.into()));
    let requests = Requests::default();
    let seen = requests.clone();
    let app = axum::Router::new().fallback(move |uri: Uri, body: Bytes| async move {
        if uri.path().starts_with("/v1/") {
            return (StatusCode::OK, String::new());
        }
        seen.lock().push((uri.to_string(), serde_json::from_slice(&body).unwrap_or_default()));
        if uri.path() == "/api/v1/gate/results" {
            return (StatusCode::OK, "{}".to_owned());
        }
        let (status, answer) = answers.lock().pop_front().unwrap();
        (StatusCode::from_u16(status).unwrap(), answer.to_string())
    });
    (listen(app).await, requests)
}

async fn listen(app: axum::Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async { axum::serve(listener, app).await });
    url
}

fn connect(url: &str, builder: Builder) -> Spanwarden {
    builder.api(url).endpoint(url).join(SdkTracerProvider::builder()).unwrap()
}

/// A fake tool that gives back its branch.
async fn push(scope: &Scope, branch: &str) -> Result<Answer<Value>, Error> {
    let tool = |arguments: Value| async move {
        if arguments["branch"] == "broken" {
            Err("no remote")
        } else {
            Ok(arguments["branch"].clone())
        }
    };
    scope.tool("push").call(json!({"branch": branch}), tool).await
}

fn allow() -> (u16, Value) {
    (200, json!({"decision": "allow"}))
}

fn hold() -> (u16, Value) {
    (200, json!({"decision": "hold", "hold_id": "h1"}))
}

#[tokio::test(flavor = "multi_thread")]
async fn a_hold_waits_out_a_restart_and_can_change_arguments() {
    let changed =
        json!({"decision": "allow", "arguments_changed": true, "arguments": {"branch": "dev"}});
    let (url, requests) = serve([hold(), (503, Value::Null), hold(), (200, changed)]).await;
    let warden = connect(&url, Builder::default());
    let run = warden.run("ops").task("Ship it").conversation_id("c7").start();
    let id = run.id();
    run.reasoning("Tests pass.");
    // Spawned, to prove that a call's future is `Send`.
    let task = tokio::spawn(async move {
        push(&run.sub_agent("sub").task("A model's words").start(), "main").await
    });

    assert_eq!(task.await.unwrap().unwrap().text, "dev");
    let mut question = json!({
        "run_id": id, "agent": "ops", "tool": "push", "arguments": {"branch": "main"},
        "call_id": null, "reasoning": "Tests pass.",
        "conversation_id": "c7", "user_message": "Ship it",
        "host": whoami::hostname().unwrap(), "folder": std::env::current_dir().unwrap(),
    });
    question["span_id"] = requests.lock()[0].1["span_id"].clone();
    assert_eq!(question["span_id"].as_str().map(str::len), Some(16));
    assert_eq!(requests.lock()[0], ("/api/v1/gate".to_owned(), question.clone()));
    assert_eq!(requests.lock()[3].0, "/api/v1/holds/h1?wait=25");
    question["arguments"]["branch"] = "dev".into();
    (question["result"], question["error"]) = ("dev".into(), false.into());
    assert_eq!(requests.lock()[4], ("/api/v1/gate/results".to_owned(), question));
}

#[tokio::test(flavor = "multi_thread")]
async fn words_for_the_model_outlive_a_failed_call_and_a_stop_holds() {
    let (url, _) = serve([
        (200, json!({"decision": "allow", "hint": "Try another way."})),
        (200, json!({"decision": "deny", "hint": "No.", "messages": ["Use dev."]})),
        (200, json!({"decision": "deny", "stop": true})),
    ])
    .await;
    let warden = connect(&url, Builder::default());
    let run = warden.run("ops").start();

    assert!(matches!(push(&run, "broken").await, Err(Error::Tool(_))));
    let denied = push(&run, "main").await.unwrap();
    assert_eq!(denied.value, None);
    assert_eq!(denied.text, "No.\n\nTry another way.\n\nMessage from the operator: Use dev.");
    assert!(matches!(push(&run, "main").await, Err(Error::Stopped(_))));
    assert!(matches!(push(&run, "dev").await, Err(Error::Stopped(_))));
    assert!(matches!(run.step("next", Phase::Action), Err(Error::Stopped(_))));
    assert!(matches!(run.model_call("openai", "gpt-5", &[]), Err(Error::Stopped(_))));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stop_reaches_a_parallel_call_that_was_waiting() {
    for decision in [json!({"decision": "allow"}), json!({"decision": "deny", "stop": true})] {
        let (waiting, released) = (Arc::new(Notify::new()), Arc::new(Notify::new()));
        let signals = (waiting.clone(), released.clone());
        let gate = |body: String| async move {
            let stop = json!({"decision": "deny", "stop": true, "messages": ["Abort."]});
            if body.contains("held") { hold().1 } else { stop }.to_string()
        };
        let wait = move || async move {
            signals.0.notify_one();
            signals.1.notified().await;
            decision.to_string()
        };
        let app = axum::Router::new()
            .route("/api/v1/gate", post(gate))
            .route("/api/v1/holds/h1", get(wait))
            .fallback(|| async {});
        let warden = connect(&listen(app).await, Builder::default());
        let run = warden.run("ops").start();

        let ran = AtomicBool::new(false);
        let held = run.tool("held").call((), |()| async {
            ran.store(true, Ordering::SeqCst);
            Ok::<_, Error>(())
        });
        let (held, other) = tokio::join!(held, async {
            waiting.notified().await;
            let other = push(&run, "main").await;
            released.notify_one();
            other
        });
        assert!(!ran.load(Ordering::SeqCst));
        for error in [held.unwrap_err(), other.unwrap_err()] {
            assert!(
                matches!(&error, Error::Stopped(words) if words.ends_with("Abort.")),
                "{error}"
            );
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn only_an_absent_gate_fails_open() {
    let refusals = [401, 403, 413, 200].map(|status| (status, json!({"error": "no"})));
    let (url, _) = serve([vec![(503, Value::Null); 2], refusals.to_vec()].concat()).await;
    let open = connect(&url, Builder::default().fail(Fail::Open));
    let closed = connect(&url, Builder::default().fail(Fail::Closed));

    assert_eq!(push(&closed.run("ops").start(), "dev").await.unwrap().value, None);
    let run = open.run("ops").start();
    assert_eq!(push(&run, "dev").await.unwrap().value, Some(json!("dev")));
    for refusal in refusals {
        assert!(matches!(push(&run, "dev").await, Err(Error::Gate(_))), "{refusal:?}");
    }
    let too_large = push(&run, &"x".repeat(8 << 20)).await.unwrap_err();
    assert!(too_large.to_string().contains("8 MiB"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_time_out_drops_the_tool() {
    let (url, _) = serve([allow()]).await;
    let warden = connect(&url, Builder::default());
    let run = warden.run("ops").start();
    let slow = run.tool("slow").timeout(Duration::from_millis(10));
    let error = slow.call((), |()| std::future::pending::<Result<(), Error>>()).await.unwrap_err();
    assert_eq!(error.to_string(), "slow timed out after 0.01 s");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_replay_never_runs_the_tool() {
    let cases = [
        (200, json!({"result": "42"}), Ok(json!("42"))),
        (200, json!({"result": "42", "json": true}), Ok(json!(42))),
        (200, json!({"result": "[1]"}), Ok(json!([1]))),
        (200, json!({"result": "[1]", "json": false}), Ok(json!("[1]"))),
        (200, json!({"result": "[not json"}), Ok(json!("[not json"))),
        (200, json!({"result": null, "error": null, "timeout": false}), Ok(Value::Null)),
        (200, json!({"result": null, "error": "no remote"}), Err("_OTHER")),
        (200, json!({"result": null, "timeout": true}), Err("ToolTimeout")),
        (409, json!({"error": "expected read_file"}), Err("ReplayDiverged")),
        (500, Value::Null, Err("ReplayError")),
        (200, json!({}), Err("ReplayError")),
    ];
    let (url, requests) = serve(cases.clone().map(|(status, answer, _)| (status, answer))).await;
    let mut builder = Builder::default();
    builder.replay = Some(url.clone());
    let warden = connect(&url, builder);
    let run = warden.run("ops").start();

    for (_, answer, expected) in cases {
        let got = push(&run, "main").await;
        assert_eq!(got.map(|got| got.value.unwrap()).map_err(|e| e.kind()), expected, "{answer}");
    }
    let call = ("/tool".to_owned(), json!({"tool": "push", "arguments": {"branch": "main"}}));
    assert!(requests.lock().iter().all(|request| *request == call));
}

#[tokio::test(flavor = "multi_thread")]
async fn experience() {
    let answers = [(200, json!({"text": "Test."})), (503, Value::Null), (401, Value::Null)];
    let (url, requests) = serve(answers).await;
    let warden = connect(&url, Builder::default());
    assert_eq!(warden.experience("ops", "a&b").await.unwrap(), "Test.");
    assert_eq!(requests.lock()[0].0, "/api/v1/experience?agent=ops&task=a%26b");
    assert_eq!(warden.experience("ops", &"€".repeat(9000)).await.unwrap(), "");
    assert!(matches!(warden.experience("ops", "").await, Err(Error::Gate(_))));
}

#[test]
fn a_mistyped_address_is_an_error() {
    let joined = Spanwarden::builder().api("collector:4320").join(SdkTracerProvider::builder());
    assert!(matches!(joined, Err(Error::Setup(_))));
}
