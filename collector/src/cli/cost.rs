//! `spanwarden cost`.

use reqwest::Method;
use spanwarden_server::api::cost::{CostChange, CostReport, CostSides};
use spanwarden_store::runs::RunFilter;

use super::client::Client;
use super::terminal::{self as term, line, say};

#[derive(clap::Args)]
pub struct Cost {
    #[command(flatten)]
    sides: CostSides,
    #[command(flatten)]
    filter: RunFilter,
    #[command(flatten)]
    client: Client,
}

impl Cost {
    pub async fn run(self) -> anyhow::Result<()> {
        let request = self.client.request(Method::GET, "cost")?;
        let report: CostReport =
            self.client.call(request.query(&self.filter).query(&self.sides)).await?;
        if self.client.json {
            return term::print_json(&report);
        }
        let sides = [("baseline", &report.total.baseline), ("candidate", &report.total.candidate)];
        let empty = sides.into_iter().find(|(_, spend)| spend.calls == 0);
        print_table(&report, empty.is_none())?;
        if let Some((side, _)) = empty {
            say!("The {side} has no model call with a price, so there is nothing to compare.");
        }
        if report.unpriced_calls > 0 {
            say!("{} left out, for want of a price.", term::counted(report.unpriced_calls, "call"));
        }
        Ok(())
    }
}

fn print_table(report: &CostReport, with_causes: bool) -> anyhow::Result<()> {
    let named = report
        .groups
        .iter()
        .map(|it| row(if it.name.is_empty() { "(none)" } else { &it.name }, it));
    let mut rows: Vec<_> = [row("All", &report.total)].into_iter().chain(named).collect();
    let header = ["", "BEFORE", "AFTER", "RUNS", "CALLS", "PROMPTS", "REPLIES", "CACHE", "PRICES"];
    let width = if with_causes { header.len() } else { 3 };
    rows.iter_mut().for_each(|row| row.truncate(width));
    term::print_table(&header[..width], &rows)
}

fn row(name: &str, change: &CostChange) -> Vec<String> {
    let signed = |usd: f64| match usd {
        _ if usd.abs() < 5e-5 => "0".to_owned(),
        _ => format!("{}{}", if usd < 0.0 { '-' } else { '+' }, term::cost(Some(usd.abs()))),
    };
    let it = change.causes;
    let sides = [change.baseline, change.candidate].map(|side| term::cost(Some(side.cost_usd)));
    let causes = [it.runs, it.calls, it.prompts, it.replies, it.cache, it.prices].map(signed);
    [line(name, 40)].into_iter().chain(sides).chain(causes).collect()
}
