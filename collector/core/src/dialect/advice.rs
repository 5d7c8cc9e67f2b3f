//! What is missing from a run's telemetry, and the setting that brings it.

use std::collections::BTreeSet;

use crate::model::{Notice, Step, StepKind, Text};
use crate::otlp::Origin;

const CONVENTIONS: &str = "Set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY and \
    OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental. Older instrumentations take `true` \
    for the first and send content as logs, so export logs too.";

/// By a word in the scope's name or, for coding agents, the service's. The first match holds.
#[rustfmt::skip]
const SETTINGS: &[(&[&str], &str)] = &[
    (&["claude_code", "claude-code"], "Set OTEL_LOG_USER_PROMPTS=1 and OTEL_LOG_TOOL_DETAILS=1. \
        Claude Code's log events do not carry tool results."),
    (&["codex"], "In Codex's config.toml, under [otel], set an `exporter` for logs and \
        `log_user_prompt = true`."),
    (&["gemini-cli", "gemini_cli"], "Set `telemetry.logPrompts` to true in Gemini CLI's \
        settings.json. Its log events do not carry tool results."),
    (&["openinference"], "Unset OPENINFERENCE_HIDE_INPUTS, OPENINFERENCE_HIDE_OUTPUTS and the \
        other OPENINFERENCE_HIDE_* variables."),
    (&["pydantic-ai"], "Pass `include_content=True` to Pydantic AI's InstrumentationSettings."),
    (&["openlit"], "Pass `capture_message_content=True` to openlit.init()."),
    (&["langfuse"], "Set LANGFUSE_OBSERVE_DECORATOR_IO_CAPTURE_ENABLED=true, and check the `mask` \
        function of the Langfuse client."),
    (&["gcp.vertex.agent"], "Set ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS=true."),
    (&["strands"], "Remove `gen_ai_unredacted_attributes` from OTEL_SEMCONV_STABILITY_OPT_IN."),
    (&["agent_framework"], "Set ENABLE_SENSITIVE_DATA=true."),
    (&["semantic_kernel"], "Set \
        SEMANTICKERNEL_EXPERIMENTAL_GENAI_ENABLE_OTEL_DIAGNOSTICS_SENSITIVE=true, and export logs."),
    (&["traceloop", "opentelemetry.instrumentation.langchain"], "Set TRACELOOP_TRACE_CONTENT=true."),
];

/// How to make the stack that sent `origin` export messages, tool arguments and results.
fn content_advice(origin: &Origin) -> &'static str {
    let scope = origin.scope_name();
    if matches!(scope, "ai" | "gen_ai") {
        return "Leave `recordInputs` and `recordOutputs` on in the AI SDK's telemetry settings.";
    }
    let named_in = |name: &str, rows: &[(&[&str], &'static str)]| {
        rows.iter().find(|(words, _)| words.iter().any(|word| name.contains(word))).map(|row| row.1)
    };
    let coding_agents = &SETTINGS[..3];
    named_in(scope, SETTINGS)
        .or_else(|| named_in(origin.service(), coding_agents))
        .unwrap_or(CONVENTIONS)
}

fn notice(code: &str, message: String) -> Notice {
    Notice { code: code.into(), message }
}

pub fn no_content(steps: &[Step], saw_messages: bool, origin: &Origin) -> Option<Notice> {
    let finished = || steps.iter().filter(|step| !step.running && !step.error);
    let tools = || finished().filter(|step| step.is_tool());
    let missing = if tools().next().is_none() {
        let called_a_model = finished().any(|step| step.kind == StepKind::Llm);
        (called_a_model && !saw_messages).then_some("Messages were")?
    } else if tools().all(|step| step.arguments.is_none()) {
        "Tool arguments were"
    } else {
        // A call that is known only from the last reply has no later request to show its result.
        let last_reply = steps.iter().rfind(|step| step.kind == StepKind::Llm).map(|step| step.id);
        let is_due = tools().any(|step| Some(step.span_id) != last_reply);
        (is_due && tools().all(|step| step.result.is_none())).then_some("Tool results were")?
    };
    let advice = content_advice(origin);
    Some(notice(
        "no_content",
        format!("{missing} not exported, so they were not assessed. {advice}"),
    ))
}

pub fn dropped_attributes(count: u64) -> Option<Notice> {
    (count > 0).then(|| {
        let message = format!(
            "The SDK dropped {count} attributes, so messages may be missing. Raise \
             OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT, which is 128 by default."
        );
        notice("dropped_attributes", message)
    })
}

pub fn unknown_price(models: &BTreeSet<Text>) -> Option<Notice> {
    let named = models
        .iter()
        .take(5)
        .map(|it| if it.is_empty() { "a call that names no model" } else { it });
    let names = named.collect::<Vec<_>>().join(", ");
    let message = format!(
        "No price is known for {names}, so the cost is unknown. Add one under `prices` in the config."
    );
    (!models.is_empty()).then(|| notice("unknown_price", message))
}
