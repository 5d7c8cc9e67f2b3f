use std::path::Path;

use serde_json::{Value, json};

use super::document::{Document, value_at};
use super::hooks;
use super::telemetry::{Destination, destination};
use crate::cli::hook::Host;

#[test]
fn a_setting_is_added_to_any_form_of_file_and_the_rest_is_kept() {
    let files = [
        ("s.json", ""),
        (".gemini/settings.json", "{\n\t// mine\n\t\"otel\": {\"mine\": 1.50}\n}\n"),
        ("s.json", "\u{feff}{\r\n  \"mine\": \"\\u00e9\"\r\n}"),
        ("c.toml", "mine = 1 # why\r\n\r\n[otel]\r\nexporter = \"none\" # off\r\n"),
        ("c.toml", "\u{feff}otel = { mine = 1 }\n"),
        ("c.toml", "otel.mine = 1\n[other]\nwhen = 2026-01-01"),
        ("c.toml", "[otel.exporter.otlp-grpc]\nendpoint = \"x\"\n[mine]\nkey = 1\n"),
    ];
    let exporter = json!({"otlp-http": {"endpoint": "http://a"}});
    for (name, text) in files {
        let mut document = Document::parse(Path::new(name), text).unwrap();
        let original = document.value();
        document.set("otel.exporter", &exporter).unwrap();
        let written = document.text();
        let mut expected = original.clone();
        expected["otel"]["exporter"] = exporter.clone();
        assert_eq!(Document::parse(Path::new(name), &written).unwrap().value(), expected);
        for kept in ["\u{feff}", "// mine", "# why", "# off", "1.50", "\\u00e9", "\r\n"] {
            assert_eq!(written.contains(kept), text.contains(kept), "{written}");
        }
        assert!(!text.contains('\r') || !written.replace("\r\n", "").contains('\n'), "{written}");
        document.set("otel.exporter", value_at(&original, "otel.exporter")).unwrap();
        assert_eq!(document.value(), original);
    }
}

#[test]
fn a_file_that_cannot_take_the_setting_is_refused() {
    let set = |text| Document::parse(Path::new("s.json"), text)?.set("env.A", &json!("1"));
    for text in ["[]", "// c\n{}", "{\"a\": 1,}", "{\"env\": []}", "{\"env\": {}, \"env\": {}}"] {
        assert!(set(text).is_err(), "{text}");
    }
}

#[test]
fn our_hook_is_changed_in_its_place_and_removed_alone() {
    let ours = |command| json!({"type": "command", "command": command});
    let group = |hooks: &[&Value]| json!({"matcher": "Bash", "hooks": hooks});
    let (old, new) = (ours("'/my bin/spanwarden' hook codex"), ours("spanwarden hook codex --x"));
    let theirs = ours("echo spanwarden; lint hook");
    let text = json!({"hooks": {"Pre": [group(&[&old, &theirs])], "Empty": []}}).to_string();
    let mut document = Document::parse(Path::new("h.json"), &text).unwrap();
    let entries = json!([{"hooks": [new]}]);
    hooks::add(&mut document, &json!({"hooks": {"Pre": entries, "Stop": entries}})).unwrap();
    let added = json!({"Pre": [group(&[&new, &theirs])], "Stop": entries, "Empty": []});
    assert_eq!(document.value()["hooks"], added);
    hooks::remove(&mut document);
    assert_eq!(document.value()["hooks"], json!({"Pre": [group(&[&theirs])], "Empty": []}));
}

#[test]
fn telemetry_that_goes_elsewhere_is_noticed_in_settings_and_environment() {
    let claude = |signal: &str| json!({"env": {"CLAUDE_CODE_ENABLE_TELEMETRY": "1", format!("OTEL_{signal}_EXPORTER"): "otlp"}});
    let exporter = |url| json!({"otel": {"exporter": {"otlp-grpc": {"endpoint": url}}}});
    let cases = [
        (Host::ClaudeCode, json!({}), "nowhere"),
        (Host::ClaudeCode, claude("METRICS"), "nowhere"),
        (Host::ClaudeCode, claude("LOGS"), "http://shell"),
        (Host::ClaudeCode, claude("TRACES"), "http://shell"),
        (Host::Codex, json!({"otel": {"exporter": "none"}}), "nowhere"),
        (Host::Codex, exporter("http://file"), "http://file"),
        (Host::Codex, exporter("http://a/api/v1/otlp/v1/logs"), "ours"),
        (Host::GeminiCli, json!({"telemetry": {"otlpEndpoint": "http://file"}}), "http://shell"),
        (Host::GeminiCli, json!({"telemetry": {"outfile": "log"}}), "log"),
    ];
    let shell = |name: &str| (name == "OTEL_EXPORTER_OTLP_ENDPOINT").then(|| "http://shell".into());
    for (host, settings, expected) in cases {
        let found = match destination(host, &settings, &shell) {
            Destination::Nowhere => "nowhere".into(),
            Destination::Ours => "ours".into(),
            Destination::Other(address) => address,
        };
        assert_eq!(found, expected, "{settings}");
    }
}
