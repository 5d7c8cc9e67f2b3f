//! What an import did, and what it left out.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Serialize;
use spanwarden_server::api::ImportReply;
use spanwarden_wire::Signal;
use spanwarden_wire::import::FORMATS;

use super::files::Input;
use crate::cli::terminal::{counted, plain, say};

/// More skipped files, or more faults of one file, are only counted.
const MAX_NAMED: usize = 10;

#[derive(Default, Serialize)]
pub struct Report {
    files: usize,
    pub items: BTreeMap<Signal, usize>,
    rejected_spans: u64,
    /// Of coding agents' sessions.
    pub turns: Turns,
    /// Files in a folder that are in no known format.
    skipped: Vec<PathBuf>,
    warnings: Vec<String>,
    errors: Vec<String>,
}

#[derive(Default, Serialize)]
pub struct Turns {
    pub new: usize,
    pub stored: usize,
    pub running: usize,
}

impl Report {
    pub fn error(&mut self, path: &Path, error: &anyhow::Error) {
        self.errors.push(format!("{}: {error:#}", path.display()));
    }

    /// Nothing in the file could be read.
    pub fn unread(&mut self, input: &Input, why: &anyhow::Error) {
        let is_unopened = why.downcast_ref::<std::io::Error>().is_some();
        if input.is_wanted || is_unopened {
            self.error(&input.path, why);
        } else {
            self.skipped.push(input.path.clone());
        }
    }

    pub fn read(&mut self, path: &Path, faults: &[anyhow::Error], passed_over: usize) {
        self.files += 1;
        faults.iter().take(MAX_NAMED).for_each(|fault| self.error(path, fault));
        if faults.len() > MAX_NAMED {
            self.errors.push(format!("{}: and {} more", path.display(), faults.len() - MAX_NAMED));
        }
        if passed_over > 0 {
            let objects = counted(passed_over, "object");
            self.warnings
                .push(format!("{}: passed over {objects} in no known format", path.display()));
        }
    }

    pub fn taken(&mut self, path: &Path, signal: Signal, items: usize, reply: &ImportReply) {
        *self.items.entry(signal).or_default() += items;
        if reply.rejected_spans > 0 {
            self.rejected_spans += reply.rejected_spans;
            let spans = counted(reply.rejected_spans, "span");
            self.errors.push(format!("{}: {spans} rejected: {}", path.display(), reply.message));
        }
    }

    pub fn is_failure(&self) -> bool {
        !self.errors.is_empty() || self.files == 0
    }

    pub fn print(&self) -> anyhow::Result<()> {
        for path in self.skipped.iter().take(MAX_NAMED) {
            anstream::eprintln!(
                "skipped {}: in no known format",
                plain(&path.display().to_string())
            );
        }
        if self.skipped.len() > MAX_NAMED {
            anstream::eprintln!(
                "skipped {} more; --json lists them",
                self.skipped.len() - MAX_NAMED
            );
        }
        for (level, lines) in [("warning", &self.warnings), ("error", &self.errors)] {
            lines.iter().for_each(|line| anstream::eprintln!("{level}: {}", plain(line)));
        }
        if self.files == 0 {
            if self.errors.is_empty() {
                anstream::eprintln!("error: no file is in a known format. These are: {FORMATS}");
            }
            return Ok(());
        }
        let [spans, logs, metrics] =
            Signal::ALL.map(|signal| self.items.get(&signal).copied().unwrap_or(0));
        say!(
            "Imported {}, {} and {} from {}.",
            counted((spans as u64).saturating_sub(self.rejected_spans), "span"),
            counted(logs, "log record"),
            counted(metrics, "metric"),
            counted(self.files, "file")
        );
        let Turns { new, stored, running } = self.turns;
        if new + stored > 0 {
            say!(
                "Turns of coding agents: {new} new, {stored} stored already. `spanwarden runs` lists them."
            );
        }
        if running > 0 {
            say!(
                "Left out {} that may still be running; import again later.",
                counted(running, "turn")
            );
        }
        Ok(())
    }
}
