//! Conditions that spare a query the days, and the parts of a day, that hold none of its runs.
//!
//! Under `FINAL`, no plain condition on a time skips a partition, since a later revision could be
//! anywhere. These skip only what holds no later revision of the runs that are asked for, and they
//! assume nothing of an agent's clock.

use std::time::Duration;

use spanwarden_core::model::Time;
use spanwarden_runtime::clock;

/// A later revision spans at least the time of an earlier one, but for a rescan's corrections.
const SLACK: Duration = Duration::from_mins(10);

/// Where the items of the runs `ids` are. A run keeps a revision in each day that it had one, and
/// an item waits two days at most to become a run's.
pub const OF_ITEMS: &str = "arrived >= (\
    SELECT toDateTime(greatest(toInt64(toUInt32(min(arrived))) - 3 * 86400, 0)) \
    FROM run_rows WHERE trace_id IN {ids: Array(String)})";

/// As the index `by_time` has it.
fn ends_after(end: &str, time: Time) -> String {
    let time = time.minus(SLACK).0.min(i64::MAX as u64);
    format!("bitOr(toUnixTimestamp64Nano({end}), 0) >= {time}")
}

/// For the `runs` view: holds for all runs that start, go on or end between the two times.
pub fn during(since: Time, until: Time) -> String {
    let ends = ends_after("end_time", since);
    // Up to now, that alone leaves few parts, and saves looking for the days.
    if until.plus(SLACK) >= clock::now() {
        return ends;
    }
    format!("{ends} AND {}", Days::between(since, until).condition())
}

/// For `run_rows`: the rows of the conversations that an expression gives.
pub fn in_conversations(ids: &str) -> String {
    format!("cityHash64(conversation_id) IN (SELECT cityHash64({ids}))")
}

/// Some days of arrival, as a subquery that gives their partitions' ids.
pub struct Days(String);

impl Days {
    /// Of the rows of `run_rows` that meet a condition. Unless no revision changes that, a
    /// later one may be in a later day.
    pub fn of_rows(condition: &str) -> Self {
        Self(format!(
            "(SELECT groupUniqArray(toString(_partition_id)) FROM run_rows WHERE {condition})"
        ))
    }

    /// Of the runs that have any revision which meets the condition.
    pub fn of_runs(condition: &str) -> Self {
        Self::of_rows(&format!("trace_id IN (SELECT trace_id FROM run_rows WHERE {condition})"))
    }

    /// Of the runs that start, go on or end between the two times.
    pub fn between(since: Time, until: Time) -> Self {
        let until = until.plus(SLACK).0.min(i64::MAX as u64);
        let ends = ends_after("addNanoseconds(start_time, duration)", since);
        Self::of_rows(&format!("{ends} AND bitOr(toUnixTimestamp64Nano(start_time), 0) <= {until}"))
    }

    /// The newest that together hold this many rows, or all if there are fewer.
    pub fn newest(rows: u64) -> Self {
        Self(format!(
            "(SELECT groupArray(day) FROM (\
             SELECT day, sum(held) OVER (ORDER BY day DESC) - held AS newer FROM (\
             SELECT toString(_partition_id) AS day, count() AS held FROM run_rows GROUP BY _partition_id\
             )) WHERE newer < {rows})"
        ))
    }

    /// For a view that has `arrival_day`.
    pub fn condition(&self) -> String {
        format!("has({}, arrival_day)", self.0)
    }

    /// For `run_rows` itself.
    pub fn partitions(&self) -> String {
        format!("has({}, _partition_id)", self.0)
    }

    /// For a view that has `arrival_day`: the first of these days, and all after it.
    pub fn onwards(&self) -> String {
        format!("arrival_day >= arrayReduce('min', {})", self.0)
    }

    /// For a table of items, none of which arrived after its run.
    pub(crate) fn not_after(&self) -> String {
        format!("_partition_id <= arrayReduce('max', {})", self.0)
    }
}
