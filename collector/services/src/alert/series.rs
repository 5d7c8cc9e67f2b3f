//! Asks ClickHouse for measures over sliding windows. Now is a series of one point.

use std::time::Duration;

use serde::Deserialize;
use spanwarden_core::model::Time;
use spanwarden_store::days;
use spanwarden_store::matcher::Matchers;
use spanwarden_store::{Store, select};

use super::measure::Measure;

#[derive(Clone, Copy)]
pub struct Points {
    pub first: Time,
    pub step: Duration,
    pub count: usize,
}

impl Points {
    pub fn only(time: Time) -> Self {
        Self { first: time, step: Duration::from_secs(1), count: 1 }
    }

    /// As many as fit from `since`, the last one at `until`.
    pub fn between(since: Time, until: Time, step: Duration) -> Self {
        let steps = (until.since(since).as_nanos() / step.as_nanos()) as u32;
        Self { first: until.minus(step * steps), step, count: steps as usize + 1 }
    }

    pub fn time(self, point: usize) -> Time {
        self.first.plus(self.step * point as u32)
    }

    pub fn times(self) -> impl Iterator<Item = Time> {
        (0..self.count).map(move |point| self.time(point))
    }
}

pub struct SeriesQuery<'a> {
    pub measures: &'a [&'a Measure],
    /// Labels of a run, as are the labels of `matchers`.
    pub by: &'a [String],
    pub matchers: &'a Matchers,
    pub window: Duration,
    pub points: Points,
    pub limit: usize,
}

/// One group of runs at one point. A group with no runs in the window has none.
#[derive(Deserialize)]
pub struct Sample {
    pub point: usize,
    /// The values of the question's `by`.
    pub labels: Vec<String>,
    pub run_count: u64,
    pub measured: Vec<Option<f64>>,
}

/// In order of time, and the groups with most runs first.
pub async fn ask(store: &Store, question: &SeriesQuery<'_>) -> anyhow::Result<Vec<Sample>> {
    let SeriesQuery { measures, by, matchers, window, points, limit } = question;
    let labels: Vec<String> = by.iter().map(|label| format!("toString({label})")).collect();
    let measures: Vec<String> =
        measures.iter().map(|it| format!("toFloat64({})", it.sql)).collect();
    let (condition, values) = matchers.sql(str::to_owned);
    let days = days::during(points.first.minus(*window), points.time(points.count));
    let sql = include_str!("queries/series.sql")
        .replace("/* days */", &days)
        .replace("/* labels */", &labels.join(", "))
        .replace("/* measures */", &measures.join(", "))
        .replace("/* condition */", &condition);
    let mut query = store
        .query(&sql)
        .with_setting("max_execution_time", "60")
        .with_setting("output_format_json_quote_denormals", "0")
        .param("first", points.first.0)
        .param("step", points.step.as_nanos() as u64)
        .param("points", points.count)
        .param("window", window.as_nanos() as u64)
        .param("limit", limit);
    for (name, value) in values {
        query = query.param(&name, value);
    }
    select(query).await
}
