//! The shell's own commands, which change its state or print their arguments.

use crate::detect::risk::shell::call::Call;
use crate::detect::risk::shell::expand::is_secret_name;
use crate::detect::risk::shell::value::{Origin, Value, unescape};
use crate::detect::risk::shell::walk::Walker;

/// `cd` fails on a longer path.
const MAX_PATH_BYTES: usize = 4096;

impl Walker<'_> {
    pub(super) fn builtin(&mut self, call: &Call) -> Option<Value> {
        match call.name {
            "echo" | "write-output" | "write-host" => return Some(echo(call)),
            "printf" => return Some(self.printf(call)),
            "pwd" => return Some(Value::new(self.resolve("."), Origin::OPAQUE)),
            "mktemp" => return Some(Value::new("/tmp/$?", Origin::OPAQUE)),
            "which" => return Some(Value::new(call.options("").operand(0), Origin::OPAQUE)),
            // The name stands for the ids, so that `kill` is judged by whom it ends.
            "pidof" | "pgrep" => {
                return Some(Value::new(call.options("u").operand(0), Origin::OPAQUE));
            }
            "printenv" => {
                let is_secret = call.args.is_empty() || call.words().any(is_secret_name);
                return Some(Value::opaque(if is_secret { Origin::SECRET } else { Origin::NONE }));
            }
            "set" | "export" | "declare" | "typeset"
                if matches!(call.args, [] | [_])
                    && call.words().all(|it| matches!(it, "-p" | "-x")) =>
            {
                return Some(Value::opaque(Origin::SECRET));
            }
            "shift" => {
                let all = self.variables.get("@").cloned().unwrap_or_default();
                let rest =
                    all.text.split(' ').skip(call.options("").operand(0).parse().unwrap_or(1));
                if self.spend(all.text.len()) {
                    self.set_arguments(
                        &rest.map(|it| Value::new(it, all.origin)).collect::<Vec<_>>(),
                    );
                }
            }
            "realpath" | "readlink" | "dirname" => {
                let path = self.resolve(call.options("").operand(0));
                let path =
                    if call.name == "dirname" { self.resolve(&format!("{path}/..")) } else { path };
                let is_known = path.starts_with(['/', '~']) && !path.contains('$');
                return Some(Value::new(if is_known { &path } else { "" }, Origin::OPAQUE));
            }
            "set" if call.args[0].text == "--" => self.set_arguments(&call.args[1..]),
            "cd" | "pushd" | "chdir" | "set-location" => {
                let folder = match call.options("").operand(0) {
                    "" => "~".to_owned(),
                    "-" => String::new(),
                    path => self.resolve(path),
                };
                if folder.len() <= MAX_PATH_BYTES {
                    self.folder = folder;
                }
            }
            "popd" => self.folder.clear(),
            "read" | "mapfile" | "readarray" => {
                let options = call.options(if call.name == "read" { "p d n t u" } else { "d n u" });
                let opened =
                    options.value("u").map(|it| self.read(&format!("/dev/fd/{}", it.text)));
                let input = opened.as_ref().unwrap_or(call.stdin);
                let line = input.text.lines().next().unwrap_or_default();
                for name in options.paths().chain(options.operands.is_empty().then_some("REPLY")) {
                    if self.spend(line.len()) {
                        let value = Value::new(line, input.origin | Origin::OPAQUE);
                        self.variables.insert(name.to_owned(), value);
                    }
                }
            }
            "unset" => call.words().for_each(|name| self.set_variable(name, Value::default())),
            "alias" => {
                for (name, text) in call.words().filter_map(|word| word.split_once('=')) {
                    self.functions.insert(name.to_owned(), format!("{text} \"$@\""));
                }
            }
            "hash" => {
                let options = call.options("p");
                let body = format!("{} \"$@\"", options.value("p")?.text);
                self.functions.insert(options.operand(0).to_owned(), body);
            }
            "trap" => drop(self.run_text(call.options("").operands.first()?, call.stdin)),
            "export" | "local" | "declare" | "readonly" | "typeset" | "set" | "shopt" | ":" => {}
            "true" | "false" | "test" | "[" | "[[" | "exit" | "return" | "wait" | "sleep" => {}
            _ => return None,
        }
        Some(Value::default())
    }

    fn printf(&mut self, call: &Call) -> Value {
        let (options, rest) = call.leading("v");
        let [format, args @ ..] = rest else { return Value::default() };
        let mut printed = Value::new("", format.origin);
        let format = unescape(&format.text);
        let mut args = args.iter();
        // The format is used again for as long as it consumes arguments.
        while self.spend(format.len()) {
            let left = args.len();
            let mut rest = format.as_str();
            while let Some((before, after)) = rest.split_once('%') {
                printed.text.push_str(before);
                let after = after.trim_start_matches(|it| matches!(it, '0'..='9' | '-' | '.'));
                let mut letters = after.chars();
                match (letters.next(), args.as_slice().first()) {
                    (Some('%'), _) => printed.text.push('%'),
                    (Some(kind), Some(arg)) => {
                        let text = if kind == 'b' { unescape(&arg.text) } else { arg.text.clone() };
                        printed.append(&Value::new(text, arg.origin));
                        args.next();
                    }
                    _ => {}
                }
                rest = letters.as_str();
            }
            printed.text.push_str(rest);
            if args.len() == 0 || args.len() == left {
                break;
            }
        }
        if let Some(name) = options.value("v") {
            self.set_variable(&name.text, std::mem::take(&mut printed));
        }
        printed
    }
}

fn echo(call: &Call) -> Value {
    let is_option = |word: &&str| matches!(*word, "-n" | "-e" | "-E" | "-ne" | "-en");
    let (options, words) = call.args.split_at(call.words().take_while(is_option).count());
    let has = |letter| options.iter().any(|option| option.text.contains(letter));
    let mut printed = Value::joined(words);
    if has('e') {
        printed.text = unescape(&printed.text);
    }
    if !has('n') {
        printed.text.push('\n');
    }
    printed
}
