//! Tells the event stream of changes to alerts, silences and reviews, on any collector.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use spanwarden_core::model::{SpanId, Time, TraceId};
use spanwarden_runtime::events::{Event, Events};
use spanwarden_store::reviews::Review;
use spanwarden_store::select;
use tokio::time::sleep;

use super::{Alerting, election, reviews};

/// A flood of alerts is one event in this time, and so cannot push findings out of the stream.
const REST: Duration = Duration::from_millis(250);
const POLL: Duration = Duration::from_secs(2);

pub async fn tell_own(alerting: Arc<Alerting>, events: Events) {
    let mut changes = alerting.alerts.changes.subscribe();
    loop {
        if std::mem::take(&mut alerting.alerts.state.lock().has_news) {
            events.publish(Event::Alerts {});
        }
        sleep(REST).await;
        let _ = changes.changed().await;
    }
}

#[derive(Deserialize)]
struct RecentReview {
    trace_id: TraceId,
    /// Of its run, which is judged again a moment after the review.
    run_revision: u64,
    #[serde(flatten)]
    review: Review,
}

/// What ClickHouse held at the last look.
#[derive(Default)]
struct Seen {
    checksum: u64,
    reviews: BTreeMap<(TraceId, SpanId), (Time, u64)>,
}

/// Does nothing while this collector is the only one.
pub async fn tell_others(alerting: Arc<Alerting>, events: Events) {
    let mut seen = Seen::default();
    loop {
        sleep(POLL).await;
        let has_company = alerting.alerts.standing.lock().has_company;
        if has_company
            && alerting.status.is_clickhouse_up()
            && let Err(error) = look(&alerting, &events, &mut seen).await
        {
            tracing::warn!("other collectors' alerts and reviews cannot be read: {error:#}");
        }
    }
}

async fn look(alerting: &Alerting, events: &Events, seen: &mut Seen) -> anyhow::Result<()> {
    let store = &alerting.store;
    let recent: Vec<RecentReview> =
        select(store.query(include_str!("queries/recent_reviews.sql"))).await?;
    let mut now_seen = BTreeMap::new();
    for RecentReview { trace_id, run_revision, review } in recent {
        let finding_id = review.finding_id;
        let before = seen.reviews.get(&(trace_id, finding_id)).copied();
        if before.is_none_or(|(time, _)| time != review.time) {
            reviews::catch_up(alerting, trace_id, &review).await?;
        }
        if before != Some((review.time, run_revision)) {
            events.publish(Event::Review { trace_id, finding_id });
        }
        now_seen.insert((trace_id, finding_id), (review.time, run_revision));
    }
    seen.reviews = now_seen;

    let checksum: u64 = store.query(include_str!("queries/recent_changes.sql")).fetch_one().await?;
    if checksum != seen.checksum {
        election::refresh_silences(alerting).await?;
        events.publish(Event::Alerts {});
        seen.checksum = checksum;
    }
    Ok(())
}
