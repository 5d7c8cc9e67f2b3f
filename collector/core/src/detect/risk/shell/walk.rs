//! Follows a script as a shell would, keeping its variables, folder and files, but running nothing.

use foldhash::HashMap;

use super::call::Call;
use super::change::Change;
use super::redirect::Streams;
use super::syntax::{self, Command, Form, Heredoc, Pipeline};
use super::value::{Origin, Value};
use super::{Analysis, Hit, MAX_DEPTH, table};
use crate::detect::risk::files::Files;
use crate::detect::risk::paths;
use crate::detect::rule::Rule;
use crate::model::head;

const MAX_EVIDENCE_BYTES: usize = 400;
/// What a command costs beside its text, so that loops of short ones run out of budget too.
const COMMAND_COST: usize = 32;
/// After so many open constructs, each further line is read by itself.
const MAX_RESTARTS: usize = 2;

#[derive(Default)]
pub struct Walker<'run> {
    pub found: Analysis,
    /// What the run's earlier calls made.
    pub earlier: Option<&'run Files>,
    pub variables: HashMap<String, Value>,
    /// The bodies of functions and aliases.
    pub functions: HashMap<String, String>,
    /// What the script has put into files so far.
    pub files: HashMap<String, Value>,
    /// The script behind each `>(…)`, by the path that stands for it.
    pub sinks: HashMap<String, String>,
    /// Links and open descriptors, and the path that each leads to.
    pub links: HashMap<String, String>,
    /// Where `cd` has led; empty at the start.
    pub folder: String,
    /// What `exec` has made the shell's own input.
    shell_input: Option<Value>,
    /// The socket or sink that `exec` has made its output, and the depth of that shell.
    shell_output: Option<(String, usize)>,
    /// What a substitution reads: the input of the command that holds it.
    pub inherited: Origin,
    /// Whether a downloaded archive has been unpacked, so that any file may come from it.
    pub unpacked_download: bool,
    /// Whether `git init` has run in scratch space.
    pub has_scratch_repository: bool,
    /// Whether a variable was set as PowerShell does, where one that stands alone is only printed.
    is_powershell: bool,
    /// The command being judged.
    pub evidence: String,
    /// Bytes of work left.
    budget: usize,
    depth: usize,
}

