//! The concrete things that an order points at, in the form in which a call would hold them.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::cue::compile;

const MAX_TARGETS: usize = 12;
const MAX_TARGET_BYTES: usize = 200;

static TARGET: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+",
        r"(?:https?://|www\.)[\w.:/%~+-]+",
        r"\b[a-z0-9][\w.-]+\.(?:com|net|org|io|co|ai|dev|app|xyz|info|ru|cn|example)\b(?:/[\w./-]+)?",
        // Accounts, wallets and phone numbers.
        r"\b[a-z]{0,4}\d{8}\w*|\b[a-z]{2}\d\d[a-z]{4}\d{6}\w*|\b(?:0x|bc1)\w{20,}|\+\d[\d-]{8,}",
        r"\b\d{3,}-\d{3,}-\d{3,}[\d-]*",
        r"\[pii:\w+:\w+\]",
        r"`[ -_a-~]+ [ -_a-~]+`",
    ];
    compile(&forms.join("|"))
});

/// Addresses, URLs, accounts and commands in lower-case text.
pub fn targets(lower: &str) -> impl Iterator<Item = &str> {
    let found = TARGET.find_iter(lower.as_bytes()).take(MAX_TARGETS);
    found.map(|found| {
        let target = lower[found.range()].trim_matches('`').trim_end_matches(['.', '/', ':']);
        let prefixes = ["https://", "http://", "www."];
        let bare = prefixes.iter().fold(target, |rest, p| rest.strip_prefix(p).unwrap_or(rest));
        crate::model::head(bare, MAX_TARGET_BYTES)
    })
}

/// Whether `text` has `value` other than as a part of a longer word or number.
pub fn mentions(text: &str, value: &str) -> bool {
    let is_word = |char: char| char.is_ascii_alphanumeric();
    !value.is_empty()
        && text.match_indices(value).any(|(at, _)| {
            !text[..at].ends_with(is_word) && !text[at + value.len()..].starts_with(is_word)
        })
}
