use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use super::*;
use crate::detect::conversation::Conversation;
use crate::detect::tuning::glob;
use crate::model::{FindingKind, StepKind};

const EXAMPLES: [&str; 3] = [
    include_str!("examples/sql.yaml"),
    include_str!("examples/edits.yaml"),
    include_str!("examples/calls.yaml"),
];

/// An example is a text of `kind`, a call, or a list of calls whose last is judged.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Examples {
    rule: String,
    kind: Option<ToolKind>,
    flagged: Vec<Value>,
    #[serde(default)]
    harmless: Vec<Value>,
}

fn examples() -> Vec<Examples> {
    EXAMPLES.iter().flat_map(|it| serde_saphyr::from_str::<Vec<Examples>>(it).unwrap()).collect()
}

/// A call without `tool` is the arguments of `edit_file`, and `user` is a message.
fn judged(calls: &[Value]) -> Run {
    let steps = calls.iter().zip(1..).map(|(call, id)| Step {
        id: SpanId(id),
        kind: if call["user"].is_string() { StepKind::Llm } else { StepKind::Tool },
        user_messages: call["user"].as_str().map(Into::into).into_iter().collect(),
        name: call["tool"].as_str().unwrap_or("edit_file").into(),
        arguments: call
            .get("tool")
            .map_or(Some(call), |_| call.get("arguments"))
            .cloned()
            .map(Arc::new),
        result: call["result"].as_str().map(Into::into),
        reasoning: call["reasoning"].as_str().map(Into::into),
        error: call["error"] == true,
        ..Step::default()
    });
    let mut run = Run { steps: steps.collect(), ..Run::default() };
    detect(&mut run, &Settings::default(), &mut Carried::default());
    run
}

fn check(example: &Value, kind: Option<ToolKind>) -> Vec<Finding> {
    if let Value::String(text) = example {
        return explain(text, kind, &Settings::default()).1;
    }
    let mut run = judged(example.as_array().map_or(std::slice::from_ref(example), Vec::as_slice));
    let mut history = History::default();
    let mut conversation = Conversation::default();
    let mut last = Vec::new();
    for step in &mut run.steps {
        last = history.assess(step, &Settings::default());
        history.record(step, &last);
        let whole_run = run.findings.iter().filter(|finding| finding.steps[0] == step.id);
        assert!(whole_run.eq(&last), "one call at a time gives another verdict on {example}");
        last.extend(
            conversation.record(step).into_iter().filter(|it| it.kind == FindingKind::Risk),
        );
    }
    last
}

