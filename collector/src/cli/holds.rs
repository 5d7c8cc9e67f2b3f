//! `spanwarden holds`, `approve`, `deny` and `decisions`.

use anyhow::{Context, bail};
use spanwarden_core::gate::Decision;
use spanwarden_runtime::clock;
use spanwarden_services::control::{
    DecisionList, Entry, EntryFilter, Hold, HoldFilter, HoldList, HoldState, Ruling,
};

use super::client::Client;
use super::terminal::{self as term, BOLD, DIM, GREEN, RED, YELLOW, line, paint, plain, say};

const SHORT_ID: usize = 10;

#[derive(clap::Args)]
pub struct Holds {
    /// Show this hold in full: its id, or enough of its start
    hold: Option<String>,
    /// List decided holds too
    #[arg(long)]
    all: bool,
    /// Only this agent's
    #[arg(long)]
    agent: Option<String>,
    /// How many holds
    #[arg(long, short = 'n', default_value_t = 50)]
    limit: usize,
    #[command(flatten)]
    client: Client,
}

/// The one hold whose id starts with `prefix`.
async fn find(client: &Client, prefix: &str) -> anyhow::Result<Hold> {
    let id = prefix.trim().to_ascii_lowercase();
    anyhow::ensure!(!id.is_empty(), "the hold's id is empty");
    let filter = HoldFilter { id: Some(id), limit: Some(2), ..HoldFilter::default() };
    let mut found: HoldList = client.get("holds", &filter).await?;
    if found.holds.len() > 1 {
        bail!("several holds' ids start with {prefix:?}; give more of it");
    }
    let missing = || format!("no hold's id starts with {prefix:?}; `spanwarden holds` lists them");
    found.holds.pop().with_context(missing)
}

impl Holds {
    pub async fn run(self) -> anyhow::Result<()> {
        if let Some(prefix) = &self.hold {
            let hold = find(&self.client, prefix).await?;
            return if self.client.json { term::print_json(&hold) } else { print_hold(&hold) };
        }
        let filter = HoldFilter {
            state: (!self.all).then_some(HoldState::Waiting),
            agent: self.agent,
            limit: Some(self.limit),
            ..HoldFilter::default()
        };
        let list: HoldList = self.client.get("holds", &filter).await?;
        if self.client.json {
            return term::print_json(&list);
        }
        if list.holds.is_empty() {
            say!("{}", if self.all { "No holds." } else { "No call is waiting." });
            return Ok(());
        }
        let row = |hold: &Hold| {
            vec![
                line(hold.hold_id.get(..SHORT_ID).unwrap_or_default(), SHORT_ID),
                term::ago(hold.created_at),
                line(&hold.agent, 24),
                term::risk(hold.risk),
                state(hold),
                line(&format!("{} {}", hold.tool, hold.arguments), 60),
                line(&hold.reasons.join(" "), 70),
            ]
        };
        let header = ["HOLD", "OPENED", "AGENT", "RISK", "STATE", "CALL", "WHY"];
        term::print_table(&header, &list.holds.iter().map(row).collect::<Vec<_>>())?;
        if list.next_cursor.is_some() {
            let (waiting, paused) = (list.waiting, list.paused);
            say!(
                "In all, {waiting} need a decision and {paused} wait for a resume; `-n` lists more."
            );
        }
        Ok(())
    }
}

fn state(hold: &Hold) -> String {
    let state = match hold.decision {
        Decision::Hold => {
            paint(YELLOW, format!("{} left", term::duration(hold.expires_at.since(clock::now()))))
        }
        Decision::Allow => paint(GREEN, line(&hold.outcome(), 60)),
        Decision::Deny => paint(RED, line(&hold.outcome(), 60)),
    };
    let Some(left) = hold.abandoned_at.map(term::ago) else { return state };
    let outcome = if hold.is_waiting() { "" } else { "not run: " };
    format!("{state} ({outcome}the agent stopped waiting {left})")
}

/// Nothing of the call is cut, since a person approves what they read here.
fn print_hold(hold: &Hold) -> anyhow::Result<()> {
    let (agent, tool) = (paint(BOLD, line(&hold.agent, 60)), paint(BOLD, line(&hold.tool, 200)));
    say!("{agent} asks to call {tool}  risk {}  {}", term::risk(hold.risk), state(hold));
    let ids = format!("hold {} · run {}", hold.hold_id, hold.run_id);
    say!("{}", paint(DIM, line(&ids, 600)));
    for (label, text) in [("Owner", &hold.owner), ("Host", &hold.host), ("Folder", &hold.folder)] {
        if let Some(text) = text {
            say!("{label}: {}", line(text, 600));
        }
    }
    if let Some(quorum) = hold.quorum {
        let others = if quorum.not_by_owner { " by others than its owner" } else { "" };
        let so_far = format!("{} so far {}", hold.approved_by.len(), hold.approved_by.join(", "));
        let needed = term::counted(quorum.people, "approval");
        say!("Needs {needed}{others}; {}", line(&so_far, 600));
    }
    say!("");
    for (reason, rule) in hold.reasons.iter().zip(&hold.rules) {
        say!("{} {}", paint(YELLOW, line(rule, 80)), line(reason, 1000));
    }
    let asked = hold.original_arguments.as_ref().map(|asked| format!("{asked:#}"));
    let texts = [
        ("Reasoning", hold.reasoning.clone()),
        ("Asked for", asked),
        ("Arguments", Some(format!("{:#}", hold.arguments))),
        ("Message", hold.message.clone()),
    ];
    for (label, text) in texts {
        if let Some(text) = text {
            say!("\n{}\n{}", paint(BOLD, label), plain(&text));
        }
    }
    if let Some(diff) = &hold.diff {
        say!("\n{}", paint(BOLD, "Diff"));
        for row in plain(diff).lines() {
            match row.chars().next() {
                Some('+') => say!("{}", paint(GREEN, row)),
                Some('-') => say!("{}", paint(RED, row)),
                _ => say!("{row}"),
            }
        }
    }
    Ok(())
}

