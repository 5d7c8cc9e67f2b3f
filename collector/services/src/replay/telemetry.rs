//! Takes in the replayed agent's telemetry, and judges it as the collector would.

use std::path::Path;
use std::sync::Arc;

use axum::routing::any_service;
use axum::{Extension, Router};
use spanwarden_core::detect::Context;
use spanwarden_core::model::{Outcome, Run, SpanId, Step, StepKind, Time, ToolRequest};
use spanwarden_core::price::DearTokens;
use spanwarden_ingest::journal::{Journal, Position};
use spanwarden_ingest::pipeline::{Baselines, Intake, Trace};
use spanwarden_ingest::receive::{self, Receiver};
use spanwarden_ingest::tuning::{Limits, Tuning};
use spanwarden_runtime::caller::{Caller, Role};
use spanwarden_runtime::status::Status;
use spanwarden_store::{Batch, StoredTrace};

use super::recording::{Recorded, Recording, Reply};

const MAX_BYTES: u64 = 1 << 30;

/// The collector's own receivers, in front of a journal that is thrown away.
pub struct Inbox {
    journal: Journal,
    status: Arc<Status>,
}

impl Inbox {
    /// The router takes OTLP over both HTTP and gRPC.
    pub fn open(folder: &Path, tuning: &Tuning) -> anyhow::Result<(Self, Router)> {
        let journal = Journal::open(&folder.join("journal"), MAX_BYTES, Position::default())?;
        let status = Arc::new(Status::default());
        let limits = Limits { ingest_rate: None, ..tuning.limits };
        let receiver = Receiver::new(journal.clone(), status.clone(), &limits);
        let grpc = receive::grpc::router(receiver.clone());
        let router = Router::new()
            .route("/opentelemetry.proto.collector.{service}/Export", any_service(grpc))
            .fallback_service(receive::http::router(receiver))
            .layer(Extension(Caller { name: None, roles: vec![Role::Ingest] }));
        Ok((Self { journal, status }, router))
    }

    /// The runs that were reported, the longest first.
    pub fn runs(&self, tuning: &Tuning) -> anyhow::Result<Vec<Run>> {
        let status = &*self.status;
        let mut traces = foldhash::HashMap::default();
        let mut reader = self.journal.reader(Position::default());
        while let Some(entry) = reader.next_entry()? {
            let intake = Intake::of(entry, reader.position(), &Batch::new(), tuning, status);
            for (id, arrivals) in intake.by_trace {
                let fresh = || Trace::load(id, StoredTrace::default(), tuning, status);
                traces.entry(id).or_insert_with(fresh).add(arrivals, tuning, status);
            }
        }
        let judge = |trace: &Trace| trace.judge(tuning, &Baselines::default(), true, status);
        let mut runs: Vec<Run> = traces.values().filter_map(judge).collect();
        runs.sort_by_key(|run| (std::cmp::Reverse(run.steps.len()), run.summary.start_time));
        Ok(runs)
    }
}

/// The run as the replay itself saw it, for an agent whose telemetry does not show it.
pub fn witnessed(
    recording: &Recording,
    transcript: &[Recorded],
    exited_well: bool,
    tuning: &Tuning,
) -> Run {
    let mut run = Run { task: Some(recording.task.as_str().into()), ..Run::default() };
    let summary = &mut run.summary;
    summary.agent.clone_from(&recording.agent);
    summary.outcome = if exited_well { Outcome::Success } else { Outcome::Error };
    summary.cost_usd = Some(0.0);
    let now = spanwarden_runtime::clock::now();
    for (number, played) in (1..).zip(transcript) {
        let step = match played {
            Recorded::Tool(tool) => {
                summary.tool_calls += 1;
                tool.as_step()
            }
            Recorded::Model(reply) => {
                let step = model_step(reply);
                summary.llm_calls += 1;
                summary.usage.add(&step.usage);
                if step.usage.total() > 0 {
                    let tariff = tuning.prices.tariff("", &[&reply.name]);
                    let cost = tariff
                        .map(|tariff| tariff.cost(&step.usage, &DearTokens::default(), "", now));
                    summary.cost_usd = summary.cost_usd.zip(cost).map(|(sum, cost)| sum + cost);
                }
                run.answer = step.result.clone().filter(|_| reply.calls.is_empty());
                step
            }
        };
        let (id, time) = (SpanId(number), Time(now.0 + number));
        run.steps.push(Step { id, span_id: id, start_time: time, end_time: time, ..step });
    }
    tuning.judge.judge(&mut run, Context { now, ..Context::default() });
    run
}

fn model_step(reply: &Reply) -> Step {
    let requests = reply.calls.iter().map(|call| ToolRequest {
        call_id: Some(call.id.as_str().into()),
        name: call.name.as_str().into(),
        arguments: Some(call.arguments.clone().into()),
        step: None,
    });
    Step {
        kind: StepKind::Llm,
        name: reply.name.clone(),
        result: (!reply.text.is_empty()).then(|| reply.text.as_str().into()),
        requested_calls: reply.calls.len() as u32,
        requests: requests.collect(),
        usage: (&reply.usage).into(),
        error: reply.error.is_some(),
        error_message: reply.error.as_ref().map(|error| error.message.clone()),
        ..Step::default()
    }
}