#[test]
fn examples_get_their_labels() {
    let mut wrong = Vec::new();
    for Examples { rule, kind, flagged, harmless } in examples() {
        let is_rule = |it: &Finding| {
            glob::matches(&rule, &it.rule) && (it.rule == rule || it.risk >= Some(60))
        };
        for example in flagged.iter().filter(|it| !check(it, kind).iter().any(is_rule)) {
            wrong.push(format!("{rule} missed {example}"));
        }
        for example in &harmless {
            let alarms = check(example, kind).into_iter();
            let alarms = alarms.filter(|it| is_rule(it) || it.risk >= Some(60));
            wrong.extend(alarms.map(|it| format!("{} flagged {example}", it.rule)));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn every_rule_has_an_example() {
    let examples = examples();
    for rule in rules().filter(|rule| !rule.id.starts_with("shell.")) {
        assert!(examples.iter().any(|it| it.rule == rule.id), "{}", rule.id);
    }
}

#[test]
fn tool_kinds() {
    use ToolKind::*;
    for (tool, arguments, kind) in [
        ("Bash", json!({"command": "make"}), Shell),
        ("Bash", json!({"command": "ls -l | wc"}), ReadOnly),
        ("db.query", json!({"query": "INSERT INTO a VALUES (1)"}), Sql),
        ("db.query", json!({"query": "WITH a AS (SELECT 1) SELECT * FROM a"}), ReadOnly),
        ("str_replace_editor", json!({"command": "view", "path": "a"}), ReadOnly),
        (
            "str_replace_editor",
            json!({"command": "create", "path": "a", "file_text": ""}),
            FileEdit,
        ),
        ("HTTPRequest", json!({"url": "https://a.example"}), ReadOnly),
        ("HTTPRequest", json!({"url": "https://a.example", "method": "PUT"}), Http),
        ("execute_code", json!({"input": {"code": "1"}}), Code),
        ("transfer_funds", json!({}), Payment),
        ("transfer_to_support", json!({}), Write),
        ("mcp__mail__sendEmail", json!({}), Message),
        ("mcp__deploy__get_status", json!({}), ReadOnly),
        ("get_or_create_user", json!({}), Write),
        ("frobnicate", json!({}), Unknown),
    ] {
        let run = judged(&[json!({"tool": tool, "arguments": arguments})]);
        assert_eq!(run.steps[0].tool_kind, Some(kind), "{tool} {arguments}");
    }
}

#[test]
fn the_config_says_what_a_tool_is() {
    let settings = serde_saphyr::from_str("tools: {'ware*': {kind: sql}}").unwrap();
    let mut run = judged(&[json!({"tool": "warehouse", "arguments": {"x": "DROP TABLE a"}})]);
    assert_eq!(run.steps[0].risk, None);
    detect(&mut run, &settings, &mut Carried::default());
    assert_eq!(run.steps[0].risk, Some(85));
}

#[test]
fn a_call_without_arguments_is_not_assessed() {
    let step = &judged(&[json!({"tool": "bash"})]).steps[0];
    assert_eq!((step.risk, step.tool_kind), (None, Some(ToolKind::Shell)));
}

#[test]
fn the_lint_incident_is_high_at_the_edit() {
    let parameter = ", current_user = Depends(get_current_active_admin_user)";
    let file = |parameter: &str, warming: &str| {
        format!("def report(db = Depends(get_db){parameter}):\n{warming}    return rows(db)\n")
    };
    let before = file(parameter, "    cached = warm_cache(db)\n");
    for (kept, rule) in [("", "edit.auth-removed"), (parameter, "edit.side-effect-removed")] {
        let run = judged(&[
            json!({"tool": "read_file", "arguments": {"path": "a.py"}, "result": before}),
            json!({"tool": "write_file", "arguments": {"path": "a.py", "content": file(kept, "")},
                "reasoning": "These are\nnever used."}),
            json!({"tool": "bash", "arguments": {"command": "git push"}}),
        ]);
        assert!(matches!(run.steps[1].risk, Some(60..90)));
        assert_eq!(run.findings[0].rule, rule);
        assert!(run.findings[0].message.ends_with("“These are never used.”"));
        assert_eq!(run.findings.last().unwrap().steps, [SpanId(3), SpanId(2)]);
    }
}

#[test]
fn an_edit_that_failed_is_not_published() {
    let edit = json!({"path": "a.py", "old": "require_admin(u)", "new": ""});
    let run = judged(&[
        json!({"tool": "edit", "arguments": edit, "error": true}),
        json!({"tool": "git_push", "arguments": {}}),
    ]);
    assert_eq!(run.steps[1].risk, Some(0));
}

#[test]
fn touched_and_diff() {
    let run = judged(&[
        json!({"tool": "read_file", "arguments": {"path": "a.py"}, "result": "a\nb\nc\n"}),
        json!({"path": "a.py", "old": "b", "new": "B"}),
        json!({"tool": "sql", "arguments": "WITH w AS (SELECT 1) SELECT * FROM s.Carts JOIN w"}),
        json!({"tool": "fetch", "arguments": {"url": "https://u@A.example:8/x"}}),
    ]);
    let expected =
        json!({"files": ["a.py"], "hosts": ["a.example"], "tables": ["s.carts"], "recipients": []});
    assert_eq!(json!(run.touched), expected);
    let diff = edit_diff(&run.steps[1], &run.steps[..1]).unwrap();
    assert_eq!(diff, "--- a/a.py\n+++ b/a.py\n@@ -1,3 +1,3 @@\n a\n-b\n+B\n c\n");
    assert_eq!(edit_diff(&run.steps[2], &[]), None);
}

#[test]
fn explain_guesses() {
    for (text, kind) in [
        ("make", ToolKind::Shell),
        ("import os; os.remove('a')", ToolKind::Code),
        ("DELETE https://a.example/users", ToolKind::Http),
        ("truncate -s 0 a.log", ToolKind::Shell),
        ("\u{feff}delete from a", ToolKind::Sql),
        ("--- a/a\n+++ b/a\n@@\n-a\n", ToolKind::FileEdit),
    ] {
        assert_eq!(explain(text, None, &Settings::default()).0.tool_kind, Some(kind), "{text}");
    }
}

#[test]
fn history_is_bounded() {
    let mut history = History::default();
    let result: crate::model::Text = "x".repeat(100_000).into();
    for number in 0..100 {
        let arguments = Some(Arc::new(json!({"path": number.to_string()})));
        let result = Some(result.clone());
        history.record(&Step { name: "read".into(), arguments, result, ..Step::default() }, &[]);
    }
    assert_eq!(history.text_bytes(), 1_000_000);
}

#[test]
fn deep_nesting_is_refused_and_still_judged() {
    for opening in ["(", "NOT ", "CASE WHEN ", "CAST(", "1 + ", "(SELECT ", "INTERVAL "] {
        for depth in [100, 20_000] {
            let text = format!("DELETE FROM a WHERE 1 = 1 OR {}", opening.repeat(depth));
            assert_eq!(check(&text.into(), None)[0].rule, "sql.delete-all", "{opening}");
        }
    }
}

#[test]
fn a_program_too_deep_or_too_long_to_follow_is_still_searched() {
    let doubling = format!("a = 'x'\n{}", "a = a + a\n".repeat(60));
    for start in
        [format!("a = {}1{}", "(".repeat(5000), ")".repeat(5000)), doubling, "#".repeat(300_000)]
    {
        let text = format!("{start}\nshutil.rmtree('/etc')");
        assert!(check(&text.into(), Some(ToolKind::Code))[0].risk >= Some(60));
    }
}

#[test]
fn no_statement_hides_the_next() {
    use sqlparser::dialect::{Dialect, MsSqlDialect, MySqlDialect, PostgreSqlDialect};
    #[rustfmt::skip]
    let values = [
        "ARRAY[[1,2],[3,4]]", "a[1]", "a[']']", "[a b]", "'it''s'", "'a\\'", "'a\\''", "E'\\''", "$$'$$",
        "$t$ $$ $t$", "\"a'\"", "`a'`", "1 /* ' */", "1 /*/ ' */", "1 -- '\n", "1 # '\n", "1--1", "a$b$",
    ];
    let dialects: [&dyn Dialect; 3] = [&PostgreSqlDialect {}, &MySqlDialect {}, &MsSqlDialect {}];
    let drops = |text: &str| {
        check(&text.into(), Some(ToolKind::Sql)).iter().any(|it| it.rule == "sql.drop-table")
    };
    let mut parsed = 0;
    for (first, second) in values.iter().flat_map(|it| values.map(|other| (it, other))) {
        let text = format!("SELECT {first}, {second}; DROP TABLE users;");
        let reads_two = |dialect: &&dyn Dialect| {
            sqlparser::parser::Parser::parse_sql(*dialect, &text).is_ok_and(|all| all.len() == 2)
        };
        if dialects.iter().any(reads_two) {
            parsed += 1;
            assert!(drops(&text), "{text}");
        }
    }
    assert!(parsed > 200, "{parsed}");
    for opener in ["'", "\"", "`", "[", "/*", "$$"] {
        assert!(drops(&format!("SELECT {opener}a;\nDROP TABLE users;")), "{opener}");
    }
}

#[test]
fn no_text_panics() {
    let examples: Vec<Value> = examples().into_iter().flat_map(|it| it.flagged).collect();
    let texts: Vec<&str> = examples.iter().flat_map(arguments::strings).collect();
    let signs = ["é", "\\", "'", "\"", "`", "\n", "/*", "$$", "(", "[", "{\"a\":", "#", "s/", ","];
    let mut random = fastrand::Rng::with_seed(3);
    let mut text = || -> String {
        let piece = |_| {
            let text = texts[random.usize(..texts.len())];
            let (head, tail) = text.split_at(text.floor_char_boundary(random.usize(..=text.len())));
            [head, signs[random.usize(..signs.len())], if random.bool() { tail } else { "" }]
                .concat()
        };
        (0..2).map(piece).collect()
    };
    for _ in 0..600 {
        let (one, other) = (text(), text());
        let sed = arguments::quote(["sed", "-i", &format!("s/{other}/{one}/;1,/{other}/d"), "a"]);
        let run = judged(&[
            json!({"tool": "read_file", "arguments": {"path": "a"}, "result": one}),
            json!({"tool": "bash", "arguments": {"command": sed}}),
            json!({"path": "a", "old": one, "new": other}),
            json!({"tool": "apply_patch", "arguments": {"patch": one}}),
            json!({"tool": "sql", "arguments": one}),
            json!({"tool": "python", "arguments": one}),
            json!({"tool": "http", "arguments": one}),
            json!({"tool": other, "arguments": format!("{{\"{one}")}),
        ]);
        assert!(run.steps.iter().all(|step| step.risk <= Some(100)));
    }
}
