use std::collections::BTreeMap;

use crate::config::Config;
use spanwarden_runtime::yaml::parse;

const AWKWARD: &str = r#"a: "b" # 'c' \ {é}"#;

fn env(name: &str) -> Option<String> {
    [("AWKWARD", AWKWARD), ("DIGITS", "0123"), ("ON", "true")]
        .iter()
        .find_map(|(key, value)| (*key == name).then(|| value.to_string()))
}

#[test]
fn a_value_stays_text_in_every_style() {
    let text = "é: ${env:AWKWARD}\r\nb: \"${env:AWKWARD}\" # ${env:UNSET}\r\nc: '${env:AWKWARD}'\r\nd: |-\r\n  ${env:AWKWARD}\r\n";
    let read: BTreeMap<String, String> = parse(&format!("\u{feff}{text}"), &env).unwrap();
    assert_eq!(read.into_values().collect::<Vec<_>>(), [AWKWARD; 4]);
}

#[test]
fn defaults_escapes_and_types() {
    let read: BTreeMap<String, String> =
        parse("{a: ${env:UNSET:-x}, b: $${env:UNSET}, c: ${env:DIGITS}}", &env).unwrap();
    assert_eq!(read.into_values().collect::<Vec<_>>(), ["x", "${env:UNSET}", "0123"]);
    assert!(
        parse::<Config>("masking: {personal_data: ${env:ON}}", &env).unwrap().masking.personal_data
    );
    let at_home = parse::<Config>("data_dir: ~/data", &env).unwrap().data_dir().unwrap();
    assert_eq!(at_home, dirs::home_dir().unwrap().join("data"));
    assert!(parse::<Config>("# nothing yet\n", &env).unwrap().data_dir.is_none());
    let emptied = "listen:\n  # api: 127.0.0.1:1\ndetection:\n  rules:\n";
    assert_eq!(parse::<Config>(emptied, &env).unwrap().listen.api.port(), 4320);
}

#[test]
fn errors_name_their_line() {
    let error = |text| parse::<Config>(text, &env).unwrap_err().to_string();
    let unknown = error("auth:\n  read_token: hunter2\n  ingest_tokn: x\n");
    assert!(
        unknown.contains("ingest_tokn")
            && unknown.contains("line 3")
            && !unknown.contains("hunter2"),
        "{unknown}"
    );
    for (text, said) in [
        ("listen: {api: 4320}", "such as 127.0.0.1:4318"),
        ("runs: {close_after: 5}", "such as 5s"),
        ("limits: {request_size: lots}", "such as 64MiB"),
        ("retention: 30d", "expected keys with values"),
        ("detection: {rules: {id: a}}", "expected a list"),
        ("auth:\n  read_token: ${TOKEN}", "${env:NAME}, at line 2"),
    ] {
        assert!(error(text).contains(said), "{}", error(text));
    }
    let quoted = error("gate: {hold_at: '70'}");
    assert!(quoted.starts_with("expected a whole number"), "{quoted}");
    for pasted in ["runs:\n  close_after:\u{a0}5s", "runs:\n\u{a0}\u{a0}close_after: 5s"] {
        assert!(error(pasted).contains("line 2 has a no-break"), "{}", error(pasted));
    }
    assert_eq!(
        error("\npublic_url: ${env:UNSET}"),
        "line 2: the environment variable UNSET is not set"
    );
}
