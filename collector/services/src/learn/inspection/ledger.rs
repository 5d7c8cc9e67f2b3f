//! Calls to the model, each booked against a budget before it is made.

use anyhow::bail;
use clickhouse::Row;
use serde::Serialize;
use spanwarden_core::learn::inspection::Inquiry;
use spanwarden_runtime::clock;
use spanwarden_store::{Store, fresh_token};

use super::{Settings, endpoint};

#[derive(Row, Serialize)]
struct CallRow {
    arrived: u32,
    id: String,
    revision: u8,
    kind: String,
    subject: String,
    model: String,
    tokens: u32,
    outcome: String,
    problem: String,
}

#[derive(Debug, thiserror::Error)]
#[error("the next call might exceed {0}.daily_tokens")]
pub(super) struct OutOfBudget(String);

/// What one account has asked in one go.
pub(super) struct Ledger<'a> {
    store: &'a Store,
    pub settings: &'a Settings,
    /// A judge's name and budget. Without one, the account is inspection's own.
    judge: Option<(&'a str, u64)>,
    pub calls: u32,
    pub tokens: u64,
    /// Replies that failed validation.
    pub rejected: u32,
    /// What was wrong with the last of those.
    pub rejection: Option<&'static str>,
}

pub(super) fn seconds_now() -> u32 {
    (clock::now().0 / 1_000_000_000) as u32
}

impl<'a> Ledger<'a> {
    pub fn new(store: &'a Store, settings: &'a Settings, judge: Option<(&'a str, u64)>) -> Self {
        Self { store, settings, judge, calls: 0, tokens: 0, rejected: 0, rejection: None }
    }

    /// `None` if `read` rejects the reply.
    pub async fn ask<T>(
        &mut self,
        (kind, subject): (&str, &str),
        question: &Inquiry,
        read: impl FnOnce(&str) -> Result<T, &'static str>,
    ) -> anyhow::Result<Option<T>> {
        let (store, settings) = (self.store, self.settings);
        let request = endpoint::request(settings, question);
        // No token is shorter than a byte.
        let most = request.to_string().len() as u32 + settings.reply_tokens;
        let (judge, budget) = self.judge.unwrap_or(("", settings.daily_tokens));
        if super::spending(store, judge).await?.tokens_spent + u64::from(most) > budget {
            let key = self.judge.map(|(name, _)| format!(".judges.{name}")).unwrap_or_default();
            bail!(OutOfBudget(format!("inspection{key}")));
        }
        let (arrived, id) = (seconds_now(), fresh_token());
        let record = async |revision, tokens, outcome: &str, problem: &str| {
            let (id, model) = (id.clone(), settings.model.clone());
            let [kind, subject, outcome, problem] =
                [kind, subject, outcome, problem].map(str::to_owned);
            let row =
                CallRow { arrived, id, revision, kind, subject, model, tokens, outcome, problem };
            store.insert("inspection_rows", &[row], &fresh_token()).await
        };
        record(0, most, "pending", "").await?;
        self.calls += 1;
        let reply = match endpoint::call(settings, &request).await {
            Ok(reply) => reply,
            Err(failure) => {
                let tokens = if failure.may_be_billed { most } else { 0 };
                self.tokens += u64::from(tokens);
                record(1, tokens, "failed", &failure.cause).await?;
                bail!("{}: {}", failure.cause, failure.detail);
            }
        };
        let tokens = reply.tokens.map_or(most, |tokens| tokens.try_into().unwrap_or(u32::MAX));
        self.tokens += u64::from(tokens);
        let answer = read(&reply.text);
        let problem = answer.as_ref().err().copied();
        self.rejected += u32::from(problem.is_some());
        self.rejection = problem.or(self.rejection);
        record(1, tokens, problem.map_or("accepted", |_| "rejected"), problem.unwrap_or_default())
            .await?;
        Ok(answer.ok())
    }
}
