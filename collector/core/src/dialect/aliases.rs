//! What each stack calls each fact. Reading a new stack is mostly adding its names here.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    /// A framework's own word for what a span is, which outranks `Operation`.
    Kind,
    Operation,
    /// A word for what a span is, for when the other two say nothing.
    Hint,
    AgentName,
    /// A name that stacks also use for things other than agents.
    EntityName,
    NodeId,
    AgentVersion,
    PromptVersion,
    Conversation,
    PromptId,
    User,
    Tenant,
    Environment,
    Source,
    Outcome,
    Provider,
    RequestModel,
    ResponseModel,
    ResponseId,
    RequestId,
    /// The sub-agent that a coding agent's event belongs to.
    Thread,
    /// What else the provider said, which may include the service tier.
    ProviderMetadata,
    /// What a coding agent called its model for.
    Purpose,
    ServiceTier,
    /// Anthropic's fast mode, which is priced like a tier.
    Speed,
    FinishReason,
    InputTokens,
    OutputTokens,
    TotalTokens,
    CacheReadTokens,
    CacheWriteTokens,
    ReasoningTokens,
    /// Counts that the input or output count is known to leave out.
    ExtraCacheReadTokens,
    ExtraCacheWriteTokens,
    ExtraReasoningTokens,
    ExtraInputTokens,
    /// Parts of the other counts that have rates of their own.
    HourCacheWriteTokens,
    InputAudioTokens,
    CachedAudioTokens,
    OutputAudioTokens,
    Cost,
    InputCost,
    OutputCost,
    CostJson,
    UsageJson,
    /// The same under a name so plain that only a model call is asked for it.
    BareUsageJson,
    InputUsageJson,
    OutputUsageJson,
    InputMessages,
    OutputMessages,
    /// Whatever went into a span or came out of it, in no agreed shape.
    Input,
    Output,
    SystemPrompt,
    ReplyText,
    ReplyReasoning,
    ReplyCalls,
    ToolDefinitions,
    ToolName,
    ToolDescription,
    CallId,
    Arguments,
    /// Claude Code's summary of the arguments, and those that its spans name one by one.
    Parameters,
    Command,
    FilePath,
    FileContent,
    Diff,
    Documents,
    Result,
    /// A result as Gemini wants it: always an object.
    BoxedResult,
    Idempotent,
    Guarded,
    Denied,
    Decision,
    HookEvent,
    ChangedArguments,
    StepIndex,
    Phase,
    Reasoning,
    Status,
    Success,
    Failed,
    HttpStatus,
    ErrorType,
    ErrorMessage,
    DurationMs,
    EventKind,
    SpanName,
    ParentId,
    EvaluationLabeller,
    EvaluationAuthor,
    EvaluationStep,
    EvaluationName,
    EvaluationScore,
    EvaluationLabel,
    EvaluationExplanation,
}

/// The short texts that a node keeps. `Field::SpanName` holds the name of its step.
pub const LABELS: &[Field] = &[
    Field::AgentName,
    Field::AgentVersion,
    Field::PromptVersion,
    Field::Conversation,
    Field::User,
    Field::Tenant,
    Field::Environment,
    Field::Outcome,
    Field::Provider,
    Field::RequestModel,
    Field::ResponseModel,
    Field::ResponseId,
    Field::RequestId,
    Field::FinishReason,
    Field::CallId,
];

impl Field {
    pub const COUNT: usize = Self::EvaluationExplanation as usize + 1;
}

