//! `spanwarden behaviours` and `spanwarden experience`.

use spanwarden_core::learn::advice::AdviceLevel;
use spanwarden_core::learn::behaviour::Behaviour;
use spanwarden_core::learn::experience;
use spanwarden_services::learn::behaviours::BehaviourList;
use spanwarden_store::runs::RunFilter;

use super::client::Client;
use super::terminal::{self as term, BOLD, DIM, RED, YELLOW, line, paint, say};

#[derive(clap::Args)]
pub struct Behaviours {
    #[command(flatten)]
    filter: RunFilter,
    #[command(flatten)]
    client: Client,
}

impl Behaviours {
    pub async fn run(self) -> anyhow::Result<()> {
        let list: BehaviourList = self.client.get("behaviours", &self.filter).await?;
        if self.client.json {
            return term::print_json(&list);
        }
        if list.behaviours.is_empty() {
            say!("No finished runs. `spanwarden doctor` says what is arriving.");
        }
        for of_agent in list.behaviours.chunk_by(|a, b| a.agent == b.agent) {
            let runs: usize = of_agent.iter().map(|behaviour| behaviour.runs).sum();
            say!("{}, latest {runs} runs", paint(BOLD, line(&of_agent[0].agent, 60)));
            let header = ["BEHAVIOUR", "RUNS", "SHARE", "SUCCESS", "HEALTH", "COST", "TOOLS"];
            term::print_table(&header, &of_agent.iter().map(row).collect::<Vec<_>>())?;
            of_agent.iter().filter(|it| !it.advice.is_empty()).try_for_each(print_advice)?;
            say!("");
        }
        Ok(())
    }
}

fn short(id: &impl ToString) -> String {
    id.to_string().chars().take(10).collect()
}

fn row(behaviour: &Behaviour) -> Vec<String> {
    let percent = |share: f64| format!("{:.0}%", 100.0 * share);
    vec![
        short(&behaviour.id),
        behaviour.runs.to_string(),
        percent(behaviour.share),
        behaviour.success_rate.map_or_else(|| "-".into(), percent),
        term::health(behaviour.health),
        term::cost(behaviour.cost_usd),
        line(&behaviour.name, 110),
    ]
}

fn print_advice(behaviour: &Behaviour) -> anyhow::Result<()> {
    say!("\n{} {}", short(&behaviour.id), line(&behaviour.name, 110));
    for advice in &behaviour.advice {
        let style = if advice.level == AdviceLevel::Critical { RED.bold() } else { YELLOW };
        say!("  {} {}", paint(style, advice.level), line(&advice.problem, 400));
        say!("    {}", line(&advice.action, 600));
        say!(
            "    {} {}",
            paint(DIM, "runs:"),
            advice.examples.iter().map(short).collect::<Vec<_>>().join(" ")
        );
    }
    Ok(())
}

#[derive(clap::Args)]
pub struct Experience {
    /// Whose runs to draw on
    #[arg(long)]
    agent: String,
    /// Draw only on this tenant's runs
    #[arg(long)]
    tenant: Option<String>,
    /// The task in hand [default: any]
    task: Option<String>,
    #[command(flatten)]
    client: Client,
}

impl Experience {
    pub async fn run(self) -> anyhow::Result<()> {
        let query = [("agent", Some(self.agent)), ("tenant", self.tenant), ("task", self.task)];
        let found: experience::Experience = self.client.get("experience", &query).await?;
        if self.client.json {
            return term::print_json(&found);
        }
        // What is printed may go straight into a prompt.
        if found.text.is_empty() {
            anstream::eprintln!("Nothing recurs among {} similar runs.", found.similar_runs);
        } else {
            say!("{}", term::plain(&found.text));
        }
        Ok(())
    }
}
