//! Inspection by a model, which is off unless the config turns it on.
//!
//! Guarantees:
//! - A call is booked in ClickHouse, at the most that it can cost, before it is made. So the budget
//!   holds across a crash or a restart.
//! - The model is shown stored text, which is masked. Its reply can label a pattern and review a
//!   run; it changes no state, verdict or decision, and nothing that a person edited.

mod endpoint;
pub mod judges;
mod ledger;
mod round;
mod settings;

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use spanwarden_core::learn::inspection::Assessment;
use spanwarden_core::learn::pattern::Author;
use spanwarden_core::model::{Time, TraceId};
use spanwarden_runtime::clock;
use spanwarden_store::{Store, select};
use utoipa::{IntoParams, ToSchema};

pub use round::Round;
pub use settings::Settings;

use crate::Refusal;
use crate::learn::Learner;
use crate::page::{self, Cursor};

/// How soon a change to the config is noticed.
const MAX_SLEEP: Duration = Duration::from_secs(30);

#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct Spending {
    /// In the last 24 hours.
    pub tokens_spent: u64,
    pub last_call: Option<Time>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Inspection {
    pub enabled: bool,
    pub model: String,
    pub daily_tokens: u64,
    #[serde(flatten)]
    pub spending: Spending,
    /// The latest 50. The view `inspections` has all.
    pub calls: Vec<ModelCall>,
    /// Newest first.
    pub reviews: Vec<Review>,
    /// For more reviews.
    pub next_cursor: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ReviewFilter {
    /// Only the review of this run: a trace id, or its start.
    run: Option<String>,
    /// How many reviews: 100 unless given, and at most 1,000.
    limit: Option<usize>,
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ModelCall {
    pub time: Time,
    /// `bucket`, `run`, `judge:NAME`, or `trial:NAME` for a judge's dry run.
    pub kind: String,
    /// Its id.
    pub subject: String,
    pub model: String,
    pub tokens: u64,
    /// `pending`, `accepted`, `rejected` or `failed`.
    pub outcome: String,
    pub problem: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = InspectionReview)]
pub struct Review {
    pub time: Time,
    pub trace_id: TraceId,
    pub agent: String,
    /// Always `model`.
    pub labelled_by: Author,
    pub model: String,
    #[serde(flatten)]
    pub verdict: Assessment,
}

/// Of a judge, or of inspection itself if `judge` is empty.
async fn spending(store: &Store, judge: &str) -> anyhow::Result<Spending> {
    Ok(select(store.query(include_str!("../queries/spending.sql")).param("judge", judge))
        .await?
        .pop()
        .unwrap_or_default())
}

pub async fn report(learner: &Learner, filter: &ReviewFilter) -> Result<Inspection, Refusal> {
    let (after, size) = (Cursor::given(filter.cursor.as_deref())?, page::size(filter.limit)?);
    let store = &learner.store;
    let reviews = (store.query(include_str!("../queries/reviews.sql")))
        .param("run", filter.run.as_deref().unwrap_or_default().to_ascii_lowercase())
        .param("after_time", after.key)
        .param("after_id", &after.id)
        .param("limit", size + 1);
    let (spending, calls, mut reviews) = tokio::try_join!(
        spending(store, ""),
        select(store.query(include_str!("../queries/calls.sql"))),
        select(reviews),
    )?;
    let place = |review: &Review| Cursor::new(review.time.0, review.trace_id);
    let next_cursor = page::cut(&mut reviews, place, &after, size);
    let Settings { enabled, model, daily_tokens, .. } = learner.inspection.borrow().clone();
    Ok(Inspection { enabled, model, daily_tokens, spending, calls, reviews, next_cursor })
}

/// A round, after any that is under way. It goes on if the caller leaves.
pub async fn inspect_now(learner: Arc<Learner>) -> Result<Round, Refusal> {
    let settings = learner.inspection.borrow().clone();
    if !settings.enabled {
        let message =
            "inspection is off; set inspection.enabled, inspection.url and inspection.model";
        return Err(Refusal::Conflict(message.into()));
    }
    let round = tokio::spawn(async move {
        let _turn = learner.inspecting.lock().await;
        round::run(&learner, &settings).await
    });
    Ok(round.await.map_err(anyhow::Error::from)?)
}

/// Starts a round whenever `every` has passed since the last one, and since any collector's last call.
pub async fn follow(learner: Arc<Learner>) {
    tokio::spawn(judges::follow(learner.clone()));
    let mut last = Time(0);
    loop {
        let every = learner.inspection.borrow().every;
        tokio::time::sleep(every.min(MAX_SLEEP)).await;
        if !learner.inspection.borrow().enabled {
            learner.status.report("inspection", None);
        } else if clock::now().since(last) >= every
            && let Ok(spending) = spending(&learner.store, "").await
        {
            last = last.max(spending.last_call.unwrap_or_default());
            if clock::now().since(last) >= every {
                // A round reports its own problems.
                let _ = inspect_now(learner.clone()).await;
                last = clock::now();
            }
        }
    }
}