#[rustfmt::skip]
pub const SPAN_ALIASES: &[(Field, &str)] = &[
    (Field::Kind, "openinference.span.kind langsmith.span.kind langfuse.observation.type
        mlflow.spanType spring.ai.kind"),
    (Field::Operation, "gen_ai.operation.name ai.operationId"),
    (Field::Hint, "traceloop.span.kind llm.request.type mcp.method.name gen_ai.span.kind"),
    (Field::AgentName, "gen_ai.agent.name agent.name ai.telemetry.functionId"),
    (Field::EntityName, "traceloop.entity.name graph.node.name lk.agent_label agno.agent
        agno.team crewai.agent.role"),
    (Field::NodeId, "graph.node.id"),
    (Field::AgentVersion, "gen_ai.agent.version langfuse.version"),
    (Field::PromptVersion, "spanwarden.prompt.version gen_ai.prompt.version
        llm.prompt_template.version langfuse.observation.prompt.version traceloop.prompt.version"),
    (Field::Conversation, "gen_ai.conversation.id session.id conversation.id langfuse.session.id
        gcp.vertex.agent.session_id traceloop.association.properties.session_id
        traceloop.association.properties.thread_id langsmith.metadata.thread_id
        langsmith.metadata.session_id ai.telemetry.metadata.sessionId
        spring.ai.chat.client.conversation.id"),
    (Field::User, "user.id enduser.id langfuse.user.id traceloop.association.properties.user_id
        langsmith.metadata.user_id ai.telemetry.metadata.userId user.account_id"),
    (Field::Tenant, "tenant.id traceloop.association.properties.tenant_id
        ai.telemetry.metadata.tenantId organization.id"),
    (Field::Environment, "deployment.environment.name deployment.environment langfuse.environment"),
    (Field::Source, "spanwarden.source"),
    (Field::Outcome, "spanwarden.outcome"),
    (Field::Provider, "gen_ai.provider.name llm.provider gen_ai.system llm.system ai.model.provider
        mlflow.llm.provider"),
    (Field::RequestModel, "gen_ai.request.model ai.model.id llm.model_name embedding.model_name
        langfuse.observation.model.name mlflow.llm.model model"),
    (Field::ResponseModel, "gen_ai.response.model ai.response.model"),
    (Field::ResponseId, "gen_ai.response.id ai.response.id"),
    (Field::ServiceTier, "openai.response.service_tier gen_ai.openai.response.service_tier
        anthropic.response.service_tier gen_ai.response.service_tier openai.request.service_tier
        gen_ai.openai.request.service_tier gen_ai.request.service_tier"),
    (Field::ProviderMetadata, "ai.response.providerMetadata"),
    (Field::FinishReason, "gen_ai.response.finish_reasons gen_ai.response.finish_reason
        llm.finish_reason ai.response.finishReason gen_ai.completion.0.finish_reason
        anthropic.message.stop_reason"),
    (Field::InputTokens, "gen_ai.usage.input_tokens gen_ai.usage.prompt_tokens
        llm.token_count.prompt ai.usage.inputTokens ai.usage.promptTokens ai.usage.tokens
        gen_ai.response.prompt_tokens"),
    (Field::OutputTokens, "gen_ai.usage.output_tokens gen_ai.usage.completion_tokens
        llm.token_count.completion ai.usage.outputTokens ai.usage.completionTokens
        gen_ai.response.completion_tokens"),
    (Field::TotalTokens, "gen_ai.usage.total_tokens llm.token_count.total llm.usage.total_tokens
        ai.usage.totalTokens"),
    (Field::CacheReadTokens, "gen_ai.usage.cache_read.input_tokens
        gen_ai.usage.cache_read_input_tokens gen_ai.usage.cache_read_tokens
        gen_ai.usage.cached_input_tokens gen_ai.usage.input_tokens.cached
        gen_ai.usage.details.cache_read_tokens gen_ai.usage.details.cached_tokens
        gen_ai.usage.input_cached_tokens
        llm.token_count.prompt_details.cache_read llm.token_count.prompt_details.cache_input
        ai.usage.cachedInputTokens ai.usage.inputTokenDetails.cacheReadTokens"),
    (Field::CacheWriteTokens, "gen_ai.usage.cache_creation.input_tokens
        gen_ai.usage.cache_write.input_tokens gen_ai.usage.cache_creation_input_tokens
        gen_ai.usage.cache_write_input_tokens gen_ai.usage.cache_write_tokens
        gen_ai.usage.details.cache_write_tokens llm.token_count.prompt_details.cache_write
        ai.usage.inputTokenDetails.cacheWriteTokens"),
    (Field::ReasoningTokens, "gen_ai.usage.reasoning.output_tokens gen_ai.usage.reasoning_tokens
        gen_ai.usage.details.reasoning_tokens gen_ai.usage.output_tokens.reasoning
        llm.token_count.completion_details.reasoning llm.usage.reasoning_tokens
        ai.usage.reasoningTokens ai.usage.outputTokenDetails.reasoningTokens
        codex.usage.reasoning_output_tokens"),
    (Field::HourCacheWriteTokens, "anthropic.usage.cache_creation.ephemeral_1h_input_tokens
        gen_ai.usage.details.ephemeral_1h_input_tokens"),
    (Field::InputAudioTokens, "gen_ai.usage.audio.input_tokens gen_ai.usage.input_audio_tokens
        gen_ai.usage.details.input_audio_tokens llm.token_count.prompt_details.audio"),
    (Field::CachedAudioTokens, "gen_ai.usage.audio.cache_read.input_tokens
        gen_ai.usage.details.cache_audio_read_tokens"),
    (Field::OutputAudioTokens, "gen_ai.usage.audio.output_tokens gen_ai.usage.output_audio_tokens
        gen_ai.usage.details.output_audio_tokens llm.token_count.completion_details.audio"),
    (Field::Cost, "gen_ai.usage.cost gen_ai.usage.total_cost gen_ai.cost.total_cost llm.cost.total
        operation.cost"),
    (Field::InputCost, "gen_ai.usage.input_cost llm.cost.prompt"),
    (Field::OutputCost, "gen_ai.usage.output_cost llm.cost.completion"),
    (Field::CostJson, "langfuse.observation.cost_details mlflow.llm.cost"),
    (Field::UsageJson, "langfuse.observation.usage_details mlflow.chat.tokenUsage"),
    (Field::BareUsageJson, "usage"),
    (Field::InputUsageJson, "gen_ai.usage.input_token_details"),
    (Field::OutputUsageJson, "gen_ai.usage.output_token_details"),
    (Field::InputMessages, "gen_ai.input.messages ai.prompt.messages gcp.vertex.agent.llm_request
        lk.pii.chat_ctx lk.chat_ctx"),
    (Field::OutputMessages, "gen_ai.output.messages gcp.vertex.agent.llm_response final_result"),
    (Field::Input, "input.value langfuse.observation.input traceloop.entity.input gen_ai.prompt
        ai.prompt mlflow.spanInputs request_data langfuse.trace.input gen_ai.retrieval.query.text
        mastra.agent_run.input mastra.workflow_run.input lk.pii.user_input lk.user_input"),
    (Field::Output, "output.value langfuse.observation.output traceloop.entity.output
        gen_ai.completion mlflow.spanOutputs response_data langfuse.trace.output
        gen_ai.retrieval.documents gen_ai.output mastra.agent_run.output mastra.workflow_run.output"),
    (Field::SystemPrompt, "gen_ai.system_instructions"),
    (Field::ReplyText, "ai.response.text ai.response.object lk.pii.response.text lk.response.text"),
    (Field::ReplyReasoning, "ai.response.reasoning"),
    (Field::ReplyCalls, "ai.response.toolCalls lk.pii.response.function_calls
        lk.response.function_calls"),
    (Field::ToolDefinitions, "gen_ai.tool.definitions ai.prompt.tools mlflow.chat.tools"),
    (Field::ToolName, "gen_ai.tool.name tool.name ai.toolCall.name spring.ai.tool.definition.name
        mcp.tool.name lk.function_tool.name"),
    (Field::ToolDescription, "gen_ai.tool.description tool.description
        spring.ai.tool.definition.description"),
    (Field::CallId, "gen_ai.tool.call.id ai.toolCall.id tool.call_id tool_call.id tool.id
        spring.ai.tool.call.id langfuse.observation.metadata.tool_call_id gen_ai.tool.call_id
        lk.function_tool.id"),
    (Field::Arguments, "gen_ai.tool.call.arguments ai.toolCall.args ai.toolCall.input
        gcp.vertex.agent.tool_call_args spring.ai.tool.call.arguments tool_arguments
        gen_ai.tool.arguments gen_ai.tool.args gen_ai.tool.input tool_call.function.arguments
        lk.pii.function_tool.arguments lk.function_tool.arguments"),
    (Field::Result, "gen_ai.tool.call.result ai.toolCall.result ai.toolCall.output
        spring.ai.tool.call.result tool_response gen_ai.tool.result gen_ai.tool.output
        lk.pii.function_tool.output lk.function_tool.output"),
    (Field::BoxedResult, "gcp.vertex.agent.tool_response"),
    (Field::Idempotent, "spanwarden.tool.idempotent"),
    (Field::Guarded, "spanwarden.tool.guarded"),
    (Field::Denied, "spanwarden.tool.denied"),
    (Field::ChangedArguments, "spanwarden.tool.changed_arguments"),
    (Field::StepIndex, "spanwarden.step.index"),
    (Field::Phase, "spanwarden.step.phase"),
    (Field::Reasoning, "spanwarden.reasoning"),
    (Field::Status, "gen_ai.tool.status langfuse.observation.level"),
    (Field::Failed, "lk.function_tool.is_error"),
    (Field::ErrorType, "error.type"),
    (Field::ErrorMessage, "error.message langfuse.observation.status_message"),
    (Field::SpanName, "spanwarden.span.name"),
    (Field::ParentId, "spanwarden.span.parent_id"),
    (Field::EvaluationLabeller, "spanwarden.evaluation.labelled_by"),
    (Field::EvaluationAuthor, "spanwarden.evaluation.by"),
    (Field::EvaluationStep, "spanwarden.evaluation.step"),
    (Field::EvaluationName, "gen_ai.evaluation.name"),
    (Field::EvaluationScore, "gen_ai.evaluation.score.value"),
    (Field::EvaluationLabel, "gen_ai.evaluation.score.label"),
    (Field::EvaluationExplanation, "gen_ai.evaluation.explanation"),
];

/// The log events of Claude Code, Codex and Gemini CLI.
#[rustfmt::skip]
pub const EVENT_ALIASES: &[(Field, &str)] = &[
    (Field::PromptId, "prompt.id prompt_id"),
    (Field::RequestId, "request_id"),
    (Field::Thread, "agent_id"),
    (Field::Purpose, "query_source query_source_safe role"),
    (Field::ServiceTier, "service_tier"),
    (Field::Speed, "speed"),
    (Field::FinishReason, "finish_reasons stop_reason"),
    (Field::Cost, "cost_usd"),
    (Field::HourCacheWriteTokens, "cache_creation_1h_tokens"),
    (Field::ExtraInputTokens, "tool_token_count"),
    (Field::InputMessages, "request_text"),
    (Field::Parameters, "tool_parameters"),
    (Field::Decision, "decision decision_type"),
    (Field::HookEvent, "hook_event"),
    (Field::EventKind, "event.kind"),
    (Field::DurationMs, "duration_ms"),
    (Field::InputTokens, "input_tokens input_token_count"),
    (Field::OutputTokens, "output_tokens output_token_count"),
    (Field::CacheReadTokens, "cached_token_count cached_content_token_count"),
    (Field::CacheWriteTokens, "cache_write_token_count"),
    (Field::ReasoningTokens, "reasoning_token_count"),
    (Field::ExtraCacheReadTokens, "cache_read_tokens"),
    (Field::ExtraCacheWriteTokens, "cache_creation_tokens"),
    (Field::ExtraReasoningTokens, "thoughts_token_count"),
    (Field::Input, "prompt"),
    (Field::Output, "response response_text"),
    (Field::ToolName, "tool_name function_name"),
    (Field::CallId, "call_id tool_use_id"),
    (Field::Arguments, "arguments tool_input function_args"),
    (Field::Result, "output tool_output"),
    (Field::Success, "success"),
    (Field::HttpStatus, "http.response.status_code status_code"),
    (Field::ErrorType, "error_type"),
    (Field::ErrorMessage, "error"),
];

/// Claude Code's spans, which also use the names of its events.
#[rustfmt::skip]
pub const CLAUDE_CODE_ALIASES: &[(Field, &str)] = &[
    // Its `gen_ai.tool.name` leaves out an MCP tool's server.
    (Field::ToolName, "tool_name"),
    (Field::Input, "user_prompt"),
    (Field::Output, "response.model_output"),
    (Field::Command, "full_command bash_command"),
    (Field::FilePath, "file_path"),
    (Field::FileContent, "content"),
    (Field::Diff, "diff"),
];

/// Monocle's spans, with their `data.input`, `data.output` and `metadata` events.
#[rustfmt::skip]
pub const MONOCLE_ALIASES: &[(Field, &str)] = &[
    (Field::Kind, "span.type"),
    (Field::EntityName, "entity.1.name"),
    (Field::RequestModel, "entity.2.name"),
    (Field::Conversation, "scope.agentic.session"),
    (Field::Input, "input"),
    (Field::Output, "response"),
    (Field::FinishReason, "finish_reason"),
    (Field::InputTokens, "prompt_tokens input_tokens"),
    (Field::OutputTokens, "completion_tokens output_tokens"),
    (Field::TotalTokens, "total_tokens"),
    (Field::CacheReadTokens, "cache_read_input_tokens cache_read_tokens cached_tokens"),
    (Field::CacheWriteTokens, "cache_creation_input_tokens cache_creation_tokens"),
    (Field::ReasoningTokens, "reasoning_tokens thoughts_tokens"),
];

/// Whom a run belongs to.
#[derive(Clone, Copy)]
pub enum Label {
    Conversation,
    User,
    Tenant,
}

/// Every attribute that a label is read from.
pub fn keys_of(label: Label) -> Vec<&'static str> {
    let wanted = match label {
        Label::Conversation => Field::Conversation,
        Label::User => Field::User,
        Label::Tenant => Field::Tenant,
    };
    let aliases = [SPAN_ALIASES, EVENT_ALIASES, MONOCLE_ALIASES]
        .into_iter()
        .flatten()
        .filter(|(field, _)| *field == wanted);
    aliases.flat_map(|(_, keys)| keys.split_whitespace()).collect()
}
