//! `spanwarden alerts`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use reqwest::Method;
use spanwarden_core::detect;
use spanwarden_core::model::{Source, Time};
use spanwarden_server::api::alerts::{
    BacktestReply, BacktestRequest, NewSilence, TestReply, TestRequest,
};
use spanwarden_server::config::Config;
use spanwarden_services::alert::backtest::Backtest;
use spanwarden_services::alert::listing::{AlertFilter, AlertList};
use spanwarden_services::alert::model::{Alert, AlertState, Silence};
use spanwarden_services::alert::report::{AlertSetup, RuleReport};
use spanwarden_services::alert::rule::{self, Rule, show_time};
use spanwarden_services::alert::silences::{ListedSilence, SilenceList, SilencePreview};
use spanwarden_store::matcher::{Matcher, Matchers};

use super::client::Client;
use super::terminal::{
    self as term, BOLD, DIM, Failed, GREEN, RED, YELLOW, counted, line, paint, say,
};

const SHOWN_A_RULE: usize = 10;

#[derive(clap::Args)]
pub struct Alerts {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    client: Client,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Check rule files without a collector
    Check {
        /// Rule files; without any, those that the config names
        #[arg(required_unless_present = "config")]
        files: Vec<PathBuf>,
        /// Check the rule files that this config names
        #[arg(long, value_name = "FILE", env = "SPANWARDEN_CONFIG")]
        config: Option<PathBuf>,
    },
    /// List alerts: active ones first, then the newest
    List(AlertFilter),
    /// Show the rules and receivers in force, and how each is doing
    Rules,
    /// Send a test alert (needs the operator token)
    Test {
        /// Every receiver unless given
        receiver: Option<String>,
    },
    /// Show what would have fired, on the stored runs
    Backtest {
        /// A rule file to try; without it, the rules in force
        file: Option<PathBuf>,
        /// Only this rule
        #[arg(long)]
        rule: Option<String>,
        /// A time, a date, or an age such as 2h [default: 7d]
        #[arg(long)]
        since: Option<String>,
        /// [default: now]
        #[arg(long)]
        until: Option<String>,
    },
    /// Keep matching alerts from being sent for a time (needs the operator token)
    Silence {
        /// Such as agent=support or 'alertname=~Run.*'; a bare word is a rule's name
        #[arg(required = true, value_name = "MATCHER", value_parser = matcher)]
        matchers: Vec<Matcher>,
        /// How long it lasts
        #[arg(long = "for", value_name = "TIME", default_value = "2h", value_parser = humantime::parse_duration)]
        duration: Duration,
        /// Why
        #[arg(long, short = 'c', default_value = "")]
        comment: String,
        /// Who
        #[arg(long, env = "USER", default_value = "")]
        by: String,
    },
    /// List the silences that have not ended
    Silences,
    /// End a silence (needs the operator token)
    Unsilence {
        /// As `alerts silences` lists it
        id: String,
    },
}

fn matcher(text: &str) -> Result<Matcher, String> {
    if text.contains(['=', '~']) { text.parse() } else { format!("alertname={text}").parse() }
}

impl Alerts {
    pub async fn run(self) -> anyhow::Result<()> {
        let client = &self.client;
        match self.action.unwrap_or_else(|| Action::List(AlertFilter::default())) {
            Action::Check { files, config } => check(files, config, client.json),
            Action::List(filter) => list(client, &filter).await,
            Action::Rules => rules(client).await,
            Action::Test { receiver } => test(client, receiver).await,
            Action::Backtest { file, rule, since, until } => {
                let read = |path: PathBuf| {
                    std::fs::read_to_string(&path).with_context(|| path.display().to_string())
                };
                let rules = file.map(read).transpose()?;
                backtest(client, &BacktestRequest { rules, rule, since, until }).await
            }
            Action::Silence { matchers, duration, comment, by } => {
                let (matchers, duration) = (Matchers(matchers), Some(duration));
                let new =
                    NewSilence { matchers, duration, starts_at: None, comment, created_by: by };
                silence(client, &new).await
            }
            Action::Silences => silences(client).await,
            Action::Unsilence { id } => unsilence(client, &id).await,
        }
    }
}

fn check(files: Vec<PathBuf>, config: Option<PathBuf>, json: bool) -> anyhow::Result<()> {
    let loaded = load_rules(files, config);
    let reports: Vec<RuleReport> = loaded.iter().flatten().map(RuleReport::of).collect();
    if json {
        let text = loaded.as_ref().err().map(ToString::to_string).unwrap_or_default();
        let problems: Vec<&str> = text.lines().collect();
        let valid = problems.is_empty();
        term::print_json(
            &serde_json::json!({"valid": valid, "problems": problems, "rules": reports}),
        )?;
        return if valid { Ok(()) } else { Err(Failed.into()) };
    }
    loaded?;
    print_rules(&reports)?;
    say!("Valid: {}.", counted(reports.len(), "rule"));
    Ok(())
}

