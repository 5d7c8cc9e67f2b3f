//! Puts findings and events to the rules as they happen, and catches up on those that it missed.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use spanwarden_core::model::{Finding, RunSummary, Source};
use spanwarden_runtime::clock;
use spanwarden_runtime::events::{Delivery, Event, Occurrence, Subscription};
use tokio::time::{sleep, timeout};

use super::Alerting;
use super::model::{Alert, RuleKind};
use super::rule::finding::{Pages, Period, Sighting};
use super::rule::{Case, Condition, labels_of};
use super::{Alerts, election, history, upkeep};

/// More than `heard_until` can be ahead of the events that were really read.
const OVERLAP: Duration = Duration::from_mins(2);
const MAX_SOURCES: usize = 1000;
const LOOKUP_PATIENCE: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_secs(2);
/// Past this, a late alert is worse than the chance of a second one.
const PATIENCE: Duration = Duration::from_mins(2);

pub async fn follow(alerting: Arc<Alerting>, mut events: Subscription) {
    let alerts = &alerting.alerts;
    // A hold that nobody is told of times out.
    let hear_of_holds = || alerting.control.waiting().iter().for_each(|it| occurred(alerts, it));
    hear_of_holds();
    loop {
        match events.next().await {
            Delivery::Missed => {
                alerts.fall_behind();
                hear_of_holds();
            }
            Delivery::Event { event, .. } => match &*event {
                Event::Run { run, .. } => note_source(alerts, run),
                Event::Finding { run, finding } => found(&alerting, run, finding).await,
                Event::Occurrence(occurrence) => occurred(alerts, occurrence),
                Event::Review { .. } | Event::Alerts {} => {}
            },
        }
    }
}

async fn found(alerting: &Alerting, run: &RunSummary, finding: &Finding) {
    let (setup, now) = (alerting.alerts.setup(), clock::now());
    let mut filters = setup.rules.iter().filter_map(|rule| rule.finding_filter());
    if !filters.any(|filter| filter.may_accept(finding.kind, finding.severity)) {
        return;
    }
    let seen = Sighting::new(run, finding, now);
    let mut due: Vec<Alert> = setup.rules.iter().filter_map(|rule| seen.alert(rule, now)).collect();
    // A collector that had another part of the trace may have raised them.
    if alerting.store.is_shared()
        && alerting.status.is_clickhouse_up()
        && let Ok(Ok(new)) = timeout(LOOKUP_PATIENCE, without_raised(alerting, due.clone())).await
    {
        due = new;
    }
    alerting.alerts.update(|state, setup, now| {
        due.into_iter().for_each(|alert| state.raise(alert, &setup.settings, now));
    });
}

fn note_source(alerts: &Alerts, run: &RunSummary) {
    if run.source == Source::Demo {
        alerts.schedule.lock().hear_demo();
    }
    let sources = &mut alerts.state.lock().sources;
    if run.source == Source::Live {
        sources.remove(&run.agent);
    } else if run.source == Source::Demo && !sources.contains_key(&run.agent) {
        if sources.len() == MAX_SOURCES {
            sources.pop_first();
        }
        sources.insert(run.agent.clone(), run.source);
    }
}

fn occurred(alerts: &Alerts, occurrence: &Occurrence) {
    let Occurrence { kind, key, agent, summary, path, resolved, is_ordered } = occurrence;
    alerts.update(|state, setup, now| {
        if *resolved {
            let is_it =
                |it: &Alert| it.kind == RuleKind::Event && it.labels.get(*kind) == Some(key);
            for tracked in state.active.values_mut().filter(|tracked| is_it(&tracked.alert)) {
                tracked.alert.description.clone_from(summary);
            }
            return state.end(is_it, &setup.settings, now);
        }
        if *is_ordered {
            return;
        }
        let source = state.sources.get(agent).copied().unwrap_or_default();
        let labels = labels_of([("agent", &**agent), ("source", source.as_str()), (kind, key)]);
        let prefix = if summary.contains(agent) { String::new() } else { format!("{agent}: ") };
        let case =
            Case { labels, summary: prefix + summary, path: path.clone(), ..Case::default() };
        for rule in &setup.rules {
            let is_for = matches!(rule.condition, Condition::Event(it) if it.as_str() == *kind);
            if is_for && rule.admits(&case.labels) {
                state.begin(rule.passing_alert(case.clone(), now), &setup.settings, now);
            }
        }
    });
}

