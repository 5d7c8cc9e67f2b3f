//! Finding runs: search, filters, columns and order.

use serde_json::{Value, json};

use crate::harness::{Collector, json_of};
use crate::traffic::Script;

fn list(collector: &Collector, query: &[(&str, &str)]) -> Value {
    json_of(collector.http.get(collector.url("runs")).query(query))
}

fn numbers(page: &Value) -> Vec<u128> {
    let ids = page["runs"].as_array().unwrap().iter().map(|run| run["trace_id"].as_str().unwrap());
    ids.map(|id| u128::from_str_radix(id, 16).unwrap()).collect()
}

#[test]
fn search_finds_what_a_page_shows_however_it_was_escaped() {
    let collector = Collector::start();
    let said = |trace, escaped: &str| {
        let padding = "and so on ".repeat(40);
        let messages = format!(
            r#"[{{"role":"user","parts":[{{"type":"text","content":"{padding}{escaped}"}}]}}]"#
        );
        Script::new("a", trace).llm("gpt-4o", 1, 1).with("gen_ai.input.messages", &messages).end()
    };
    collector.send(&said(1, r"Frau M\u00fcller in \u6771\u4eac"));
    collector.send(&said(2, r#"he said \"no way\" at C:\\temp\\x"#));
    collector.send(&said(3, "her role in Müllerstraße"));
    collector.judge(&Script::new("a", 4).llm("gpt-4o", 1, 1).failed("529 Overloaded").end());

    for (text, runs, shown) in [
        ("MÜLLER", vec![3, 1], "Müllerstraße"),
        ("東京", vec![1], "Frau Müller in 東京"),
        (r#""no way""#, vec![2], r#"he said "no way""#),
        (r"c:\temp", vec![2], r"C:\temp"),
        ("529 overloaded", vec![4], "529 Overloaded"),
        ("role", vec![3], "her role in"),
    ] {
        let page = list(&collector, &[("q", text)]);
        assert_eq!(numbers(&page), runs, "{text}");
        let excerpt = page["matches"][format!("{:032x}", runs[0])].as_str().unwrap();
        assert!(excerpt.contains(shown), "{text}: {excerpt}");
    }
    for absent in ["parts", "a.d", "(", "%"] {
        assert!(numbers(&list(&collector, &[("q", absent)])).is_empty(), "{absent}");
    }
    let first = list(&collector, &[("q", "and so on"), ("limit", "2")]);
    let rest = [("q", "and so on"), ("cursor", first["next_cursor"].as_str().unwrap())];
    assert_eq!([numbers(&first), numbers(&list(&collector, &rest))].concat(), [3, 2, 1]);
}

#[test]
fn a_tool_is_found_where_it_was_called_and_not_where_it_was_offered() {
    let collector = Collector::start();
    let schema =
        r#"{"type":"object","properties":{"order":{"type":"string"}},"required":["order"]}"#;
    let offered = format!(
        r#"[{{"type":"function","name":"issue_refund","description":"Pays \"back\"","parameters":{schema}}},
        {{"name": "get_order", "input_schema": {schema}}}]"#
    );
    let asked = |trace| {
        Script::new("a", trace).llm("gpt-4o", 1, 1).with("gen_ai.tool.definitions", &offered)
    };
    collector.send(&asked(1).tool("issue_refund", json!({}), "done").end());
    let product = r#"{"name": "Kettle", "description": "Boils"}"#;
    collector.judge(&asked(2).tool("look", json!({}), product).end());
    for (text, runs) in [
        ("issue_refund", vec![1]),
        ("get_order", vec![]),
        ("parameters", vec![]),
        ("pays", vec![2, 1]),
        ("kettle", vec![2]),
    ] {
        assert_eq!(numbers(&list(&collector, &[("q", text)])), runs, "{text}");
    }
}

#[test]
fn runs_are_chosen_by_any_attribute_and_paged_in_any_order() {
    let collector = Collector::start();
    for (trace, tokens, plan, tags) in [
        (1, 300, "free", r#"["beta", "eu west"]"#),
        (2, 900, "pro=1", "beta,us"),
        (3, 300, "free", r#"["beta, later"]"#),
    ] {
        let call = Script::new("a", trace).llm("gpt-4o", tokens, 1);
        collector.send(&call.with("app.plan", plan).with("spanwarden.tags", tags).end());
    }
    collector.judge(&Script::new("a", 4).llm("no-such-model", 5000, 1).end());

    assert_eq!(numbers(&list(&collector, &[("tag", "beta")])), [2, 1]);
    assert_eq!(numbers(&list(&collector, &[("tag", "eu west")])), [1]);
    assert_eq!(numbers(&list(&collector, &[("tag", "beta, later")])), [3]);
    let long = collector.try_cli(&["runs", "--attribute", &format!("a={}", "b".repeat(129))]);
    assert!(String::from_utf8_lossy(&long.stderr).contains("over 128 bytes"));
    assert_eq!(numbers(&list(&collector, &[("attribute", "app.plan=pro=1")])), [2]);
    assert_eq!(numbers(&list(&collector, &[("attribute", "service.name=a")])).len(), 4);
    let columns = list(&collector, &[("columns", "app.plan, tags")])["columns"].take();
    assert_eq!(
        columns[format!("{:032x}", 1)],
        json!({"app.plan": "free", "tags": "beta, eu west"})
    );

    for (sort, expected) in [("cost", [2, 3, 1, 4]), ("oldest", [1, 2, 3, 4])] {
        let (mut seen, mut cursor) = (Vec::new(), Some(String::new()));
        while let Some(after) = cursor {
            let page = list(&collector, &[("sort", sort), ("limit", "1"), ("cursor", &after)]);
            seen.extend(numbers(&page));
            cursor = page["next_cursor"].as_str().map(str::to_owned);
        }
        assert_eq!(seen, expected, "{sort}");
    }
    assert!(collector.cli(&["runs", "--columns", "app.plan"]).contains("app.plan pro=1"));

    let push = json!({"command": "git push --force origin main"});
    let risky = (0..3).fold(Script::new("a", 5), |run, _| run.tool("bash", push.clone(), "ok"));
    collector.judge(&risky.end());
    collector.judge(&Script::new("a", 6).tool("bash", json!({"command": "ls"}), "ok").end());
    for sort in ["duration", "risk", "health"] {
        let sorted = numbers(&list(&collector, &[("sort", sort)]));
        assert_eq!((sorted[0], sorted.len()), (5, 6), "{sort}");
    }
}

#[test]
fn conversations_are_paged() {
    let collector = Collector::start();
    for (trace, chat) in [(1, "a_1"), (2, "b"), (3, "c"), (4, "a_1")] {
        collector
            .judge(&Script::new("a", trace).llm("gpt-4o", 1, 1).end().with("session.id", chat));
    }
    let (mut seen, mut cursor) = (Vec::new(), Some(String::new()));
    while let Some(after) = cursor {
        let page = collector.get(&format!("conversations?limit=1&cursor={after}"));
        seen.extend(
            page["conversations"]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| json!([it["conversation_id"], it["runs"]])),
        );
        cursor = page["next_cursor"].as_str().map(str::to_owned);
    }
    assert_eq!(json!(seen), json!([["a_1", 2], ["c", 1], ["b", 1]]));
}
