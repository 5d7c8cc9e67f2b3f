//! The list of conversations.

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use spanwarden_core::model::{FindingKind, Source, Time};
use spanwarden_services::page::{self, Cursor};
use spanwarden_store::days::{Days, in_conversations};
use spanwarden_store::runs::RunFilter;
use spanwarden_store::select;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{ApiError, ApiResult, CanRead, Params, Routes};
use crate::collector::Shared;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(conversations))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Paging {
    /// At most 1,000, which is also the default.
    limit: Option<usize>,
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
struct Conversation {
    conversation_id: String,
    /// Of its first run, as are the agent, the user and the source.
    title: String,
    agent: String,
    user: String,
    source: Source,
    runs: u64,
    tokens: u64,
    /// Of the calls whose price is known; null if none is.
    cost_usd: Option<f64>,
    /// Some calls have no price, so it cost at least that.
    cost_partial: bool,
    /// The highest.
    risk: Option<u8>,
    /// The lowest.
    health: f64,
    flags: Vec<FindingKind>,
    last_time: Time,
    /// When the last of its runs that match started, which orders the list.
    #[serde(skip_serializing)]
    #[schema(ignore)]
    place: u64,
}

#[derive(Serialize, ToSchema)]
struct ConversationList {
    conversations: Vec<Conversation>,
    /// There are older ones than these.
    more: bool,
    /// Null on the last page.
    next_cursor: Option<String>,
}

/// The conversations of which a run matches, latest first, each summed up over all of its runs.
#[utoipa::path(get, path = "/api/v1/conversations", params(RunFilter, Paging), responses((status = OK, body = ConversationList)))]
async fn conversations(
    _: CanRead,
    State(collector): State<Shared>,
    Params(filter): Params<RunFilter>,
    Params(paging): Params<Paging>,
) -> ApiResult<Json<ConversationList>> {
    let size = page::size(paging.limit.or(Some(page::MAX_SIZE)))?;
    let after = Cursor::given(paging.cursor.as_deref())?;
    let days = Days::of_rows(&in_conversations("arrayJoin(latest)")).onwards();
    let sql = include_str!("queries/conversations.sql").replace("/* days */", &days);
    let whole = filter.condition().map_err(ApiError::bad_request)?;
    let mut conversations: Vec<Conversation> = Vec::new();
    for condition in collector.store.recent_parts(&whole).await?.iter().chain([&whole]) {
        let query = (collector.store.query(&sql.replace("/* condition */", &condition.sql)))
            .param("limit", size + 1)
            .param("after_place", after.key)
            .param("after_id", &after.id);
        conversations = select(condition.bind(query)).await?;
        if conversations.len() > size {
            break;
        }
    }
    let place = |it: &Conversation| Cursor::new(it.place, &it.conversation_id);
    let next_cursor = page::cut(&mut conversations, place, &after, size);
    Ok(Json(ConversationList { conversations, more: next_cursor.is_some(), next_cursor }))
}
