//! `spanwarden drift`.

use spanwarden_core::drift::Change;
use spanwarden_server::api::Drifts;
use spanwarden_services::drift::{Comparison, DriftQuery, Side};

use super::client::Client;
use super::terminal::{self as term, BOLD, DIM, YELLOW, line, paint, say};

const WIDTH: usize = 400;

#[derive(clap::Args)]
pub struct Drift {
    /// Exit with 1 if there is drift, or too few runs to say
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    question: DriftQuery,
    #[command(flatten)]
    client: Client,
}

impl Drift {
    pub async fn run(self) -> anyhow::Result<()> {
        let is_steady = match self.question.agent {
            Some(_) => self.compare().await?,
            None => self.list().await?,
        };
        if self.check && !is_steady { Err(term::Failed.into()) } else { Ok(()) }
    }

    async fn list(&self) -> anyhow::Result<bool> {
        let found: Drifts = self.client.get("drift/current", &self.question).await?;
        if self.client.json {
            term::print_json(&found)?;
            return Ok(found.drifts.is_empty());
        }
        for drift in &found.drifts {
            print_heading(&drift.agent, drift.by.noun(), &drift.candidate, &drift.baseline)?;
            print_changes(&drift.changes)?;
        }
        if found.drifts.is_empty() {
            say!(
                "No drift found. `spanwarden drift --agent NAME` compares an agent's last two versions."
            );
        }
        Ok(found.drifts.is_empty())
    }

    async fn compare(&self) -> anyhow::Result<bool> {
        let found: Comparison = self.client.get("drift", &self.question).await?;
        if self.client.json {
            term::print_json(&found)?;
        } else {
            print_comparison(&found)?;
        }
        Ok(found.enough_runs && !found.drifted)
    }
}

fn print_comparison(found: &Comparison) -> anyhow::Result<()> {
    let Some(p_value) = found.p_value else {
        say!("{}", line(&found.summary, WIDTH));
        for known in found.values.iter().take(10) {
            say!("  {} {}: {} runs", found.by.noun(), line(&known.value, 80), known.runs);
        }
        return Ok(());
    };
    let side =
        |side: &Side| format!("{} ({} runs)", side.value.as_deref().unwrap_or(""), side.runs);
    print_heading(&found.agent, found.by.noun(), &side(&found.candidate), &side(&found.baseline))?;
    let chance = if p_value < 0.001 { "p < 0.001".into() } else { format!("p = {p_value:.3}") };
    let verdict = if found.drifted { paint(YELLOW, "Drifted.") } else { found.summary.clone() };
    say!("{verdict} ({chance})");
    print_changes(&found.changes)?;
    say!("Within chance, or too small to matter:");
    for steady in &found.steady {
        say!("  {}", paint(DIM, line(&steady.summary, WIDTH)));
    }
    Ok(())
}

fn print_heading(agent: &str, by: &str, candidate: &str, baseline: &str) -> anyhow::Result<()> {
    let [agent, candidate, baseline] = [agent, candidate, baseline].map(|text| line(text, 100));
    say!("{}, {by} {candidate} against {baseline}", paint(BOLD, agent));
    Ok(())
}

fn print_changes(changes: &[Change]) -> anyhow::Result<()> {
    for change in changes {
        say!("  {}", line(&change.summary, WIDTH));
    }
    Ok(())
}
