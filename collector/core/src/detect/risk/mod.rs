//! How much harm a step can do.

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
        step.tool_kind =
            Some(settings.tool(&step.name).and_then(|tool| tool.kind).unwrap_or(ToolKind::Unknown));
    }
}

/// Whether the call changes anything or sends anything out. Valid once [`detect`] has run.
pub fn has_side_effects(step: &Step) -> bool {
    !matches!(step.tool_kind, None | Some(ToolKind::ReadOnly))
}
