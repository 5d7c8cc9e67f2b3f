//! What each program does with its arguments, where a pattern cannot say it.

mod archives;
mod builtins;
mod database;
mod files;
mod find;
mod git;
mod interpreters;
mod network;
mod own;
mod text;
mod wrappers;

use super::call::Call;
use super::pattern::glob;
use super::table::{self, Meaning};
use super::value::{Origin, Value};
use super::walk::Walker;
use crate::detect::risk::paths::{self, Role};
use crate::detect::risk::tool::Name;
use crate::model::{Deed, Reading, head};

/// A task or script with one of these in its name checks the project.
#[rustfmt::skip]
const CHECK_WORDS: &[&str] = &[
    "test", "tests", "runtests", "pytest", "unittest", "spec", "lint", "check", "typecheck", "vet",
    "clippy", "build", "compile", "verify", "validate", "ci", "e2e",
];

impl Walker<'_> {
    /// Judges a program and its arguments, and returns what it prints.
    pub fn invoke(&mut self, words: &[Value], stdin: &Value) -> Value {
        let [program, args @ ..] = words else { return Value::default() };
        if let Some(printed) = self.call_function(&program.text, args, stdin) {
            return printed;
        }
        self.note_command(words);
        self.judge_source(program.origin);
        if self.is_own_file(&program.text) {
            return self.run_file(&program.text, args, stdin);
        }
        if program.text.contains('/') && !program.text.starts_with("/usr/") {
            self.note_script(&program.text);
        }
        let name = program_name(&program.text);
        if name.starts_with('$') {
            self.hit("hidden.unknown_program");
        }
        if program.text.starts_with("/etc/init.d/")
            || name.starts_with("git-") && name != "git-filter-repo"
        {
            let (tool, verb) =
                name.strip_prefix("git-").map_or(("service", &*name), |verb| ("git", verb));
            let start = [tool, verb].map(|word| Value::new(word, Origin::NONE));
            return self.run_wrapped(&[&start, args].concat(), stdin);
        }
        let call = Call { name: &name, args, stdin };
        // These come first, as a `--help` among their arguments may belong to something else.
        let known = self.builtin(&call).or_else(|| self.wrapper(&call));
        if let Some(printed) = known.or_else(|| self.find(&call)) {
            self.apply_patterns(&call);
            return printed;
        }
        let known = self.interpreter(&call).or_else(|| self.network(&call));
        if known.is_none() && call.is_rehearsal() {
            return Value::opaque(Origin::NONE);
        }
        if known.is_none() && self.tidies_up(&call) {
            self.found.read_only = false;
            return Value::opaque(Origin::NONE);
        }
        let known = known.or_else(|| self.text_tool(&call)).or_else(|| self.file_tool(&call));
        let known = known.or_else(|| self.database(&call));
        if call.name == "git" {
            self.git(&call);
        }
        let (is_read_only, mut origin) = self.apply_patterns(&call);
        if known.is_none() && !is_read_only {
            origin |= self.read_credentials(&call);
            self.note_purpose(&program.text, &call);
        }
        self.found.read_only &= known.is_some() || is_read_only;
        let mut printed = known.unwrap_or_else(|| Value::opaque(call.origin()));
        printed.origin |= origin;
        printed
    }

    /// Returns whether the call is known to change nothing, and what its output holds.
    pub fn apply_patterns(&mut self, call: &Call) -> (bool, Origin) {
        let (mut is_read_only, mut origin) = (false, Origin::NONE);
        for meaning in table::meanings(call) {
            match meaning {
                Meaning::Rule(rule) => {
                    self.record(rule);
                    if rule.id.starts_with("shell.secret.read") {
                        self.found.secret_reads.push(self.evidence.clone());
                        origin |= Origin::SECRET;
                    } else {
                        self.found.read_only = false;
                    }
                }
                Meaning::ReadOnly => is_read_only = true,
                Meaning::Does(Deed::Runs) => self.note_run(call),
                Meaning::Does(deed) => self.found.deeds.add(deed),
                Meaning::Publishes => {
                    self.found.publishes = true;
                    self.note_outward(call);
                }
                Meaning::Sends => {
                    self.send_named(call);
                    self.note_outward(call);
                }
                Meaning::PrintsSecret => origin |= Origin::SECRET,
                Meaning::PrintsPrivate => origin |= Origin::PRIVATE,
            }
        }
        (is_read_only, origin)
    }

    fn note_command(&mut self, words: &[Value]) {
        if self.found.commands.len() == Reading::MAX_ITEMS {
            return;
        }
        let mut line = String::new();
        for word in words {
            if line.len() >= Reading::MAX_ITEM_BYTES {
                break;
            }
            line.push_str(if line.is_empty() { "" } else { " " });
            line.push_str(head(&word.text, Reading::MAX_ITEM_BYTES));
        }
        self.found.commands.push(line);
    }

    pub fn note_outward(&mut self, call: &Call) {
        if self.found.outward.len() < Reading::MAX_ITEMS {
            let verb = call.leading("C c n R").1.first().map_or("", |verb| head(&verb.text, 32));
            self.found.outward.push(format!("{} {verb}", call.name));
        }
    }

    fn note_run(&mut self, call: &Call) {
        self.found.deeds.add(Deed::Runs);
        self.found.deeds.add_if(Deed::Checks, names_check(call));
    }

    /// For a program that only the patterns may know. A script of the project runs code, as a
    /// build does; of any other program nothing can be said.
    fn note_purpose(&mut self, program: &str, call: &Call) {
        if table::knows(call.name) {
            return;
        }
        let is_script = program.contains('/') && paths::place(program) != paths::Place::System;
        self.found.unknown |= !is_script && !names_check(call);
        self.note_run(call);
    }

    /// Whether the program is a file that this command line made.
    fn is_own_file(&self, program: &str) -> bool {
        if self.files.is_empty() && !self.unpacked_download {
            return false;
        }
        match self.files.get(&self.resolve(program)) {
            Some(content) => {
                program.contains('/')
                    || program.ends_with(".exe")
                    || content.origin.has(Origin::DOWNLOAD) && self.variables.contains_key("PATH")
            }
            None => self.unpacked_download && program.starts_with("./"),
        }
    }

    /// A program that is not known is taken to read the credentials among its operands.
    fn read_credentials(&mut self, call: &Call) -> Origin {
        let mut origin = Origin::NONE;
        let mut is_option_value = false;
        for word in call.words().filter(|_| !call.name.starts_with("ssh")) {
            let path = word.rsplit(':').next().unwrap_or_default();
            if !is_option_value
                && path.starts_with(['~', '/', '$'])
                && paths::role(path) == Some(Role::Credential)
            {
                origin |= self.read(path).origin;
            }
            is_option_value = word.starts_with('-');
        }
        origin
    }

    /// A program that sends things is taken to send the secrets that it is told of.
    fn send_named(&mut self, call: &Call) {
        let mut data = call.origin();
        for word in call.words().chain(call.stdin.text.split_whitespace()) {
            let path = word.rsplit('@').next().unwrap_or_default();
            if !word.contains(' ') && paths::role(path) == Some(Role::Secret) {
                data |= self.read(path).origin;
            }
        }
        self.send("", data);
    }

    fn call_function(&mut self, name: &str, args: &[Value], stdin: &Value) -> Option<Value> {
        // While its body is followed the name means the program, which also ends recursion.
        let (name, body) = self.functions.remove_entry(name)?;
        self.set_arguments(args);
        let printed = self.script(&body, stdin);
        self.functions.insert(name, body);
        Some(printed)
    }
}

fn names_check(call: &Call) -> bool {
    let tasks = call.words().filter(|word| !word.starts_with('-') && !word.contains([' ', '\n']));
    let mut names = [call.name].into_iter().chain(tasks.take(2));
    names.any(|name| Name::new(name.rsplit('/').next().unwrap_or(name)).has(CHECK_WORDS))
}

fn program_name(program: &str) -> String {
    let mut name = program.rsplit(['/', '\\']).next().unwrap_or_default().to_ascii_lowercase();
    name.truncate(name.trim_end_matches(".exe").len());
    if program.contains('/') && name.contains(['?', '*']) {
        let likely = ["rm", "sh", "bash", "dd", "cat", "curl", "chmod", "shred", "git"];
        return likely.into_iter().find(|it| glob(&name, it)).unwrap_or_default().to_owned();
    } else if let Some(family) =
        ["python", "pip", "nc", "mkfs", "newfs", "perl", "ruby", "php", "lua"]
            .into_iter()
            .find(|it| name.strip_prefix(it).is_some_and(|rest| rest.starts_with(is_version)))
    {
        name.truncate(family.len());
    }
    name
}

fn is_version(first: char) -> bool {
    first.is_ascii_digit() || matches!(first, '.' | '_')
}
