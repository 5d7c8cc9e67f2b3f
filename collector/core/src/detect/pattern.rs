//! Regular expressions that are written in the source.

/// Declares a pattern that is compiled on first use. Spaces in it are ignored; `\b`, `\w` and the
/// like mean ASCII, which keeps the matcher on its fast path whatever the text holds.
macro_rules! pattern {
    ($(#[$note:meta])* $name:ident = $source:literal) => {
        $(#[$note])*
        static $name: std::sync::LazyLock<regex::bytes::Regex> = std::sync::LazyLock::new(|| {
            regex::bytes::Regex::new(concat!("(?x-u)", $source)).expect("a built-in pattern is valid")
        });
    };
}
pub(crate) use pattern;

/// The end of `text`, at most `bytes` long.
pub(crate) fn tail(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}
