//! A script's replacement by regular expression, as `re.sub` and JavaScript's `replace` make it.

use regex::RegexBuilder;

use crate::detect::risk::source::text_pattern;

const MAX_PATTERN_BYTES: usize = 1000;
const MAX_COMPILED_BYTES: usize = 256 << 10;
const MAX_MATCHES: usize = 100;
/// Each reference to a group may copy the whole file.
const MAX_REFERENCES: usize = 4;

text_pattern!(REFERENCE = r"[\\$]([0-9])");
text_pattern!(WILDCARD = r"\(\?[a-z]+\)|(?:\\[sSwWd]|\.)[*+]\??|^\^|\$$");

/// None if the pattern cannot be run here, or matches nothing that the run has seen.
pub fn replace(text: &str, pattern: &str, new: &str) -> Option<String> {
    let is_small = pattern.len().max(new.len()) <= MAX_PATTERN_BYTES
        && REFERENCE.find_iter(new).count() <= MAX_REFERENCES;
    let compiled =
        is_small.then(|| RegexBuilder::new(pattern).size_limit(MAX_COMPILED_BYTES).build());
    let compiled = compiled?.ok().filter(|compiled| compiled.is_match(text))?;
    let new = REFERENCE.replace_all(new, "$${$1}").replace("\\n", "\n");
    Some(compiled.replacen(text, MAX_MATCHES, new).into_owned())
}

/// Roughly the text that the pattern stands for, where the file is not known.
pub fn sketch(pattern: &str) -> String {
    let plain = WILDCARD.replace_all(pattern, "").replace("\\n?", "\n").replace("\\n", "\n");
    plain.trim_start_matches('^').replace('\\', "")
}

pub fn has_references(new: &str) -> bool {
    REFERENCE.is_match(new)
}
