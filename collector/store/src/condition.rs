//! What a run filter becomes in SQL, bounded to the days that hold its runs.

use std::time::Duration;

use clickhouse::query::Query;
use spanwarden_core::model::Time;

use super::days::{self, Days};

/// A run's items arrive after it starts, unless its agent's clock is ahead.
const CLOCK_AHEAD: Duration = Duration::from_hours(24);

/// As many digits as the index `by_short_id` holds, and as lists show.
const SHORT_ID: usize = 8;

/// The views that filters look into. Each is bounded to the same days as the runs.
const VIEWS: [&str; 6] =
    ["errors", "evaluations", "finding_arrays", "findings", "run_paths", "step_arrays"];
/// In a filter's subquery on a table of items, stands for `AND` and the bounds on their arrival.
pub(crate) const AND_ARRIVED: &str = "/* and arrived */";

fn of_conversation() -> String {
    days::in_conversations("{conversation: String}")
}

/// A `WHERE` condition on the `runs` view, and the values to bind to it.
#[derive(Clone)]
pub struct Condition {
    pub sql: String,
    /// Without any bound on days.
    filters: String,
    values: Vec<(String, String)>,
    /// The runs started at or after the one, and before the other.
    pub(crate) since: Time,
    pub(crate) until: Time,
}

impl Condition {
    pub(crate) const NEVER: Time = Time(i64::MAX as u64);

    /// The period is that of the values of the time filters, in nanoseconds.
    pub(crate) fn new(filters: String, values: Vec<(String, String)>) -> Self {
        let mut it =
            Self { sql: String::new(), filters, values, since: Time(0), until: Self::NEVER };
        let ends = [it.time("until"), it.time("ended_by").map(|end| Time(end.0 + 1))];
        it.until = ends.into_iter().flatten().fold(Self::NEVER, Time::min);
        it.since = it.time("since").unwrap_or_default();
        it.bounded()
    }

    fn value(&self, name: &str) -> Option<&str> {
        self.values.iter().find(|it| it.0 == name).map(|it| it.1.as_str())
    }

    fn time(&self, name: &str) -> Option<Time> {
        self.value(name)?.parse().ok().map(Time)
    }

    /// For those of its runs that started in this time.
    #[must_use]
    pub fn within(&self, since: Time, until: Time) -> Self {
        let (since, until) = (since.min(Self::NEVER).max(self.since), until.min(self.until));
        // As numbers, since a cluster's nodes cannot read the first and last time back as text.
        let filters = format!(
            "{} AND toUnixTimestamp64Nano(start_time) >= {} AND toUnixTimestamp64Nano(start_time) < {}",
            self.filters, since.0, until.0
        );
        Self { filters, since, until, ..self.clone() }.bounded()
    }

    /// For those of its runs that arrived in the newest days that hold `rows` of any.
    #[must_use]
    pub fn among_newest(&self, rows: u64) -> Self {
        let filters = format!("{} AND {}", self.filters, Days::newest(rows).condition());
        Self { filters, ..self.clone() }.bounded()
    }

    fn earliest_end(&self) -> Time {
        self.since.max(self.time("ended_after").unwrap_or_default())
    }

    fn arrival_days(&self) -> Option<Days> {
        let has_period = self.earliest_end() > Time::default() || self.until < Self::NEVER;
        let in_period = || has_period.then(|| Days::between(self.earliest_end(), self.until));
        self.indexed_days().or_else(in_period)
    }

    fn bounded(mut self) -> Self {
        self.sql.clone_from(&self.filters);
        let Some(days) = self.arrival_days() else { return self };
        let in_days = days.condition();
        for view in VIEWS {
            let bounded = format!("FROM (SELECT * FROM {view} WHERE {in_days}) ");
            self.sql = self.sql.replace(&format!("FROM {view} "), &bounded);
        }
        let first = (self.since.minus(CLOCK_AHEAD).0 / 1_000_000_000).min(u32::MAX.into());
        let and_arrived = format!(" AND arrived >= {first} AND {}", days.not_after());
        let bound = match self.indexed_days() {
            Some(_) if self.value("conversation").is_some() => {
                format!("trace_id IN (SELECT trace_id FROM run_rows WHERE {})", of_conversation())
            }
            Some(_) => in_days,
            None => days::during(self.earliest_end(), self.until),
        };
        self.sql = format!("{} AND {bound}", self.sql.replace(AND_ARRIVED, &and_arrived));
        self
    }

    /// Where an index finds its few runs, whatever their time.
    pub(crate) fn indexed_days(&self) -> Option<Days> {
        if self.value("conversation").is_some() {
            return Some(Days::of_runs(&of_conversation()));
        }
        let id = self.value("id").filter(|id| id.len() >= SHORT_ID);
        id.map(|_| Days::of_rows("substring(trace_id, 1, 8) = substring({id: String}, 1, 8)"))
    }

    /// Its bound on `arrival_day` alone, for another view of the same runs.
    pub fn days(&self) -> String {
        self.arrival_days().map_or_else(|| "true".into(), |days| days.condition())
    }

    pub(crate) fn reads_items(&self) -> bool {
        self.filters.contains(AND_ARRIVED)
    }

    /// Whether it reads only some days.
    pub fn has_period(&self) -> bool {
        self.arrival_days().is_some()
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    pub fn bind(&self, query: Query) -> Query {
        self.values.iter().fold(query, |query, (name, value)| query.param(name, value))
    }
}
