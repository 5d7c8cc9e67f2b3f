//! How much harm a step can do.
//!
//! A call's [`tool`] kind says how to read its [`arguments`]. The readers ([`shell`], [`sql`],
//! [`code`], [`http`], [`edit`], [`action`]) add to its [`effects`], and a [`History`] weighs those against the
//! calls before it.

mod action;
pub mod arguments;
mod code;
mod edit;
mod effects;
mod explain;
mod files;
mod history;
mod http;
pub mod paths;
mod sequence;
pub mod shell;
mod source;
mod sql;
#[cfg(test)]
mod tests;
mod tool;

use std::collections::BTreeSet;

use serde_json::Value;

pub(crate) use effects::Effects;
pub use explain::explain;
pub use history::History;

use super::rule::Rule;
use super::settings::Settings;
use crate::model::{Finding, Run, SpanId, Step, ToolKind, Touched};

const MAX_TOUCHED: usize = 1000;
const MAX_TOUCHED_BYTES: usize = 512;

pub fn rules() -> impl Iterator<Item = &'static Rule> {
    let lists: [&[&Rule]; 5] =
        [&sql::RULES, &edit::RULES, &http::RULES, &action::RULES, &sequence::RULES];
    shell::rules().chain(lists.into_iter().flatten().copied()).chain([&effects::TOO_DEEP])
}

/// Gives every tool step its `tool_kind`, and a `risk` if it could be assessed; adds the risk
/// findings; fills `touched`.
pub fn detect(run: &mut Run, settings: &Settings) {
    let mut history = History::default();
    let mut touched: [BTreeSet<String>; 3] = Default::default();
    for step in run.steps.iter_mut().filter(|step| step.is_tool()) {
        // `assess` and `record`, without reading the call twice.
        let (findings, effects) = history.examine(step, settings);
        if step.denied {
            run.findings.extend(findings);
            continue;
        }
        history.absorb(step, &findings, &effects);
        run.findings.extend(findings);
        let mut files = effects.files_changed;
        files.extend(effects.files_read);
        for (all, names) in touched.iter_mut().zip([files, effects.hosts, effects.tables]) {
            let room = MAX_TOUCHED - all.len();
            let fit = names.into_iter().filter(|it| (1..=MAX_TOUCHED_BYTES).contains(&it.len()));
            all.extend(fit.take(room));
        }
    }
    let [files, hosts, tables] = touched.map(Vec::from_iter);
    run.touched = Touched { files, hosts, tables };
}

/// Whether the call changes anything or sends anything out. Valid once [`detect`] has run.
pub fn has_side_effects(step: &Step) -> bool {
    !matches!(step.tool_kind, None | Some(ToolKind::ReadOnly))
}

/// The unified diff of the edits that a step makes, given what the steps before it read and wrote.
/// For many steps of one run, [`History::edit_diff`] saves going through the earlier ones again.
pub fn edit_diff(step: &Step, earlier_steps: &[Step]) -> Option<String> {
    let mut history = History::default();
    earlier_steps.iter().for_each(|earlier| history.record(earlier, &[]));
    history.edit_diff(step)
}

/// What the tool is. A step's `tool_kind` says `read_only` instead when this call only reads.
pub(crate) fn kind_of_tool(step: &Step, settings: &Settings) -> ToolKind {
    settings.tool(&step.name).and_then(|tool| tool.kind).unwrap_or_else(|| {
        let arguments = arguments::unwrap(step.arguments.as_deref().unwrap_or(&Value::Null));
        tool::infer(&tool::Name::new(&step.name), &arguments)
    })
}

/// Drops the findings about publishing an edit that tuning has since made harmless.
pub(super) fn drop_baseless(findings: &mut Vec<Finding>) {
    let risky = findings.iter().filter(|finding| sequence::is_risky_edit(finding));
    let edits: foldhash::HashSet<SpanId> = risky.flat_map(|it| it.steps.first().copied()).collect();
    findings.retain(|finding| {
        finding.rule != sequence::EDIT_PUBLISHED.id
            || finding.steps.iter().any(|step| edits.contains(step))
    });
}
