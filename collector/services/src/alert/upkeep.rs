//! The work that needs no ClickHouse: reloading rules, watching the collector itself, and saving.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::Context;
use spanwarden_runtime::data_dir;
use tokio::time::sleep;

use super::Alerting;
use super::model::Alert;
use super::outbox::Outbox;
use super::rule::{self, Case, Condition, Reading, Trouble, labels_of};
use super::{Alerts, Setup};

const TICK: Duration = Duration::from_secs(1);
const MINUTE: Duration = Duration::from_mins(1);
const POLL: Duration = Duration::from_millis(500);
/// Saving rests this many times as long as it took, so that a flood of alerts cannot hog the disk.
const REST_FACTOR: u32 = 20;
const MIN_REST: Duration = Duration::from_millis(100);
const JOURNAL_NEARLY_FULL: f64 = 0.8;

pub async fn tick(alerting: Arc<Alerting>) {
    let alerts = &alerting.alerts;
    let mut last_minute = Instant::now();
    loop {
        let is_minute = last_minute.elapsed() >= MINUTE;
        if is_minute {
            last_minute = Instant::now();
        }
        alerts.update(|state, setup, now| {
            let settings = &setup.settings;
            for rule in &setup.rules {
                if let Condition::Collector(trouble) = rule.condition {
                    state.apply(rule, Reading::of(look_for(trouble, &alerting)), settings, now);
                }
            }
            let leading = state.leading;
            let has_no_rule = |alert: &Alert| {
                (leading || !alert.kind.is_shared())
                    && !setup
                        .rules
                        .iter()
                        .any(|it| it.name == alert.rule && it.kind() == alert.kind)
            };
            state.end(has_no_rule, settings, now);
            state.sweep(settings, now);
            if is_minute {
                state.remind_alertmanagers(settings, now);
                if alerts.gaps.load(Ordering::SeqCst) == 0 {
                    let lag = Duration::from_secs_f64(alerting.status.lag_seconds());
                    (state.heard_until, state.dirty) = (now.minus(lag), true);
                }
            }
        });
        report_health(&alerting);
        sleep(TICK).await;
    }
}

fn look_for(trouble: Trouble, alerting: &Alerting) -> Option<Case> {
    let status = &alerting.status;
    let full = alerting.journal.bytes() as f64 / status.journal_limit_bytes.get().max(1) as f64;
    let percent = (100.0 * full).floor().min(100.0);
    let (summary, description) = match trouble {
        Trouble::ClickhouseDown if !status.is_clickhouse_up() => (
            format!(
                "ClickHouse is away or refuses rows, so runs are not being judged. \
                 Exports wait in the journal, which is {percent}% full."
            ),
            status.problem("clickhouse").unwrap_or_default(),
        ),
        Trouble::JournalFilling if full >= JOURNAL_NEARLY_FULL => (
            format!("The journal is {percent}% full. When it is full, exports are turned away."),
            String::new(),
        ),
        Trouble::DiskFilling => {
            ("The collector's disk is nearly full.".into(), status.problem("disk")?)
        }
        Trouble::ExportsRefused => (
            "Exports are being turned away, so agents are not being watched.".into(),
            status.problem("journal")?,
        ),
        Trouble::DataDamaged => (
            "Some telemetry that was accepted is missing from ClickHouse.".into(),
            status.problem("damaged_parts").or_else(|| status.problem("set_aside"))?,
        ),
        Trouble::ClickhouseDown | Trouble::JournalFilling => return None,
    };
    let labels = labels_of([("collector", alerting.alerts.name.as_str())]);
    Some(Case { labels, summary, description, path: "/alerts".into(), ..Case::default() })
}

/// Tells `/metrics` and `spanwarden doctor` of failing rules and receivers.
fn report_health(alerting: &Alerting) {
    let (alerts, metrics) = (&alerting.alerts, &alerting.alerts.metrics);
    for (receiver, dropped) in std::mem::take(&mut alerts.state.lock().dropped) {
        metrics.count(&receiver, "dropped", dropped);
    }
    let failing =
        |name: &String, error: &Option<String>| Some(format!("{name}: {}", error.as_ref()?));
    let (queued, receivers): (usize, Vec<String>) = {
        let outboxes = &alerts.state.lock().outboxes;
        let errors = outboxes.iter().filter_map(|(name, outbox)| failing(name, &outbox.error));
        (outboxes.values().map(Outbox::len).sum(), errors.collect())
    };
    let rules: Vec<String> = {
        let outcomes = &alerts.schedule.lock().outcomes;
        outcomes.iter().filter_map(|(name, outcome)| failing(name, &outcome.error)).collect()
    };
    metrics.queued.set(queued as i64);
    metrics.failing_rules.set(rules.len() as i64);
    metrics.leading.set(alerts.leads().into());
    metrics.rules_loaded.set(alerts.setup().problem.is_none().into());
    for (part, problems) in [("alert_receivers", receivers), ("alert_rules", rules)] {
        alerting.status.report(part, (!problems.is_empty()).then(|| problems.join("; ")));
    }
}

/// Follows the config and the rule files. With a broken rule file the old rules go on.
pub async fn reload(alerting: Arc<Alerting>) {
    let alerts = &alerting.alerts;
    let mut configured = alerting.settings.clone();
    let mut applied = alerts.first_files;
    let (mut previous, mut is_due) = (applied, false);
    loop {
        sleep(POLL).await;
        let settings = &{
            let current = configured.borrow_and_update();
            is_due |= current.has_changed();
            current.clone()
        };
        let files = rule::fingerprint_files(settings);
        // An editor may be half-way through writing, so the files must first hold still.
        if std::mem::replace(&mut previous, files) != files || (files == applied && !is_due) {
            continue;
        }
        let (rules, problem) = match rule::load(settings) {
            Ok(rules) => (rules.into_iter().map(Arc::new).collect(), None),
            Err(error) => (alerts.setup().rules.clone(), Some(format!("{error:#}"))),
        };
        if problem.is_none() {
            tracing::info!("reloaded the alert rules");
        }
        let told = problem.as_ref().map(|problem| format!("the old rules still apply: {problem}"));
        alerting.status.report("alert_rule_files", told);
        alerts.metrics.expect(settings);
        *alerts.setup.write() = Arc::new(Setup { settings: settings.clone(), rules, problem });
        alerts.schedule.lock().reset();
        alerts.update(|state, _, _| {
            state.outboxes.values_mut().for_each(Outbox::retry_now);
            state.dirty = true;
        });
        (applied, is_due) = (files, false);
    }
}

/// Sending never waits for this, so a full disk loses no notification.
pub async fn keep_saved(alerting: Arc<Alerting>) {
    let mut changes = alerting.alerts.changes.subscribe();
    loop {
        let began = Instant::now();
        let saving = alerting.clone();
        if let Ok(saved) = tokio::task::spawn_blocking(move || save(&saving.alerts)).await {
            alerting.status.report("alert_state", saved.err().map(|error| format!("{error:#}")));
        }
        sleep((began.elapsed() * REST_FACTOR).clamp(MIN_REST, TICK)).await;
        let _ = changes.changed().await;
    }
}

pub fn save(alerts: &Alerts) -> anyhow::Result<()> {
    // Held to the end, so that an older state cannot overwrite a newer one.
    let file = alerts.file.lock();
    let bytes = serde_json::to_vec(&*alerts.state.lock())?;
    data_dir::write(&file, &bytes).with_context(|| format!("cannot write {}", file.display()))
}
