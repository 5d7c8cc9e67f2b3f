//! `spanwarden hook`, fed as each coding agent feeds it. Commands here are text; none is run.

mod connect;

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::gate::HOLDS_DEPLOYS;
use crate::harness::{BINARY, Collector, eventually};

/// What the hook prints, or null if it is silent.
fn hook(collector: &Collector, options: &[&str], input: &str) -> Value {
    let mut command = Command::new(BINARY);
    command.env_clear().env("HOME", collector.path("home"));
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
    let open = hook(&collector, &[], &write);
    assert!(open["systemMessage"].as_str().unwrap().contains("did not check"));
    let closed = hook(&collector, &["--fail", "closed"], &write);
    assert_eq!(closed["hookSpecificOutput"]["permissionDecision"], "deny");
}

#[test]
fn odd_input_is_judged_and_unreadable_input_is_denied() {
    let collector = Collector::start();
    let denial = |input: &str| {
        let reply = hook(&collector, &["--fail", "open"], input);
        assert!(reply["systemMessage"].is_null(), "{reply}");
        reply["hookSpecificOutput"]["permissionDecisionReason"].as_str().map(String::from)
    };
    let call = |command: &str, more: &str| {
        let start = r#"{"hook_event_name": "PreToolUse", "session_id": "s", "tool_name": "Bash""#;
        format!(
            r#"{start}, "prompt_id": 7, "tool_input": {{"command": "{command}", "x": {more}}}}}"#
        )
    };
    assert_eq!(denial(&call(r"echo \ud83d", "0")), None);
    let judged = denial(&call(r"rm -rf / # \ud83d", r#""\udc00""#)).unwrap();
    assert!(!judged.contains("must be checked"), "{judged}");

    let deep = ["[".repeat(200), "]".repeat(200)].concat();
    for input in ["", "not JSON", "[]", "{}", &call("ls", &deep), &call("ls", "1e999")] {
        assert!(denial(input).unwrap().contains("cannot read its input"), "{input}");
    }
    let long = call("ls", &format!("{:?}", "a".repeat(8 << 20)));
    assert!(denial(&long).unwrap().contains("over 8 MiB"));
}

#[test]
fn a_session_is_one_run_for_each_prompt_however_each_ends() {
    let collector = Collector::start();
    let tell = |name: &str, mut fields: Value| {
        (fields["hook_event_name"], fields["session_id"]) = (name.into(), "s".into());
        assert_eq!(hook(&collector, &["gemini-cli"], &fields.to_string()), Value::Null);
    };
    let read = |file: &str, text: &str| {
        let (input, response) = (json!({"file_path": file}), json!({"llmContent": text}));
        json!({"tool_name": "read_file", "tool_input": input, "tool_response": response})
    };
    // Without a prompt there would be no end, so these make no run.
    tell("BeforeTool", read("early", ""));
    tell("AfterTool", read("early", "text"));

    let attached = "Compare @a\n--- Content from referenced files ---\nNot the user's words";
    tell("BeforeAgent", json!({"prompt": attached}));
    tell("BeforeTool", read("a", ""));
    tell("BeforeTool", read("b", ""));
    tell("AfterTool", read("a", "text of a"));
    tell("AfterTool", read("b", "text of b"));
    tell("AfterAgent", json!({"prompt_response": "They differ."}));
    tell("BeforeAgent", json!({"prompt": "Interrupted"}));
    tell("BeforeAgent", json!({"prompt": "Left"}));
    tell("SessionEnd", json!({}));

    collector.flush();
    let runs = collector.get("runs")["runs"].as_array().unwrap().clone();
    let ends: Vec<_> = runs.iter().map(|run| json!([run["title"], run["outcome"]])).collect();
    let expected =
        [["Left", "incomplete"], ["Interrupted", "incomplete"], ["Compare @a", "success"]];
    assert_eq!(json!(ends), json!(expected));
    let run = collector.get(&format!("runs/{}", runs[2]["trace_id"].as_str().unwrap()));
    let steps = run["steps"].as_array().unwrap().iter();
    let calls: Vec<_> =
        steps.map(|it| json!([it["arguments"]["file_path"], it["result"]])).collect();
    assert_eq!(json!(calls), json!([["a", "text of a"], ["b", "text of b"]]));
    assert_eq!((&run["answer"], &run["conversation_id"]), (&json!("They differ."), &json!("s")));
    // The user's words do not stay on the developer's disk.
    let kept = walkdir::WalkDir::new(collector.path("home")).into_iter().flatten();
    let texts: String = kept.filter_map(|it| std::fs::read_to_string(it.path()).ok()).collect();
    assert!(!texts.is_empty() && !texts.contains("Left"), "{texts}");
}
