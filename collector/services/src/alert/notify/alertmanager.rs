//! Alertmanager's API v2.

use std::time::Duration;

use serde_json::{Value, json};
use spanwarden_core::model::Time;

use crate::alert::model::{Alert, RuleKind};

const PATH: &str = "/api/v2/alerts";
/// A firing alert is sent again each minute, so this outlasts a restart or a few lost calls.
const VALID_FOR: Duration = Duration::from_mins(5);

/// Users give Alertmanager's address with the API's path or without.
pub fn endpoint(address: &str) -> String {
    let Ok(mut url) = url::Url::parse(address) else { return address.to_owned() };
    let base = url.path().trim_end_matches('/').trim_end_matches(PATH).to_owned();
    url.set_path(&format!("{base}{PATH}"));
    url.into()
}

pub fn alerts(alerts: &[Alert], public_url: &str, now: Time) -> Value {
    let posted = |alert: &Alert| {
        // One on a finding is sent only once, so it carries its own end.
        let own_end = alert.expires_at.filter(|_| alert.kind == RuleKind::Finding);
        let ends_at = alert.resolved_at.unwrap_or(now.plus(VALID_FOR).max(own_end.unwrap_or(now)));
        let texts = [
            ("summary", &alert.summary),
            ("description", &alert.description),
            ("runbook_url", &alert.runbook_url),
        ];
        let annotations = texts.into_iter().filter(|(_, text)| !text.is_empty());
        json!({
            "labels": alert.labels,
            "annotations": annotations.map(|(name, text)| (name, text.as_str())).collect::<Value>(),
            "startsAt": alert.fired_at.unwrap_or(alert.started_at),
            "endsAt": ends_at,
            "generatorURL": format!("{public_url}{}", alert.path),
        })
    };
    alerts.iter().map(posted).collect()
}
