//! `spanwarden patterns`.

use anyhow::ensure;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use reqwest::Method;
use serde_json::json;
use spanwarden_core::learn::Category;
use spanwarden_core::learn::pattern::{Author, Definition, MatchRule, State};
use spanwarden_services::learn::edit::PatternEdit;
use spanwarden_services::learn::patterns::{BucketSummary, Pattern, PatternDetail, PatternList};

use super::client::Client;
use super::terminal::{self as term, BOLD, DIM, GREEN, RED, line, paint, say};

const SHORT_ID: usize = 10;

#[derive(clap::Args)]
pub struct Patterns {
    #[command(subcommand)]
    action: Option<Action>,
    /// Count only this agent's runs
    #[arg(long)]
    agent: Option<String>,
    /// Count only runs that started at or after: a time, a date, or an age such as 2h
    #[arg(long)]
    since: Option<String>,
    /// open, ignored or fixed
    #[arg(long)]
    state: Option<String>,
    /// user, provider, harness, model or unknown
    #[arg(long)]
    category: Option<String>,
    /// List the largest buckets that no pattern explains
    #[arg(long)]
    unexplained: bool,
    /// How many patterns
    #[arg(long, short = 'n', default_value_t = 30)]
    limit: usize,
    #[command(flatten)]
    client: Client,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show a pattern, with its rules, versions and examples
    Show {
        /// The pattern's id, or enough of its start
        id: String,
    },
    /// Make a pattern from a rule, and match it against history
    #[command(mut_arg("name", |name| name.required(true)))]
    Create(Fields),
    /// Change a pattern, or mark it fixed or ignored
    Edit {
        /// The pattern's id, or enough of its start
        id: String,
        #[command(flatten)]
        fields: Fields,
    },
    /// Merge other patterns into the first
    Merge {
        /// The pattern that stays
        id: String,
        /// The patterns to merge into it
        #[arg(required = true)]
        others: Vec<String>,
    },
    /// Undo merges, so that the others are patterns of their own again
    Unmerge {
        /// The pattern that they were merged into
        id: String,
        /// The patterns to part from it; `patterns show` lists them
        #[arg(required = true)]
        others: Vec<String>,
    },
    /// Delete a pattern; those that were merged into it come back
    Delete {
        /// The pattern's id, or enough of its start
        id: String,
    },
}

#[derive(clap::Args)]
struct Fields {
    /// What to call it
    #[arg(long)]
    name: Option<String>,
    /// Whose fault it is
    #[arg(long, value_parser = named(Category::ALL.iter().map(|it| it.as_str()), Category::parse))]
    category: Option<Category>,
    /// A fixed pattern opens again if its error returns
    #[arg(long, value_parser = named(State::ALL.iter().map(|it| it.as_str()), State::parse))]
    state: Option<State>,
    /// A remark to keep with it
    #[arg(long)]
    note: Option<String>,
    /// A regular expression, found in the template or in a bucket's first message
    #[arg(long, help_heading = "Match rule (replaces the pattern's rules)")]
    message: Option<String>,
    /// Errors of this tool
    #[arg(long, help_heading = "Match rule (replaces the pattern's rules)")]
    tool: Option<String>,
    /// Errors of this model provider
    #[arg(long, help_heading = "Match rule (replaces the pattern's rules)")]
    provider: Option<String>,
    /// Such as KeyError
    #[arg(long, help_heading = "Match rule (replaces the pattern's rules)")]
    error_type: Option<String>,
    /// An HTTP status
    #[arg(long, help_heading = "Match rule (replaces the pattern's rules)")]
    status: Option<u16>,
}

fn named<T: Clone + Send + Sync + 'static>(
    names: impl Iterator<Item = &'static str>,
    parse: fn(&str) -> Option<T>,
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(names).try_map(move |name| parse(&name).ok_or("not a known name"))
}

impl From<Fields> for PatternEdit {
    fn from(fields: Fields) -> Self {
        let Fields { name, category, state, note, message, tool, provider, error_type, status } =
            fields;
        let rule = MatchRule { tool, provider, error_type, status, template: None, message };
        Self {
            name,
            category,
            state,
            note,
            rules: (rule != MatchRule::default()).then(|| vec![rule]),
        }
    }
}

impl Patterns {
    pub async fn run(mut self) -> anyhow::Result<()> {
        let Some(action) = self.action.take() else { return self.list().await };
        let client = &self.client;
        let at = |method, id: &str, rest: &str| {
            let is_id = !id.is_empty() && id.chars().all(|c| c.is_ascii_hexdigit());
            ensure!(is_id, "{id:?} is not a pattern's id; `spanwarden patterns` lists them");
            client.request(method, &format!("patterns/{id}{rest}"))
        };
        let request = match action {
            Action::Show { id } => {
                at(Method::GET, &id, "")?.query(&[("agent", &self.agent), ("since", &self.since)])
            }
            Action::Create(fields) => {
                client.request(Method::POST, "patterns")?.json(&PatternEdit::from(fields))
            }
            Action::Edit { id, fields } => {
                at(Method::PATCH, &id, "")?.json(&PatternEdit::from(fields))
            }
            Action::Merge { id, others } => {
                at(Method::POST, &id, "/merge")?.json(&json!({"patterns": others}))
            }
            Action::Unmerge { id, others } => {
                at(Method::POST, &id, "/unmerge")?.json(&json!({"patterns": others}))
            }
            Action::Delete { id } => {
                client.send(at(Method::DELETE, &id, "")?).await?;
                say!("{}", if client.json { "{}" } else { "Deleted." });
                return Ok(());
            }
        };
        let detail: PatternDetail = client.send(request).await?.json().await?;
        if client.json { term::print_json(&detail) } else { print_detail(&detail) }
    }

