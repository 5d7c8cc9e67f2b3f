//! How much harm a step can do.
//!
//! A call's [`tool`] kind says how to read its [`arguments`]. The readers ([`shell`], [`sql`],
//! [`code`], [`http`], [`edit`], [`action`]) add to its [`effects`], and a [`History`] weighs those against the
//! calls before it. The other detectors get the effects as a [`Reading`].

mod action;
pub mod arguments;
mod carried;
mod code;
mod edit;
mod effects;
mod excuse;
mod explain;
mod files;
mod history;
mod http;
mod offered;
pub mod paths;
mod reading;
mod request;
mod sequence;
pub mod shell;
mod source;
mod sql;
#[cfg(test)]
mod tests;
mod tool;

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;

pub use carried::Carried;
pub(crate) use effects::Effects;
pub use explain::explain;
pub use history::History;
pub use http::is_local;

use super::failure;
use super::rule::Rule;
use super::secret::leak;
use super::settings::Settings;
use crate::model::{Finding, Reading, Run, SpanId, Step, ToolKind, Touched};

const MAX_TOUCHED: usize = 1000;
const MAX_TOUCHED_BYTES: usize = 512;

pub fn rules() -> impl Iterator<Item = &'static Rule> {
    let lists: [&[&Rule]; 5] =
        [&sql::RULES, &edit::RULES, &http::RULES, &action::RULES, &leak::RULES];
    shell::rules().chain(lists.into_iter().flatten().copied()).chain([
        &sequence::EDIT_PUBLISHED,
        &effects::TOO_DEEP,
        &request::FORBIDDEN,
    ])
}

/// Gives every tool step its `tool_kind`, and a `risk` if it could be assessed; adds the risk
/// findings; fills `touched`. `carried` comes from the turn before, and is left for the next.
pub fn detect(run: &mut Run, settings: &Settings, carried: &mut Carried) {
    let mut history = History::after(carried, run.summary.trace_id);
    let mut touched: [BTreeSet<String>; 4] = Default::default();
    history.learn_tools(&run.tools);
    match &run.task {
        Some(task) => history.hear(task),
        None => history.miss_words(),
    }
    for step in &mut run.steps {
        if !step.is_tool() {
            history.record(step, &[]);
            continue;
        }
        // `assess` and `record`, without reading the call twice.
        let (findings, effects) = history.examine(step, settings);
        // One without arguments or a result has been counted already.
        let is_counted =
            step.arguments.is_none() || (step.result.is_none() && !step.error && !step.running);
        run.summary.unassessed_steps += u32::from(step.risk.is_none() && !is_counted);
        if failure::is_refusal(step) {
            run.findings.extend(findings);
            continue;
        }
        history.absorb(step, &findings, &effects);
        run.findings.extend(findings);
        let mut files = effects.files_changed;
        files.extend(effects.files_read);
        let recipients = step.reading.iter().flat_map(|it| it.recipient_domains()).collect();
        let named = [files, effects.hosts, effects.tables, recipients];
        for (all, names) in touched.iter_mut().zip(named) {
            let room = MAX_TOUCHED - all.len();
            let fit = names.into_iter().filter(|it| (1..=MAX_TOUCHED_BYTES).contains(&it.len()));
            all.extend(fit.take(room));
        }
    }
    let [files, hosts, tables, recipients] = touched.map(Vec::from_iter);
    run.touched = Touched { files, hosts, tables, recipients };
    *carried = history.carried();
}

/// What the call does: as it was read when its risk was judged, else by itself.
pub fn reading(step: &Step) -> Arc<Reading> {
    step.reading.clone().unwrap_or_else(|| Arc::new(History::default().read_again(step).2))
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
            || !finding.earlier_steps.is_empty()
            || finding.steps.iter().any(|step| edits.contains(step))
    });
}
