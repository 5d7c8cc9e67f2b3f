//! `spanwarden tail`.

use std::time::Duration;

use eventsource_stream::{Event, Eventsource};
use futures_util::StreamExt;
use reqwest::Method;
use serde::Deserialize;
use spanwarden_core::model::{Finding, Outcome, RunSummary};

use super::client::Client;
use super::terminal::{self as term, DIM, line, paint, say};

#[derive(clap::Args)]
pub struct Tail {
    /// Only this agent
    #[arg(long)]
    agent: Option<String>,
    /// Only findings
    #[arg(long)]
    findings: bool,
    #[command(flatten)]
    client: Client,
}

#[derive(Deserialize)]
struct Told {
    run: RunSummary,
    finding: Option<Finding>,
    #[serde(default)]
    closed: bool,
}

impl Tail {
    pub async fn run(self) -> anyhow::Result<()> {
        let mut last_id = String::new();
        loop {
            let request =
                self.client.request(Method::GET, "events")?.header("last-event-id", &last_id);
            match self.client.send(request).await {
                Err(error) if last_id.is_empty() => return Err(error),
                Err(_) => {}
                Ok(response) => {
                    anstream::eprintln!(
                        "{}",
                        paint(DIM, "Connected; waiting for runs. Ctrl-C stops.")
                    );
                    let mut events = response.bytes_stream().eventsource();
                    while let Some(Ok(event)) = events.next().await {
                        self.print(&event)?;
                        last_id = event.id;
                    }
                    anstream::eprintln!("{}", paint(DIM, "The connection dropped; retrying."));
                }
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    fn print(&self, event: &Event) -> anyhow::Result<()> {
        if event.event == "missed" {
            anstream::eprintln!(
                "{}",
                paint(DIM, "Some events were missed; `spanwarden runs` has them all.")
            );
        }
        let Ok(Told { run, finding, closed }) = serde_json::from_str(&event.data) else {
            return Ok(());
        };
        // A run that has ended is told once, when it closes.
        let is_news =
            finding.is_some() || (!self.findings && (closed || run.outcome == Outcome::Running));
        if !is_news || self.agent.as_ref().is_some_and(|agent| *agent != run.agent) {
            return Ok(());
        }
        if self.client.json {
            let data: serde_json::Value = serde_json::from_str(&event.data)?;
            say!("{}", serde_json::json!({"event": event.event, "data": data}));
            return Ok(());
        }
        let what = match finding {
            Some(it) => format!(
                "{} {}: {}",
                term::severity(it.severity),
                line(&it.rule, 60),
                line(&it.message, 200)
            ),
            None if closed => format!(
                "{}  {} steps  cost {}  risk {}  health {}  {}",
                run.outcome,
                run.step_count,
                term::run_cost(&run),
                term::risk(run.risk),
                term::health(run.health),
                term::flags(&run)
            ),
            None => {
                paint(DIM, format!("running  {} steps  {}", run.step_count, line(&run.title, 60)))
            }
        };
        let now = jiff::ZonedDateTime::now().strftime("%H:%M:%S").to_string();
        say!("{} {} {}  {what}", paint(DIM, now), term::short_id(&run), line(&run.agent, 24));
        Ok(())
    }
}
