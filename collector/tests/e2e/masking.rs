//! Wherever a secret stands in a request, it is neither stored nor forwarded.

use std::sync::Arc;

use axum::body::Bytes;
use axum::http::HeaderMap;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::harness::{Collector, eventually};
use crate::traffic::Script;

const PASSWORD: &str = "Plum7harbour";
const GO_TEST: &str = "--- PASS: TestParse/empty_input (0.00s)\n--- PASS: TestV2/case_12 (0.01s)";

/// A backend that keeps the bytes which it is sent. Another collector would mask them itself.
fn backend(runtime: &tokio::runtime::Runtime) -> (String, Arc<Mutex<String>>) {
    let received = Arc::new(Mutex::new(String::new()));
    let kept = received.clone();
    let router = axum::Router::new().fallback(async move |headers: HeaderMap, body: Bytes| {
        let mut plain = body.to_vec();
        if headers.contains_key("content-encoding") {
            plain.clear();
            std::io::copy(&mut flate2::read::GzDecoder::new(&body[..]), &mut plain).unwrap();
        }
        kept.lock().push_str(&String::from_utf8_lossy(&plain));
    });
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    runtime.spawn(axum::serve(listener, router).into_future());
    (url, received)
}

fn text(text: &str) -> Value {
    json!({"stringValue": text})
}

#[test]
fn no_part_of_a_request_carries_a_secret_into_storage_or_on_to_a_backend() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let (url, forwarded) = backend(&runtime);
    let collector = Collector::with_config(&format!(
        "forward: {{url: '{url}', signals: [traces, logs, metrics]}}"
    ));
    let token = ["ghp_", "Zx9Qw3Er7Ty1Ui5Op2As8Df4Gh6Jk0LmNb3V"].concat();

    let jq =
        format!("\x1b[34;1m\"password\"\x1b[0m\x1b[1;39m: \x1b[0m\x1b[0;32m\"{PASSWORD}\"\x1b[0m");
    let script = Script::new("a", 1)
        .tool("bash", json!({"command": "gh auth status"}), &format!("\x1b[32m{token}\x1b[0m"))
        .tool("bash", json!({"command": "jq -C . db.json"}), &jq)
        .tool("exec", json!({"argv": ["deploy", "--password", PASSWORD]}), "done")
        .tool("exec", json!({"argv": ["mysql", format!("-p{PASSWORD}")]}), "done")
        .tool("read", json!({"path": "n"}), &format!("machine host login ada password {PASSWORD}"))
        .tool("browser_type", json!({"element": "Password field", "text": PASSWORD}), "typed")
        .tool("bash", json!({"command": "go test -v ./..."}), GO_TEST);
    collector.send(&script.clone().end());

    let words = ["deploy", "--password", PASSWORD].map(text);
    let typed = [("selector", "#password"), ("value", PASSWORD)];
    let typed = typed.map(|(key, value)| json!({"key": key, "value": text(value)}));
    let attributes = json!([
        {"key": "process.command_args", "value": {"arrayValue": {"values": words}}},
        {"key": "typed", "value": {"kvlistValue": {"values": typed}}},
        {"key": format!("cache.{token}"), "value": {"boolValue": true}},
    ]);
    let ids = || (format!("{:032x}", 2), format!("{:016x}", 2));
    let state = format!("vendor={token}");
    let span = json!({
        "traceId": ids().0, "spanId": ids().1, "name": token, "traceState": state,
        "attributes": attributes, "status": {"message": token},
        "events": [{"name": token, "attributes": attributes}],
        "links": [{"traceId": ids().0, "spanId": ids().1, "traceState": state, "attributes": attributes}],
    });
    let log = json!({"eventName": token, "severityText": token, "body": attributes[0]["value"], "attributes": attributes});
    let point = json!({"asInt": 1, "attributes": attributes, "exemplars": [{"filteredAttributes": attributes}]});
    let metric = json!({"name": token, "description": token, "unit": token, "metadata": attributes, "gauge": {"dataPoints": [point]}});
    for (signal, word, list, item) in [
        ("traces", "Spans", "spans", span),
        ("logs", "Logs", "logRecords", log),
        ("metrics", "Metrics", "metrics", metric),
    ] {
        let scope = json!({"name": token, "version": format!("{signal} {token}"), "attributes": attributes});
        let schema = format!("https://ada:{PASSWORD}@host/schema");
        let body = json!({format!("resource{word}"): [{
            "resource": {"attributes": attributes, "entityRefs": [{"type": token, "idKeys": [token]}]},
            "schemaUrl": schema,
            format!("scope{word}"): [{"scope": scope, "schemaUrl": schema, list: [item]}],
        }]});
        let response = collector.export_as(signal, "application/json").body(body.to_string());
        assert_eq!(response.send().unwrap().status(), 200);
    }
    collector.flush();

    let parts = ["traces [secret:", "logs [secret:", "metrics [secret:", "TestV2/case_12"];
    let is_whole = |text: &String| parts.iter().all(|part| text.contains(part));
    let forwarded =
        eventually("all to be forwarded", || Some(forwarded.lock().clone()).filter(is_whole));
    let tables = ["span_rows", "log_rows", "metric_rows", "content_rows", "runs"];
    let rows =
        tables.map(|table| collector.as_writer(&format!("SELECT * FROM {table} FORMAT TSVRaw")));
    for copy in [forwarded, rows.concat(), collector.cli(&["export"])] {
        assert!(is_whole(&copy) && !copy.contains(&token) && !copy.contains(PASSWORD), "{copy}");
    }
    let run = collector.get(&format!("runs/{}", script.id()));
    assert_eq!(run["steps"][6]["result"], GO_TEST);
    assert_eq!(run["steps"][2]["arguments"]["argv"][2], run["steps"][5]["arguments"]["text"]);
}
