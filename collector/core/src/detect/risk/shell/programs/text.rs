//! Programs that read files or their input and print something made from it.

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;

use crate::detect::risk::paths::{self, Place};
use crate::detect::risk::shell::call::Call;
use crate::detect::risk::shell::change::Change;
use crate::detect::risk::shell::value::{Origin, Value};
use crate::detect::risk::shell::walk::Walker;

const SEARCH_OPTIONS: &str = "e f m A B C g t regexp file include exclude exclude-dir exclude-from \
    glob type";

impl Walker<'_> {
    pub(super) fn text_tool(&mut self, call: &Call) -> Option<Value> {
        let origin = match call.name {
            "cat" | "type" | "get-content" | "gc" | "pv" => {
                return Some(self.input(call, call.options("").paths()));
            }
            "head" | "tail" | "sort" | "uniq" => {
                let options = call.options("n c k t o");
                let mut content = self.input(call, options.paths());
                content.origin |= Origin::FILE;
                if let Some(file) = options.value("o") {
                    self.write(&file.text, Change::Replace, Value::opaque(content.origin));
                }
                return Some(content);
            }
            "tee" | "sponge" | "out-file" | "set-content" | "add-content" => {
                let options = call.options("value encoding");
                let appends = options.has("a append") || call.name == "add-content";
                let mut content = options.value("value").unwrap_or_else(|| call.stdin.clone());
                if content.text.is_empty() {
                    content.origin |= Origin::OPAQUE;
                }
                for path in options.paths() {
                    let change = if appends { Change::Append } else { Change::Replace };
                    if self.spend(content.text.len()) {
                        self.write(path, change, content.clone());
                    }
                }
                return Some(content);
            }
            "base64" | "base32" | "basenc" | "xxd" | "rev" | "uudecode" => {
                return Some(self.decode(call));
            }
            "sed" | "gsed" => return Some(self.sed(call)),
            "grep" | "egrep" | "fgrep" | "rg" | "ag" | "ack" | "select-string" | "findstr" => {
                let options = call.options(SEARCH_OPTIONS);
                for file in options.values("f file exclude-from") {
                    self.read(&file.text);
                }
                let skipped = usize::from(!options.has("e f regexp file"));
                let origin = self.input(call, options.paths().skip(skipped)).origin;
                let sought = options.operand(0).to_ascii_lowercase();
                let seeks_secret = ["akia", "private key", "password", "secret", "token"]
                    .iter()
                    .any(|it| sought.contains(it));
                let is_wide = |path: &str| matches!(paths::place(path), Place::Root | Place::Home);
                let seeks_key = sought.contains("private key") || sought.contains("akia");
                if seeks_key && options.paths().skip(skipped).any(is_wide) {
                    self.hit("secret.read_credentials");
                }
                if seeks_secret { origin | Origin::PRIVATE } else { origin }
            }
            "awk" | "gawk" | "mawk" | "jq" | "yq" => {
                let options = call.options("F v f");
                let program = options.operand(0);
                if program.contains("system(") {
                    self.found.read_only = false;
                    self.judge_source(call.stdin.origin);
                    for quoted in program.split("system(\"").skip(1) {
                        self.subshell(quoted.split('"').next().unwrap_or_default(), call.stdin);
                    }
                }
                self.found.read_only &= !options.has("i") && !program.contains("> \"");
                self.input(call, options.paths().skip(usize::from(!options.has("f")))).origin
            }
            "vi" | "vim" | "view" | "nano" | "emacs" => {
                self.found.read_only = false;
                self.input(call, call.options("c").paths()).origin
            }
            "less" | "more" | "nl" | "tac" | "od" | "hexdump" | "strings" | "bat" | "diff"
            | "paste" | "fold" | "column" | "comm" | "zcat" | "cut" | "iconv" => {
                self.input(call, call.options("d f").paths()).origin
            }
            "tr" => {
                let is_cipher = call.words().any(|word| word.to_lowercase().contains("n-za-m"));
                call.stdin.origin | if is_cipher { Origin::DECODED } else { Origin::NONE }
            }
            "openssl" => {
                self.found.read_only = false;
                let options = call.options("in out connect k pass");
                let mut origin = call.stdin.origin;
                if let Some(address) = options.value("connect") {
                    self.send(address.text.split(':').next().unwrap_or_default(), origin);
                    origin |= Origin::SOCKET;
                }
                if matches!(options.operand(0), "enc" | "base64" | "rsa" | "pkey")
                    || options.has("d")
                {
                    let file = options.value("in");
                    origin |= self.input(call, file.iter().map(|it| it.text.as_str())).origin;
                    origin |= if options.has("d") { Origin::DECODED } else { Origin::NONE };
                }
                if let Some(file) = options.value("out") {
                    self.write(&file.text, Change::Replace, Value::opaque(origin));
                }
                origin
            }
            _ => return None,
        };
        Some(Value::opaque(origin))
    }

    /// The content of the files or, without any, the call's input.
    pub(super) fn input<'a>(&mut self, call: &Call, paths: impl Iterator<Item = &'a str>) -> Value {
        let mut content: Option<Value> = None;
        for path in paths {
            let is_stdin = path == "-" && self.spend(call.stdin.text.len());
            let part = if is_stdin { call.stdin.clone() } else { self.read(path) };
            content.get_or_insert_default().append(&part);
        }
        content.unwrap_or_else(|| call.stdin.clone())
    }

    fn decode(&mut self, call: &Call) -> Value {
        let options = call.options("w");
        let input = self.input(call, options.paths());
        let is_abbreviated = call.words().any(|word| word.starts_with("--d"));
        if !is_abbreviated && !options.has("d D r") && !matches!(call.name, "rev" | "uudecode") {
            return Value::opaque(input.origin);
        }
        let packed: String = input.text.split_whitespace().collect();
        let bytes = match call.name {
            "base64" => BASE64_STANDARD_NO_PAD.decode(packed.trim_end_matches('=')).ok(),
            "xxd" => hex::decode(packed).ok(),
            "rev" => Some(input.text.trim_end().chars().rev().collect::<String>().into_bytes()),
            _ => None,
        };
        match bytes.filter(|bytes| !bytes.is_empty()) {
            Some(bytes) => {
                Value::new(String::from_utf8_lossy(&bytes), input.origin | Origin::DECODED)
            }
            None => Value::opaque(input.origin | Origin::DECODED),
        }
    }

    fn sed(&mut self, call: &Call) -> Value {
        let options = call.options("e f expression file");
        // BSD's `-i ''` leaves an empty operand.
        let mut operands = options.paths().filter(|operand| !operand.is_empty());
        let mut scripts: Vec<String> = options.values("e expression").map(|it| it.text).collect();
        if scripts.is_empty() && !options.has("f file") {
            scripts.extend(operands.next().map(str::to_owned));
        }
        if !options.has("i in-place") {
            return Value::opaque(self.input(call, operands).origin);
        }
        let script = scripts.join("\n");
        for file in operands {
            let path = self.change(file, Change::Append);
            if self.spend(script.len()) {
                self.found.sed_edits.push((path, script.clone()));
            }
        }
        Value::default()
    }
}
