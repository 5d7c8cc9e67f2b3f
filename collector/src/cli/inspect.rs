//! `spanwarden inspect`.

use spanwarden_services::learn::inspection::{Inspection, Round};

use super::client::Client;
use super::terminal::{self as term, BOLD, YELLOW, line, paint, say};

#[derive(clap::Args)]
pub struct Inspect {
    /// Run a round now, which needs the operator token
    #[arg(long)]
    now: bool,
    /// Show only the review of this run: its id, or the start of it
    #[arg(conflicts_with = "now")]
    run: Option<String>,
    #[command(flatten)]
    client: Client,
}

impl Inspect {
    pub async fn run(self) -> anyhow::Result<()> {
        if self.now {
            return self.round().await;
        }
        let report: Inspection = self.client.get("inspection", &[("run", &self.run)]).await?;
        if self.client.json {
            return term::print_json(&report);
        }
        if report.enabled {
            let (model, spent) = (line(&report.model, 80), report.spending.tokens_spent);
            say!(
                "{model} has used {spent} of {} tokens in the last 24 hours.",
                report.daily_tokens
            );
        } else {
            say!("Inspection is off. Set inspection.enabled, inspection.url and inspection.model.");
        }
        if self.run.is_none() && !report.calls.is_empty() {
            let rows = report.calls.iter().take(10).map(|call| {
                let about = line(&format!("{} {:.10}", call.kind, call.subject), 20);
                vec![
                    term::ago(call.time),
                    about,
                    term::count(call.tokens),
                    line(&call.outcome, 10),
                    line(&call.problem, 80),
                ]
            });
            term::print_table(
                &["WHEN", "ABOUT", "TOKENS", "OUTCOME", "PROBLEM"],
                &rows.collect::<Vec<_>>(),
            )?;
        }
        if self.run.is_some() && report.reviews.is_empty() {
            say!("No such run has been reviewed.");
        }
        for review in report.reviews.iter().take(10) {
            let run = paint(BOLD, &review.trace_id.to_string()[..10]);
            say!(
                "\n{run} {} (model-labelled, {})",
                line(&review.agent, 40),
                line(&review.model, 60)
            );
            say!("  {}", line(&review.verdict.summary, 200));
            for step in &review.verdict.unneeded {
                say!(
                    "  {} {}: {}",
                    paint(YELLOW, "not needed"),
                    line(&step.tool, 40),
                    line(&step.reason, 200)
                );
            }
        }
        Ok(())
    }

    async fn round(&self) -> anyhow::Result<()> {
        let round: Round = self.client.post("inspection", &()).await?;
        if self.client.json {
            term::print_json(&round)?;
        } else {
            say!("{} calls used {} tokens.", round.calls, round.tokens);
            say!(
                "Patterns labelled: {}. Runs reviewed: {}. Replies rejected: {}.",
                round.patterns.len(),
                round.reviews,
                round.rejected
            );
        }
        round
            .stopped
            .map_or(Ok(()), |cause| anyhow::bail!("the round ended early: {}", line(&cause, 600)))
    }
}
