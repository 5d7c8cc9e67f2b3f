//! A judge's dry run: what it would cost, and how often it agrees with people. It stores no answer.

use serde::{Deserialize, Serialize};
use spanwarden_core::model::{SpanId, TraceId, Usage};
use spanwarden_core::price::DearTokens;
use spanwarden_runtime::clock;
use utoipa::ToSchema;

use super::{JudgeSettings, Ledger, Settings};
use crate::learn::Learner;

pub const MAX_RUNS: usize = 200;
/// A reason of two sentences, for the share of a call that is priced as output.
const REPLY_TOKENS: u64 = 80;

#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct JudgeTrial {
    pub answers: Vec<TrialAnswer>,
    /// What the trial itself took.
    pub calls: u32,
    pub tokens: u64,
    /// Replies that were not a valid answer, and what was wrong with the last of them.
    pub rejected: u32,
    pub rejection: Option<String>,
    /// At the judge's sample, from the last seven days or as many as have runs.
    pub runs_a_day: f64,
    pub tokens_a_day: u64,
    /// Null if the model has no price, or no call was made.
    pub cost_usd_a_day: Option<f64>,
    pub daily_tokens: u64,
    pub agreement: Agreement,
    /// Why it ended early, if it did.
    pub stopped: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct TrialAnswer {
    pub trace_id: TraceId,
    /// Null if the model could not tell.
    pub failed: Option<bool>,
    pub reason: String,
    pub step_id: Option<SpanId>,
    /// Null if nobody has scored the run.
    pub people_failed: Option<bool>,
}

/// Runs that both the judge and people have a verdict on.
#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct Agreement {
    pub both_passed: u32,
    pub both_failed: u32,
    pub only_judge_failed: u32,
    pub only_people_failed: u32,
}

pub fn find(settings: &Settings, name: &str) -> Option<JudgeSettings> {
    super::all(settings).remove(name)
}

/// `against` names the evaluation to compare with. If it is empty, that is any by a person.
pub async fn run(
    learner: &Learner,
    (name, judge): (&str, &JudgeSettings),
    (runs, against): (usize, &str),
) -> anyhow::Result<JudgeTrial> {
    let store = &learner.store;
    let settings = &learner.inspection.borrow().clone();
    let charge = judge.charge(name).map_err(anyhow::Error::msg)?;
    let condition = judge.condition().map_err(anyhow::Error::msg)?;
    let sql = include_str!("trial.sql").replace("/* condition */", &condition.sql);
    let query = store.query(&sql).param("against", against).param("limit", runs);
    let chosen: Vec<(String, bool, bool, f64)> = condition.bind(query).fetch_all().await?;
    let a_day = chosen.first().map_or(0.0, |row| row.3);
    let mut trial = JudgeTrial { daily_tokens: judge.daily_tokens, ..JudgeTrial::default() };
    let mut ledger = Ledger::new(store, settings, Some((name, judge.daily_tokens)));
    for (id, is_scored, people_failed, _) in chosen {
        let trace_id: TraceId = id.parse().map_err(anyhow::Error::msg)?;
        let Some(run) = learner.pipeline.run(trace_id).await? else { continue };
        match super::ask(&mut ledger, &format!("trial:{name}"), charge, &run).await {
            Ok(opinion) => trial.answers.extend(opinion.map(|it| TrialAnswer {
                trace_id,
                failed: it.failed,
                reason: it.reason,
                step_id: it.step,
                people_failed: is_scored.then_some(people_failed),
            })),
            Err(error) => {
                trial.stopped = Some(format!("{error:#}"));
                break;
            }
        }
    }
    for verdicts in trial.answers.iter().filter_map(|it| it.failed.zip(it.people_failed)) {
        *match verdicts {
            (false, false) => &mut trial.agreement.both_passed,
            (true, true) => &mut trial.agreement.both_failed,
            (true, false) => &mut trial.agreement.only_judge_failed,
            (false, true) => &mut trial.agreement.only_people_failed,
        } += 1;
    }
    (trial.calls, trial.tokens) = (ledger.calls, ledger.tokens);
    (trial.rejected, trial.rejection) = (ledger.rejected, ledger.rejection.map(str::to_owned));
    let each = ledger.tokens / u64::from(ledger.calls.max(1));
    trial.runs_a_day = a_day * judge.sample;
    trial.tokens_a_day = (trial.runs_a_day * each as f64).round() as u64;
    let output_tokens = REPLY_TOKENS.min(each);
    let usage = Usage { input_tokens: each - output_tokens, output_tokens, ..Usage::default() };
    trial.cost_usd_a_day = (learner.tuning.get().prices.tariff("", &[&settings.model]))
        .filter(|_| ledger.calls > 0)
        .map(|it| trial.runs_a_day * it.cost(&usage, &DearTokens::default(), "", clock::now()));
    Ok(trial)
}
