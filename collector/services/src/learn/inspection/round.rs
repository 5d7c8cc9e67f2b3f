//! One round of inspection: buckets first, then a sample of runs.

use clickhouse::Row;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use spanwarden_core::learn::Category;
use spanwarden_core::learn::inspection::{self, Case, Label};
use spanwarden_core::learn::pattern::{Author, Definition, MatchRule};
use spanwarden_runtime::clock;
use utoipa::ToSchema;

use super::Settings;
use super::ledger::{Ledger, OutOfBudget, seconds_now};
use crate::learn::Learner;
use crate::learn::pass::{self, Cause};
use crate::learn::tables::{self, Scope, Tally};

/// How many other unexplained buckets a model may merge with the one in hand.
const NEIGHBOURS: usize = 8;

/// What a round did.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[schema(as = InspectionRound)]
pub struct Round {
    pub calls: u32,
    pub tokens: u64,
    /// The ids of the patterns that were made or labelled.
    pub patterns: Vec<String>,
    pub reviews: u32,
    /// Replies that failed validation, and were dropped.
    pub rejected: u32,
    /// Why it ended early, if it did.
    pub stopped: Option<String>,
}

#[derive(Row, Serialize)]
struct ReviewRow {
    arrived: u32,
    trace_id: String,
    agent: String,
    model: String,
    verdict: String,
}

struct Inspector<'a> {
    learner: &'a Learner,
    settings: &'a Settings,
    ledger: Ledger<'a>,
    round: Round,
}

pub async fn run(learner: &Learner, settings: &Settings) -> Round {
    let ledger = Ledger::new(&learner.store, settings, None);
    let mut inspector = Inspector { learner, settings, ledger, round: Round::default() };
    let stop = async {
        inspector.label_buckets().await?;
        inspector.review_runs().await
    };
    let stop = stop.await.err();
    let problem = stop.as_ref().filter(|error| !error.is::<OutOfBudget>());
    learner.status.report("inspection", problem.map(|error| format!("{error:#}")));
    let Ledger { calls, tokens, rejected, .. } = inspector.ledger;
    let stopped = stop.map(|error| format!("{error:#}"));
    Round { calls, tokens, rejected, stopped, ..inspector.round }
}

fn case(tally: &Tally) -> Case<'_> {
    (&tally.bucket, &tally.example)
}

impl Inspector<'_> {
    /// Takes the buckets that no pattern explains, and those whose pattern has no category.
    async fn label_buckets(&mut self) -> anyhow::Result<()> {
        let store = &self.learner.store;
        for _ in 0..self.settings.buckets {
            drop(crate::learn::catch_up(self.learner).await?);
            let buckets = Scope::default().buckets(store, pass::MAX_BUCKETS).await?;
            let patterns = tables::definitions(store).await?;
            let asked = store
                .query(include_str!("../queries/asked.sql"))
                .fetch_all::<(String, bool)>()
                .await?;
            let answered: HashMap<_, _> = asked.into_iter().collect();
            let unlabelled =
                patterns.iter().filter(|it| it.category == Category::Unknown && is_as_found(it));
            let unlabelled: HashMap<_, _> = unlabelled.map(|it| (it.id.as_str(), it)).collect();
            let is_open = |it: &&Tally| it.assigned_to.is_empty() && !it.bucket.is_mute();
            let waiting = buckets
                .iter()
                .filter(|it| is_open(it) || unlabelled.contains_key(&*it.assigned_to));
            // One whose call failed goes last, so that it cannot hold up the others.
            let waiting = waiting.filter(|it| answered.get(&it.id) != Some(&true));
            let Some(tally) = waiting.min_by_key(|it| answered.contains_key(&it.id)) else { break };

            let is_alike = |it: &&Tally| {
                (&it.bucket.tool, &it.bucket.provider)
                    == (&tally.bucket.tool, &tally.bucket.provider)
            };
            let alike = || buckets.iter().filter(is_alike).filter(|it| it.id != tally.id);
            let mut others: Vec<_> =
                alike().filter(|it| is_open(it) && is_open(&tally)).map(case).collect();
            others.sort_by_cached_key(|(other, _)| {
                std::cmp::Reverse(tally.bucket.shared_words(other))
            });
            others.truncate(NEIGHBOURS);
            let explained: Vec<_> =
                alike().filter(|it| !it.assigned_to.is_empty()).map(case).collect();
            let question = inspection::ask_for_label(case(tally), &others);
            let read =
                |reply: &str| inspection::read_label(reply, case(tally), &others, &explained);
            if let Some(label) = self.ledger.ask(("bucket", &tally.id), &question, read).await? {
                self.keep(label, tally, unlabelled.get(&*tally.assigned_to).copied()).await?;
            }
        }
        Ok(())
    }

    /// A person's edit, even one made during the call, outranks this.
    async fn keep(
        &mut self,
        label: Label,
        tally: &Tally,
        found: Option<&Definition>,
    ) -> anyhow::Result<()> {
        let Label { name, category, rule } = label;
        let pattern = match found {
            Some(found) => {
                Definition { name, category, labelled_by: Author::Model, ..found.clone() }
            }
            None => {
                let rules = vec![rule.unwrap_or_else(|| MatchRule::exactly(&tally.bucket))];
                Definition {
                    provisional: true,
                    ..Definition::new(name, category, rules, Author::Model, clock::now())
                }
            }
        };
        let _turn = crate::learn::catch_up(self.learner).await?;
        tables::save(&self.learner.store, std::slice::from_ref(&pattern), tables::LABELLED).await?;
        self.round.patterns.push(pattern.id);
        self.learner.history_changed();
        pass::run(self.learner, Cause::NewRuns).await
    }

    async fn review_runs(&mut self) -> anyhow::Result<()> {
        let store = &self.learner.store;
        let sample = store
            .query(include_str!("../queries/unreviewed.sql"))
            .param("limit", self.settings.runs);
        for trace_id in sample.fetch_all::<String>().await? {
            let id = trace_id.parse().map_err(anyhow::Error::msg)?;
            let Some(run) = self.learner.pipeline.run(id).await? else { continue };
            let Some(question) = inspection::ask_for_review(&run) else { continue };
            let read = |reply: &str| inspection::read_review(reply, &run);
            let Some(verdict) = self.ledger.ask(("run", &trace_id), &question, read).await? else {
                continue;
            };
            // The run may have been erased during the call.
            if store.stored_runs(&[id]).await?.is_empty() {
                continue;
            }
            let (agent, model) = (run.summary.agent.clone(), self.settings.model.clone());
            let row = ReviewRow {
                arrived: seconds_now(),
                trace_id,
                agent,
                model,
                verdict: serde_json::to_string(&verdict)?,
            };
            store.insert("model_review_rows", &[row], &spanwarden_store::fresh_token()).await?;
            self.round.reviews += 1;
        }
        Ok(())
    }
}

fn is_as_found(pattern: &Definition) -> bool {
    pattern.labelled_by == Author::Collector && pattern.edited_at.is_none()
}
