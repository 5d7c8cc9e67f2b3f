//! Stops calls to a tool that keeps failing, across the runs of one agent.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::Policy;
use crate::model::Time;

const MAX_TOOLS: usize = 4096;
/// A window is counted in this many slices, so a busy tool costs no more than a quiet one.
const SLICES: u32 = 30;

#[derive(Default)]
pub struct Breakers(Mutex<HashMap<u64, Breaker>>);

#[derive(Default)]
struct Breaker {
    slices: VecDeque<Slice>,
    open: Option<Open>,
}

struct Slice {
    began: Time,
    calls: u32,
    failures: u32,
}

#[derive(Clone, Copy)]
pub(super) struct Open {
    pub calls: u32,
    pub failures: u32,
    /// When the next call is let through as a trial.
    pub until: Time,
    on_trial: bool,
}

fn key(agent: &str, tool: &str) -> u64 {
    xxh3_64_with_seed(tool.as_bytes(), xxh3_64(agent.as_bytes()))
}

impl Breakers {
    fn lock(&self) -> MutexGuard<'_, HashMap<u64, Breaker>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn record(&self, agent: &str, tool: &str, failed: bool, policy: &Policy, now: Time) {
        let (mut all, key) = (self.lock(), key(agent, tool));
        if all.len() >= MAX_TOOLS && !all.contains_key(&key) {
            let mut room = MAX_TOOLS / 2;
            all.retain(|_, it| {
                room = room.saturating_sub(it.open.is_some().into());
                it.open.is_some() && room > 0
            });
        }
        all.entry(key).or_default().record(failed, policy, now);
    }

    /// Why the tool may not be called now. Once a cooldown is over, one call is let through.
    pub(super) fn check(
        &self,
        agent: &str,
        tool: &str,
        policy: &Policy,
        now: Time,
    ) -> Option<Open> {
        let mut all = self.lock();
        let breaker = all.get_mut(&key(agent, tool))?;
        let open = breaker.open.as_mut().filter(|_| policy.min_calls > 0)?;
        if now < open.until {
            return Some(*open);
        }
        (open.until, open.on_trial) = (now.plus(policy.cooldown), true);
        // A trial's outcome may never be reported, so old failures alone keep nothing open.
        breaker.forget_old(policy, now);
        if breaker.slices.is_empty() {
            breaker.open = None;
        }
        None
    }
}

impl Breaker {
    fn forget_old(&mut self, policy: &Policy, now: Time) {
        self.slices.retain(|slice| now.since(slice.began) <= policy.window);
    }

    fn record(&mut self, failed: bool, policy: &Policy, now: Time) {
        if !failed && self.open.is_some_and(|open| open.on_trial) {
            *self = Self::default();
        }
        self.forget_old(policy, now);
        if self.slices.back().is_none_or(|last| now.since(last.began) > policy.window / SLICES) {
            self.slices.push_back(Slice { began: now, calls: 0, failures: 0 });
        }
        if let Some(last) = self.slices.back_mut() {
            last.calls += 1;
            last.failures += u32::from(failed);
        }
        let calls: u32 = self.slices.iter().map(|slice| slice.calls).sum();
        let failures: u32 = self.slices.iter().map(|slice| slice.failures).sum();
        let is_failing = f64::from(failures) >= policy.failure_rate * f64::from(calls);
        if is_failing && calls >= policy.min_calls && (failed || self.open.is_none()) {
            let until = now.plus(policy.cooldown);
            self.open = Some(Open { calls, failures, until, on_trial: false });
        }
    }
}
