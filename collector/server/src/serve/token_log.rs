//! Puts what `spanwarden tokens` did in the data folder into the audit logs of the token's projects.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use spanwarden_core::model::SpanId;
use spanwarden_runtime::project::Project;
use spanwarden_services::audit::{Audit, AuditEntry};
use xxhash_rust::xxh3::xxh3_64;

use crate::access::Access;
use crate::access::tokens::Issued;

const POLL: Duration = Duration::from_secs(1);

/// A start records them all again, with the same ids, so each is stored once.
pub async fn follow(access: Arc<Access>, audits: Arc<BTreeMap<Project, Arc<Audit>>>) {
    let mut recorded = HashSet::new();
    loop {
        for Issued { token, created, revoked } in access.issued().unwrap_or_default().iter() {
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
                let theirs = audits.iter().filter(|(project, _)| token.grant().covers(project));
                theirs.for_each(|(_, audit)| audit.record(entry.clone()));
            }
        }
        tokio::time::sleep(POLL).await;
    }
}
