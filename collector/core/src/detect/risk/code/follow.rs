//! Follows a parsed program from top to bottom, keeping its variables and running nothing. Every
//! branch counts as taken, and every function as called. Both grammars' node names are listed.

use std::collections::BTreeMap;

use foldhash::HashMap;
use tree_sitter::{Node, Tree};

use super::value::Value;
use super::{CALL, judge_call, note_write};
use crate::detect::risk::edit::{Change, Edit};
use crate::detect::risk::effects::Effects;
use crate::detect::risk::shell::unescape;

const MAX_DEPTH: usize = 100;
const MAX_ITEMS: usize = 64;
/// Variables and loops multiply text, so the work is bounded as well as the input.
const WORK_PER_BYTE: usize = 256;
const MIN_WORK: usize = 256 << 10;
/// What a call works on, where that is given by name.
const SUBJECTS: &[&str] =
    &["path", "file", "args", "command", "cmd", "url", "sql", "query", "operation"];

struct Follower<'a> {
    text: &'a str,
    is_python: bool,
    effects: &'a mut Effects,
    variables: HashMap<&'a str, Value>,
    /// All that is written to each file, and whether it goes after what the file held.
    written: BTreeMap<String, (Option<Value>, bool)>,
    budget: usize,
    depth: usize,
}

#[derive(Default)]
struct Arguments<'a> {
    placed: Vec<Value>,
    named: Vec<(&'a str, Value)>,
}

impl Arguments<'_> {
    fn get(&self, position: usize, names: &[&str]) -> Option<&Value> {
        let named = || self.named.iter().find(|(name, _)| names.contains(name));
        self.placed.get(position).or_else(|| named().map(|(_, value)| value))
    }

    fn text(&self, position: usize, names: &[&str]) -> Option<&str> {
        self.get(position, names)?.text()
    }
}

/// Returns whether the whole program could be followed.
pub fn judge(tree: &Tree, text: &str, effects: &mut Effects) -> bool {
    let mut follower = Follower {
        text,
        is_python: tree.root_node().kind() == "module",
        effects,
        variables: HashMap::default(),
        written: BTreeMap::new(),
        budget: MIN_WORK + WORK_PER_BYTE * text.len(),
        depth: 0,
    };
    follower.value(tree.root_node());
    let is_whole = follower.budget > 0;
    for (path, (content, appends)) in follower.written {
        let changes = match content {
            Some(Value::Content { path: source, changes }) if source == path => changes,
            Some(Value::Text { text, .. }) if appends => vec![Change::Append(text)],
            Some(Value::Text { text, is_whole: true }) => vec![Change::Write(text)],
            _ => Vec::new(),
        };
        let edit = |change| Edit { path: path.clone(), change, by_shell: false };
        effects.edits.extend(changes.into_iter().map(edit));
    }
    is_whole
}

fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk()).filter(|child| child.kind() != "comment").collect()
}

impl<'a> Follower<'a> {
    fn quote(&self, node: Node<'_>) -> &'a str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }

    fn part(&mut self, node: Node<'_>, field: &str) -> Value {
        node.child_by_field_name(field).map(|part| self.value(part)).unwrap_or_default()
    }

