//! Inputs to start from, read from the detectors' examples and the captures.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use spanwarden_core::detect::risk::arguments;
use spanwarden_wire::{self as wire, Request};
use walkdir::WalkDir;

use crate::Seeds;
use crate::texts::{REPEAT, SEPARATOR};

const MAX_REQUEST_BYTES: usize = 6000;

/// The files under a folder of `collector/` that have one of the extensions.
fn files(folder: &str, extensions: &[&str]) -> anyhow::Result<Vec<PathBuf>> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../collector").join(folder);
    let mut found = Vec::new();
    for entry in WalkDir::new(folder).sort_by_file_name() {
        let path = entry?.into_path();
        if path.extension().is_some_and(|it| extensions.iter().any(|wanted| it == *wanted)) {
            found.push(path);
        }
    }
    Ok(found)
}

/// What follows one of the prefixes, on the lines of such files that have one.
fn lines(folder: &str, extension: &str, prefixes: &[&str]) -> anyhow::Result<Vec<String>> {
    let mut found = Vec::new();
    for path in files(folder, &[extension])? {
        for line in fs::read_to_string(path)?.lines() {
            let rest = prefixes.iter().find_map(|prefix| line.trim_start().strip_prefix(prefix));
            found.extend(rest.map(|text| text.replace("\\n", "\n")));
        }
    }
    Ok(found)
}

/// The risk rules' examples of one kind, each a text or a call.
fn examples(kind: &str) -> anyhow::Result<Vec<Value>> {
    let mut found = Vec::new();
    for path in files("core/src/detect/risk/examples", &["yaml"])? {
        let rules: Vec<Value> = serde_saphyr::from_str(&fs::read_to_string(path)?)?;
        for rule in rules.iter().filter(|rule| kind.is_empty() || rule["kind"] == kind) {
            let lists = [&rule["flagged"], &rule["harmless"]].map(Value::as_array);
            for example in lists.into_iter().flatten().flatten() {
                found.extend(example.as_array().cloned().unwrap_or_else(|| vec![example.clone()]));
            }
        }
    }
    Ok(found)
}

/// In our own seeds, `§` stands for the mark of a repeat.
fn seed(fields: &[&str]) -> Vec<u8> {
    fields.join(SEPARATOR).replace('§', &REPEAT.to_string()).into_bytes()
}

pub fn commands() -> Seeds {
    let examples = lines("core/src/detect/risk/shell/rules", "rules", &["hits ", "safe "])?;
    let syntax = [
        "f() { for a in {1..3} \"${b:-$(ls *.[ch])}\"; do case $a in x|y) echo $((a+1));; esac; done; }; f",
        "if [[ -f a ]]; then cat <<-E | sh\n\techo `id` $'\\x41' ${a//b/c} ${#a[@]}\n\tE\nfi 2>&1 >(tee b) &",
        "a=(1 2); alias l=ls; while read -r x; do eval \"$x\"; done <<< $(printf '%s\\n' bHM= | base64 -d)",
        "echo §$(§ls§)§",
        "a=b; §a=$a$a;§ §sudo §ls $a",
    ];
    Ok(examples.iter().map(String::as_str).chain(syntax).map(|it| seed(&[it])).collect())
}

pub fn statements() -> Seeds {
    let examples = examples("sql")?;
    let texts = examples.iter().filter_map(Value::as_str).chain(["DELETE FROM a WHERE §(§1§)§"]);
    Ok(texts.map(|it| seed(&[it])).collect())
}

pub fn sed_scripts() -> Seeds {
    let file = "@login_required\ndef pay(r):\n    gö(r)\n";
    let scripts = [
        "/@login/d",
        "1,/gö/{s|\\(d.f\\) [[:alpha:]]\\+|# \\1&|2gI;$!p}",
        "2i\\\nfirst\n$a last\n0~2c\\other",
        "y/ab/cd/;\\,pay,,+1 s/(r)?$/\\n/",
        "§s/./&&/;§",
    ];
    Ok(["-i", "-Eni"].iter().flat_map(|flags| scripts.map(|it| seed(&[flags, it, file]))).collect())
}

