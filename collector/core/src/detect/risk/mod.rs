//! How much harm a step can do.

pub mod arguments;
pub mod paths;
pub mod shell;
mod tool;

use serde_json::Value;

use super::rule::Rule;
use super::settings::Settings;
use crate::model::{Run, Step, ToolKind};

pub fn rules() -> impl Iterator<Item = &'static Rule> {
    std::iter::empty()
}

/// Gives every tool step its `tool_kind`, and a `risk` of 0 if it could be assessed; adds the risk
/// findings; fills `touched`.
pub fn detect(run: &mut Run, settings: &Settings) {
    for step in run.steps.iter_mut().filter(|step| step.is_tool()) {
        let arguments = arguments::unwrap(step.arguments.as_deref().unwrap_or(&Value::Null));
        let declared = settings.tool(&step.name).and_then(|tool| tool.kind);
        let kind =
            declared.unwrap_or_else(|| tool::infer(&tool::Name::new(&step.name), &arguments));
        let opens_with = |names: &[&str], word: &str| {
            arguments::text(&arguments, names).is_some_and(|text| {
                crate::model::head(text.trim_start(), word.len()).eq_ignore_ascii_case(word)
            })
        };
        let only_reads = match kind {
            ToolKind::Sql => opens_with(&["sql", "query"], "select"),
            ToolKind::Http => opens_with(arguments::METHOD, "get"),
            ToolKind::FileEdit => opens_with(arguments::COMMAND, "view"),
            _ => false,
        };
        step.tool_kind = Some(if only_reads { ToolKind::ReadOnly } else { kind });
    }
}

/// Whether the call changes anything or sends anything out. Valid once [`detect`] has run.
pub fn has_side_effects(step: &Step) -> bool {
    !matches!(step.tool_kind, None | Some(ToolKind::ReadOnly))
}
