//! `spanwarden conversation`.

use anyhow::ensure;
use spanwarden_server::api::transcript::{Transcript, TranscriptLine, TranscriptTurn};

use super::client::Client;
use super::terminal::{self as term, BOLD, DIM, RED, line, paint, plain, say};

#[derive(clap::Args)]
pub struct Conversation {
    /// A conversation or session id
    id: String,
    #[command(flatten)]
    client: Client,
}

impl Conversation {
    pub async fn run(self) -> anyhow::Result<()> {
        let mut all = Transcript { turns: Vec::new(), next_cursor: Some(String::new()) };
        while let Some(cursor) = all.next_cursor.take() {
            let query = [("conversation", &self.id), ("cursor", &cursor)];
            let page: Transcript = self.client.get("transcript", &query).await?;
            all.turns.extend(page.turns);
            all.next_cursor = page.next_cursor;
        }
        ensure!(!all.turns.is_empty(), "no run has the conversation id {:?}", self.id);
        if self.client.json {
            return term::print_json(&all);
        }
        all.turns.iter().try_for_each(print_turn)
    }
}

fn print_turn(turn: &TranscriptTurn) -> anyhow::Result<()> {
    let run = &turn.run;
    let facts = [term::short_id(run), term::ago(run.start_time), run.outcome.to_string()];
    say!("{}", paint(DIM, format!("{}  {}", facts.join("  "), term::run_cost(run))));
    let mut findings: Vec<_> = turn.findings.iter().collect();
    for said in &turn.lines {
        match said {
            TranscriptLine::User { text } => say!("{} {}", paint(BOLD, "User:"), plain(text)),
            TranscriptLine::Assistant { text } => {
                say!("{} {}", paint(BOLD, format!("{}:", line(&run.agent, 40))), plain(text));
            }
            TranscriptLine::Call { step_id, name, gist, error, .. } => {
                let style = if *error { RED } else { DIM };
                say!("  {}", paint(style, line(&format!("{name} {gist}"), 120)));
                let here = findings.extract_if(.., |it| it.steps.first() == Some(step_id));
                here.into_iter().try_for_each(|finding| term::print_finding(finding, "    "))?;
            }
        }
    }
    findings.into_iter().try_for_each(|finding| term::print_finding(finding, "  "))?;
    for it in &turn.evaluations {
        let value =
            it.label.clone().or(it.score.map(|score| score.to_string())).unwrap_or_default();
        let why = it.explanation.as_deref().unwrap_or_default();
        let text = line(&format!("{}: {value}, by a {}. {why}", it.name, it.labelled_by), 400);
        say!("  {}", paint(if it.failed { RED } else { DIM }, text));
    }
    say!("");
    Ok(())
}