#[derive(clap::Args)]
pub struct Decide {
    /// The hold's id, or enough of its start
    hold: String,
    /// Words for the agent
    #[arg(long, short = 'm')]
    message: Option<String>,
    /// Who decides; with a named token, only a note in the audit log
    #[arg(long, value_name = "NAME", env = "USER")]
    by: Option<String>,
    #[command(flatten)]
    client: Client,
}

#[derive(clap::Args)]
pub struct Approve {
    /// A JSON object to call the tool with instead
    #[arg(long, value_name = "JSON", value_parser = |text: &str| text.parse::<serde_json::Value>())]
    arguments: Option<serde_json::Value>,
    #[command(flatten)]
    decide: Decide,
}

impl Approve {
    pub async fn run(self) -> anyhow::Result<()> {
        self.decide.send(Decision::Allow, self.arguments).await
    }
}

impl Decide {
    pub async fn deny(self) -> anyhow::Result<()> {
        self.send(Decision::Deny, None).await
    }

    async fn send(
        self,
        decision: Decision,
        arguments: Option<serde_json::Value>,
    ) -> anyhow::Result<()> {
        let path = format!("holds/{}", find(&self.client, &self.hold).await?.hold_id);
        let ruling = Ruling { decision, message: self.message, arguments, by: self.by };
        let hold: Hold = self.client.post(&path, &ruling).await?;
        if self.client.json {
            return term::print_json(&hold);
        }
        let lacking = hold.people_needed().saturating_sub(hold.approved_by.len());
        if hold.is_waiting() && hold.people_needed() > 1 && decision == Decision::Allow {
            say!("Recorded. The call waits for {}.", term::counted(lacking, "more approval"));
        } else if hold.is_waiting() {
            say!("Recorded. The collector that opened the hold has not acted on it yet.");
        } else {
            say!("{}: {}", line(&format!("{} {}", hold.tool, hold.arguments), 80), state(&hold));
        }
        Ok(())
    }
}

#[derive(clap::Args)]
pub struct Decisions {
    /// Only this run's: its id, or enough of its start
    run: Option<String>,
    /// Only this agent's
    #[arg(long)]
    agent: Option<String>,
    /// How many of the latest decisions
    #[arg(long, short = 'n', default_value_t = 50)]
    limit: usize,
    #[command(flatten)]
    client: Client,
}

impl Decisions {
    pub async fn run(self) -> anyhow::Result<()> {
        let run_id = match &self.run {
            Some(run) => Some(super::orders::find_run(&self.client, run).await?),
            None => None,
        };
        let filter =
            EntryFilter { run_id, agent: self.agent, limit: Some(self.limit), cursor: None };
        let list: DecisionList = self.client.get("decisions", &filter).await?;
        if self.client.json {
            return term::print_json(&list);
        }
        if list.decisions.is_empty() {
            say!("No decisions.");
            return Ok(());
        }
        print_decisions(&list.decisions, self.run.is_none())
    }
}

pub fn print_decisions(entries: &[Entry], with_runs: bool) -> anyhow::Result<()> {
    let skipped = if with_runs { 0 } else { 2 };
    let row = |entry: &Entry| {
        let style = match entry.decision.as_str() {
            "allow" | "resume" => GREEN,
            "deny" | "stop" => RED,
            _ => YELLOW,
        };
        let decision = if entry.changes_arguments() { "change" } else { &entry.decision };
        let why = entry.message.iter().chain(&entry.reasons).next().unwrap_or(&entry.hint);
        let mut cells = vec![
            line(&entry.run_id, 80),
            line(&entry.agent, 24),
            term::ago(entry.time),
            paint(style, line(decision, 10)),
            line(entry.ordered_by.as_ref().unwrap_or(&entry.by), 24),
            term::risk(entry.risk),
            match entry.run_id.as_str() {
                "" => paint(DIM, "(the whole agent)"),
                _ => line(&format!("{} {}", entry.tool, entry.arguments), 50),
            },
            line(why, 70),
        ];
        cells.split_off(skipped)
    };
    let header = ["RUN", "AGENT", "WHEN", "DECISION", "BY", "RISK", "CALL", "WHY"];
    term::print_table(&header[skipped..], &entries.iter().map(row).collect::<Vec<_>>())
}