/// The rules of the files, else those of the config. The error holds every problem.
fn load_rules(files: Vec<PathBuf>, config: Option<PathBuf>) -> anyhow::Result<Vec<Rule>> {
    let config = Config::load(config.as_deref().filter(|_| files.is_empty()))?;
    let mut settings = config.alerts;
    if !files.is_empty() {
        (settings.rule_files, settings.default_rules) = (files, false);
    }
    let mut problems = settings.problems();
    let rules = rule::load(&settings).map_err(|error| problems.push(format!("{error:#}")));
    let rules = rules.ok().filter(|_| problems.is_empty()).context(problems.join("\n"))?;

    // Only a note, since the id may be that of a detection rule in a config that is not at hand.
    let mut known: Vec<&str> = config.detection.rules.iter().map(|rule| &*rule.id).collect();
    for rule in detect::rules() {
        known.push(rule.id);
    }
    for rule in &rules {
        for id in rule.finding_filter().map(|it| it.unknown_rules(&known)).unwrap_or_default() {
            anstream::eprintln!(
                "note: {}: no detector's rule matches {id:?}; see `spanwarden rules list`",
                rule.name
            );
        }
    }
    Ok(rules)
}

fn minute(time: Time) -> String {
    format!("{} UTC", time.to_string()[..16].replace('T', " "))
}

fn print_rules(rules: &[RuleReport]) -> anyhow::Result<()> {
    let row = |rule: &RuleReport| {
        vec![line(&rule.name, 100), term::severity(rule.severity), line(&rule.condition, 140)]
    };
    if rules.is_empty() {
        return Ok(());
    }
    term::print_table(
        &["RULE", "SEVERITY", "FIRES WHEN"],
        &rules.iter().map(row).collect::<Vec<_>>(),
    )
}

async fn list(client: &Client, filter: &AlertFilter) -> anyhow::Result<()> {
    let list: AlertList = client.get("alerts", filter).await?;
    if client.json {
        return term::print_json(&list);
    }
    if list.partial {
        say!(
            "{}",
            paint(
                YELLOW,
                "ClickHouse is away: these are only the alerts that this collector holds."
            )
        );
    }
    if list.alerts.is_empty() {
        say!("No alerts.");
        return Ok(());
    }
    let row = |alert: &Alert| {
        let style = match alert.state {
            AlertState::Pending => YELLOW,
            AlertState::Firing => RED,
            AlertState::Resolved => DIM,
        };
        let unsent = match alert.source {
            Source::Demo => " (demo)",
            _ if alert.silenced => " (silenced)",
            _ => "",
        };
        vec![
            paint(style, alert.state.as_str()) + unsent,
            term::severity(alert.severity),
            line(&alert.rule, 40),
            term::ago(alert.started_at),
            line(&alert.trace_id.chars().take(10).collect::<String>(), 10),
            line(&alert.summary, 160),
        ]
    };
    let header = ["STATE", "SEVERITY", "RULE", "STARTED", "RUN", "SUMMARY"];
    term::print_table(&header, &list.alerts.iter().map(row).collect::<Vec<_>>())?;
    if let Some(cursor) = &list.next_cursor {
        say!("{}", paint(DIM, format!("There are more: add --cursor {}", line(cursor, 100))));
    }
    Ok(())
}

async fn rules(client: &Client) -> anyhow::Result<()> {
    let setup: AlertSetup = client.get("alerts/rules", &()).await?;
    if client.json {
        return term::print_json(&setup);
    }
    print_rules(&setup.rules)?;
    for rule in &setup.rules {
        if let Some(error) = &rule.error {
            say!(
                "{} {}",
                paint(RED, format!("{} fails:", line(&rule.name, 100))),
                line(error, 500)
            );
        }
    }
    if let Some(problem) = &setup.problem {
        say!(
            "{} {}",
            paint(RED, "These are the old rules, because of this:"),
            term::plain(problem)
        );
    }
    if setup.receivers.is_empty() {
        say!("\nThere are no receivers, so nothing is sent. Add one under alerts.receivers.");
        return Ok(());
    }
    say!("");
    let rows = setup.receivers.iter().map(|receiver| {
        vec![
            line(&receiver.name, 40),
            line(&receiver.kind, 20),
            receiver.queued.to_string(),
            receiver.sent_at.map_or_else(|| "never".into(), term::ago),
            paint(RED, line(receiver.error.as_deref().unwrap_or_default(), 200)),
        ]
    });
    term::print_table(
        &["RECEIVER", "TYPE", "QUEUED", "LAST SENT", "ERROR"],
        &rows.collect::<Vec<_>>(),
    )
}

