//! Rules in users' own SQL. Each row is an alert.

use anyhow::{Context, anyhow, ensure};
use serde::Deserialize;
use serde_json::Value;
use spanwarden_core::model::{RUN_LABELS, Time, TraceId, head};
use spanwarden_store::listing::Sort;
use spanwarden_store::matcher::is_label_name;
use spanwarden_store::runs::RunFilter;
use spanwarden_store::{SqlError, Store};

use super::{Case, MAX_CASES, Reading};

const MAX_RESULT_BYTES: usize = 4 << 20;

/// ClickHouse's `JSONCompact` format.
#[derive(Deserialize)]
struct Answer {
    meta: Vec<Column>,
    data: Vec<Vec<Value>>,
}

#[derive(Deserialize)]
struct Column {
    name: String,
    #[serde(rename = "type")]
    kind: String,
}

/// Only such a query can be asked about the past.
pub fn takes_time(query: &str) -> bool {
    query.split_whitespace().collect::<String>().contains("{now:")
}

pub async fn read(store: &Store, query: &str, now: Time) -> anyhow::Result<Reading> {
    let sql = include_str!("../queries/sql_rule.sql").replace("/* query */", query);
    let query = (store.untrusted_query(&sql).await.map_err(in_brief)?)
        .param("now", now.0 / 1_000_000_000)
        .param("row_limit", MAX_CASES + 1);
    let bytes = query.fetch("JSONCompact", MAX_RESULT_BYTES).await.map_err(in_brief)?;
    let answer: Answer = serde_json::from_slice(&bytes).context("the query gives no table")?;
    ensure!(
        answer.data.len() <= MAX_CASES,
        "the query gives over {MAX_CASES} rows, and each is an alert"
    );
    let cases: anyhow::Result<Vec<Case>> =
        answer.data.into_iter().map(|row| case(&answer.meta, row)).collect();
    Ok(Reading::of(cases?))
}

/// ClickHouse goes on to quote the whole query, our wrapping included.
fn in_brief(error: SqlError) -> anyhow::Error {
    let SqlError::Refused(text) = error else { return error.into() };
    let cause = text.split(" in scope ").next().unwrap_or_default();
    anyhow!("{}", head(cause.split(". In scope ").next().unwrap_or_default(), 500))
}

/// Texts are labels. Numbers and times are not, since an alert whose labels change is a new one.
fn case(columns: &[Column], row: Vec<Value>) -> anyhow::Result<Case> {
    let mut case = Case::default();
    let mut facts = Vec::new();
    for (Column { name, kind }, value) in columns.iter().zip(row) {
        let is_text = ["String", "Enum", "UUID"].iter().any(|text| kind.contains(text));
        match (name.as_str(), value) {
            (_, Value::Null) => {}
            ("summary", Value::String(text)) => case.summary = text,
            ("description", Value::String(text)) => case.description = text,
            (_, Value::String(text)) if is_text => {
                ensure!(is_label_name(name), "the column {name} is a label; name it with AS");
                facts.push(format!("{name} {text}"));
                case.labels.insert(name.clone(), text);
            }
            (_, value) => {
                if name == "value" || case.value.is_none() {
                    case.value = value.as_f64().or(case.value);
                }
                facts.push(format!("{name} {}", value.as_str().unwrap_or(&value.to_string())));
            }
        }
    }
    if case.summary.is_empty() {
        case.summary = format!("The query found: {}.", facts.join(", "));
    }
    let run = case.labels.get("trace_id").and_then(|id| id.parse::<TraceId>().ok());
    // A column named `model` may be a step's, which is not what a list of runs filters on.
    let labels =
        case.labels.iter().filter(|(it, _)| RUN_LABELS.contains(&it.as_str()) && *it != "model");
    let runs = labels.fold(None, |runs: Option<RunFilter>, (label, value)| {
        Some(runs.unwrap_or_default().with_label(label, value))
    });
    case.path = match (run, runs) {
        (Some(run), _) => format!("/runs/{run}"),
        (None, Some(runs)) => runs.link(Sort::Newest),
        (None, None) => "/alerts".into(),
    };
    Ok(case)
}
