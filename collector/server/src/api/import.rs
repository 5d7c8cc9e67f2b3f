//! Bringing saved data in.

use std::collections::BTreeMap;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use spanwarden_core::model::{RunSummary, Source, Time, TraceId};
use spanwarden_ingest::receive;
use spanwarden_store::listing::Sort;
use spanwarden_store::runs::RunFilter;
use spanwarden_wire::Signal;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{ApiError, ApiResult, Body, CanIngest, Routes, Segment};
use crate::collector::Shared;

pub const MAX_TURNS: usize = 1000;
/// A listed time may be rounded by this much.
const PRECISION: Duration = Duration::from_millis(1);

pub fn routes() -> Routes {
    Routes::new().routes(routes!(import)).routes(routes!(stored_turns))
}

/// A turn in a coding agent's session file.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct SessionTurn {
    pub conversation: String,
    /// The id that an import would give it.
    pub trace_id: TraceId,
    pub start: Time,
    pub end: Time,
}

impl SessionTurn {
    fn is(&self, run: &RunSummary) -> bool {
        let middle = self.start.plus(self.end.since(self.start) / 2);
        match run.source {
            // A sub-agent in the background may have added to it since.
            Source::Import if run.trace_id == self.trace_id => {
                run.end_time.plus(PRECISION) >= self.end
            }
            Source::Import => false,
            // An agent that exports traces names its runs itself.
            _ => run.trace_id == self.trace_id || (run.start_time..=run.end_time).contains(&middle),
        }
    }
}

/// For each turn, whether it is stored already, from an import or from the live agent.
#[utoipa::path(post, path = "/api/v1/stored-turns", request_body = Vec<SessionTurn>, responses((status = OK, body = Vec<bool>)))]
async fn stored_turns(
    _: CanIngest,
    State(collector): State<Shared>,
    Body(turns): Body<Vec<SessionTurn>>,
) -> ApiResult<Json<Vec<bool>>> {
    if turns.len() > MAX_TURNS {
        return Err(ApiError::bad_request(format!("at most {MAX_TURNS} turns at a time")));
    }
    let mut runs: BTreeMap<_, _> = turns.iter().map(|it| (&it.conversation, Vec::new())).collect();
    for (id, runs) in runs.iter_mut().filter(|it| !it.0.is_empty() && !collector.store.is_absent())
    {
        let filter = RunFilter { conversation: Some((*id).clone()), ..RunFilter::default() };
        let mut cursor = None;
        loop {
            let place = (Sort::Newest, cursor.as_deref());
            let page = super::runs::page(&collector, &filter, place, MAX_TURNS).await?;
            runs.extend(page.runs);
            cursor = page.next_cursor;
            if cursor.is_none() {
                break;
            }
        }
    }
    let is_stored = |turn: &SessionTurn| runs[&turn.conversation].iter().any(|run| turn.is(run));
    Ok(Json(turns.iter().map(is_stored).collect()))
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ImportReply {
    /// The others are kept.
    pub rejected_spans: u64,
    /// Why; empty if none was rejected.
    pub message: String,
}

/// Takes one OTLP request, as the OTLP/HTTP port does. Its runs have the source `import`.
#[utoipa::path(
    post,
    path = "/api/v1/import/{signal}",
    params(("signal" = inline(Signal), Path)),
    request_body(content(("application/x-protobuf"), ("application/json"))),
    responses((status = OK, body = ImportReply), (status = 503, description = "Busy; send it again"))
)]
async fn import(
    _: CanIngest,
    State(collector): State<Shared>,
    Segment(signal): Segment<Signal>,
    request: axum::extract::Request,
) -> ApiResult<Json<ImportReply>> {
    let taken = receive::http::import(&collector.receiver, signal, request).await;
    let rejected = taken.map_err(|(status, message)| ApiError::new(status, message))?;
    Ok(Json(ImportReply { rejected_spans: rejected.count, message: rejected.message }))
}
