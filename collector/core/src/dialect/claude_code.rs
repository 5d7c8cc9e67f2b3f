//! Claude Code's tool calls. It cuts long values in `tool_input`, and has them whole elsewhere.

use std::sync::Arc;

use serde_json::{Map, Value as Json};

use super::aliases::Field;
use super::cut::Fullness;
use super::fields::Fields;
use crate::json;
use crate::model::Text;

fn parsed(fields: &Fields<'_>, field: Field) -> Json {
    fields.text(field).and_then(|text| json::from_str(&text).ok()).unwrap_or_default()
}

/// The name by which the model and hooks know a tool that events call `mcp_tool`.
pub fn mcp_name(fields: &Fields<'_>) -> Option<String> {
    let parameters = parsed(fields, Field::Parameters);
    let (server, tool) = (&parameters["mcp_server_name"], &parameters["mcp_tool_name"]);
    Some(format!("mcp__{}__{}", server.as_str()?, tool.as_str()?))
}

/// `stated` with its command whole or, with nothing stated, what the other attributes show.
pub fn arguments(fields: &Fields<'_>, stated: Option<&Json>) -> Option<(Arc<Json>, Fullness)> {
    let text = |field| fields.text(field).map(|text| Json::from(&*text));
    let in_parameters = || parsed(fields, Field::Parameters).get("full_command").cloned();
    if let Some(command) = text(Field::Command).or_else(in_parameters) {
        let whole = stated.and_then(Json::as_object);
        let mut arguments = whole.cloned().unwrap_or_default();
        arguments.insert("command".into(), command);
        let fullness = Fullness::of(&arguments["command"]);
        let best = if whole.is_some() { Fullness::Whole } else { Fullness::Rebuilt };
        return Some((Arc::new(arguments.into()), fullness.min(best)));
    }
    let path = text(Field::FilePath).filter(|_| stated.is_none())?;
    let mut arguments = Map::from_iter([("file_path".to_owned(), path)]);
    let is_read = fields.word(Field::ToolName).is_some_and(|name| name == "Read");
    if let Some((old, new)) = sides(&parsed(fields, Field::Diff)) {
        arguments.extend([("old_string".into(), old.into()), ("new_string".into(), new.into())]);
    } else if let Some(content) = text(Field::FileContent).filter(|_| !is_read) {
        arguments.insert("content".into(), content);
    }
    let best = if is_read || arguments.len() > 1 { Fullness::Rebuilt } else { Fullness::Cut };
    let arguments = Json::from(arguments);
    let fullness = Fullness::of(&arguments).min(best);
    Some((Arc::new(arguments), fullness))
}

/// The lines of a list of hunks, before and after.
fn sides(hunks: &Json) -> Option<(String, String)> {
    let lines = hunks.as_array()?.iter().filter_map(|hunk| hunk["lines"].as_array()).flatten();
    let side = |mark: char| {
        let own = lines.clone().filter_map(|line| line.as_str()?.strip_prefix([mark, ' ']));
        own.collect::<Vec<_>>().join("\n")
    };
    Some((side('-'), side('+')))
}

/// What `Read` returned. For `Write`, the same attribute holds what was written.
pub fn file_read(fields: &Fields<'_>) -> Option<Text> {
    fields
        .text(Field::FileContent)
        .filter(|_| fields.word(Field::ToolName).as_deref() == Some("Read"))
}