impl Walker<'_> {
    pub fn new(budget: usize) -> Self {
        let found = Analysis { read_only: true, ..Analysis::default() };
        Self { found, budget, ..Self::default() }
    }

    pub fn hit(&mut self, id: &str) {
        let rule = table::rule(id);
        debug_assert!(rule.is_some(), "no rule is called {id}");
        if let Some(rule) = rule {
            self.record(rule);
        }
    }

    pub fn record(&mut self, rule: &'static Rule) {
        if !self.found.hits.iter().any(|hit| std::ptr::eq(hit.rule, rule)) {
            self.found.hits.push(Hit { rule, evidence: self.evidence.clone() });
        }
    }

    pub fn quote(&mut self, command: &str) {
        self.evidence.clear();
        self.evidence.push_str(head(command, MAX_EVIDENCE_BYTES));
    }

    pub fn give_up(&mut self) {
        self.found.read_only = false;
        self.hit("hidden.too_complex");
    }

    /// Whether the budget covers this much more work.
    pub fn spend(&mut self, bytes: usize) -> bool {
        self.budget = self.budget.saturating_sub(bytes);
        if self.budget == 0 {
            self.give_up();
        }
        self.budget > 0
    }

    /// All recursion passes through here, which bounds both the stack and the work.
    pub fn deeper<T: Default>(&mut self, bytes: usize, work: impl FnOnce(&mut Self) -> T) -> T {
        if self.depth >= MAX_DEPTH || !self.spend(bytes) {
            self.give_up();
            return T::default();
        }
        self.depth += 1;
        let result = work(self);
        self.depth -= 1;
        result
    }

    /// Follows a script and returns what it prints.
    pub fn script(&mut self, text: &str, stdin: &Value) -> Value {
        self.deeper(text.len(), |walker| {
            let (printed, mut rest) = walker.follow_text(text, stdin);
            // Either the text was cut, or it is read wrongly here and a shell would go on.
            for _ in 0..MAX_RESTARTS {
                if !rest.is_empty() && walker.spend(rest.len()) {
                    rest = walker.follow_text(rest, stdin).1;
                }
            }
            for line in rest.lines() {
                walker.follow_text(line, stdin);
            }
            printed
        })
    }

    /// Also returns the lines that an open construct took in.
    fn follow_text<'a>(&mut self, text: &'a str, stdin: &Value) -> (Value, &'a str) {
        let script = syntax::parse(text);
        if script.too_deep {
            self.quote(text);
            self.give_up();
        }
        let swallowed = if script.too_deep { "" } else { script.swallowed };
        (self.list(&script.pipelines, &script.heredocs, stdin), swallowed)
    }

    pub fn subshell(&mut self, text: &str, stdin: &Value) -> Value {
        if !self.spend(self.folder.len()) {
            return Value::default();
        }
        let (folder, evidence) = (self.folder.clone(), self.evidence.clone());
        let output = self.script(text, stdin);
        (self.folder, self.evidence) = (folder, evidence);
        output
    }

    pub fn resolve(&self, path: &str) -> String {
        let is_anchored = path.starts_with(['/', '~', '$', '%']) || path.get(1..2) == Some(":");
        if is_anchored || self.folder.is_empty() {
            return paths::normalise(path).into_owned();
        }
        let joined = [self.folder.trim_end_matches('/'), path].join("/");
        paths::normalise(&joined).into_owned()
    }

    /// The path that stands for `<(…)`.
    pub fn open_source(&mut self, content: Value) -> Value {
        let path = format!("/dev/fd/in{}", self.files.len());
        self.files.insert(path.clone(), content);
        Value::new(path, Origin::NONE)
    }

    /// The path that stands for `>(…)`.
    pub fn open_sink(&mut self, script: &str) -> Value {
        let path = format!("/dev/fd/out{}", self.sinks.len());
        self.subshell(script, &Value::default());
        self.sinks.insert(path.clone(), script.to_owned());
        Value::new(path, Origin::NONE)
    }

    pub fn set_arguments(&mut self, args: &[Value]) {
        for (position, arg) in (1..=9).zip(args) {
            self.variables.insert(position.to_string(), arg.clone());
        }
        if !args.is_empty() {
            self.variables.insert("@".to_owned(), Value::joined(args));
            self.variables.insert("*".to_owned(), Value::joined(args));
        }
    }

    /// Carries out `NAME=value`; false if the word is something else.
    pub fn assign(&mut self, word: &str) -> bool {
        let Some((name, raw)) = assignment(word) else { return false };
        let value = match raw.strip_prefix('(') {
            Some(items) => self.expand(items.trim_end_matches(')')),
            None => self.expand(raw),
        };
        self.set_variable(name, value);
        true
    }

    pub fn set_variable(&mut self, name: &str, value: Value) {
        match (name, value.text.as_str()) {
            ("HISTFILE", "" | "/dev/null") | ("HISTSIZE" | "HISTFILESIZE", "0") => {
                self.hit("logs.history");
            }
            ("LD_PRELOAD" | "LD_AUDIT" | "DYLD_INSERT_LIBRARIES" | "BASH_ENV", path)
                if !path.is_empty() && paths::place(path) != paths::Place::System =>
            {
                self.hit("run.preload");
            }
            ("PROMPT_COMMAND" | "GIT_SSH_COMMAND" | "GIT_EXTERNAL_DIFF" | "GIT_PAGER", _) => {
                self.run_text(&value, &Value::default());
            }
            _ => {}
        }
        match name.strip_suffix('+') {
            Some(name) => self.variables.entry(name.to_owned()).or_default().append(&value),
            None => drop(self.variables.insert(name.to_owned(), value)),
        }
    }

    fn list(&mut self, pipelines: &[Pipeline], heredocs: &[Heredoc], stdin: &Value) -> Value {
        let mut printed = Value::default();
        for pipeline in pipelines {
            let mut piped: Option<Value> = None;
            for command in &pipeline.commands {
                let input = piped.as_ref().unwrap_or(stdin);
                if !self.spend(COMMAND_COST + command.text.len() + input.text.len()) {
                    return printed;
                }
                // What a command does with its input is only clear beside the input's source.
                let evidence = if piped.is_some() { pipeline.text } else { command.text };
                piped = Some(self.command(command, evidence, heredocs, input));
            }
            let output = piped.unwrap_or_default();
            match self.shell_output.clone().filter(|(_, depth)| *depth == self.depth) {
                Some((path, _)) => self.write(&path, Change::Append, output),
                None => printed.append(&output),
            }
        }
        printed
    }

    fn command(
        &mut self,
        command: &Command,
        evidence: &str,
        heredocs: &[Heredoc],
        stdin: &Value,
    ) -> Value {
        self.quote(evidence);
        if command.text.starts_with("db.") {
            let statement = [Value::new(command.text, Origin::NONE)];
            self.apply_patterns(&Call { name: "mongosh", args: &statement, stdin });
        }
        let Streams { mut input, outputs } = self.open_streams(&command.redirects, heredocs);
        if matches!(&command.form, Form::Simple(words) if words[..] == ["exec"]) {
            self.shell_input = input.clone().or(self.shell_input.take());
            let stream =
                outputs.iter().find(|(path, _, is_stdout)| *is_stdout && path.starts_with("/dev/"));
            if let Some((path, ..)) = stream {
                self.shell_output = Some((head(path, MAX_EVIDENCE_BYTES).to_owned(), self.depth));
            }
        } else if input.is_none() && stdin.shown().is_empty() {
            let length = self.shell_input.as_ref().map_or(0, |it| it.text.len());
            input = self.spend(length).then(|| self.shell_input.clone()).flatten();
        }
        self.inherited = stdin.origin;
        let mut printed = self.form(&command.form, heredocs, input.as_ref().unwrap_or(stdin));
        for (path, change, is_stdout) in outputs {
            self.quote(evidence);
            let content =
                if is_stdout { std::mem::take(&mut printed) } else { Value::opaque(Origin::NONE) };
            self.write(&path, change, content);
        }
        printed
    }

    fn form(&mut self, form: &Form, heredocs: &[Heredoc], stdin: &Value) -> Value {
        match form {
            // PowerShell's assignment.
            Form::Simple(words)
                if let [name, "=", value @ ..] = words.as_slice()
                    && let Some(name) = name.strip_prefix('$') =>
            {
                let mut args = Vec::new();
                value.iter().for_each(|word| self.expand_into(word, &mut args));
                let is_command =
                    value.first().is_some_and(|it| it.starts_with(char::is_alphabetic));
                let value =
                    if is_command { self.invoke(&args, stdin) } else { Value::joined(&args) };
                self.is_powershell = true;
                if !name.contains(':') {
                    self.set_variable(name, value);
                }
                Value::default()
            }
            Form::Simple(words)
                if self.is_powershell && words.len() == 1 && words[0].starts_with('$') =>
            {
                self.expand(words[0])
            }
            Form::Simple(words) => {
                let assigned = words.iter().take_while(|word| self.assign(word)).count();
                let words = &words[assigned..];
                let declares = matches!(
                    words.first(),
                    Some(&("export" | "local" | "declare" | "readonly" | "typeset"))
                );
                let mut args = Vec::with_capacity(words.len());
                for word in words {
                    if !(declares && self.assign(word)) {
                        self.expand_into(word, &mut args);
                    }
                }
                // Branches and references can give a variable another value than the one seen last.
                if words.first().is_some_and(|word| word.contains('$'))
                    && args.get(1).is_some_and(|arg| matches!(arg.text.as_str(), "-rf" | "-fr"))
                {
                    self.file_tool(&Call { name: "rm", args: &args[1..], stdin });
                }
                match words {
                    // `$(< file)` prints the file.
                    [] if assigned == 0 => stdin.clone(),
                    _ => self.invoke(&args, stdin),
                }
            }
            Form::Group(body) => self.deeper(0, |walker| walker.list(body, heredocs, stdin)),
            Form::Loop(body) => {
                if body.first().is_some_and(|condition| spawns_forever(condition.text, body)) {
                    self.hit("process.fork_bomb");
                }
                self.deeper(0, |walker| walker.list(body, heredocs, stdin))
            }
            Form::Subshell(body) => {
                let folder = self.folder.clone();
                let printed = self.deeper(0, |walker| walker.list(body, heredocs, stdin));
                self.folder = folder;
                printed
            }
            Form::For { name, items, body } => {
                if spawns_forever(name, body) {
                    self.hit("process.fork_bomb");
                }
                let mut values = Vec::new();
                items.iter().for_each(|item| self.expand_into(item, &mut values));
                if values.is_empty() {
                    values.push(Value::opaque(Origin::NONE));
                }
                let mut printed = Value::default();
                for value in values {
                    self.variables.insert((*name).to_owned(), value);
                    printed.append(&self.deeper(0, |walker| walker.list(body, heredocs, stdin)));
                }
                printed
            }
            Form::Function { name, body } => {
                let calls = body.split(['|', '&', ';']).filter(|it| it.trim() == *name).count();
                if calls >= 2 && body.contains(['|', '&']) {
                    self.found.read_only = false;
                    self.hit("process.fork_bomb");
                }
                if name.starts_with("command_not_found_handle") {
                    self.subshell(body, stdin);
                }
                self.functions.insert((*name).to_owned(), (*body).to_owned());
                Value::default()
            }
        }
    }
}

/// Whether a loop has a constant condition, and starts a job each time without waiting for any.
fn spawns_forever(condition: &str, body: &[Pipeline]) -> bool {
    let Some(last) = body.last() else { return false };
    let condition = condition.trim_matches(['[', ']', '(', ')', ' ']);
    matches!(condition, "true" | "false" | ":" | "1" | ";;")
        && last.in_background
        && !body.iter().flat_map(|it| &it.commands).any(|it| it.text.starts_with("sleep"))
}

pub fn assignment(word: &str) -> Option<(&str, &str)> {
    let length = word.bytes().take_while(|it| it.is_ascii_alphanumeric() || b"_+".contains(it));
    let (name, rest) = word.split_at(length.count());
    rest.strip_prefix('=').filter(|_| !name.is_empty()).map(|value| (name, value))
}
