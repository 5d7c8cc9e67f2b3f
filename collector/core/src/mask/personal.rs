//! Personal data that has a recognisable form, and a check digit where the form has one.

use regex::bytes::{Regex, RegexBuilder, RegexSet, RegexSetBuilder};

use super::escape::{SpelledOut, escape_rest, starts_word};
use super::{Hit, mark};

/// Gives the length of the valid start of a match, and what to fingerprint.
type Check = fn(&str) -> Option<(usize, String)>;

const FORMS: &[(&str, &str, Check)] = &[
    // With Latin, Greek and Cyrillic letters. Other scripts may have no space before an address.
    (
        "email",
        r"(?:[\w.+-]|[\xC3-\xD3][\x80-\xBF]){1,64}@(?:(?:[A-Za-z0-9-]|[\xC3-\xD3][\x80-\xBF])+\.)+[A-Za-z]{2,}",
        email,
    ),
    ("iban", r"[A-Z]{2}\d\d(?: ?[A-Z0-9]{4}){2,7}(?: ?[A-Z0-9]{1,3})?", iban),
    ("card", r"[2-6]\d{3}(?:\d{9,15}|(?:[ -]\d{4}){3}|[ -]\d{6}[ -]\d{4,5})", card),
    ("national_id", r"\d{3}-\d\d-\d{4}", social_security),
    ("national_id", r"[A-CEGHJ-PR-TW-Z]{2} ?\d\d ?\d\d ?\d\d ?[A-D]", compacted),
    ("national_id", r"\d{8}[A-Z]", spanish_id),
    ("phone", r"\+[1-9](?:[ .-]?\(?\d\)?){7,14}", phone),
    ("phone", r"(?:\([2-9]\d\d\) ?|[2-9]\d\d[.-])\d{3}[.-]\d{4}", phone),
];

pub struct Personal {
    /// Tells in one pass which of `forms` are worth a pass of their own.
    present: RegexSet,
    forms: Vec<Regex>,
}

impl Personal {
    pub fn new() -> Result<Self, regex::Error> {
        let forms = FORMS.iter().map(|(_, form, _)| RegexBuilder::new(form).unicode(false).build());
        let present =
            RegexSetBuilder::new(FORMS.iter().map(|form| form.1)).unicode(false).build()?;
        Ok(Self { present, forms: forms.collect::<Result<_, _>>()? })
    }

    pub fn scan(&self, text: &str, hits: &mut Vec<Hit>) {
        let Some(spelled) = SpelledOut::of(text) else { return self.scan_plain(text, hits) };
        let earlier = hits.len();
        self.scan_plain(&spelled.text, hits);
        for Hit { range, .. } in &mut hits[earlier..] {
            *range = spelled.original(range.start)..spelled.original(range.end);
        }
    }

    fn scan_plain(&self, text: &str, hits: &mut Vec<Hit>) {
        for index in self.present.matches(text.as_bytes()) {
            let (form, (kind, _, check)) = (&self.forms[index], FORMS[index]);
            let mut at = 0;
            while let Some(found) = form.find_at(text.as_bytes(), at) {
                let start = found.start() + escape_rest(text, found.start());
                // A match that began inside an escape is sought again from its end.
                at = if start > found.start() { start } else { found.end() };
                if start == found.start()
                    && let Some((length, identity)) = check(&text[found.range()])
                    && stands_alone(text, start, start + length)
                {
                    let (range, identity) = (start..start + length, Some(identity));
                    hits.push(Hit { range, class: mark::PERSONAL, kind, identity });
                }
            }
        }
    }
}

/// Not part of a longer number or id, nor the `user@host` of a URL or a git remote.
fn stands_alone(text: &str, start: usize, end: usize) -> bool {
    let bytes = text.as_bytes();
    let goes_on = match bytes[end..] {
        [b'.' | b'-', b'0'..=b'9', ..] => true,
        [next, ..] => next.is_ascii_alphanumeric(),
        [] => false,
    };
    let is_inside = matches!(bytes[..start], [.., b'0'..=b'9', b'.' | b'-'] | [.., b'/', b'/']);
    starts_word(text, start) && !goes_on && !is_inside
}

fn email(text: &str) -> Option<(usize, String)> {
    let is_image = [".png", ".jpg", ".svg", ".webp"].iter().any(|ending| text.ends_with(ending));
    (!is_image && !text.starts_with("git@")).then(|| (text.len(), text.to_lowercase()))
}

fn compacted(text: &str) -> Option<(usize, String)> {
    Some((text.len(), text.chars().filter(char::is_ascii_alphanumeric).collect()))
}

fn phone(text: &str) -> Option<(usize, String)> {
    let is_decimal = text.starts_with('+') && text.matches('.').count() == 1;
    compacted(text.trim_end_matches(')')).filter(|_| !is_decimal)
}

fn card(text: &str) -> Option<(usize, String)> {
    compacted(text).filter(|(_, digits)| {
        let luhn = digits.bytes().rev().enumerate().map(|(place, digit)| {
            let weighted = u32::from(digit - b'0') << (place % 2);
            weighted / 10 + weighted % 10
        });
        luhn.sum::<u32>() % 10 == 0
    })
}

/// A word in capitals after an IBAN looks like one more group, so shorter readings are tried too.
fn iban(text: &str) -> Option<(usize, String)> {
    let ends = std::iter::once(text.len()).chain(text.rmatch_indices(' ').map(|(end, _)| end));
    ends.filter_map(|end| compacted(&text[..end])).find(|(_, account)| {
        let rotated = account.chars().skip(4).chain(account.chars().take(4));
        let remainder = rotated
            .filter_map(|char| char.to_digit(36))
            .fold(0, |rest, value| (rest * if value < 10 { 10 } else { 100 } + value) % 97);
        account.len() >= 15 && remainder == 1
    })
}

fn social_security(text: &str) -> Option<(usize, String)> {
    let never_issued = ["000", "666", "9"].iter().any(|area| text.starts_with(area))
        || text.contains("-00-")
        || text.ends_with("0000");
    compacted(text).filter(|_| !never_issued)
}

fn spanish_id(text: &str) -> Option<(usize, String)> {
    let number: usize = text[..8].parse().ok()?;
    compacted(text).filter(|_| b"TRWAGMYFPDXBNJZSQVHLCKE"[number % 23] == text.as_bytes()[8])
}
