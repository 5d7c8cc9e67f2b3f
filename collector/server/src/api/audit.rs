//! The audit log's route, and the layer that writes operators' requests into it.

use std::sync::Arc;

use axum::Json;
use axum::extract::{MatchedPath, Request, State};
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::Response;
use parking_lot::Mutex;
use serde_json::{Map, Value};
use spanwarden_core::model::{SpanId, head};
use spanwarden_runtime::caller::Caller;
use spanwarden_runtime::clock;
use spanwarden_services::audit::{AuditEntry, AuditFilter, AuditPage};
use utoipa_axum::routes;

use super::{ApiError, ApiResult, CanRead, Params, Routes};
use crate::collector::Shared;

const MAX_TEXT_BYTES: usize = 2000;
/// They may quote a run, and the log outlives an erasure.
const FREE_TEXT: [&str; 7] =
    ["arguments", "message", "explanation", "note", "comment", "reason", "rules"];

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list_audit))
}

/// What operators have done, newest first.
#[utoipa::path(get, path = "/api/v1/audit", params(AuditFilter), responses((status = OK, body = AuditPage)))]
async fn list_audit(
    _: CanRead,
    State(collector): State<Shared>,
    Params(filter): Params<AuditFilter>,
) -> ApiResult<Json<AuditPage>> {
    Ok(Json(collector.audit.list(&filter).await?))
}

struct Acting {
    name: Option<String>,
    fields: Map<String, Value>,
}

/// What is known of a request so far. It is empty unless the request goes into the log.
#[derive(Clone, Default)]
pub struct Draft(Arc<Mutex<Option<Acting>>>);

impl Draft {
    pub(super) fn begin(&self, name: Option<&str>) {
        *self.0.lock() = Some(Acting { name: name.map(str::to_owned), fields: Map::new() });
    }

    /// Serde would also take the fields as an array, which leaves the log without their names.
    pub(super) fn add_body(&self, json: &str) -> ApiResult<()> {
        if let Some(acting) = &mut *self.0.lock() {
            let unnamed = |_| ApiError::bad_request("the body must be a JSON object");
            acting.fields = serde_json::from_str(json).map_err(unnamed)?;
        }
        Ok(())
    }

    pub(super) fn add(&self, field: &str, value: impl Into<Value>) {
        if let Some(acting) = &mut *self.0.lock() {
            acting.fields.insert(field.to_owned(), value.into());
        }
    }
}

/// Writes its entry when it is dropped, so also if the client leaves while the action goes on.
struct Recorder {
    collector: Shared,
    draft: Draft,
    entry: AuditEntry,
}

impl Drop for Recorder {
    fn drop(&mut self) {
        let Some(Acting { name, mut fields }) = self.draft.0.lock().take() else { return };
        let masker = &self.collector.tuning.get().masker;
        let shown = |text: &str| head(&masker.mask("", text), MAX_TEXT_BYTES).to_owned();
        let given = fields.remove("by").or(fields.remove("created_by")).unwrap_or_default();
        fields.retain(|key, value| !value.is_null() && !FREE_TEXT.contains(&key.as_str()));
        self.collector.audit.record(AuditEntry {
            verified: name.is_some(),
            actor: name.unwrap_or_else(|| "operator".into()),
            note: shown(given.as_str().unwrap_or_default()),
            details: shown(&Value::from(fields).to_string()),
            ..std::mem::take(&mut self.entry)
        });
    }
}

pub async fn record(
    State(collector): State<Shared>,
    route: MatchedPath,
    mut request: Request,
    next: Next,
) -> Response {
    if request.method().is_safe() {
        return next.run(request).await;
    }
    let entry = AuditEntry {
        id: SpanId(fastrand::u64(..)),
        time: clock::now(),
        action: format!("{} {}", request.method(), route.as_str().trim_start_matches("/api/v1")),
        target: head(request.uri().path().trim_start_matches("/api/v1"), MAX_TEXT_BYTES).to_owned(),
        ..AuditEntry::default()
    };
    let mut recorder = Recorder { collector, draft: Draft::default(), entry };
    request.extensions_mut().insert(recorder.draft.clone());
    let name = request.extensions().get::<Caller>().and_then(|caller| caller.name.clone());
    let response = next.run(request).await;
    recorder.entry.status = response.status().as_u16();
    // Such as an agent that tries to approve its own hold.
    if response.status() == StatusCode::UNAUTHORIZED
        && let Some(name) = name
        && recorder.collector.audit.has_room_for_refusal(&name)
    {
        recorder.draft.begin(Some(&name));
    }
    response
}
