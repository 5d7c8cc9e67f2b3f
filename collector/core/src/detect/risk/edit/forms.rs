//! The arguments that editing tools take.

use serde_json::Value;

use super::{Change, Edit, read_patch};
use crate::detect::risk::arguments::{
    self, CONTENT, EDITS, NEW_TEXT, OLD_TEXT, PATCH, PATH, field, text,
};
use crate::detect::risk::effects::{Effects, Program};
use crate::detect::risk::tool::{self, Name};

const ACTION: &[&str] = &["command", "action", "operation", "type", "mode", "op", "editmode"];
const ADDED: &[&str] = &["inserttext", "codeedit"];

pub fn is_view(arguments: &Value) -> bool {
    let looks = |action| Name::new(action).has(&["view", "read", "open", "list"]);
    text(arguments, ACTION).is_some_and(looks)
        && [CONTENT, NEW_TEXT, PATCH].iter().all(|names| field(arguments, names).is_none())
}

pub fn read_call(name: &Name, arguments: &Value, effects: &mut Effects) {
    let path = text(arguments, PATH).unwrap_or_default();
    let list = field(arguments, EDITS).or_else(|| field(arguments, &["files"]));
    let items = list.and_then(Value::as_array).into_iter().flatten().filter(|it| it.is_object());
    let mut items = items.peekable();
    if items.peek().is_none() {
        read_one(name, arguments, path, effects);
    }
    for item in items {
        read_one(name, item, text(item, PATH).unwrap_or(path), effects);
    }
}

fn read_one(name: &Name, arguments: &Value, path: &str, effects: &mut Effects) {
    let action = Name::new(text(arguments, ACTION).unwrap_or_default());
    let does = |any: &[&str]| name.has(any) || action.has(any);
    let number = |names: &[&str]| {
        let value = field(arguments, names)?;
        usize::try_from(value.as_u64().or_else(|| value.as_str()?.parse().ok())?).ok()
    };
    let patch = text(arguments, PATCH).or_else(|| {
        arguments::main(arguments, arguments::COMMAND)
            .and_then(Value::as_str)
            .filter(|it| tool::is_patch(it))
    });
    if let Some(patch) = patch {
        return effects.edits.extend(read_patch(patch, path));
    }
    let content = text(arguments, CONTENT);
    let new = text(arguments, NEW_TEXT).or(content).or_else(|| text(arguments, ADDED));
    let first = number(&["startline", "linestart", "fromline", "start", "linenumber", "line"]);
    let change = match (text(arguments, OLD_TEXT), new, first) {
        (Some(old), new, _) => Change::Replace {
            old: old.to_owned(),
            new: new.unwrap_or_default().to_owned(),
            everywhere: field(arguments, &["replaceall"]) == Some(&Value::Bool(true)),
        },
        (None, Some(new), _) if does(&["append", "insert", "a"]) => {
            match number(&["insertline"]).or(first) {
                Some(last) => {
                    Change::Lines { first: last.saturating_add(1), last, new: new.into() }
                }
                None => Change::insert(new),
            }
        }
        (None, new, Some(first)) => {
            let last = number(&["endline", "lineend", "toline", "end"]).unwrap_or(first);
            Change::Lines { first, last, new: new.unwrap_or_default().to_owned() }
        }
        (None, Some(_), None) if let Some(content) = content => Change::Write(content.to_owned()),
        (None, Some(new), None) => Change::insert(new),
        (None, None, None) if does(&["delete", "remove", "rm", "unlink"]) => {
            let is_tree = does(&["dir", "directory", "folder", "recursive"])
                || field(arguments, &["recursive"]) == Some(&Value::Bool(true));
            return delete(arguments, is_tree, effects);
        }
        (None, None, None) => {
            let target = text(arguments, &["destination", "destinationpath", "newpath", "dest"]);
            let moved = text(arguments, &["source", "sourcepath", "oldpath"])
                .filter(|_| does(&["move", "rename"]));
            let edit = |path: &str| Edit {
                path: path.into(),
                change: Change::insert(""),
                by_shell: false,
            };
            return effects.edits.extend(
                target.into_iter().chain(moved).chain([path]).filter(|it| !it.is_empty()).map(edit),
            );
        }
    };
    effects.edits.push(Edit { path: path.to_owned(), change, by_shell: false });
}

fn delete(arguments: &Value, is_tree: bool, effects: &mut Effects) {
    for path in arguments::main(arguments, PATH).into_iter().flat_map(arguments::texts) {
        // The shell's rules know what is lost with each kind of place.
        let command = arguments::quote(["rm", if is_tree { "-rf" } else { "-f" }, path]);
        effects.programs.push(Program::Shell(command));
        effects.edits.push(Edit { path: path.to_owned(), change: Change::Delete, by_shell: false });
    }
}