    async fn list(self) -> anyhow::Result<()> {
        let limit = Some(self.limit.to_string());
        let query = [
            ("agent", self.agent),
            ("since", self.since),
            ("state", self.state),
            ("category", self.category),
            ("limit", limit),
        ];
        let list: PatternList = self.client.get("patterns", &query).await?;
        if self.client.json {
            return term::print_json(&list);
        }
        if self.unexplained && !list.unexplained.is_empty() {
            print_buckets(&list.unexplained[..self.limit.min(list.unexplained.len())])?;
        } else if !self.unexplained && !list.patterns.is_empty() {
            let header = ["PATTERN", "STATE", "CATEGORY", "ERRORS", "RUNS", "LAST SEEN", "NAME"];
            term::print_table(&header, &list.patterns.iter().map(row).collect::<Vec<_>>())?;
        }
        if list.errors == 0 {
            say!("No errors.");
            return Ok(());
        }
        let share = 100 * list.explained / list.errors;
        say!("Patterns explain {} of {} errors ({share}%).", list.explained, list.errors);
        if list.total > list.patterns.len() && !self.unexplained {
            say!("`-n {}` lists them all.", list.total);
        }
        Ok(())
    }
}

fn state(pattern: &Definition) -> String {
    match pattern.state {
        State::Open if pattern.returned_at.is_some() => paint(RED, "returned"),
        State::Open => pattern.state.to_string(),
        State::Fixed => paint(GREEN, pattern.state),
        State::Ignored => paint(DIM, pattern.state),
    }
}

fn name(pattern: &Definition, width: usize) -> String {
    let mark = if pattern.labelled_by == Author::Model { " (model-labelled)" } else { "" };
    format!("{}{mark}", line(&pattern.name, width))
}

fn row(Pattern { definition, counts }: &Pattern) -> Vec<String> {
    vec![
        definition.id.chars().take(SHORT_ID).collect(),
        state(definition),
        definition.category.to_string(),
        term::count(counts.errors),
        term::count(counts.runs),
        counts.last_seen.map_or("never".into(), term::ago),
        name(definition, 100),
    ]
}

fn print_buckets(buckets: &[BucketSummary]) -> anyhow::Result<()> {
    let row = |it: &BucketSummary| {
        let text = if it.bucket.is_mute() {
            paint(DIM, "no message")
        } else {
            line(&it.bucket.text(), 110)
        };
        let place = line(&format!("{} {}", it.bucket.tool, it.bucket.provider), 30);
        vec![term::count(it.errors), term::count(it.runs), term::ago(it.last_seen), place, text]
    };
    term::print_table(
        &["ERRORS", "RUNS", "LAST SEEN", "IN", "TEMPLATE"],
        &buckets.iter().map(row).collect::<Vec<_>>(),
    )
}

fn print_detail(detail: &PatternDetail) -> anyhow::Result<()> {
    let Pattern { definition, counts } = &detail.pattern;
    say!("{}", paint(BOLD, name(definition, 200)));
    say!("{}  {}  {}", definition.id, state(definition), definition.category);
    say!(
        "{} errors in {} runs, of which {} failed.",
        counts.errors,
        counts.runs,
        counts.failed_runs
    );
    let times = [
        ("first seen", counts.first_seen),
        ("last seen", counts.last_seen),
        ("marked fixed", definition.fixed_at),
        ("returned", definition.returned_at),
    ];
    for (label, time) in times.into_iter().filter_map(|(label, time)| Some((label, time?))) {
        say!("{} {}", paint(DIM, format!("{label}:")), term::ago(time));
    }
    if !definition.note.is_empty() {
        say!("{} {}", paint(DIM, "note:"), line(&definition.note, 2000));
    }
    for rule in &definition.rules {
        say!("{} {}", paint(DIM, "rule:"), line(&serde_json::to_string(rule)?, 400));
    }
    for merged in &detail.merged {
        say!("{} {} {}", paint(DIM, "merged in:"), merged.id, name(merged, 100));
    }
    if counts.errors == 0 {
        return Ok(());
    }
    if detail.buckets.len() > 1 {
        say!("");
        print_buckets(&detail.buckets)?;
    }
    let versions = detail.by_version.iter().map(|it| {
        vec![
            line(&it.agent, 30),
            line(&it.version, 30),
            term::count(it.errors),
            term::ago(it.first_seen),
            term::ago(it.last_seen),
        ]
    });
    say!("");
    term::print_table(
        &["AGENT", "VERSION", "ERRORS", "FIRST SEEN", "LAST SEEN"],
        &versions.collect::<Vec<_>>(),
    )?;
    let examples = detail.examples.iter().take(5).map(|it| {
        vec![
            it.trace_id.to_string()[..SHORT_ID].to_owned(),
            term::ago(it.time),
            it.run_outcome.to_string(),
            line(&it.message, 120),
        ]
    });
    say!("");
    term::print_table(&["RUN", "WHEN", "OUTCOME", "MESSAGE"], &examples.collect::<Vec<_>>())
}
