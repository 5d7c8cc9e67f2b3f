//! `spanwarden review`.

use anyhow::bail;
use reqwest::Method;
use spanwarden_core::model::Finding;
use spanwarden_server::api::{IgnoreLike, NewReview, Reviewed};
use spanwarden_services::ignores::Scope;
use spanwarden_store::reviews::{self, ReviewMark};

use super::client::Client;
use super::terminal::{self as term, line, say};

#[derive(clap::Args)]
pub struct Review {
    /// The run's id, or enough of its start
    run: String,
    /// The finding's rule, or the start of its id
    finding: String,
    /// What you make of it
    verdict: ReviewMark,
    /// Why
    #[arg(long)]
    note: Option<String>,
    /// Also ignore its like in future, this widely
    #[arg(long, value_name = "SCOPE")]
    ignore: Option<Scope>,
    /// For how long to ignore it, such as 7d or forever [default: 30d]
    #[arg(long = "for", value_name = "DURATION", requires = "ignore")]
    duration: Option<String>,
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
        let ignore = self.ignore.map(|scope| IgnoreLike { scope, duration: self.duration });
        let body = NewReview { verdict: self.verdict, note: self.note, by: self.by, ignore };
        let request = self.client.request(Method::PUT, &path)?.json(&body);
        let done: Reviewed = self.client.call(request).await?;
        if self.client.json {
            return term::print_json(&done);
        }
        say!("{}: {}", line(&finding.rule, 80), describe(&done.review));
        if let Some(ignore) = &done.ignore {
            say!("Ignoring {}", super::ignores::describe(ignore));
        }
        Ok(())
    }
}

pub fn describe(review: &reviews::Review) -> String {
    let verdict = match review.verdict {
        ReviewMark::Acknowledged => "acknowledged",
        ReviewMark::False => "marked false",
        ReviewMark::Open => "opened again",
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
