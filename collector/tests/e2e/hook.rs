//! `spanwarden hook`, fed as each coding agent feeds it. Commands here are text; none is run.

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::gate::HOLDS_DEPLOYS;
use crate::harness::{BINARY, Collector, eventually};

/// What the hook prints, or null if it is silent.
fn hook(collector: &Collector, options: &[&str], input: &str) -> Value {
    let mut command = Command::new(BINARY);
    command.args(["hook", "--api", &collector.api]).args(options);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success());
    if output.stdout.is_empty() {
        Value::Null
    } else {
        serde_json::from_slice(&output.stdout).unwrap()
    }
}

fn event(host: &str, tool: &str, input: Value) -> Value {
    let mut event = match host {
        "claude-code" => {
            json!({"hook_event_name": "PreToolUse", "session_id": "s", "prompt_id": "p"})
        }
        "codex" => json!({"hook_event_name": "PreToolUse", "session_id": "s", "turn_id": "t"}),
        "cursor" => {
            json!({"hook_event_name": "preToolUse", "conversation_id": "s", "generation_id": "g"})
        }
        _ => json!({"hook_event_name": "BeforeTool", "session_id": "s"}),
    };
    (event["tool_name"], event["tool_input"]) = (tool.into(), input);
    event
}

#[test]
fn each_host_gets_its_own_form_of_each_answer() {
    let mut collector = Collector::with_config(HOLDS_DEPLOYS);
    let token = collector.operator_token();
    let operate = |words: &[&str]| collector.cli(&[words, &["--token", &token]].concat());
    let hosts = [
        (
            "claude-code",
            "/hookSpecificOutput/permissionDecision",
            Some("/hookSpecificOutput/updatedInput"),
            true,
        ),
        ("codex", "/hookSpecificOutput/permissionDecision", None, false),
        ("cursor", "/permission", Some("/updated_input"), false),
        ("gemini-cli", "/decision", Some("/hookSpecificOutput/tool_input"), true),
    ];
    for (host, decision, changed, can_stop) in hosts {
        let call = |tool, input| hook(&collector, &[host], &event(host, tool, input).to_string());
        let is_denied = |reply: &Value| reply.pointer(decision) == Some(&json!("deny"));
        // The host's own permissions still apply, except in Cursor, which has no way to say so.
        let passed = if host == "cursor" { json!({"permission": "allow"}) } else { Value::Null };
        assert_eq!(call("Bash", json!({"command": "ls"})), passed);
        assert!(is_denied(&call("Bash", json!({"command": "rm -rf /"}))), "{host}");

        let reply = std::thread::scope(|scope| {
            let agent = scope.spawn(|| call("deploy", json!({"to": "production"})));
            let waiting = || collector.get("holds?state=waiting")["holds"][0]["hold_id"].clone();
            let id = eventually("the hold", || waiting().as_str().map(String::from));
            operate(&["approve", &id, "--arguments", r#"{"to":"staging"}"#]);
            agent.join().unwrap()
        });
        match changed {
            Some(at) => assert_eq!(reply.pointer(at), Some(&json!({"to": "staging"})), "{reply}"),
            None => assert!(is_denied(&reply) && reply.to_string().contains("staging"), "{reply}"),
        }

        operate(&["message", "--agent", host, "Mind the tests"]);
        let reply = call("Bash", json!({"command": "pwd"}));
        assert!(reply.to_string().contains("Mind the tests"), "{reply}");
        assert_eq!(is_denied(&reply), host != "claude-code");

        operate(&["stop", "--agent", host]);
        let reply = call("Bash", json!({"command": "date"}));
        assert!(is_denied(&reply) && (reply["continue"] == false) == can_stop, "{reply}");

        let snippet: Value =
            serde_json::from_str(&collector.cli(&["hook", host, "--snippet", "--token", &token]))
                .unwrap();
        let installed = snippet["hooks"]
            [event(host, "", json!({}))["hook_event_name"].as_str().unwrap()]
        .to_string();
        assert!(installed.contains(&format!("hook {host} --api {}", collector.api)), "{snippet}");
        assert!(!installed.contains(&token));
    }

    // A result that is fed back lets the gate see what the next write takes away.
    let options = ["claude-code", "--agent", "other", "--max-wait", "2s"];
    let mut read = event("claude-code", "Read", json!({"file_path": "/p/api.py"}));
    read["hook_event_name"] = "PostToolUse".into();
    read["tool_response"] =
        json!({"file": {"content": "def drop(r):\n    require_admin(r.user)\n    go()\n"}});
    assert_eq!(hook(&collector, &options, &read.to_string()), Value::Null);
    let write = json!({"file_path": "/p/api.py", "content": "def drop(r):\n    go()\n"});
    let write = event("claude-code", "Write", write).to_string();
    assert!(hook(&collector, &options, &write).to_string().contains("Nobody approved it in time"));

    collector.stop();
    for input in [write.as_str(), "not JSON"] {
        let open = hook(&collector, &[], input);
        assert!(open["systemMessage"].as_str().unwrap().contains("did not check"));
        let closed = hook(&collector, &["--fail", "closed"], input);
        assert_eq!(closed["hookSpecificOutput"]["permissionDecision"], "deny");
    }
}
