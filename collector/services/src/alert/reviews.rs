//! A finding that someone has seen to needs no alert, until they take that back.

use spanwarden_core::model::TraceId;
use spanwarden_store::reviews::{Review, ReviewMark};

use super::model::{Alert, AlertState};
use super::{Alerting, election, history};

/// Resolves the finding's alerts or fires them again, whichever collector raised them.
pub async fn apply(alerting: &Alerting, run: TraceId, review: &Review) -> anyhow::Result<()> {
    apply_to(alerting, run, review, |_| true).await
}

/// For a review that may have been made elsewhere, before this collector had stored or sent the
/// alert. An alert that has changed since then is about something newer.
pub(super) async fn catch_up(
    alerting: &Alerting,
    run: TraceId,
    review: &Review,
) -> anyhow::Result<()> {
    if review.verdict == ReviewMark::Open {
        return Ok(());
    }
    let finding = review.finding_id.to_string();
    let is_outdated = |alert: &Alert| {
        alert.state == AlertState::Firing
            && alert.updated_at < review.time
            && alert.labels.get("finding_id") == Some(&finding)
    };
    alerting.alerts.update(|state, _, _| {
        state.outboxes.values_mut().for_each(|outbox| outbox.withdraw(is_outdated));
        state.dirty = true;
    });
    apply_to(alerting, run, review, is_outdated).await
}

async fn apply_to(
    alerting: &Alerting,
    run: TraceId,
    review: &Review,
    is_meant: impl Fn(&Alert) -> bool,
) -> anyhow::Result<()> {
    election::store_changes(alerting).await?;
    let mut alerts = history::of_finding(&alerting.store, run, review.finding_id).await?;
    alerts.retain(is_meant);
    let done = if review.verdict == ReviewMark::False { "Marked as false" } else { "Acknowledged" };
    let why = format!("{done} by {}.", review.by.replace('\n', " "));
    alerting.alerts.update(|state, setup, now| {
        for mut alert in alerts {
            let has_time_left = alert.expires_at.is_some_and(|end| now < end);
            match (alert.state, review.verdict) {
                (AlertState::Firing, ReviewMark::Acknowledged | ReviewMark::False) => {
                    alert.description = format!("{why}\n{}", alert.description);
                    state.close(alert.resolved(now), &setup.settings, now);
                }
                // Only a review ends it early, and the first line of its description says so.
                (AlertState::Resolved, ReviewMark::Open) if has_time_left => {
                    let earlier = alert.description.split_once('\n').unwrap_or_default().1;
                    alert.description = earlier.to_owned();
                    state.fire_again(alert, &setup.settings, now);
                }
                _ => {}
            }
        }
    });
    election::store_changes(alerting).await
}
