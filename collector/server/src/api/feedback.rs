//! What people and programs add to a run afterwards.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use spanwarden_core::detect::tuning::Ignore;
use spanwarden_core::model::{Evaluation, Labeller, SpanId, TraceId};
use spanwarden_ingest::feedback;
use spanwarden_runtime::clock;
use spanwarden_runtime::events::Event;
use spanwarden_services::alert;
use spanwarden_services::ignores::{Scope, undo_made_at};
use spanwarden_store::reviews::{Review, ReviewMark};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::loaded_run::find_run;
use super::{ApiError, ApiResult, Body, CanIngest, CanOperate, Routes, Segment, ignores};
use crate::collector::Shared;

const MAX_TEXT_BYTES: usize = 16 << 10;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(evaluate)).routes(routes!(review))
}

fn check_length<'a>(texts: impl IntoIterator<Item = &'a String>) -> ApiResult<()> {
    if texts.into_iter().any(|text| text.len() > MAX_TEXT_BYTES) {
        return Err(ApiError::bad_request("a text is over 16 KiB"));
    }
    Ok(())
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewEvaluation {
    name: String,
    score: Option<f64>,
    /// Such as `pass` or `fail`.
    label: Option<String>,
    explanation: Option<String>,
    /// The person whose score it is. This needs the operator token.
    by: Option<String>,
}

/// Attaches a real outcome or score to a run, as a `gen_ai.evaluation.result` event would.
#[utoipa::path(
    post,
    path = "/api/v1/runs/{trace_id}/evaluations",
    params(("trace_id" = String, Path)),
    request_body = NewEvaluation,
    responses((status = OK), (status = NOT_FOUND))
)]
async fn evaluate(
    _: CanIngest,
    operator: ApiResult<CanOperate>,
    State(collector): State<Shared>,
    Segment(id): Segment<TraceId>,
    Body(NewEvaluation { name, score, label, explanation, by }): Body<NewEvaluation>,
) -> ApiResult<Json<serde_json::Value>> {
    let (labelled_by, by) = match by {
        Some(_) => (Labeller::Person, operator?.or(by)),
        None => (Labeller::Program, None),
    };
    let time = clock::now();
    let evaluation = Evaluation {
        name,
        score,
        label,
        explanation,
        time,
        labelled_by,
        by,
        ..Evaluation::default()
    };
    feedback::check(&evaluation).map_err(ApiError::bad_request)?;
    // The run may have been acknowledged only a moment ago.
    let run = match find_run(&collector, id).await {
        Ok(run) => run,
        Err(_) => {
            collector.pipeline.store().await?;
            find_run(&collector, id).await?
        }
    };
    let attached = feedback::attach(&collector.journal, &run.summary, evaluation).await;
    attached.map_err(|error| ApiError::new(StatusCode::SERVICE_UNAVAILABLE, error.to_string()))?;
    Ok(Json(serde_json::json!({})))
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewReview {
    pub verdict: ReviewMark,
    pub note: Option<String>,
    pub by: Option<String>,
    /// Also ignores its like from now on.
    pub ignore: Option<IgnoreLike>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct IgnoreLike {
    pub scope: Scope,
    /// Such as `7d`, or `forever`; 30 days unless given.
    pub duration: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Reviewed {
    #[serde(flatten)]
    pub review: Review,
    pub ignore: Option<Ignore>,
}

/// Acknowledges a finding or marks it false, which resolves its alerts, or takes that back along
/// with the ignore that came with it. The run is judged again.
#[utoipa::path(
    put,
    path = "/api/v1/runs/{trace_id}/findings/{finding_id}/review",
    params(("trace_id" = String, Path), ("finding_id" = String, Path)),
    request_body = NewReview,
    responses((status = OK, body = Reviewed), (status = NOT_FOUND))
)]
async fn review(
    operator: CanOperate,
    State(collector): State<Shared>,
    Segment((id, finding_id)): Segment<(TraceId, SpanId)>,
    Body(new): Body<NewReview>,
) -> ApiResult<Json<Reviewed>> {
    check_length(new.note.iter().chain(&new.by))?;
    let run = find_run(&collector, id).await?;
    let Some(finding) = run.findings.iter().find(|finding| finding.id == finding_id) else {
        return Err(ApiError::not_found(format!("run {id} has no finding {finding_id}")));
    };
    let note = collector.tuning.get().masker.mask("", &new.note.unwrap_or_default()).into_owned();
    let by = operator.or(new.by).unwrap_or_else(|| "operator".into());
    let ignore = match new.ignore {
        None => None,
        Some(_) if new.verdict == ReviewMark::Open => {
            return Err(ApiError::bad_request("a finding that is opened again cannot be ignored"));
        }
        Some(like) => {
            let ignore = Ignore {
                expires_at: ignores::expiry(like.duration.as_deref())?,
                reason: note.clone(),
                by: by.clone(),
                ..like.scope.around(finding, &run).map_err(ApiError::bad_request)?
            };
            Some(ignores::keep(&collector, ignore, Some(id)).await?)
        }
    };
    drop(run);
    let reviews = collector.store.reviews(id).await?;
    let earlier = reviews.iter().find(|it| it.finding_id == finding_id);
    // The same time on both is how an ignore is known to have come with a review.
    let time = ignore.as_ref().map_or_else(clock::now, |ignore| ignore.created_at);
    let review = Review { finding_id, verdict: new.verdict, note, by, time };
    let mut is_changed =
        earlier.into_iter().chain([&review]).any(|it| it.verdict == ReviewMark::False);
    if let Some(earlier) = earlier.filter(|_| review.verdict == ReviewMark::Open) {
        is_changed |= undo_made_at(&collector.store, &collector.tuning, earlier.time).await?;
    }
    // First, or another collector that sees the review would resolve the alerts a second time.
    alert::reviews::apply(&collector.alerting, id, &review).await?;
    collector.store.add_review(id, &review).await?;
    if is_changed {
        collector.pipeline.apply_reviews(id).await?;
    }
    collector.events.publish(Event::Review { trace_id: id, finding_id });
    Ok(Json(Reviewed { review, ignore }))
}
