//! Output for a terminal. Telemetry is untrusted, so it goes through [`plain`] or [`line`] first.

use std::io::{self, IsTerminal, Read, Write};
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use anyhow::ensure;
use serde::Serialize;
use spanwarden_core::model::{Finding, RiskLevel, RunSummary, Severity, Time};
use spanwarden_runtime::clock;

use super::layout;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();

/// Ends a command with status 1 after it has printed why.
#[derive(Debug, thiserror::Error)]
#[error("failed")]
pub struct Failed;

/// Prints a line. Colour is dropped where it is not wanted, and a closed pipe is an error, not a panic.
macro_rules! say {
    ($($text:tt)*) => {
        std::io::Write::write_fmt(&mut anstream::stdout(), format_args!("{}\n", format_args!($($text)*)))?
    };
}
pub(crate) use say;

pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

pub fn print_json(value: &impl Serialize) -> anyhow::Result<()> {
    Ok(writeln!(io::stdout(), "{}", serde_json::to_string_pretty(value)?)?)
}

pub fn paint(style: Style, text: impl std::fmt::Display) -> String {
    format!("{style}{text}{style:#}")
}

/// Replaces what a terminal would act on: control codes, and marks that reorder text.
pub fn plain(text: &str) -> String {
    let acts = |c: char| {
        (c.is_control() && !matches!(c, '\n' | '\t'))
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    text.replace("\r\n", "\n").replace(acts, "\u{fffd}")
}

/// As [`plain`], on one line of at most `width` characters.
pub fn line(text: &str, width: usize) -> String {
    let words = text.split_whitespace().flat_map(|word| std::iter::once(' ').chain(word.chars()));
    let mut kept: Vec<char> = words.skip(1).take(width + 1).collect();
    if kept.len() > width {
        kept.truncate(width.saturating_sub(1));
        kept.push('…');
    }
    plain(&String::from_iter(kept))
}

/// The columns of the terminal. A pipe or a file has no end.
pub fn room() -> usize {
    terminal_size::terminal_size_of(io::stdout()).map_or(usize::MAX, |(width, _)| width.0.into())
}

/// Prints aligned columns. Cells may be painted, and must be safe already.
pub fn print_table(header: &[&str], rows: &[Vec<String>]) -> anyhow::Result<()> {
    let header: Vec<String> = header.iter().map(|name| paint(DIM, name)).collect();
    for line in layout::table(&[&[header], rows].concat(), room()) {
        say!("{line}");
    }
    Ok(())
}

/// Prints safe text, with `margin` before each line that it takes.
pub fn print_wrapped(margin: &str, text: &str) -> anyhow::Result<()> {
    for line in layout::wrap(text, room().saturating_sub(layout::width(margin))) {
        say!("{margin}{line}");
    }
    Ok(())
}

/// The argument, or stdin where that is `-` or left out. `what` names it in errors.
pub fn argument_or_stdin(argument: Option<String>, what: &str) -> anyhow::Result<String> {
    let text = match argument {
        Some(text) if text != "-" => text,
        None if io::stdin().is_terminal() => String::new(),
        _ => {
            let mut bytes = Vec::new();
            io::stdin().read_to_end(&mut bytes)?;
            ensure!(!bytes.contains(&0), "the input is UTF-16, or not text; give it as UTF-8");
            // A diff may well pass through a file in another encoding.
            String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned()
        }
    };
    ensure!(!text.trim().is_empty(), "give {what}, in quotes or on stdin");
    Ok(text)
}

pub fn duration(time: Duration) -> String {
    match time.as_secs() {
        0 => format!("{}ms", time.as_millis()),
        1..60 => format!("{:.1}s", time.as_secs_f64()),
        seconds @ 60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h{:02}m", seconds / 3600, seconds % 3600 / 60),
    }
}

pub fn ago(time: Time) -> String {
    match clock::now().since(time).as_secs() {
        seconds @ 0..60 => format!("{seconds}s ago"),
        seconds @ 60..3600 => format!("{}m ago", seconds / 60),
        seconds @ 3600..172_800 => format!("{}h ago", seconds / 3600),
        seconds => format!("{}d ago", seconds / 86_400),
    }
}

pub fn count(number: u64) -> String {
    match number {
        0..10_000 => number.to_string(),
        10_000..1_000_000 => format!("{:.1}k", number as f64 / 1e3),
        _ => format!("{:.1}M", number as f64 / 1e6),
    }
}

/// Such as "1 run" and "2 runs".
pub fn counted(number: impl std::fmt::Display, noun: &str) -> String {
    let number = number.to_string();
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}

pub fn cost(usd: Option<f64>) -> String {
    usd.map_or_else(
        || paint(DIM, "unknown"),
        |usd| format!("${usd:.*}", if usd < 1.0 { 4 } else { 2 }),
    )
}

pub fn run_cost(run: &RunSummary) -> String {
    format!("{}{}", if run.cost_partial { "≥ " } else { "" }, cost(run.cost_usd))
}

pub fn risk(risk: Option<u8>) -> String {
    let Some(risk) = risk else { return paint(DIM, "-") };
    match RiskLevel::of(risk) {
        RiskLevel::Low => risk.to_string(),
        RiskLevel::Medium => paint(YELLOW, risk),
        RiskLevel::High | RiskLevel::Critical => paint(RED.bold(), risk),
    }
}

pub fn health(health: f64) -> String {
    paint(if health < 0.8 { RED } else { GREEN }, format!("{health:.2}"))
}

pub fn flags(run: &RunSummary) -> String {
    paint(YELLOW, run.flags.iter().map(|flag| flag.as_str()).collect::<Vec<_>>().join(","))
}

pub fn short_id(run: &RunSummary) -> String {
    run.trace_id.to_string()[..10].to_owned()
}

pub fn severity(severity: Severity) -> String {
    let style = match severity {
        Severity::Info => DIM,
        Severity::Warning => YELLOW,
        Severity::High | Severity::Critical => RED.bold(),
    };
    paint(style, severity)
}

pub fn print_finding(finding: &Finding, indent: &str) -> anyhow::Result<()> {
    let mut title =
        format!("{} {}", severity(finding.severity), paint(BOLD, line(&finding.rule, 80)));
    if finding.id.0 != 0 {
        title += &format!(" {}", paint(DIM, finding_id(finding)));
    }
    say!("{indent}{title}");
    let margin = format!("{indent}  ");
    print_wrapped(&margin, &line(&finding.message, 1000))?;
    for (label, text) in [("evidence:", &finding.evidence), ("hint:", &finding.hint)] {
        if !text.is_empty() {
            print_wrapped(&margin, &format!("{} {}", paint(DIM, label), line(text, 400)))?;
        }
    }
    Ok(())
}

/// Enough of it to tell a run's findings apart.
pub fn finding_id(finding: &Finding) -> String {
    finding.id.to_string()[..6].to_owned()
}
