//! Judges: questions that the model answers about a sample of runs. An answer is stored as an
//! evaluation that says it is a model's. Each judge has a budget of its own.

mod settings;
pub mod trial;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use spanwarden_core::learn::judge::{Charge, Opinion, SHIPPED};
use spanwarden_core::model::{Evaluation, Labeller, Run, TraceId};
use spanwarden_ingest::feedback;
use spanwarden_runtime::clock;
use spanwarden_store::Store;
use utoipa::ToSchema;

pub use settings::JudgeSettings;

use super::Settings;
use super::ledger::{Ledger, OutOfBudget};
use crate::learn::Learner;

const MAX_PAUSE: Duration = Duration::from_secs(30);
/// Then the next judge has its turn.
const RUNS_A_TURN: usize = 50;
/// So many replies in a row that are no answer say that the model cannot do the job.
const MANY_REJECTIONS: u32 = 3;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct JudgeState {
    pub name: String,
    pub question: String,
    pub enabled: bool,
    /// The share of runs that it is asked about.
    pub sample: f64,
    pub daily_tokens: u64,
    /// In the last 24 hours.
    pub tokens_spent: u64,
}

/// The shipped judges, which are off unless the config names them, and the user's own.
fn all(settings: &Settings) -> BTreeMap<String, JudgeSettings> {
    let shipped = SHIPPED.iter().map(|(name, _)| ((*name).to_owned(), JudgeSettings::default()));
    shipped.chain(settings.judges.clone()).collect()
}

pub async fn list(store: &Store, settings: &Settings) -> anyhow::Result<Vec<JudgeState>> {
    let mut states = Vec::new();
    for (name, judge) in all(settings) {
        let tokens_spent = super::spending(store, &name).await?.tokens_spent;
        let question = judge.charge(&name).map_err(anyhow::Error::msg)?.question.to_owned();
        let JudgeSettings { enabled, sample, daily_tokens, .. } = judge;
        states.push(JudgeState { name, question, enabled, sample, daily_tokens, tokens_spent });
    }
    Ok(states)
}

/// `None` if the run has no task to judge by, or the reply was dropped.
async fn ask(
    ledger: &mut Ledger<'_>,
    kind: &str,
    charge: Charge<'_>,
    run: &Run,
) -> anyhow::Result<Option<Opinion>> {
    let Some(question) = charge.put(run) else { return Ok(None) };
    let id = run.summary.trace_id.to_string();
    ledger.ask((kind, &id), &question, |reply| charge.read(reply, run)).await
}

async fn take_turn(
    learner: &Learner,
    ledger: &mut Ledger<'_>,
    (name, judge): (&str, &JudgeSettings),
) -> anyhow::Result<()> {
    let (store, kind) = (&learner.store, format!("judge:{name}"));
    let charge = judge.charge(name).map_err(anyhow::Error::msg)?;
    let condition = judge.condition().map_err(anyhow::Error::msg)?;
    let sql = include_str!("unjudged.sql").replace("/* condition */", &condition.sql);
    let query = store.query(&sql).param("kind", &kind).param("sample", judge.sample);
    let ids: Vec<String> = condition.bind(query.param("limit", RUNS_A_TURN)).fetch_all().await?;
    for id in ids {
        let id: TraceId = id.parse().map_err(anyhow::Error::msg)?;
        let Some(run) = learner.pipeline.run(id).await? else { continue };
        let opinion = ask(ledger, &kind, charge, &run).await?;
        let Some(Opinion { failed: Some(failed), reason, step }) = opinion else { continue };
        // The run may have been erased during the call.
        if store.stored_runs(&[id]).await?.is_empty() {
            continue;
        }
        let evaluation = Evaluation {
            name: name.to_owned(),
            label: Some(if failed { "fail" } else { "pass" }.into()),
            explanation: Some(reason),
            time: clock::now(),
            labelled_by: Labeller::Model,
            by: Some(ledger.settings.model.clone()),
            step_id: step,
            ..Evaluation::default()
        };
        feedback::attach(&learner.journal, &run.summary, evaluation).await?;
    }
    Ok(())
}

pub(super) async fn follow(learner: Arc<Learner>) {
    let mut rejections: BTreeMap<String, (u32, &str)> = BTreeMap::new();
    loop {
        let settings = learner.inspection.borrow().clone();
        let mut problem = None;
        for (name, judge) in settings.judges.iter().filter(|(_, judge)| judge.enabled) {
            let mut ledger =
                Ledger::new(&learner.store, &settings, Some((name, judge.daily_tokens)));
            let outcome = take_turn(&learner, &mut ledger, (name, judge)).await;
            let (in_a_row, why) = rejections.entry(name.clone()).or_default();
            *in_a_row =
                if ledger.rejected < ledger.calls { 0 } else { *in_a_row + ledger.rejected };
            *why = ledger.rejection.unwrap_or(why);
            if let Some(error) = outcome.err().filter(|error| !error.is::<OutOfBudget>()) {
                problem = Some(format!("the judge {name} is not answering: {error:#}"));
            } else if *in_a_row >= MANY_REJECTIONS {
                problem = Some(format!(
                    "the last {in_a_row} replies to the judge {name} were rejected: {why}"
                ));
            }
        }
        learner.status.report("judges", problem);
        tokio::time::sleep(settings.every.min(MAX_PAUSE)).await;
    }
}
