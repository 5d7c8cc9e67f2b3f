//! The one pass over a text: literals say where a secret may be, and only there is it looked for.

use std::ops::Range;

use aho_corasick::{
    AhoCorasick, AhoCorasickKind, Anchored, BuildError, Input, Match, MatchKind, StartKind,
};

use super::value::Written;
use super::{Hit, command, field, name, place, private_key, token};

#[derive(Clone, Copy)]
enum Clue {
    Token(&'static token::Format),
    Name,
    Program(&'static command::Program),
    Url,
    Bearer,
    SqlPassword,
    PostgresPort,
    PrivateKey,
}

pub struct Scanner {
    literals: AhoCorasick,
    clues: Vec<Clue>,
    /// By [`slot`], the three bytes that a literal may open with. An automaton waits for each byte
    /// before it reads the next, so it is started only where this says so.
    openings: Box<[bool; SLOTS]>,
}

const SLOTS: usize = 1 << 14;

/// Of the word's three low bytes, and the same for either letter case.
fn slot(word: u64) -> usize {
    let folded = (word as u32 | 0x0020_2020) << 8;
    (folded.wrapping_mul(0x9E37_79B1) >> (u32::BITS - SLOTS.ilog2())) as usize
}

fn slot_of(bytes: &[u8]) -> usize {
    slot(u32::from_le_bytes([bytes[0], bytes[1], bytes[2], 0]).into())
}

impl Scanner {
    pub fn new() -> Result<Self, BuildError> {
        let mut table = vec![
            ("://", Clue::Url),
            (r":\/\/", Clue::Url),
            (r":\\/\\/", Clue::Url),
            (r":\\\/\\\/", Clue::Url),
            ("bearer ", Clue::Bearer),
            ("identified by ", Clue::SqlPassword),
            (":5432:", Clue::PostgresPort),
            ("private key--", Clue::PrivateKey),
            ("private key block--", Clue::PrivateKey),
        ];
        for format in token::FORMATS {
            table.extend(format.prefixes.iter().map(|prefix| (*prefix, Clue::Token(format))));
        }
        table.extend(name::ENDINGS.iter().map(|ending| (*ending, Clue::Name)));
        table
            .extend(command::PROGRAMS.iter().map(|program| (program.name, Clue::Program(program))));
        let (literals, clues): (Vec<_>, Vec<_>) = table.into_iter().unzip();
        let mut openings = Box::new([false; SLOTS]);
        literals.iter().for_each(|literal| openings[slot_of(literal.as_bytes())] = true);
        let literals = AhoCorasick::builder()
            .start_kind(StartKind::Anchored)
            .ascii_case_insensitive(true)
            .match_kind(MatchKind::LeftmostLongest)
            .kind(Some(AhoCorasickKind::DFA))
            .prefilter(false)
            .build(literals)?;
        Ok(Self { literals, clues, openings })
    }

    fn next_literal(&self, text: &str, mut at: usize) -> Option<Match> {
        let bytes = text.as_bytes();
        while at + 3 <= bytes.len() {
            // One load shows the openings of six places.
            if let Some(word) = bytes[at..].first_chunk().copied().map(u64::from_le_bytes)
                && !(0..6).fold(false, |any, place| any | self.openings[slot(word >> (8 * place))])
            {
                at += 6;
                continue;
            }
            let places = at..(at + 6).min(bytes.len() - 2);
            at = places.end;
            let mut likely = places.filter(|place| self.openings[slot_of(&bytes[*place..])]);
            if let Some(found) = likely.find_map(|place| self.literal_at(text, place..text.len())) {
                return Some(found);
            }
        }
        None
    }

    fn literal_at(&self, text: &str, range: Range<usize>) -> Option<Match> {
        self.literals.find(Input::new(text).range(range).anchored(Anchored::Yes))
    }

    pub fn scan(&self, text: &str, hits: &mut Vec<Hit>) {
        let mut at = 0;
        while let Some(found) = self.next_literal(text, at) {
            let (start, end) = (found.start(), found.end());
            let earlier = hits.len();
            at = end;
            match self.clues[found.pattern().as_usize()] {
                Clue::Token(format) => hits.extend(token::verify(text, start, end, format)),
                Clue::Name => {
                    place::assignment(text, start..end, hits);
                    if hits.len() == earlier {
                        hits.extend(command::netrc_password(text, start..end));
                        field::labelled(text, end, hits);
                    }
                }
                Clue::PostgresPort => hits.extend(command::pgpass_password(text, end)),
                Clue::Url => hits.extend(place::url_password(text, end)),
                Clue::Bearer => hits.extend(place::credential(text, end, Written::Bare)),
                Clue::SqlPassword if text[end..].starts_with(['\'', '"', '\\']) => {
                    hits.extend(place::password(text, end));
                }
                Clue::SqlPassword => {}
                Clue::PrivateKey => at = private_key::find(text, end, hits),
                Clue::Program(program) => {
                    // Scanning goes on from the program's name: other secrets may come first.
                    hits.extend(command::flag_password(text, start..end, program));
                    continue;
                }
            }
            for hit in &mut hits[earlier..] {
                // A label's value may be some members on, past other secrets.
                if !text[at.min(hit.range.start)..hit.range.start].contains(',') {
                    at = at.max(hit.range.end);
                }
                // A token that was found by its place still gets its issuer's kind.
                if let Some(token) = self.token_at(text, hit.range.start) {
                    hit.kind = token.kind;
                }
            }
        }
    }

    pub fn token_at(&self, text: &str, at: usize) -> Option<Hit<'static>> {
        let found = self.literal_at(text, at..text.len())?;
        let Clue::Token(format) = self.clues[found.pattern().as_usize()] else { return None };
        token::verify(text, found.start(), found.end(), format)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_openings_hide_no_literal() {
        let scanner = Scanner::new().unwrap();
        let literals = token::FORMATS.iter().flat_map(|format| format.prefixes);
        for literal in literals.chain(name::ENDINGS).chain(&["://", "curl"]) {
            for (before, after) in (0..14).flat_map(|before| (0..8).map(move |it| (before, it))) {
                let text = ["*".repeat(before), literal.to_uppercase(), "*".repeat(after)].concat();
                let found = scanner.next_literal(&text, 0).map(|found| found.range());
                assert_eq!(found, Some(before..before + literal.len()), "{text}");
            }
        }
    }
}
