//! Keeps alerts and silences in ClickHouse, and elects the collector that evaluates shared rules.
//!
//! Each collector writes a row every few seconds. The first in the order of succession leads, once
//! no other says that it does. A leader stores its alerts before it says that it has stepped down,
//! and the next one reads them before it evaluates, so a handover fires nothing again.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Deserialize;
use spanwarden_core::model::Time;
use spanwarden_runtime::clock;
use spanwarden_store::{Store, select};
use tokio::time::{sleep, timeout};

use super::Alerting;
use super::history;

const BEAT: Duration = Duration::from_secs(10);
/// A collector that has been silent for this long has gone.
const LEASE: Duration = Duration::from_secs(30);
/// A leader stops this long before the others may take over, to have its last alerts stored.
const LEASE_MARGIN: Duration = Duration::from_secs(5);
/// ClickHouse asks for about one insert a second.
const TICK: Duration = Duration::from_secs(1);

#[derive(Deserialize)]
pub struct Member {
    pub collector: String,
    joined_at: Time,
    leading: bool,
    pub stored_until: Time,
    settled: bool,
}

/// This collector's place among the others.
#[derive(Default)]
pub struct Standing {
    /// Until when it may act on evaluations.
    pub leads_until: Option<Instant>,
    /// While it catches up, the time up to which the others may rely on it. See `listen`.
    pub barrier: Option<Time>,
    /// Whether another collector shares its ClickHouse.
    pub has_company: bool,
}

pub async fn members(store: &Store) -> anyhow::Result<Vec<Member>> {
    select(store.query(include_str!("queries/collectors.sql")).param("lease", LEASE.as_secs()))
        .await
}

pub async fn take_part(alerting: Arc<Alerting>) {
    let mut next_beat = Instant::now();
    loop {
        if alerting.status.is_clickhouse_up() {
            let round = async {
                if Instant::now() >= next_beat {
                    let pause = beat(&alerting).await?;
                    next_beat = Instant::now() + pause;
                }
                store_changes(&alerting).await
            };
            let outcome = timeout(LEASE, round).await.unwrap_or_else(|late| Err(late.into()));
            let problem = outcome.err().map(|error| format!("not stored yet: {error:#}"));
            alerting.status.report("alert_history", problem);
        }
        sleep(TICK).await;
    }
}

/// Returns how long until the next one.
pub async fn beat(alerting: &Alerting) -> anyhow::Result<Duration> {
    let (alerts, store) = (&alerting.alerts, &alerting.store);
    let _one_at_a_time = alerts.beating.lock().await;
    let began = Instant::now();
    let members = members(store).await?;
    let own = members.iter().find(|member| member.collector == alerts.name);
    alerts.standing.lock().has_company = members.len() > usize::from(own.is_some());
    let is_first = members.first().is_some_and(|member| member.collector == alerts.name);
    let rival = members.iter().any(|member| member.leading && member.collector != alerts.name);
    let leads = is_first && own.is_some_and(|own| own.leading || (own.settled && !rival));
    if !leads {
        alerts.standing.lock().leads_until = None;
        alerts.update(|state, _, now| {
            state.leading = false;
            state.replace_shared(Vec::new(), now);
        });
    }
    let stored_until = alerts.standing.lock().barrier.unwrap_or_else(clock::now);
    store_changes(alerting).await?;
    refresh_silences(alerting).await?;
    let joined_at = own.map_or(Time(0), |own| own.joined_at);
    announce(alerting, Some(joined_at), leads, stored_until).await?;
    if leads {
        if !alerts.state.lock().leading {
            let stored = history::shared_active(store).await?;
            alerts.update(|state, _, now| {
                state.replace_shared(stored, now);
                state.leading = true;
            });
        }
        alerts.standing.lock().leads_until = Some(began + LEASE - LEASE_MARGIN);
    }
    let is_next = own.is_none() || (is_first && !leads);
    Ok(if is_next { TICK } else { BEAT.min(alerts.setup().settings.evaluation_interval) })
}

/// Lets another collector lead at once, not when the lease runs out.
pub async fn leave(alerting: &Alerting) -> anyhow::Result<()> {
    alerting.alerts.standing.lock().leads_until = None;
    store_changes(alerting).await?;
    announce(alerting, None, false, clock::now()).await
}

/// `joined_at` is 0 to join now, and `None` to leave.
async fn announce(
    alerting: &Alerting,
    joined_at: Option<Time>,
    leading: bool,
    stored_until: Time,
) -> anyhow::Result<()> {
    let query = alerting
        .store
        .query(include_str!("queries/announce_collector.sql"))
        .param("collector", &alerting.alerts.name)
        .param("joined_at", joined_at.unwrap_or_default().0)
        .param("present", joined_at.is_some())
        .param("has_receivers", !alerting.alerts.setup().settings.receivers.is_empty())
        .param("leading", leading)
        .param("stored_until", stored_until.0);
    Ok(query.execute().await?)
}

pub async fn refresh_silences(alerting: &Alerting) -> anyhow::Result<()> {
    let known: Vec<String> = alerting.alerts.state.lock().silences.keys().cloned().collect();
    let stored = history::silences(&alerting.store, &known).await?;
    alerting.alerts.update(|state, _, now| state.merge_silences(stored, now));
    Ok(())
}

/// Writes the alerts and silences that have changed.
pub async fn store_changes(alerting: &Alerting) -> anyhow::Result<()> {
    let (alerts, silences): (Vec<_>, Vec<_>) = {
        let state = alerting.alerts.state.lock();
        let silences = state.unstored_silences.iter().filter_map(|id| state.silences.get(id));
        (state.unstored.values().cloned().collect(), silences.cloned().collect())
    };
    if alerts.is_empty() && silences.is_empty() {
        return Ok(());
    }
    history::write_alerts(&alerting.store, &alerts).await?;
    history::write_silences(&alerting.store, &silences).await?;
    alerting.alerts.update(|state, _, _| {
        for alert in &alerts {
            if state.unstored.get(&alert.id).is_some_and(|it| it.updated_at == alert.updated_at) {
                state.unstored.remove(&alert.id);
            }
        }
        for silence in &silences {
            if state.silences.get(&silence.id).is_none_or(|it| it.updated_at == silence.updated_at)
            {
                state.unstored_silences.remove(&silence.id);
            }
        }
        state.dirty = true;
    });
    Ok(())
}
