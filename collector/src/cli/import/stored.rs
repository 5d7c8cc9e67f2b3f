//! Which turns of a session the collector has already, from an import or from the live agent.

use std::collections::BTreeSet;
use std::time::Duration;

use reqwest::{Method, StatusCode};
use spanwarden_core::model::{RunSummary, Source};
use spanwarden_wire::import::Turn;

use crate::api::RunPage;
use crate::cli::client::{Client, Refused};

/// The API may round a time by this much.
const PRECISION: Duration = Duration::from_millis(1);

pub struct Stored(Vec<RunSummary>);

impl Stored {
    /// The runs of these turns' conversations. None where the token may not read or the collector
    /// stores nothing: a span that is sent again is still stored once.
    pub async fn beside(turns: &[Turn], client: &Client) -> anyhow::Result<Self> {
        let mut runs = Vec::new();
        let conversations: BTreeSet<_> = turns.iter().map(Turn::conversation).collect();
        for conversation in conversations.into_iter().filter(|id| !id.is_empty()) {
            let mut cursor = Some(String::new());
            while let Some(after) = cursor {
                let query = [("conversation", conversation), ("limit", "1000"), ("cursor", &after)];
                let page = client.call(client.request(Method::GET, "runs")?.query(&query)).await;
                let page: RunPage = match page {
                    Err(error) if is_not_for_us(&error) => break,
                    page => page?,
                };
                runs.extend(page.runs);
                cursor = page.next_cursor;
            }
        }
        Ok(Self(runs))
    }

    pub fn has(&self, turn: &Turn) -> bool {
        let (id, end) = (turn.trace_id(), turn.end());
        let middle = turn.start().plus(end.since(turn.start()) / 2);
        self.0.iter().any(|run| match run.source {
            // A sub-agent in the background may have added to it since.
            Source::Import if run.trace_id == id => run.end_time.plus(PRECISION) >= end,
            Source::Import => false,
            // An agent that exports traces names its runs itself.
            _ => run.trace_id == id || (run.start_time..=run.end_time).contains(&middle),
        })
    }
}

fn is_not_for_us(error: &anyhow::Error) -> bool {
    let statuses = [StatusCode::UNAUTHORIZED, StatusCode::FORBIDDEN, StatusCode::NOT_IMPLEMENTED];
    error.downcast_ref::<Refused>().is_some_and(|refusal| statuses.contains(&refusal.status))
}
