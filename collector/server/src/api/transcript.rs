//! A conversation, turn by turn.

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use spanwarden_core::detect::risk::arguments;
use spanwarden_core::model::{
    Evaluation, Finding, Run, RunSummary, Severity, SpanId, Step, StepKind, head,
};
use spanwarden_services::replay::Said;
use spanwarden_store::listing::{Cursor, Sort};
use spanwarden_store::reviews::{Review, ReviewMark};
use spanwarden_store::runs::RunFilter;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::loaded_run::find_run;
use super::{ApiError, ApiResult, CanRead, Params, Routes};
use crate::collector::Shared;

const TURNS_A_PAGE: usize = 20;
const MAX_CALLS: usize = 200;
const MAX_WORDS_BYTES: usize = 32 << 10;
const GIST_BYTES: usize = 200;
const MAX_HISTORY: usize = 100;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(transcript))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Wanted {
    /// A conversation or session id.
    conversation: String,
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Transcript {
    /// Oldest first.
    pub turns: Vec<TranscriptTurn>,
    /// Null on the last page.
    pub next_cursor: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct TranscriptTurn {
    #[serde(flatten)]
    pub run: RunSummary,
    /// What was said and done, in order. A text is cut at 32 KiB.
    pub lines: Vec<TranscriptLine>,
    /// Calls beyond the first 200, which are left out unless they have a finding.
    pub more_calls: usize,
    /// Warnings and worse, but for false alarms. The first of a finding's `steps` is where it happened.
    pub findings: Vec<Finding>,
    /// The latest of each name.
    pub evaluations: Vec<Evaluation>,
    pub error_message: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum TranscriptLine {
    User { text: String },
    Assistant { text: String },
    Call { step_id: SpanId, name: String, gist: String, error: bool, denied: bool },
}

fn words(text: &str) -> String {
    let kept = head(text, MAX_WORDS_BYTES);
    format!("{kept}{}", if kept.len() < text.len() { "…" } else { "" })
}

fn call_line(step: &Step) -> TranscriptLine {
    let given = step.arguments_run().map(arguments::unwrap).unwrap_or_default();
    let names = [arguments::COMMAND, arguments::PATH, arguments::QUERY, arguments::URL];
    let telling = names.iter().find_map(|names| arguments::text(&given, names));
    let whole = || if given.is_null() { String::new() } else { given.to_string() };
    let gist = head(&telling.map_or_else(whole, str::to_owned), GIST_BYTES).to_owned();
    let (error, denied) = (step.error, step.denied);
    TranscriptLine::Call { step_id: step.id, name: step.name.clone(), gist, error, denied }
}

impl TranscriptTurn {
    fn of(run: &Run, reviews: &[Review]) -> Self {
        use TranscriptLine::{Assistant, User};
        let is_false = |finding: &Finding| {
            reviews.iter().any(|it| it.finding_id == finding.id && it.verdict == ReviewMark::False)
        };
        let findings = run.findings.iter().filter(|it| it.severity >= Severity::Warning);
        let findings: Vec<Finding> = findings.filter(|it| !is_false(it)).cloned().collect();
        let has_finding = |step: &Step| findings.iter().any(|it| it.steps.starts_with(&[step.id]));
        let mut lines = Vec::from_iter(run.task.iter().map(|it| User { text: words(it) }));
        let (mut calls, mut more_calls) = (0, 0);
        for step in &run.steps {
            if step.agent.is_none() {
                lines.extend(step.user_messages.iter().map(|it| User { text: words(it) }));
            }
            if step.kind == StepKind::Llm {
                let said = step.result.as_ref().filter(|text| !text.is_empty());
                let said = said.filter(|_| step.agent.is_none() && calls < MAX_CALLS);
                lines.extend(said.map(|text| Assistant { text: words(text) }));
            } else if calls < MAX_CALLS || has_finding(step) {
                calls += 1;
                lines.push(call_line(step));
            } else {
                more_calls += 1;
            }
        }
        if let Some(answer) = run.answer.as_deref().map(words)
            && !matches!(lines.last(), Some(Assistant { text }) if *text == answer)
        {
            lines.push(Assistant { text: answer });
        }
        Self {
            run: run.summary.clone(),
            lines,
            more_calls,
            findings,
            evaluations: Evaluation::latest(&run.evaluations).into_iter().cloned().collect(),
            error_message: run.error_message.as_deref().map(words),
        }
    }
}

/// Twenty turns of a conversation: their words, calls, findings, cost and feedback.
#[utoipa::path(get, path = "/api/v1/transcript", params(Wanted), responses((status = OK, body = Transcript)))]
async fn transcript(
    _: CanRead,
    State(collector): State<Shared>,
    Params(wanted): Params<Wanted>,
) -> ApiResult<Json<Transcript>> {
    if wanted.conversation.is_empty() {
        return Err(ApiError::bad_request("conversation: the id is empty"));
    }
    let filter = RunFilter { conversation: Some(wanted.conversation), ..RunFilter::default() };
    let condition = filter.condition().map_err(ApiError::bad_request)?;
    let after = Cursor::given(wanted.cursor.as_deref()).map_err(ApiError::bad_request)?;
    let (runs, next) = collector.store.page(&condition, Sort::Oldest, after, TURNS_A_PAGE).await?;
    let mut turns = Vec::new();
    for run in runs {
        let run = find_run(&collector, run.trace_id).await?;
        let reviews = if run.findings.is_empty() {
            Vec::new()
        } else {
            collector.store.reviews(run.summary.trace_id).await?
        };
        turns.push(TranscriptTurn::of(&run, &reviews));
    }
    Ok(Json(Transcript { turns, next_cursor: next.map(|it| it.to_string()) }))
}

/// The same service's last turns before `run`, oldest first.
pub(super) async fn earlier_turns(
    collector: &Shared,
    run: &RunSummary,
    most: usize,
) -> ApiResult<Vec<RunSummary>> {
    if run.conversation_id.is_empty() {
        return Ok(Vec::new());
    }
    let filter = RunFilter {
        conversation: Some(run.conversation_id.clone()),
        service: Some(run.service.clone()),
        until: Some(run.start_time.to_string()),
        ..RunFilter::default()
    };
    let condition = filter.condition().map_err(ApiError::bad_request)?;
    let (mut turns, _) = collector.store.page(&condition, Sort::Newest, None, most + 1).await?;
    turns.retain(|turn| turn.trace_id != run.trace_id);
    turns.truncate(most);
    turns.reverse();
    Ok(turns)
}

/// The tasks and answers of the turns before `run`, oldest first.
pub(super) async fn history(collector: &Shared, run: &RunSummary) -> ApiResult<Vec<Said>> {
    let mut history = Vec::new();
    for turn in earlier_turns(collector, run, MAX_HISTORY).await? {
        let turn = find_run(collector, turn.trace_id).await?;
        for (role, text) in [("user", &turn.task), ("assistant", &turn.answer)] {
            history
                .extend(text.iter().map(|it| Said { role: role.into(), content: it.to_string() }));
        }
    }
    Ok(history)
}
