//! Our entries among a host's hooks.

use anyhow::{Context, ensure};
use jsonc_parser::cst::{CstArray, CstNode, CstObject};
use serde_json::Value;

use super::document::{Document, json_input};

/// Whether the entry runs `spanwarden hook`, however it was written.
fn is_ours(entry: &Value) -> bool {
    let this = std::env::current_exe().ok();
    let this = this.as_deref().and_then(|path| path.file_name()?.to_str());
    let words: Vec<&str> = entry["command"].as_str().unwrap_or("").split_whitespace().collect();
    words.windows(2).any(|pair| {
        let program = pair[0].rsplit('/').next().unwrap_or("").trim_matches(['\'', '"']);
        pair[1] == "hook" && (program.starts_with("spanwarden") || Some(program) == this)
    })
}

/// Cursor lists commands. The others list groups, each with `hooks` of its own.
fn command_in(entry: &Value) -> &Value {
    entry["hooks"].get(0).unwrap_or(entry)
}

fn ours_in(list: &CstArray) -> Vec<CstObject> {
    let entries = list.elements().into_iter().filter_map(|entry| entry.as_object());
    let ours = entries.flat_map(|entry| match entry.array_value("hooks") {
        Some(group) => ours_in(&group),
        None if entry.to_serde_value().is_some_and(|it| is_ours(&it)) => vec![entry],
        None => Vec::new(),
    });
    ours.collect()
}

/// The events at which these settings run our hook.
pub fn events_in(settings: &Value) -> Vec<&str> {
    let has_ours = |entry: &Value| {
        is_ours(entry) || entry["hooks"].as_array().is_some_and(|group| group.iter().any(is_ours))
    };
    let events = settings["hooks"].as_object().into_iter().flatten();
    let ours = events.filter(|(_, list)| list.as_array().is_some_and(|it| it.iter().any(has_ours)));
    ours.map(|(event, _)| event.as_str()).collect()
}

/// An entry that is there is changed in its place, since Codex trusts hooks by their position.
pub fn add(document: &mut Document, snippet: &Value) -> anyhow::Result<()> {
    let root = document.json().context("hooks are kept in JSON")?;
    let hooks = root.object_value_or_create("hooks").context("`hooks` is not an object")?;
    for (event, entries) in snippet["hooks"].as_object().into_iter().flatten() {
        let list = hooks.array_value_or_create(event);
        let list = list.with_context(|| format!("`hooks.{event}` is not a list"))?;
        let present = ours_in(&list);
        if present.is_empty() {
            list.append(json_input(&entries[0]));
        }
        for entry in present {
            for (name, value) in command_in(&entries[0]).as_object().into_iter().flatten() {
                match entry.get(name) {
                    Some(property) => property.set_value(json_input(value)),
                    None => drop(entry.append(name, json_input(value))),
                }
            }
        }
        let is_read = events_in(&document.value()).contains(&event.as_str());
        ensure!(is_read, "`hooks` or `hooks.{event}` is there twice");
    }
    Ok(())
}

/// Removes our entries, and the groups and lists that held nothing else.
pub fn remove(document: &mut Document) {
    let Some(property) = document.json().and_then(|root| root.get("hooks")) else { return };
    let Some(hooks) = property.object_value() else { return };
    let mut any_removed = false;
    for event in hooks.properties() {
        if event.array_value().is_some_and(|list| empties(&list)) {
            event.remove();
            any_removed = true;
        }
    }
    if any_removed && hooks.properties().is_empty() {
        property.remove();
    }
}

/// Removes our entries from the list, and tells whether they were all that it had.
fn empties(list: &CstArray) -> bool {
    let is_all_ours =
        |entry: &CstNode| match entry.as_object().and_then(|entry| entry.array_value("hooks")) {
            Some(group) => empties(&group),
            None => entry.to_serde_value().is_some_and(|entry| is_ours(&entry)),
        };
    let entries = list.elements();
    let had_any = !entries.is_empty();
    entries.into_iter().filter(is_all_ours).for_each(CstNode::remove);
    had_any && list.elements().is_empty()
}