    fn word(&self, node: Node<'_>, field: &str) -> &'a str {
        node.child_by_field_name(field).map_or("", |part| self.quote(part))
    }

    /// All recursion passes through here, which bounds both the stack and the work.
    fn value(&mut self, node: Node<'_>) -> Value {
        if self.depth == MAX_DEPTH || self.budget == 0 {
            self.budget = 0;
            return Value::Unknown;
        }
        self.depth += 1;
        let value = self.evaluate(node);
        self.depth -= 1;
        self.budget = self.budget.saturating_sub(value.bytes());
        value
    }

    fn evaluate(&mut self, node: Node<'_>) -> Value {
        match node.kind() {
            "identifier" => match self.variables.get(self.quote(node)) {
                None | Some(Value::Unknown) => Value::Name(self.quote(node).to_owned()),
                Some(value) => value.clone(),
            },
            "attribute" | "member_expression" => match self.member(node) {
                (Value::Name(name), member) => Value::Name(format!("{name}.{member}")),
                _ => Value::Unknown,
            },
            "string" | "template_string" | "concatenated_string" => self.string(node),
            "interpolation"
            | "template_substitution"
            | "parenthesized_expression"
            | "await"
            | "await_expression" => {
                let values: Vec<Value> =
                    children(node).into_iter().map(|it| self.value(it)).collect();
                values.into_iter().next().unwrap_or_default()
            }
            "list" | "tuple" | "array" => {
                let items = children(node).into_iter().map(|item| match self.value(item) {
                    Value::List(_) => Value::Unknown,
                    value => value,
                });
                Value::List(items.collect())
            }
            "binary_operator" | "binary_expression" => {
                let (left, right) = (self.part(node, "left"), self.part(node, "right"));
                match (self.word(node, "operator"), left) {
                    ("+", left) => left.joined("", right),
                    ("/", left) => left.joined("/", right),
                    ("%", Value::Text { text, .. }) => Value::Text { text, is_whole: false },
                    _ => Value::Unknown,
                }
            }
            "call" | "call_expression" => self.call(node),
            "list_comprehension" | "generator_expression" => self.comprehension(node),
            _ => {
                self.statement(node);
                Value::Unknown
            }
        }
    }

    fn statement(&mut self, node: Node<'_>) {
        let (name, value) = match node.kind() {
            "assignment" | "assignment_expression" => {
                self.part(node, "left");
                (self.word(node, "left"), self.part(node, "right"))
            }
            "variable_declarator" => (self.word(node, "name"), self.part(node, "value")),
            "augmented_assignment" | "augmented_assignment_expression" => {
                let (left, right) = (self.part(node, "left"), self.part(node, "right"));
                (self.word(node, "left"), left.joined("", right))
            }
            "as_pattern" => {
                let value = node.named_child(0).map(|it| self.value(it)).unwrap_or_default();
                (self.word(node, "alias"), value)
            }
            "import_statement" | "import_from_statement" if self.is_python => {
                return self.import(node);
            }
            "for_statement" | "for_in_statement" if node.child_by_field_name("left").is_some() => {
                let items = match self.part(node, "right") {
                    Value::List(items) if (1..=MAX_ITEMS).contains(&items.len()) => items,
                    _ => vec![Value::Unknown],
                };
                for item in items {
                    self.variables.insert(self.word(node, "left"), item);
                    self.part(node, "body");
                }
                return drop(self.part(node, "alternative"));
            }
            _ => return children(node).into_iter().for_each(|child| drop(self.value(child))),
        };
        self.variables.insert(name, value);
    }

    fn import(&mut self, node: Node<'_>) {
        let module = self.word(node, "module_name");
        for item in node.children_by_field_name("name", &mut node.walk()) {
            let (name, alias) = match item.kind() {
                "aliased_import" => (self.word(item, "name"), self.word(item, "alias")),
                _ => (self.quote(item), self.quote(item)),
            };
            let name = if module.is_empty() { name.to_owned() } else { format!("{module}.{name}") };
            self.budget = self.budget.saturating_sub(name.len());
            if self.budget > 0 {
                self.variables.insert(alias, Value::Name(name));
            }
        }
    }

    fn member(&mut self, node: Node<'_>) -> (Value, &'a str) {
        let field = if self.is_python { "attribute" } else { "property" };
        (self.part(node, "object"), self.word(node, field))
    }

    fn string(&mut self, node: Node<'_>) -> Value {
        let (mut value, mut is_raw) = (Value::whole(""), false);
        for part in children(node) {
            let text = self.quote(part);
            let next = match part.kind() {
                "string_start" | "string_end" => {
                    is_raw = text.contains(['r', 'R']);
                    continue;
                }
                "string_content" if is_raw => Value::whole(text),
                "string_content" | "string_fragment" | "escape_sequence" => {
                    Value::whole(unescape(&text.replace("\\\n", "")))
                }
                _ => self.value(part),
            };
            value = value.joined("", next);
        }
        value
    }

    /// `[line for line in lines if "text" not in line]` deletes lines.
    fn comprehension(&mut self, node: Node<'_>) -> Value {
        let (mut lines, mut change) = (Value::Unknown, None);
        for part in children(node) {
            let test = part.named_child(0).filter(|it| self.quote(*it).contains(" not in "));
            match (part.kind(), test.and_then(|test| test.named_child(0))) {
                ("for_in_clause", _) => lines = self.part(part, "right"),
                ("if_clause", Some(text)) if text.kind() == "string" => {
                    change = self.value(text).text().map(|text| Change::Pattern {
                        pattern: format!("(?m)^.*{}.*\\n?", regex::escape(text)),
                        new: String::new(),
                    });
                    self.value(part);
                }
                _ => drop(self.value(part)),
            }
        }
        lines.changed(change)
    }

    fn arguments(&mut self, list: Node<'_>) -> Arguments<'a> {
        let mut arguments = Arguments::default();
        if !matches!(list.kind(), "argument_list" | "arguments") {
            arguments.placed.push(self.value(list));
            return arguments;
        }
        for argument in children(list) {
            match argument.kind() {
                "keyword_argument" => {
                    arguments
                        .named
                        .push((self.word(argument, "name"), self.part(argument, "value")));
                }
                "regex" => {
                    arguments.named.push(("regex", Value::whole(self.word(argument, "pattern"))))
                }
                _ => arguments.placed.push(self.value(argument)),
            }
        }
        arguments
    }

    fn call(&mut self, node: Node<'_>) -> Value {
        let (Some(function), Some(list)) =
            (node.child_by_field_name("function"), node.child_by_field_name("arguments"))
        else {
            return Value::Unknown;
        };
        let (receiver, name) = match function.kind() {
            "attribute" | "member_expression" => match self.member(function) {
                (Value::Name(owner), method) => (Value::Unknown, format!("{owner}.{method}")),
                (receiver, method) => (receiver, method.to_owned()),
            },
            _ => match self.value(function) {
                Value::Name(name) => (Value::Unknown, name),
                _ => (Value::Unknown, String::new()),
            },
        };
        let mut arguments = self.arguments(list);
        let method = name.rsplit('.').next().unwrap_or_default();
        // A path's methods take it as functions take their first argument.
        let is_of_path = matches!(method, "open" | "read_text" | "write_text" | "unlink");
        if is_of_path && receiver.text().is_some() {
            arguments.placed.insert(0, receiver.clone());
        }
        if let Some(value) = self.file_call(method, &receiver, &arguments) {
            return value;
        }
        self.outward_call(&name, &arguments, self.quote(list));
        self.text_call(&name, receiver, arguments)
    }

    fn file_call(
        &mut self,
        method: &str,
        receiver: &Value,
        arguments: &Arguments,
    ) -> Option<Value> {
        let content = |path: &str| Value::Content { path: path.to_owned(), changes: Vec::new() };
        if let Value::File { path } = receiver {
            if let ("write" | "writelines", Some(text)) = (method, arguments.placed.first()) {
                self.write(path, text.clone());
            }
            return matches!(method, "read" | "readlines").then(|| content(path));
        }
        let path = arguments.text(0, SUBJECTS).filter(|path| !path.is_empty())?;
        let mode = arguments.text(1, &["mode"]).unwrap_or("r");
        match method {
            "open" if mode.contains(['w', 'a', 'x', '+']) => self.open(path, mode.contains('a')),
            "open" => self.effects.read_file(path),
            "read_text" | "readFile" | "readFileSync" | "readTextFile" => {
                self.effects.read_file(path);
                return Some(content(path));
            }
            "write_text" | "writeFile" | "writeFileSync" | "appendFile" | "appendFileSync" => {
                self.open(path, method.starts_with("append"));
                self.write(path, arguments.get(1, &["data"]).cloned().unwrap_or_default());
            }
            _ => return None,
        }
        Some(Value::File { path: path.to_owned() })
    }

    fn open(&mut self, path: &str, appends: bool) {
        note_write(path, self.effects);
        self.written.insert(path.to_owned(), (None, appends));
    }

    fn write(&mut self, path: &str, text: Value) {
        if let Some((content, _)) = self.written.get_mut(path) {
            *content = Some(match content.take() {
                Some(earlier) => earlier.joined("", text),
                None => text,
            });
        }
    }

    /// Judges a call that reaches the shell, a database or the network, or that deletes.
    fn outward_call(&mut self, name: &str, arguments: &Arguments, given: &str) {
        let (name, skipped) = match (name.strip_suffix("request"), arguments.text(0, &["method"])) {
            (Some(client), Some(method)) => (format!("{client}{}(", method.to_lowercase()), 1),
            _ => (format!("{name}("), 0),
        };
        let Some(known) = CALL.find(&name).map(|found| found.as_str().trim_end_matches('(')) else {
            return;
        };
        let values = arguments
            .get(skipped, SUBJECTS)
            .into_iter()
            .chain(arguments.placed.iter().skip(skipped + 1));
        let items = values.flat_map(|value| match value {
            Value::List(items) => items.as_slice(),
            value => std::slice::from_ref(value),
        });
        let literals: Vec<String> =
            items.take(MAX_ITEMS).map(|item| item.text().unwrap_or_default().to_owned()).collect();
        if literals.first().is_some_and(|first| !first.is_empty()) {
            judge_call(known, &literals, given, "", self.effects);
        }
    }

    /// The value of a call that builds a path or changes a text.
    fn text_call(&self, name: &str, receiver: Value, arguments: Arguments) -> Value {
        let owned = |position, names| arguments.text(position, names).map(str::to_owned);
        let pattern = |pattern: Option<String>, new: Option<String>| {
            Some(Change::Pattern { pattern: format!("(?m){}", pattern?), new: new? })
        };
        match name.rsplit('.').next().unwrap_or_default() {
            "home" | "homedir" => Value::whole("~"),
            "require" => Value::Name(owned(0, &[]).unwrap_or_default().replace("node:", "")),
            "replace" | "replaceAll" if arguments.placed.len() == 1 => {
                receiver.changed(pattern(owned(1, &["regex"]), owned(0, &[])))
            }
            method @ ("replace" | "replaceAll") => {
                let everywhere =
                    method == "replaceAll" || (self.is_python && arguments.placed.len() == 2);
                let texts = owned(0, &[]).zip(owned(1, &[]));
                receiver.changed(texts.map(|(old, new)| Change::Replace { old, new, everywhere }))
            }
            "sub" => {
                let change = pattern(owned(0, &["pattern"]), owned(1, &["repl"]));
                arguments.get(2, &["string"]).cloned().unwrap_or_default().changed(change)
            }
            "split" if receiver.text().is_some() && arguments.placed.is_empty() => {
                let words = receiver.text().unwrap_or_default().split_whitespace();
                Value::List(words.take(MAX_ITEMS).map(Value::whole).collect())
            }
            "join" if receiver.text().is_some() => match arguments.placed.into_iter().next() {
                Some(content @ Value::Content { .. }) => content,
                _ => Value::Unknown,
            },
            "Path" | "join" | "resolve" | "expanduser" | "abspath" | "realpath" | "str"
            | "dedent"
                if !arguments.placed.is_empty() && !matches!(receiver, Value::Content { .. }) =>
            {
                let parts = arguments.placed.into_iter();
                parts.reduce(|path, part| path.joined("/", part)).unwrap_or_default()
            }
            "split" if name == "shlex.split" => {
                arguments.placed.into_iter().next().unwrap_or_default()
            }
            "resolve" | "expanduser" | "toString" | "splitlines" | "strip" | "lstrip"
            | "rstrip" => receiver,
            "format" => match receiver {
                Value::Text { text, .. } => Value::Text { text, is_whole: false },
                _ => Value::Unknown,
            },
            _ => Value::Unknown,
        }
    }
}