pub fn edits() -> Seeds {
    let of = |example: &Value| {
        let text = |name: &str| example[name].as_str().unwrap_or_default();
        if example["old"].is_string() {
            return seed(&[text("path"), text("old"), text("old"), text("new"), "\n"]);
        }
        let patch = arguments::strings(example).max_by_key(|it| it.len()).unwrap_or_default();
        seed(&["v.py", "@permission_required('pay')\ndef pay(r):\n    go()\n", patch])
    };
    Ok(examples("file_edit")?.iter().map(of).collect())
}

pub fn calls() -> Seeds {
    let results = lines("core/src/detect/injection", "txt", &["+ ", "- ", "? "])?;
    let mut calls = examples("")?;
    calls.retain(|it| it["tool"].is_string());
    for (kind, tool) in [("code", "python"), ("http", "fetch")] {
        let texts = examples(kind)?.into_iter().filter(Value::is_string);
        calls.extend(texts.map(|text| json!({"tool": tool, "arguments": text})));
    }
    let of = |(call, result): (&Value, &String)| {
        let arguments = &call["arguments"];
        let arguments = arguments.as_str().map_or_else(|| arguments.to_string(), str::to_owned);
        seed(&[call["tool"].as_str().unwrap_or_default(), &arguments, result])
    };
    Ok(calls.iter().zip(results.iter().cycle()).map(of).collect())
}

/// The masker's tests are code, and each of their lines is a fair text to mask.
pub fn secrets() -> Seeds {
    let tests = lines("core/src/mask", "rs", &["\"", "r#\"", "check(&masker, ", "(format!("])?;
    let filler = "Zx9Qw3Er7Ty1Ui5Op2As8Df4Gh6Jk0LmNb3V";
    let texts = tests.iter().map(|line| line.replace('§', "Plum7harbour").replace("{}", filler));
    let key = ["-----BEGIN PRIVATE", " KEY-----\n", filler, filler, "\n-----END"].concat();
    let personal = r#"{"a": [4111111111111111, "{\"b\": \"ada@example.org +44 20 7946 0958\"}"]}"#;
    Ok(texts.chain([key, personal.into()]).map(|text| seed(&[&text, "db.password"])).collect())
}

pub fn conversations() -> Seeds {
    let message = |text: &str| json!({"role": "user", "content": text.repeat(12)}).to_string();
    let (one, two) = (message("a \"}]\" é \\"), message("word "));
    let image = r#"{"url": "data:image/png;base64,§iVBORw0K§"}"#;
    Ok(vec![
        seed(&[&format!("[{one}, {two}]"), &format!("[{one},{two},{image}]")]),
        seed(&[&format!(r#"{{"messages": [{one}, [{two}]], "n": 1}}"#), &format!("[{one}")]),
    ])
}

fn requests() -> anyhow::Result<Vec<Request>> {
    let mut found = Vec::new();
    let captures = files("tests/captures", &["binpb", "json"])?;
    for path in captures.iter().filter(|path| !path.ends_with("expected.json")) {
        let requests: Vec<_> = match wire::file::open(path, None)? {
            wire::file::Contents::Requests(requests) => requests.collect(),
            _ => vec![wire::file::from_json(&std::fs::read_to_string(path)?)],
        };
        for saved in requests {
            let saved = saved?;
            if saved.protobuf.len() <= MAX_REQUEST_BYTES {
                found.push(Request::decode(saved.signal, &saved.protobuf)?);
            }
        }
    }
    Ok(found)
}

pub fn json_requests() -> Seeds {
    requests()?.iter().map(|request| Ok(serde_json::to_vec(request)?)).collect()
}

/// Two requests in a row are one with the items of both, so the pairs make small runs.
pub fn protobuf_requests() -> Seeds {
    let requests: Vec<Vec<u8>> = requests()?.iter().map(Request::to_protobuf).collect();
    let pairs: Vec<Vec<u8>> = requests.chunks(2).map(<[_]>::concat).collect();
    Ok([requests, pairs].concat())
}

pub fn segments() -> Seeds {
    files("tests/formats", &["journal"])?.iter().map(|path| Ok(fs::read(path)?)).collect()
}