async fn test(client: &Client, receiver: Option<String>) -> anyhow::Result<()> {
    let reply: TestReply = client.post("alerts/test", &TestRequest { receiver }).await?;
    if client.json {
        term::print_json(&reply)?;
    } else {
        for result in &reply.results {
            let outcome =
                result.error.as_ref().map_or(paint(GREEN, "sent"), |it| paint(RED, line(it, 500)));
            say!("{}: {outcome}", line(&result.receiver, 100));
        }
    }
    if reply.results.iter().any(|result| result.error.is_some()) {
        Err(Failed.into())
    } else {
        Ok(())
    }
}

async fn backtest(client: &Client, request: &BacktestRequest) -> anyhow::Result<()> {
    let reply: BacktestReply = client.post("alerts/backtest", request).await?;
    if client.json {
        term::print_json(&reply)?;
    } else {
        say!("From {} to {}:", minute(reply.since), minute(reply.until));
        reply.rules.iter().try_for_each(print_backtest)?;
    }
    if reply.rules.iter().any(|rule| rule.error.is_some()) { Err(Failed.into()) } else { Ok(()) }
}

fn print_backtest(test: &Backtest) -> anyhow::Result<()> {
    let step = test
        .step_seconds
        .map(|it| format!(" (evaluated every {})", show_time(Duration::from_secs(it))));
    let verdict = match (&test.error, &test.skipped) {
        (Some(error), _) => paint(RED, line(error, 500)),
        (_, Some(why)) => paint(DIM, format!("not tested: {}", line(why, 200))),
        _ => counted(test.fired, "alert") + &paint(DIM, step.unwrap_or_default()),
    };
    say!("{}: {verdict}", paint(BOLD, line(&test.rule, 100)));
    for alert in test.alerts.iter().take(SHOWN_A_RULE) {
        let fired = alert.fired_at.unwrap_or(alert.started_at);
        let lasted = match alert.resolved_at {
            _ if alert.expires_at.is_some() => {
                line(&alert.trace_id.chars().take(10).collect::<String>(), 10)
            }
            Some(end) => format!("for {}", term::duration(end.since(fired))),
            None => "to the end".into(),
        };
        say!("  {}  {lasted:<10}  {}", minute(fired), line(&alert.summary, 160));
    }
    if test.fired > SHOWN_A_RULE {
        say!("  and {} more", test.fired - SHOWN_A_RULE);
    }
    Ok(())
}

async fn silence(client: &Client, new: &NewSilence) -> anyhow::Result<()> {
    let silence: Silence = client.post("silences", new).await?;
    if client.json {
        return term::print_json(&silence);
    }
    let lines: Vec<String> = silence.matchers.0.iter().map(ToString::to_string).collect();
    let preview: SilencePreview =
        client.get("silences/preview", &[("matchers", lines.join("\n"))]).await?;
    say!(
        "Silence {} lasts until {}, and covers {} now.",
        line(&silence.id, 40),
        minute(silence.ends_at),
        counted(preview.covers, "active alert")
    );
    if let Some(note) = &preview.note {
        say!("{}", paint(YELLOW, line(note, 200)));
    }
    Ok(())
}

async fn silences(client: &Client) -> anyhow::Result<()> {
    let list: SilenceList = client.get("silences", &()).await?;
    if client.json {
        return term::print_json(&list);
    }
    if list.silences.is_empty() {
        say!("No silences.");
        return Ok(());
    }
    let rows = list.silences.iter().map(|ListedSilence { silence, covers }| {
        vec![
            line(&silence.id, 40),
            line(&silence.matchers.to_string(), 100),
            covers.to_string(),
            minute(silence.starts_at),
            minute(silence.ends_at),
            line(&silence.created_by, 24),
            line(&silence.comment, 80),
        ]
    });
    term::print_table(
        &["SILENCE", "MATCHES", "COVERS", "FROM", "UNTIL", "BY", "COMMENT"],
        &rows.collect::<Vec<_>>(),
    )
}

async fn unsilence(client: &Client, id: &str) -> anyhow::Result<()> {
    let segment = percent_encoding::utf8_percent_encode(id, percent_encoding::NON_ALPHANUMERIC);
    let request = client.request(Method::DELETE, &format!("silences/{segment}"))?;
    let silence: Silence = client.send(request).await?.json().await?;
    if client.json {
        return term::print_json(&silence);
    }
    say!("Silence {} has ended.", line(&silence.id, 40));
    Ok(())
}
