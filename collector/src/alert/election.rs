//! Keeps alerts and silences in ClickHouse, and elects the collector that evaluates shared rules.
//!
//! Each collector writes a row every few seconds. The first in the order of succession leads, once
//! no other says that it does. A leader stores its alerts before it says that it has stepped down,
//! and the next one reads them before it evaluates, so a handover fires nothing again.

use std::time::{Duration, Instant};

use serde::Deserialize;
use spanwarden_core::model::Time;
use tokio::time::{sleep, timeout};

use super::history;
use crate::clock;
use crate::collector::{Collector, Shared};
use crate::store::{Store, select};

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
}

pub async fn members(store: &Store) -> anyhow::Result<Vec<Member>> {
    select(store.query(include_str!("queries/collectors.sql")).param("lease", LEASE.as_secs()))
        .await
}

pub async fn take_part(collector: Shared) {
    let mut next_beat = Instant::now();
    loop {
        if collector.status.is_clickhouse_up() {
            let round = async {
                if Instant::now() >= next_beat {
                    let pause = beat(&collector).await?;
                    next_beat = Instant::now() + pause;
                }
                store_changes(&collector).await
            };
            let outcome = timeout(LEASE, round).await.unwrap_or_else(|late| Err(late.into()));
            let problem = outcome.err().map(|error| format!("not stored yet: {error:#}"));
            collector.status.report("alert_history", problem);
        }
        sleep(TICK).await;
    }
}

/// Returns how long until the next one.
pub async fn beat(collector: &Collector) -> anyhow::Result<Duration> {
    let (alerts, store) = (&collector.alerts, &collector.store);
    let _one_at_a_time = alerts.beating.lock().await;
    let began = Instant::now();
    let members = members(store).await?;
    let own = members.iter().find(|member| member.collector == alerts.name);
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
    store_changes(collector).await?;
    refresh_silences(collector).await?;
    let joined_at = own.map_or(Time(0), |own| own.joined_at);
    announce(collector, Some(joined_at), leads, stored_until).await?;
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
pub async fn leave(collector: &Collector) -> anyhow::Result<()> {
    collector.alerts.standing.lock().leads_until = None;
    store_changes(collector).await?;
    announce(collector, None, false, clock::now()).await
}

/// `joined_at` is 0 to join now, and `None` to leave.
async fn announce(
    collector: &Collector,
    joined_at: Option<Time>,
    leading: bool,
    stored_until: Time,
) -> anyhow::Result<()> {
    let query = collector
        .store
        .query(include_str!("queries/announce_collector.sql"))
        .param("collector", &collector.alerts.name)
        .param("joined_at", joined_at.unwrap_or_default().0)
        .param("present", joined_at.is_some())
        .param("has_receivers", !collector.alerts.setup().settings.receivers.is_empty())
        .param("leading", leading)
        .param("stored_until", stored_until.0);
    Ok(query.execute().await?)
}

pub async fn refresh_silences(collector: &Collector) -> anyhow::Result<()> {
    let known: Vec<String> = collector.alerts.state.lock().silences.keys().cloned().collect();
    let stored = history::silences(&collector.store, &known).await?;
    collector.alerts.update(|state, _, now| state.merge_silences(stored, now));
    Ok(())
}

/// Writes the alerts and silences that have changed.
pub async fn store_changes(collector: &Collector) -> anyhow::Result<()> {
    let (alerts, silences): (Vec<_>, Vec<_>) = {
        let state = collector.alerts.state.lock();
        let silences = state.unstored_silences.iter().filter_map(|id| state.silences.get(id));
        (state.unstored.values().cloned().collect(), silences.cloned().collect())
    };
    if alerts.is_empty() && silences.is_empty() {
        return Ok(());
    }
    history::write_alerts(&collector.store, &alerts).await?;
    history::write_silences(&collector.store, &silences).await?;
    collector.alerts.update(|state, _, _| {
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
