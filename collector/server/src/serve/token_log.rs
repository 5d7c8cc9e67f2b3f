//! Puts what `spanwarden tokens` did in the data folder into the audit logs of the token's projects,
//! and reports if its file is damaged.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use spanwarden_core::model::SpanId;
use spanwarden_services::audit::AuditEntry;
use xxhash_rust::xxh3::xxh3_64;

use crate::access::Access;
use crate::access::tokens::{Issued, WITHOUT_FILE};
use crate::collector::Shared;

const POLL: Duration = Duration::from_secs(1);

/// A start records them all again, with the same ids, so each is stored once.
pub async fn follow(access: Arc<Access>, projects: Vec<Shared>) {
    let mut recorded = HashSet::new();
    loop {
        let issued = access.issued();
        let problem = || issued.is_none().then(|| WITHOUT_FILE.to_owned());
        projects.iter().for_each(|it| it.status.report("tokens", problem()));
        for Issued { token, created, revoked } in issued.unwrap_or_default().iter() {
            for (action, deed) in
                [("token-create", Some(created)), ("token-revoke", revoked.as_ref())]
            {
                let id = SpanId(xxh3_64(format!("{action} {}", token.sha256).as_bytes()));
                let Some(deed) = deed.filter(|_| recorded.insert(id)) else { continue };
                let entry = AuditEntry {
                    id,
                    time: deed.time,
                    actor: deed.by.clone(),
                    action: action.to_owned(),
                    target: token.name.clone(),
                    details: json!({"role": token.role, "expires": token.expires}).to_string(),
                    ..AuditEntry::default()
                };
                let theirs = projects.iter().filter(|it| token.grant().covers(it.store.project()));
                theirs.for_each(|it| it.audit.record(entry.clone()));
            }
        }
        tokio::time::sleep(POLL).await;
    }
}
