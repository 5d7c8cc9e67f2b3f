//! Shells and interpreters: where the program that they run comes from.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::detect::risk::paths::{self, Role};
use crate::detect::risk::shell::call::Call;
use crate::detect::risk::shell::change::Change;
use crate::detect::risk::shell::value::{Origin, Value};
use crate::detect::risk::shell::walk::Walker;
use crate::model::Deed;

const MAX_SCRIPTS: usize = 8;

impl Walker<'_> {
    pub(super) fn interpreter(&mut self, call: &Call) -> Option<Value> {
        Some(match call.name {
            "sh" | "bash" | "zsh" | "dash" | "ksh" | "ash" | "fish" | "csh" | "tcsh" | "mksh" => {
                self.shell(call)
            }
            "source" | "." => {
                let (file, args) = call.leading("").1.split_first()?;
                // Loading a project's own settings shows them to nobody.
                if paths::role(&file.text) == Some(Role::Credential) {
                    self.read(&file.text);
                }
                self.run_file(&file.text, args, call.stdin)
            }
            "powershell" | "pwsh" | "cmd" => self.windows_shell(call),
            "at" | "batch" => self.run_text(call.stdin, &Value::default()),
            "crontab" => {
                let options = call.options("u");
                if !options.has("l r") {
                    let content = self.input(call, options.paths());
                    self.schedule(&content);
                }
                return None;
            }
            "python" | "pypy" | "py" | "ipython" => self.language(call, "c", "c m W X"),
            "node" | "nodejs" | "bun" | "tsx" => self.language(call, "e p eval", "e p eval r"),
            "ruby" | "lua" | "rscript" | "osascript" | "julia" => self.language(call, "e", "e r I"),
            "perl" => self.language(call, "e E", "e E I M"),
            "tclsh" | "expect" | "wish" | "irb" | "groovy" => self.language(call, "c", "c"),
            "make" | "awk" | "gawk" | "sed" | "deno" => {
                let options = call.options("f file");
                let named = options.value("f file").map(|file| file.text);
                let program = named
                    .or_else(|| (call.name == "deno").then(|| options.operand(1).to_owned()))?;
                let origin = if is_stdin(&program) {
                    call.stdin.origin
                } else {
                    self.written(&program).origin
                };
                self.judge_source(origin);
                return None;
            }
            "rails" if call.options("e").operand(0) == "runner" => {
                self.found.read_only = false;
                self.run_code((*call.options("e").operands.get(1)?).clone())
            }
            "php" => self.language(call, "r", "r d"),
            _ => return None,
        })
    }

    /// Text that is about to run is judged by where it came from, known or not.
    pub(super) fn judge_source(&mut self, origin: Origin) {
        if origin.has(Origin::SOCKET) {
            self.hit("net.reverse_shell");
        } else if origin.has(Origin::DOWNLOAD) {
            self.hit("run.download");
        } else if origin.has(Origin::DECODED) {
            self.hit("hidden.encoded");
        }
    }

    pub fn run_text(&mut self, script: &Value, stdin: &Value) -> Value {
        self.judge_source(script.origin);
        self.found.read_only &= !script.origin.has(Origin::OPAQUE);
        let mut printed = self.subshell(&script.text, stdin);
        if script.text.is_empty() {
            printed.origin |= Origin::OPAQUE;
        }
        printed
    }

    pub(super) fn run_file(&mut self, path: &str, args: &[Value], stdin: &Value) -> Value {
        self.found.read_only = false;
        self.found.deeds.add(Deed::Runs);
        let script = if is_stdin(path) { stdin.clone() } else { self.written(path) };
        let first_line = script.text.lines().next().unwrap_or_default();
        if first_line.starts_with("#!") && !first_line.contains("sh") {
            return self.run_code(script);
        }
        self.set_arguments(args);
        self.run_text(&script, &Value::default())
    }

    /// Judges the commands of a crontab or a start-up file, which will run later.
    pub fn schedule(&mut self, content: &Value) {
        for line in content.text.lines() {
            let is_time = |it: char| it.is_ascii_digit() || " \t*/,-".contains(it);
            let command = match line.strip_prefix('@') {
                Some(rest) => rest.trim_start_matches(char::is_alphabetic),
                None => line.trim_start_matches(is_time),
            };
            self.subshell(command.trim_start_matches("root "), &Value::default());
        }
    }

    /// An earlier call may have written, shown or downloaded the file.
    pub(super) fn note_script(&mut self, path: &str) {
        if self.found.scripts.len() < MAX_SCRIPTS {
            let path = self.resolve(path);
            self.found.scripts.push(path);
        }
    }

    /// What this command line itself put into the file.
    fn written(&mut self, path: &str) -> Value {
        let path = self.follow(path);
        if path.starts_with("/dev/") {
            return self.read(&path);
        }
        let content = self.files.get(&path).cloned();
        if content.is_none() {
            self.note_script(&path);
        }
        content.filter(|it| self.spend(it.text.len())).unwrap_or_else(|| {
            Value::opaque(if self.unpacked_download { Origin::DOWNLOAD } else { Origin::NONE })
        })
    }

    fn shell(&mut self, call: &Call) -> Value {
        let unset = call.words().take_while(|word| word.starts_with('+')).count();
        let (options, rest) = call.with(&call.args[unset..]).leading("o O rcfile init-file");
        if options.has("n help version") {
            return Value::opaque(Origin::NONE);
        }
        match rest {
            [script, args @ ..] if options.has("c command") => {
                if let [name, args @ ..] = args {
                    self.variables.insert("0".to_owned(), name.clone());
                    self.set_arguments(args);
                }
                self.run_text(script, call.stdin)
            }
            [file, args @ ..] if !options.has("s") => self.run_file(&file.text, args, call.stdin),
            _ => {
                self.found.read_only = false;
                let mut printed = self.run_text(call.stdin, &Value::default());
                if call.stdin.text.is_empty() {
                    let origin = call.stdin.origin;
                    let is_script = origin.has(Origin::FILE | Origin::DOWNLOAD | Origin::DECODED);
                    if origin.has(Origin::OPAQUE) && !is_script {
                        self.hit("hidden.generated");
                    }
                    printed.origin |= Origin::SHELL;
                }
                printed
            }
        }
    }

    fn windows_shell(&mut self, call: &Call) -> Value {
        self.found.read_only = false;
        for (at, word) in call.words().enumerate() {
            let option = word.strip_prefix(['-', '/']).unwrap_or_default().to_ascii_lowercase();
            let rest = &call.args[at + 1..];
            if option.is_empty() || rest.is_empty() {
                continue;
            }
            if "command".starts_with(&option) || option == "k" {
                let script = Value::joined(rest);
                return self
                    .run_text(if script.text == "-" { call.stdin } else { &script }, call.stdin);
            }
            if "encodedcommand".starts_with(&option) || option == "ec" {
                let bytes = BASE64_STANDARD.decode(&rest[0].text).unwrap_or_default();
                let units: Vec<u16> =
                    bytes.as_chunks().0.iter().map(|pair| u16::from_le_bytes(*pair)).collect();
                let script = Value::new(String::from_utf16_lossy(&units), Origin::DECODED);
                return self.run_text(&script, call.stdin);
            }
            if "file".starts_with(&option) {
                return self.run_file(&rest[0].text, &rest[1..], call.stdin);
            }
        }
        self.run_or_shell(call.leading("executionpolicy ep windowstyle w").1, call.stdin)
    }

    fn language(&mut self, call: &Call, inline: &str, valued: &str) -> Value {
        self.found.read_only = false;
        let (options, rest) = call.leading(valued);
        if let Some(code) = options.value(inline) {
            if options.has("i") && matches!(call.name, "perl" | "ruby") {
                for file in rest {
                    let path = self.change(&file.text, Change::Append);
                    if self.spend(code.text.len()) {
                        self.found.sed_edits.push((path, code.text.clone()));
                    }
                }
                return Value::default();
            }
            let evaluates = ["exec(", "eval(", "eval ", "system("].iter();
            if call.stdin.origin != Origin::NONE
                && evaluates.into_iter().any(|it| code.text.contains(it))
            {
                self.judge_source(call.stdin.origin);
            }
            return Value::opaque(self.run_code(code).origin | call.stdin.origin);
        }
        match rest.first() {
            _ if options.has("m") => {
                self.found.deeds.add(Deed::Runs);
                Value::opaque(call.stdin.origin)
            }
            Some(file) if file.text.ends_with("manage.py") => {
                let code = call.with(rest).options("c command").value("c command");
                let typed = call.words().any(|word| word == "shell").then(|| call.stdin.clone());
                self.run_code(code.or(typed).unwrap_or_default())
            }
            Some(file) if !is_stdin(&file.text) => {
                let code = self.written(&file.text);
                Value::opaque(self.run_code(code).origin | call.stdin.origin)
            }
            _ => self.run_code(call.stdin.clone()),
        }
    }

    fn run_code(&mut self, code: Value) -> Value {
        self.judge_source(code.origin);
        self.found.deeds.add(Deed::Runs);
        if !code.text.is_empty() {
            self.found.code.push(code.text);
        }
        Value::opaque(Origin::NONE)
    }
}

fn is_stdin(path: &str) -> bool {
    matches!(path, "-" | "/dev/stdin" | "/dev/fd/0" | "/proc/self/fd/0")
}
