//! The HTTP API of one project. Each handler names the role that it needs among its arguments.

mod access;
pub mod alerts;
mod audit;
mod behaviours;
mod console;
mod control;
mod conversations;
pub mod cost;
mod dashboards;
mod document;
mod drift;
mod erase;
mod error;
mod events;
mod export;
mod feedback;
mod fix;
pub mod grpc_gate;
pub mod ignores;
mod import;
mod inspection;
pub mod judges;
mod loaded_run;
pub mod normal;
mod overview;
mod patterns;
mod projects;
mod query;
mod replay;
mod runs;
mod sign_in;
mod sql;
pub mod steps;
mod system;
pub mod transcript;

use axum::Router;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{Method, StatusCode, Uri};
use axum::middleware;
use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa_axum::router::OpenApiRouter;

pub use access::{CanIngest, CanOperate, CanRead};
pub use drift::Drifts;
pub use erase::{EraseRequest, Erased};
pub use error::{ApiError, ApiResult, Body, Params, Segment};
pub use feedback::{IgnoreLike, NewReview, Reviewed};
pub use import::{ImportReply, MAX_TURNS, SessionTurn};
pub use projects::by_project;
pub use runs::{RescanReply, RescanRequest, RunPage};
pub use sql::Table;

use crate::collector::Shared;

pub const MAX_BODY_BYTES: usize = 8 << 20;
/// OTLP/HTTP is served here too, so that a coding agent and its hook need one address.
pub const OTLP_PATH: &str = "/api/v1/otlp";

pub type Routes = OpenApiRouter<Shared>;

#[derive(OpenApi)]
#[openapi(
    info(title = "Spanwarden", description = "Runs of AI agents, and the verdicts on them. Errors are `{\"error\": text}`."),
    security(("token" = []))
)]
struct Document;

pub fn router(collector: Shared) -> Router {
    let (router, mut document) = Routes::with_openapi(Document::openapi())
        .merge(system::routes())
        .merge(sign_in::routes())
        .merge(audit::routes())
        .merge(dashboards::routes())
        .merge(runs::routes())
        .merge(steps::routes())
        .merge(transcript::routes())
        .merge(cost::routes())
        .merge(judges::routes())
        .merge(alerts::routes())
        .merge(patterns::routes())
        .merge(inspection::routes())
        .merge(behaviours::routes())
        .merge(control::routes())
        .merge(conversations::routes())
        .merge(drift::routes())
        .merge(replay::routes())
        .merge(fix::routes())
        .merge(events::routes())
        .merge(sql::routes())
        .merge(feedback::routes())
        .merge(ignores::routes())
        .merge(normal::routes())
        .merge(overview::routes())
        .merge(import::routes())
        .merge(export::routes())
        .merge(erase::routes())
        .split_for_parts();
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("token", bearer);
    let known = query::Known::of(&document);
    let document = axum::body::Bytes::from(document::finish(&document).unwrap_or_default());
    router
        .route_layer(middleware::from_fn_with_state(collector.clone(), audit::record))
        .route_layer(middleware::from_fn_with_state(known, query::refuse_unknown))
        .route(
            "/api/v1/openapi.json",
            axum::routing::get(async || ([("content-type", "application/json")], document)),
        )
        .merge(console::router())
        .merge(sign_in::pages())
        .nest_service(
            OTLP_PATH,
            spanwarden_ingest::receive::http::router(collector.receiver.clone()),
        )
        .fallback(no_such_route)
        .method_not_allowed_fallback(async |method: Method| {
            let message = format!("this route takes no {method}; see /api/v1/openapi.json");
            ApiError::new(StatusCode::METHOD_NOT_ALLOWED, message)
        })
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(middleware::from_fn_with_state(collector.clone(), access::keep_out_other_origins))
        .with_state(collector)
}

/// An exporter seldom shows its reply to anyone, so `doctor` is told of its mistake too.
async fn no_such_route(State(collector): State<Shared>, uri: Uri) -> ApiError {
    let path = uri.path();
    let is_export = ["/v1/traces", "/v1/logs", "/v1/metrics"].iter().any(|it| path.ends_with(it));
    if !is_export || path.starts_with("/api/v1/") {
        return ApiError::not_found("no such route; see /api/v1/openapi.json");
    }
    let port = collector.addresses.otlp_http.port();
    let message = format!("an export came to the API's port; OTLP/HTTP is on port {port}");
    collector.status.refused("wrong_path", &message, 1);
    ApiError::not_found(message)
}
