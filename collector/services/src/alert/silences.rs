//! Silences: which can be made, and what each covers. None of it needs ClickHouse.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use spanwarden_core::model::Time;
use spanwarden_runtime::clock;
use spanwarden_store::matcher::Matchers;
use utoipa::{IntoParams, ToSchema};

use super::listing::{self, AlertFilter, BAD_CURSOR};
use super::model::{Alert, Labels, Silence};
use super::operate::from_clickhouse;
use super::rule::{Condition, Rule};
use super::{Alerting, election};

const MAX_SILENCES: usize = 1000;
const EXAMPLES: usize = 3;

#[derive(Default, Deserialize, IntoParams)]
#[serde(default)]
#[into_params(parameter_in = Query)]
pub struct SilencePaging {
    /// 1,000 unless given, which is as many as one collector takes.
    limit: Option<String>,
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct SilenceList {
    pub silences: Vec<ListedSilence>,
    /// Null on the last page.
    pub next_cursor: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ListedSilence {
    #[serde(flatten)]
    pub silence: Silence,
    /// How many active alerts it matches, of the 5,000 gravest.
    pub covers: usize,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct SilencePreview {
    /// How many active alerts it would cover, up to 5,000.
    pub covers: usize,
    /// The gravest few of them.
    pub examples: Vec<Alert>,
    /// Why it may not do what was meant.
    pub note: Option<String>,
}

async fn active_alerts(alerting: &Alerting, matchers: Matchers) -> Result<Vec<Alert>, String> {
    let filter = AlertFilter {
        state: Some("active".into()),
        sort: Some("severity".into()),
        limit: Some(listing::MAX_LIMIT.to_string()),
        ..AlertFilter::default()
    };
    let mut wanted = filter.selection()?;
    wanted.matchers = matchers;
    Ok(listing::list(alerting, wanted).await.alerts)
}

/// The first to end comes first. The error names the parameter that cannot be read.
pub async fn list(alerting: &Alerting, paging: &SilencePaging) -> Result<SilenceList, String> {
    let limit = match paging.limit.as_deref() {
        None | Some("") => MAX_SILENCES,
        Some(text) => text.parse().ok().filter(|n| *n > 0).ok_or("limit: expected 1 to 1000")?,
    };
    let after = match paging.cursor.as_deref() {
        None | Some("") => (Time(0), ""),
        Some(text) => {
            let (end, id) = text.split_once('_').ok_or(BAD_CURSOR)?;
            (Time(end.parse().map_err(|_| BAD_CURSOR)?), id)
        }
    };
    let mut page = in_force(alerting).await;
    page.retain(|it| (it.ends_at, it.id.as_str()) > after);
    let more = page.len() > limit;
    page.truncate(limit);
    let next_cursor = page.last().filter(|_| more).map(|it| format!("{}_{}", it.ends_at.0, it.id));
    let active = match page.is_empty() {
        true => Vec::new(),
        false => active_alerts(alerting, Matchers::default()).await?,
    };
    let listed = |silence: Silence| ListedSilence {
        covers: active.iter().filter(|alert| silence.matchers.hold(&alert.labels)).count(),
        silence,
    };
    Ok(SilenceList { silences: page.into_iter().map(listed).collect(), next_cursor })
}

/// What a silence with these matchers would do now. The error is why it would be refused.
pub async fn preview(alerting: &Alerting, matchers: Matchers) -> Result<SilencePreview, String> {
    let setup = alerting.alerts.setup();
    check(&matchers, &setup.rules)?;
    // Only a note, since a silence may be made ahead of its rule.
    let fits_a_rule = setup.rules.iter().any(|rule| matchers.allow("alertname", &rule.name));
    let note = (!fits_a_rule).then(|| "No rule in force has such a name.".to_owned());
    let mut examples = active_alerts(alerting, matchers).await?;
    let covers = examples.len();
    examples.truncate(EXAMPLES);
    Ok(SilencePreview { covers, examples, note })
}

/// Refuses matchers that would cover nothing, or everything, by mistake.
fn check(matchers: &Matchers, rules: &[Arc<Rule>]) -> Result<(), String> {
    let known: BTreeSet<&str> = rules.iter().flat_map(|rule| rule.label_names()).collect();
    let may_be_a_column = |label: &str| {
        rules.iter().any(|rule| match &rule.condition {
            Condition::Sql(query) => {
                query.split(|it: char| !it.is_alphanumeric() && it != '_').any(|word| word == label)
            }
            _ => false,
        })
    };
    for matcher in &matchers.0 {
        let label = matcher.label.as_str();
        if !known.contains(label) && !may_be_a_column(label) {
            let advice = match label {
                "rule" | "alert" | "name" => {
                    "write alertname= for an alert's rule, or finding= for a detector's".to_owned()
                }
                _ => format!("there are {}", Vec::from_iter(known).join(", ")),
            };
            return Err(format!("matchers: no alert has the label {label}; {advice}"));
        }
        if matcher.only_value().is_some_and(|value| !matchers.allow(label, value)) {
            return Err(format!(
                "matchers: nothing can match, since all those on {label} must hold; \
                 for either of two values write {label}=~\"a|b\""
            ));
        }
    }
    if matchers.hold(&Labels::new()) {
        return Err(
            "matchers: one must ask for a value; alertname=~\".+\" silences everything".into()
        );
    }
    matchers.problems().into_iter().next().map_or(Ok(()), Err)
}

/// Those that have not ended, the first to end first.
async fn in_force(alerting: &Alerting) -> Vec<Silence> {
    from_clickhouse(alerting, election::refresh_silences(alerting)).await;
    let mut all: Vec<Silence> = alerting.alerts.state.lock().silences.values().cloned().collect();
    all.retain(|silence| silence.ends_at > clock::now());
    all.sort_by(|a, b| (a.ends_at, &a.id).cmp(&(b.ends_at, &b.id)));
    all
}

pub async fn add(alerting: &Alerting, silence: Silence) -> Result<(), String> {
    check(&silence.matchers, &alerting.alerts.setup().rules)?;
    if alerting.alerts.state.lock().silences.len() >= MAX_SILENCES {
        return Err(format!("there are {MAX_SILENCES} silences already; end some"));
    }
    keep(alerting, silence).await;
    Ok(())
}

/// `None` if there is no such silence, or it has ended.
pub async fn end(alerting: &Alerting, id: &str) -> Option<Silence> {
    let mut silence = in_force(alerting).await.into_iter().find(|silence| silence.id == id)?;
    silence.ends_at = clock::now();
    silence.updated_at = silence.ends_at.max(silence.updated_at.plus(Duration::from_nanos(1)));
    keep(alerting, silence.clone()).await;
    Some(silence)
}

async fn keep(alerting: &Alerting, silence: Silence) {
    alerting.alerts.update(|state, setup, now| {
        state.keep_silence(silence);
        state.sweep(&setup.settings, now);
    });
    from_clickhouse(alerting, election::store_changes(alerting)).await;
}
