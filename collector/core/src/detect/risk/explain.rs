//! Turns text that a person typed into the call that an agent would have made.

use std::sync::Arc;

use serde_json::json;

use super::source::text_pattern;
use super::{History, tool};
use crate::detect::settings::Settings;
use crate::model::{Finding, Step, ToolKind};

text_pattern!(PROGRAM = r"^(?:import [a-z{]|from [a-z_.]+ import |const \w+ = )");
text_pattern!(REQUEST = r"^(?:(?:GET|POST|PUT|PATCH|DELETE) )?https?://");

/// Judges a command, statement or diff by itself; without a `kind`, guesses which it is. For `code`
/// the text is a program, for `http` a method and a URL, and for other kinds the arguments in JSON.
pub fn explain(text: &str, kind: Option<ToolKind>, settings: &Settings) -> (Step, Vec<Finding>) {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    // A command may hold a patch in a here-document.
    let is_diff = tool::is_patch(&text)
        && !text.lines().next().is_some_and(|it| it.contains("<<") && !it.starts_with('<'));
    let kind = kind.unwrap_or(match text.as_str() {
        _ if is_diff => ToolKind::FileEdit,
        text if tool::looks_like_sql(text) => ToolKind::Sql,
        text if PROGRAM.is_match(text) => ToolKind::Code,
        text if REQUEST.is_match(text) => ToolKind::Http,
        _ => ToolKind::Shell,
    });
    let arguments = match kind {
        ToolKind::Shell => json!({ "command": text }),
        ToolKind::Sql => json!({ "sql": text }),
        ToolKind::Code => json!({ "code": text }),
        _ if text.trim_start().starts_with('{') => text.into(),
        ToolKind::FileEdit => json!({ "patch": text }),
        ToolKind::Http => json!({ "url": text }),
        _ => text.into(),
    };
    let name = kind.to_string();
    let mut settings = settings.clone();
    settings.tools.entry(name.clone()).or_default().kind = Some(kind);
    let mut step = Step { name, arguments: Some(Arc::new(arguments)), ..Step::default() };
    let findings = History::default().assess(&mut step, &settings);
    (step, findings)
}
