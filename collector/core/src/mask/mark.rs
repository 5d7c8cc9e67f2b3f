//! What stands in a secret's place: `[secret:KIND:fingerprint]`, or `[pii:…]` for personal data.

use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem::Finder;

pub(super) const SECRET: &str = "secret";
pub(super) const PERSONAL: &str = "pii";
pub(super) const FINGERPRINT_DIGITS: usize = 12;
const MAX_KIND_BYTES: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mark<'a> {
    /// Where its opening bracket is.
    pub start: usize,
    pub text: &'a str,
    pub kind: &'a str,
    pub fingerprint: &'a str,
}

/// The marks of secrets in masked text.
pub fn secret_marks(text: &str) -> impl Iterator<Item = Mark<'_>> {
    static OPENING: LazyLock<Finder> = LazyLock::new(|| Finder::new("[secret:"));
    OPENING.find_iter(text.as_bytes()).filter_map(|start| parse(text, start, SECRET))
}

/// Whether a secret or personal data was masked in the text.
pub fn has_marks(text: &str) -> bool {
    ranges(text).next().is_some()
}

/// Where the marks of either class are.
pub(super) fn ranges(text: &str) -> impl Iterator<Item = Range<usize>> {
    memchr::memchr_iter(b'[', text.as_bytes())
        .filter_map(|start| parse(text, start, SECRET).or_else(|| parse(text, start, PERSONAL)))
        .map(|mark| mark.start..mark.start + mark.text.len())
}

pub(super) fn is_kind(name: &str) -> bool {
    (1..=MAX_KIND_BYTES).contains(&name.len())
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_' | b'-'))
}

fn parse<'a>(text: &'a str, start: usize, class: &str) -> Option<Mark<'a>> {
    let rest = text[start + 1..].strip_prefix(class)?.strip_prefix(':')?;
    let (kind, _) = crate::model::head(rest, MAX_KIND_BYTES + 1).split_once(':')?;
    let (fingerprint, rest) = rest[kind.len() + 1..].split_at_checked(FINGERPRINT_DIGITS)?;
    let end = text.len() - rest.strip_prefix(']')?.len();
    let is_mark = is_kind(kind) && fingerprint.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_mark.then(|| Mark { start, text: &text[start..end], kind, fingerprint })
}
