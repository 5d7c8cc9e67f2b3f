//! The one pass over a text: literals say where a secret may be, and only there is it looked for.

use aho_corasick::{AhoCorasick, AhoCorasickKind, BuildError, Input, MatchKind};

use super::value::Written;
use super::{Hit, name, place, private_key, token};

#[derive(Clone, Copy)]
enum Clue {
    Token(&'static token::Format),
    Name,
    Program(&'static [&'static str]),
    Url,
    Bearer,
    SqlPassword,
    PrivateKey,
}

pub struct Scanner {
    literals: AhoCorasick,
    clues: Vec<Clue>,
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
            ("private key--", Clue::PrivateKey),
            ("private key block--", Clue::PrivateKey),
        ];
        for format in token::FORMATS {
            table.extend(format.prefixes.iter().map(|prefix| (*prefix, Clue::Token(format))));
        }
        table.extend(name::ENDINGS.iter().map(|ending| (*ending, Clue::Name)));
        table.extend(place::PROGRAMS.iter().map(|(name, flags)| (*name, Clue::Program(flags))));
        let (literals, clues): (Vec<_>, Vec<_>) = table.into_iter().unzip();
        let literals = AhoCorasick::builder()
            .ascii_case_insensitive(true)
            .match_kind(MatchKind::LeftmostLongest)
            .kind(Some(AhoCorasickKind::DFA))
            .prefilter(false)
            .build(literals)?;
        Ok(Self { literals, clues })
    }

    pub fn scan(&self, text: &str, hits: &mut Vec<Hit>) {
        let mut at = 0;
        while let Some(found) = self.literals.find(Input::new(text).range(at..)) {
            let (start, end) = (found.start(), found.end());
            let earlier = hits.len();
            at = end;
            match self.clues[found.pattern().as_usize()] {
                Clue::Token(format) => hits.extend(token::verify(text, start, end, format)),
                Clue::Name => _ = place::assignment(text, start..end, hits),
                Clue::Url => hits.extend(place::url_password(text, end)),
                Clue::Bearer => hits.extend(place::credential(text, end, Written::Bare)),
                Clue::SqlPassword if text[end..].starts_with(['\'', '"', '\\']) => {
                    hits.extend(place::password(text, end));
                }
                Clue::SqlPassword => {}
                Clue::PrivateKey => at = private_key::find(text, end, hits),
                Clue::Program(flags) => {
                    // Scanning goes on from the program's name: other secrets may come first.
                    hits.extend(place::flag_password(text, start..end, flags));
                    continue;
                }
            }
            for hit in &mut hits[earlier..] {
                at = at.max(hit.range.end);
                self.name_by_issuer(text, hit);
            }
        }
    }

    /// A token that was found by its place still gets its issuer's kind.
    fn name_by_issuer(&self, text: &str, hit: &mut Hit) {
        let found = self.literals.find(Input::new(text).range(hit.range.clone()));
        if let Some(found) = found.filter(|found| found.start() == hit.range.start)
            && let Clue::Token(format) = self.clues[found.pattern().as_usize()]
            && let Some(token) = token::verify(text, found.start(), found.end(), format)
        {
            hit.kind = token.kind;
        }
    }
}
