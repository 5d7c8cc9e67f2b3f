//! The body of a PEM, OpenSSH or PGP private key, whole or cut short.

use std::ops::Range;

use super::Hit;
use super::escape::{run_end, unescape, unit};

/// Shorter stretches of base64 are headers, line numbers or prose.
const MIN_LINE_BYTES: usize = 33;
const MAX_GAP_BYTES: usize = 160;

/// `at` is just past the words "PRIVATE KEY" of a header. Returns where to go on scanning.
pub fn find(text: &str, at: usize, hits: &mut Vec<Hit>) -> usize {
    let label = &text[text.floor_char_boundary(at.saturating_sub(48))..at];
    if !label.rsplit("---").nth(1).is_some_and(|_| label.contains("BEGIN")) {
        return at;
    }
    let lines = lines(text, run_end(text, at, 8, |char| char == '-'));
    let identity: String = lines.iter().map(|line| unescape(&text[line.clone()])).collect();
    let identity = blake3::hash(identity.as_bytes()).to_hex();
    // Source code may hold each line in a string of its own, whose quotes must stay.
    for group in lines.chunk_by(|line, next| !text[line.end..next.start].contains('"')) {
        let range = group[0].start..group[group.len() - 1].end;
        hits.push(Hit {
            identity: Some(identity.to_string()),
            ..Hit::secret(range, "private_key")
        });
    }
    lines.last().map_or(at, |line| line.end)
}

fn lines(text: &str, mut at: usize) -> Vec<Range<usize>> {
    let is_base64 = |char: char| char.is_ascii_alphanumeric() || matches!(char, '+' | '/' | '=');
    let mut lines = Vec::new();
    let mut gap_start = at;
    let mut short_line = None;
    while let Some(next) = unit(text, at).filter(|_| at - gap_start < MAX_GAP_BYTES) {
        if text[at..].starts_with("-----") {
            if !lines.is_empty() && text[at..].starts_with("-----END") {
                lines.extend(short_line);
            }
            break;
        }
        let end = run_end(text, at, usize::MAX, is_base64);
        if end - at >= MIN_LINE_BYTES {
            lines.push(at..end);
            (gap_start, short_line) = (end, None);
        } else if end - at >= 4 && !text[at..end].bytes().all(|byte| byte.is_ascii_digit()) {
            short_line = short_line.or(Some(at..end));
        }
        at = end.max(next.end);
    }
    lines
}
