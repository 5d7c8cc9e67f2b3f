//! Keeps a project to its `limits.ingest_rate`.

use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// Exporters send in bursts, so this much unused time is saved up.
const BURST: Duration = Duration::from_secs(10);

/// A request is charged once its items are counted, so one of any size gets through in the end.
pub struct Rate {
    pub per_second: NonZeroU32,
    /// When all that was taken would have been sent, at the rate.
    busy_until: Mutex<Instant>,
}

impl Rate {
    pub fn new(per_second: NonZeroU32, now: Instant) -> Self {
        Self { per_second, busy_until: Mutex::new(now) }
    }

    /// How long until the next request is taken, if it is not now.
    pub fn wait(&self, now: Instant) -> Option<Duration> {
        self.busy_until.lock().checked_duration_since(now + BURST)
    }

    pub fn charge(&self, items: usize, now: Instant) {
        let time = Duration::from_secs(items as u64) / self.per_second.get();
        let mut busy_until = self.busy_until.lock();
        *busy_until = now.max(*busy_until) + time;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_is_taken_and_then_paid_off() {
        let (start, seconds) = (Instant::now(), Duration::from_secs);
        let rate = Rate::new(NonZeroU32::new(100).unwrap(), start);
        let later = start + seconds(3600);
        rate.charge(999, later);
        assert_eq!(rate.wait(later), None);
        rate.charge(501, later);
        assert_eq!(rate.wait(later), Some(seconds(5)));
        assert_eq!(rate.wait(later + seconds(6)), None);
    }
}
