//! Finds the objects in a text file: JSON in any layout, or a program's output with objects in it.
//!
//! The members of an outermost array come one at a time, and an object that was cut short costs
//! only itself.

use std::collections::VecDeque;
use std::io::{BufRead, Read};

use anyhow::{anyhow, ensure};

use crate::file::MAX_REQUEST_BYTES;

pub struct Document {
    /// Where it begins, from 1.
    pub line: usize,
    pub text: String,
    /// Other text comes before it on its line, as in a log.
    has_prefix: bool,
    /// The file ends before it does.
    pub is_unfinished: bool,
}

impl Document {
    /// Whether it is a fault if this cannot be read, rather than something that a program printed.
    pub fn is_meant_as_data(&self) -> bool {
        let is_json = self.text[1..].trim_start().starts_with('"') && !self.has_prefix;
        is_json || ["traceId", "trace_id"].iter().any(|key| self.text.contains(key))
    }

    pub fn fault(&self, error: &serde_json::Error) -> anyhow::Error {
        let message = error.to_string();
        let cause = message.split(" at line ").next().unwrap_or_default();
        anyhow!("line {}: not valid JSON: {cause}", self.line + error.line().saturating_sub(1))
    }
}

pub struct Documents {
    input: Box<dyn BufRead>,
    lines: usize,
    open: Option<Document>,
    depth: usize,
    ready: VecDeque<Document>,
}

impl Documents {
    pub fn new(input: Box<dyn BufRead>) -> Self {
        Self { input, lines: 0, open: None, depth: 0, ready: VecDeque::new() }
    }

    /// False at the end of the file.
    fn read_line(&mut self) -> anyhow::Result<bool> {
        let held = self.open.as_ref().map_or(0, |open| open.text.len() as u64);
        let room = MAX_REQUEST_BYTES.saturating_sub(held);
        let mut bytes = Vec::new();
        self.input.by_ref().take(room + 1).read_until(b'\n', &mut bytes)?;
        self.lines += 1;
        ensure!(
            bytes.len() as u64 <= room,
            "line {}: a line or an object is over 1 GiB",
            self.lines
        );
        let line = String::from_utf8_lossy(&bytes);
        // JSON holds neither character. A progress bar ends in the first, and the second is colour.
        for part in line.split_inclusive('\r') {
            if part.contains('\x1b') {
                self.scan(&anstream::adapter::strip_str(part).to_string());
            } else {
                self.scan(part);
            }
        }
        Ok(!bytes.is_empty())
    }

    fn scan(&mut self, line: &str) {
        let expects_value = |open: &Document| open.text.trim_end().ends_with(['[', ',', ':']);
        if line.starts_with('{') && !self.open.as_ref().is_some_and(expects_value) {
            self.ready.extend(self.open.take());
        }
        let (mut rest, mut has_prefix) = (line, false);
        while !rest.is_empty() {
            if self.open.is_none() {
                rest = rest.trim_start_matches(|it: char| {
                    it.is_whitespace() || "[],\u{feff}".contains(it)
                });
                if !rest.starts_with('{') {
                    let Some(start) = rest.find("{\"") else { return };
                    (rest, has_prefix) = (&rest[start..], true);
                }
                self.depth = 0;
            }
            let (length, has_ended) = self.extent(rest.as_bytes());
            let open = self.open.get_or_insert_with(|| Document {
                line: self.lines,
                text: String::new(),
                has_prefix,
                is_unfinished: false,
            });
            open.text.push_str(&rest[..length]);
            rest = &rest[length..];
            if has_ended || has_prefix {
                self.ready.extend(self.open.take());
            }
        }
    }

    /// How much of the line belongs to the open object, and whether that can have no more.
    fn extent(&mut self, line: &[u8]) -> (usize, bool) {
        let (mut at, mut quote) = (0, None);
        while let Some(&byte) = line.get(at) {
            at += 1;
            match (quote, byte) {
                (Some(_), b'\\') => at += 1,
                (Some(opening), _) if byte == opening => quote = None,
                // No string goes on past its line.
                (Some(_), b'\n') => return (at, true),
                (None, b'"' | b'\'' | b'`') => quote = Some(byte),
                (None, b'{') => self.depth += 1,
                (None, b'}') if self.depth == 1 => return (at, true),
                (None, b'}') => self.depth -= 1,
                _ => {}
            }
        }
        (line.len(), false)
    }
}

impl Iterator for Documents {
    type Item = anyhow::Result<Document>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.ready.is_empty() {
            match self.read_line() {
                Ok(true) => {}
                Ok(false) => {
                    return self.open.take().map(|it| Ok(Document { is_unfinished: true, ..it }));
                }
                Err(error) => return Some(Err(error)),
            }
        }
        self.ready.pop_front().map(Ok)
    }
}
