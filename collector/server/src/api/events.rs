//! The event stream.

use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use futures_util::{StreamExt, stream};
use spanwarden_runtime::events::Delivery;
use utoipa_axum::routes;

use super::access::right_is_lost;
use super::{CanRead, Routes};
use crate::collector::Shared;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(events))
}

/// Server-sent events, named for what happened. Send `Last-Event-ID` to resume; the event `missed`
/// says that some were dropped, so lists should be read again.
#[utoipa::path(get, path = "/api/v1/events", responses((status = OK, content_type = "text/event-stream", body = String)))]
async fn events(
    _: CanRead,
    State(collector): State<Shared>,
    headers: HeaderMap,
) -> impl IntoResponse {
    let last_seen = headers.get("last-event-id").and_then(|id| id.to_str().ok()?.parse().ok());
    let subscription = collector.events.subscribe(last_seen);
    // With an id from the start, a client that drops before any event still resumes.
    let hello = Event::default().event("ready").id(subscription.last_seen().to_string()).data("{}");
    let rest = stream::unfold(subscription, async |mut subscription| {
        let event = match subscription.next().await {
            Delivery::Event { id, event } => {
                Event::default().id(id.to_string()).event(event.name()).json_data(&*event)
            }
            Delivery::Missed => Ok(Event::default().event("missed").data("{}")),
        };
        Some((event, subscription))
    });
    let all = stream::iter([Ok(hello)])
        .chain(rest)
        .take_until(collector.stopping.clone().cancelled_owned())
        .take_until(right_is_lost(collector, headers));
    Sse::new(all).keep_alive(KeepAlive::default())
}
