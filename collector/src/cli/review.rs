//! `spanwarden review`.

use anyhow::bail;
use reqwest::Method;
use spanwarden_core::model::Finding;

use super::client::Client;
use super::terminal::{self as term, line, say};
use crate::api::NewReview;
use crate::store::reviews::{self, Verdict};

#[derive(clap::Args)]
pub struct Review {
    /// The run's id, or enough of its start
    run: String,
    /// The finding's rule, or the start of its id
    finding: String,
    /// What you make of it
    verdict: Verdict,
    /// Why
    #[arg(long)]
    note: Option<String>,
    /// Who says so
    #[arg(long, env = "USER")]
    by: Option<String>,
    #[command(flatten)]
    client: Client,
}

impl Review {
    pub async fn run(self) -> anyhow::Result<()> {
        let run = self.client.run(&self.run).await?;
        let finding = choose(&run.findings, &self.finding)?;
        let path = format!("runs/{}/findings/{}/review", run.summary.trace_id, finding.id);
        let body = NewReview { verdict: self.verdict, note: self.note, by: self.by };
        let request = self.client.request(Method::PUT, &path)?.json(&body);
        let review: reviews::Review = self.client.call(request).await?;
        if self.client.json {
            return term::print_json(&review);
        }
        say!("{}: {}", line(&finding.rule, 80), describe(&review));
        Ok(())
    }
}

pub fn describe(review: &reviews::Review) -> String {
    let verdict = match review.verdict {
        Verdict::Acknowledged => "acknowledged",
        Verdict::False => "marked false",
        Verdict::Open => "opened again",
    };
    let note = if review.note.is_empty() { String::new() } else { format!(" ({})", review.note) };
    line(&format!("{verdict} by {}{note}", review.by), 400)
}

fn choose<'a>(findings: &'a [Finding], name: &str) -> anyhow::Result<&'a Finding> {
    let is_named = |it: &&Finding| {
        it.rule == name || (!name.is_empty() && it.id.to_string().starts_with(name))
    };
    let list = |findings: Vec<&Finding>| {
        let names = findings.iter().map(|it| format!("{} ({})", it.rule, term::finding_id(it)));
        line(&names.collect::<Vec<_>>().join(", "), 600)
    };
    let named: Vec<&Finding> = findings.iter().filter(is_named).collect();
    match named[..] {
        [only] => Ok(only),
        [] if findings.is_empty() => bail!("the run has no findings"),
        [] => bail!("the run has no finding {name:?}; it has {}", list(findings.iter().collect())),
        _ => bail!("several findings match {name:?}; name one by its id: {}", list(named)),
    }
}
