//! Steady load from senders that retry as SDKs do, and the check that none of it is lost.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, RwLock};
use std::thread::JoinHandle;
use std::time::Duration;

use prost::Message;
use serde_json::json;

use crate::harness::{Collector, eventually, http};
use crate::traffic::{Script, request};

pub const SPANS: u64 = 8;
/// The senders stop by themselves after this many runs.
const MAX_RUNS: u64 = 50_000;

/// A run with a loop and a risky step, so that a lost or doubled span changes its findings.
pub fn script(trace: u64) -> Script {
    let search = |script: Script, _| {
        script.llm("gpt-4o", 10, 1).tool(
            "search",
            json!({"q": "key"}),
            &"nothing found ".repeat(20),
        )
    };
    let looping = (0..3).fold(Script::new("loaded", trace.into()), search);
    looping.tool("bash", json!({"command": "git push --force origin main"}), "ok").end()
}

#[derive(Default)]
struct State {
    /// `None` while the collector is away.
    endpoint: RwLock<Option<String>>,
    started: AtomicU64,
    acknowledged: AtomicU64,
    refused: AtomicU64,
    stop: AtomicBool,
    abandoned: AtomicBool,
}

pub struct Load {
    state: Arc<State>,
    senders: Vec<JoinHandle<()>>,
}

impl Load {
    pub fn start(collector: &Collector) -> Self {
        let state = Arc::new(State::default());
        let spawn = |state: Arc<State>| std::thread::spawn(move || send(&state));
        let mut load = Self { state, senders: Vec::new() };
        load.follow(collector);
        load.senders = (0..3).map(|_| spawn(load.state.clone())).collect();
        load
    }

    /// Sends to where the collector listens now.
    pub fn follow(&self, collector: &Collector) {
        *self.state.endpoint.write().unwrap() = Some(format!("{}/v1/traces", collector.otlp));
    }

    /// Kills the collector in mid-request, and leaves its port alone, since another test may get it.
    pub fn kill(&self, collector: &mut Collector) {
        *self.state.endpoint.write().unwrap() = None;
        collector.kill();
    }

    pub fn wait_for_more(&self, requests: u64) {
        let wanted = self.state.acknowledged.load(SeqCst) + requests;
        eventually("more acknowledgements", || {
            (self.state.acknowledged.load(SeqCst) >= wanted).then_some(())
        });
    }

    /// Whether any request got a 503.
    pub fn was_refused(&self) -> bool {
        self.state.refused.load(SeqCst) > 0
    }

    /// Lets the senders finish their runs, then checks that each is stored once and judged alike.
    pub fn check(mut self, collector: &Collector) -> u64 {
        self.state.stop.store(true, SeqCst);
        self.senders.drain(..).for_each(|sender| sender.join().unwrap());
        let runs = self.state.started.load(SeqCst);
        let reference = collector.judge(&script(runs + 1));
        assert_eq!(reference["flags"], json!(["risk", "loop"]));
        let all = runs + 1;
        let spans = collector.scalar("SELECT (count(), uniqExact(TraceId, SpanId)) FROM otel_traces WHERE ServiceName = 'loaded'");
        assert_eq!(spans, json!([all * SPANS, all * SPANS]));
        let alike = "SELECT (count(), uniqExact(outcome, input_tokens, step_count, risk, health, flags)) FROM runs WHERE agent = 'loaded'";
        assert_eq!(collector.scalar(alike), json!([all, 1]));
        let findings = reference["findings"].as_array().unwrap().len() as u64;
        assert_eq!(
            collector.scalar("SELECT count() FROM findings WHERE agent = 'loaded'"),
            all * findings
        );
        assert_eq!(collector.scalar("SELECT count() FROM content WHERE service = 'loaded'"), all);
        all
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.state.stop.store(true, SeqCst);
        self.state.abandoned.store(true, SeqCst);
    }
}

/// A request is sent again only until it is acknowledged, so a lost one stays lost.
fn send(state: &State) {
    let client = http();
    while !state.stop.load(SeqCst) && state.started.load(SeqCst) < MAX_RUNS {
        for spans in script(state.started.fetch_add(1, SeqCst) + 1).spans.chunks(3) {
            let body = request("loaded", spans.to_vec()).encode_to_vec();
            eventually("an acknowledgement", || {
                assert!(!state.abandoned.load(SeqCst), "the test has ended");
                let url = state.endpoint.read().unwrap().clone()?;
                let reply = client
                    .post(url)
                    .header("content-type", "application/x-protobuf")
                    .body(body.clone())
                    .send()
                    .ok()?;
                assert!(matches!(reply.status().as_u16(), 200 | 503), "{reply:?}");
                let counter =
                    if reply.status() == 200 { &state.acknowledged } else { &state.refused };
                counter.fetch_add(1, SeqCst);
                (reply.status() == 200).then_some(())
            });
            std::thread::sleep(Duration::from_millis(20));
        }
    }
}
