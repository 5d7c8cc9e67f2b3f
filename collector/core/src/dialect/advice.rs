//! What is missing from a run's telemetry, and the setting that brings it.

use std::collections::BTreeSet;

use super::cut;
use crate::model::{Notice, Run, Step, StepKind, Text};
use crate::otlp::Origin;

const CONVENTIONS: &str = "Set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY and \
    OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental. Older instrumentations take `true` \
    for the first and send content as logs, so export logs too.";

struct CodingAgent {
    /// Words in the name of its scope or its service.
    words: &'static [&'static str],
    /// What exports its prompts, its tools' arguments, and their results.
    prompts: &'static str,
    arguments: &'static str,
    results: &'static str,
}

const GEMINI_CLI: &str = "Set `telemetry.logPrompts` to true in Gemini CLI's settings.json.";

const CODING_AGENTS: [CodingAgent; 3] = [
    CodingAgent {
        words: &["claude_code", "claude-code"],
        prompts: "Set OTEL_LOG_USER_PROMPTS=1.",
        arguments: "Set OTEL_LOG_TOOL_DETAILS=1.",
        results: "For results, run `spanwarden connect claude-code`, or export Claude Code's \
            traces with OTEL_LOG_TOOL_CONTENT=1.",
    },
    CodingAgent {
        words: &["codex"],
        prompts: "In Codex's config.toml, under [otel], set `log_user_prompt = true`.",
        arguments: "In Codex's config.toml, under [otel], set an `exporter` for logs.",
        results: "For results, run `spanwarden connect codex`.",
    },
    CodingAgent {
        words: &["gemini-cli", "gemini_cli"],
        prompts: GEMINI_CLI,
        arguments: GEMINI_CLI,
        results: "For results, run `spanwarden connect gemini-cli`.",
    },
];

/// By a word in the scope's name. The first match holds.
#[rustfmt::skip]
const SETTINGS: &[(&[&str], &str)] = &[
    (&["com.anthropic.sdk"], "Set ANTHROPIC_OPEN_TELEMETRY_TRACES_CONTENT_MODE=content."),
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
    (&["traceloop", "opentelemetry.instrumentation.langchain", "opentelemetry.instrumentation.anthropic"],
        "Set TRACELOOP_TRACE_CONTENT=true."),
];

/// How to make the stack that sent `origin` export what the run lacks.
fn content_advice(run: &Run, origin: &Origin) -> String {
    let scope = origin.scope_name();
    if matches!(scope, "ai" | "gen_ai") {
        return "Leave `recordInputs` and `recordOutputs` on in the AI SDK's telemetry settings."
            .into();
    }
    let names = |name: &str, words: &[&str]| words.iter().any(|word| name.contains(word));
    if let Some((_, setting)) = SETTINGS.iter().find(|(words, _)| names(scope, words)) {
        return (*setting).into();
    }
    let is_sender = |it: &&CodingAgent| names(scope, it.words) || names(origin.service(), it.words);
    let Some(agent) = CODING_AGENTS.iter().find(is_sender) else { return CONVENTIONS.into() };
    let tools = || run.steps.iter().filter(|step| step.is_tool());
    let all_lack = |has: fn(&Step) -> bool| tools().next().is_some() && !tools().any(has);
    let needed = [
        (run.task.is_none(), agent.prompts),
        (all_lack(|step| step.arguments.is_some()), agent.arguments),
        (all_lack(|step| step.result.is_some()), agent.results),
    ];
    let mut settings: Vec<_> = needed.iter().filter(|it| it.0).map(|it| it.1).collect();
    settings.dedup();
    settings.join(" ")
}

fn notice(code: &str, message: String) -> Notice {
    Notice { code: code.into(), message }
}

pub fn no_content(run: &Run, saw_messages: bool, origin: &Origin) -> Option<Notice> {
    let steps = &run.steps;
    let finished = || steps.iter().filter(|step| !step.running && !step.error && !step.denied);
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
    let advice = content_advice(run, origin);
    (!advice.is_empty()).then(|| {
        notice("no_content", format!("{missing} not exported, so they were not assessed. {advice}"))
    })
}

pub fn is_cut(step: &Step) -> bool {
    step.is_tool()
        && (step.arguments_cut || step.result.as_deref().is_some_and(cut::ends_with_mark))
}

pub fn cut_content(steps: &[Step], origin: &Origin) -> Option<Notice> {
    let count = steps.iter().filter(|step| is_cut(step)).count();
    let advice = if origin.scope_name().contains("claude_code") {
        "Claude Code cuts long values in its events. Its traces have whole edits, with \
         OTEL_LOG_TOOL_CONTENT=1."
    } else {
        "If OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT or OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT is set, raise it."
    };
    let calls =
        if count == 1 { "1 tool call was".into() } else { format!("{count} tool calls were") };
    let message = format!("{calls} exported in part, and the rest was not assessed. {advice}");
    (count > 0).then(|| notice("cut_content", message))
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
        "No price is known for {names}, so its calls are left out of the cost. Add one under `prices` in the config."
    );
    (!models.is_empty()).then(|| notice(Notice::UNKNOWN_PRICE, message))
}