/// Raises the alerts on news that no catching up could find again, and puts them on disk.
pub async fn hear_for_good(alerting: &Arc<Alerting>, news: &[Occurrence]) {
    if news.is_empty() {
        return;
    }
    news.iter().for_each(|it| occurred(&alerting.alerts, it));
    let alerting = alerting.clone();
    // A failure is reported by the task that keeps the state saved, and must delay no alert.
    let _ = tokio::task::spawn_blocking(move || upkeep::save(&alerting.alerts)).await;
}

/// After a restart or missed events, raises the alerts on stored findings that have none.
pub async fn catch_up(alerting: Arc<Alerting>) {
    let alerts = &alerting.alerts;
    loop {
        let gaps = alerts.gaps.load(Ordering::SeqCst);
        if gaps > 0 && alerting.status.is_clickhouse_up() {
            let outcome = raise_lost(&alerting).await;
            alerts.standing.lock().barrier = None;
            if outcome.is_ok() {
                alerts.gaps.fetch_sub(gaps, Ordering::SeqCst);
            }
            let problem = outcome.err().map(|error| format!("still to be caught up on: {error:#}"));
            alerting.status.report("alert_findings", problem);
        }
        sleep(RETRY).await;
    }
}

async fn raise_lost(alerting: &Alerting) -> anyhow::Result<()> {
    let alerts = &alerting.alerts;
    let since = alerts.state.lock().heard_until.minus(OVERLAP);
    let idle = alerting.tuning.get().runs.idle_timeout;
    // A run is judged once more when it closes, which may be this long after its last span.
    let arrived_since = since.minus(idle + OVERLAP);
    alerting.pipeline.store().await?;
    let mut pages = Pages::new(Period::Judged { since, arrived_since });
    while let Some(page) = pages.next(&alerting.store).await? {
        let (setup, now) = (alerts.setup(), clock::now());
        let due =
            page.iter().flat_map(|seen| setup.rules.iter().filter_map(|it| seen.alert(it, now)));
        let lost = without_raised(alerting, due.collect()).await?;
        if lost.is_empty() {
            continue;
        }
        wait_for_others(alerting).await?;
        let lost = without_raised(alerting, lost).await?;
        alerts.update(|state, setup, now| {
            lost.into_iter().for_each(|alert| state.raise(alert, &setup.settings, now));
        });
        alerts.standing.lock().barrier = None;
    }
    Ok(())
}

async fn without_raised(alerting: &Alerting, mut alerts: Vec<Alert>) -> anyhow::Result<Vec<Alert>> {
    {
        let state = alerting.alerts.state.lock();
        alerts.retain(|alert| {
            !state.has_raised(&alert.id) && !state.unstored.contains_key(&alert.id)
        });
    }
    let ids: Vec<&str> = alerts.iter().map(|alert| alert.id.as_str()).collect();
    let known = history::known(&alerting.store, &ids).await?;
    alerts.retain(|alert| !known.contains(&alert.id));
    Ok(alerts)
}

/// A stored finding does not say who judged it, and that collector may not have stored its alert
/// yet. So wait until each of the others has stored all that it raised up to now. One that is
/// catching up too vouches only for the time when it began, so the earlier of the two goes first.
async fn wait_for_others(alerting: &Alerting) -> anyhow::Result<()> {
    let (barrier, began) = (clock::now(), Instant::now());
    alerting.alerts.standing.lock().barrier = Some(barrier);
    election::beat(alerting).await?;
    while began.elapsed() < PATIENCE {
        sleep(RETRY).await;
        let members = election::members(&alerting.store).await?;
        let mut others = members.iter().filter(|member| member.collector != alerting.alerts.name);
        if others.all(|member| member.stored_until > barrier) {
            break;
        }
    }
    Ok(())
}
