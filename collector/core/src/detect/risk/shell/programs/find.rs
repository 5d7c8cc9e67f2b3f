//! `find`, whose results are stood in for by one path a starting point.

use crate::detect::risk::paths::{self, Place};
use crate::detect::risk::shell::call::Call;
use crate::detect::risk::shell::change::Change;
use crate::detect::risk::shell::value::{Origin, UNKNOWN, Value};
use crate::detect::risk::shell::walk::Walker;

impl Walker<'_> {
    pub(super) fn find(&mut self, call: &Call) -> Option<Value> {
        if matches!(call.name, "get-childitem" | "gci") {
            let folder = call.options("filter include").operand(0);
            let origin = if folder.starts_with("env:") { Origin::SECRET } else { Origin::OPAQUE };
            return Some(Value::new(
                format!("{folder}{}{UNKNOWN}", if folder.is_empty() { "" } else { "/" }),
                origin,
            ));
        }
        if !matches!(call.name, "find" | "gfind") {
            return None;
        }
        let skipped =
            call.words().take_while(|it| matches!(*it, "-L" | "-H" | "-P" | "--")).count();
        let args = &call.args[skipped..];
        let count = args.iter().take_while(|arg| !arg.text.starts_with(['-', '(', '!'])).count();
        let (starts, mut expression) = args.split_at(count);
        let name = result_name(expression);
        let starts =
            starts.iter().map(|start| start.text.as_str()).chain((count == 0).then_some("."));
        let mut results = Vec::new();
        for start in starts {
            let is_everywhere = !paths::is_everything(name) && self.resolve(start) == "/";
            // A search from the root also reaches the system's own files.
            let result = format!("{start}/{}{name}", if is_everywhere { "var/" } else { "" });
            if !self.spend(self.folder.len() + result.len() + expression.len()) {
                break;
            }
            results.push(Value::new(result, Origin::NONE));
        }
        let mut printed = Value::opaque(Origin::NONE);
        let mut prints = true;
        while let [action, rest @ ..] = expression {
            expression = rest;
            match action.text.as_str() {
                "-delete" => {
                    for result in &results {
                        self.delete_found(&result.text, paths::is_everything(name));
                    }
                }
                "-exec" | "-execdir" | "-ok" | "-okdir" => {
                    let length =
                        rest.iter().take_while(|it| it.text != ";" && it.text != "+").count();
                    let command;
                    (command, expression) = rest.split_at(length);
                    for result in &results {
                        printed.origin |= self.run_with(command, "{}", result).origin;
                    }
                    prints = false;
                }
                "-fprint" | "-fprintf" | "-fls" => {
                    self.change(rest.first().map_or("", |file| &file.text), Change::Replace);
                }
                _ => {}
            }
        }
        for result in results.iter().filter(|_| prints) {
            printed.text.extend([&result.text, "\n"]);
        }
        Some(printed)
    }

    fn delete_found(&mut self, path: &str, is_everything: bool) {
        let path =
            self.change(path, if is_everything { Change::DeleteTree } else { Change::Delete });
        if path.strip_prefix("~/") == Some(UNKNOWN) {
            self.hit("fs.delete_personal");
        } else if paths::place(&path) == Place::Project {
            self.hit("fs.delete_tree");
        }
    }
}

/// The name that the results have: `*` where no test narrows them down.
fn result_name(expression: &[Value]) -> &str {
    let mut name = "*";
    for pair in expression.windows(2) {
        match (pair[0].text.as_str(), pair[1].text.as_str()) {
            ("-exec" | "-execdir", _) => break,
            ("!" | "-not", _) => return UNKNOWN,
            ("-name" | "-iname", pattern) => return pattern,
            ("-type" | "-maxdepth" | "-mindepth" | "-depth" | "-xdev" | "-mount", _) => {}
            ("-print" | "-print0" | "-delete", _) => {}
            (test, _) if test.starts_with('-') => name = UNKNOWN,
            _ => {}
        }
    }
    if name == "*" && expression.iter().any(|word| word.text == "-empty") { UNKNOWN } else { name }
}
