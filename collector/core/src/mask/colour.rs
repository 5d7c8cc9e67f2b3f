//! Text as a terminal shows it. Colour codes stand between a name and its value in the output of
//! `jq -C`, and inside a token in that of `grep --color`.

use std::ops::Range;

/// How the escape character is written: as itself, and after a backslash in JSON, Python or a shell.
const ESCAPED: [&str; 6] = ["u001b", "u001B", "x1b", "x1B", "033", "e"];
const MAX_PARAMETER_BYTES: usize = 40;

pub struct Uncoloured {
    pub text: String,
    /// For each code: where it was taken out of `text`, and where it ends in the original.
    gaps: Vec<(usize, usize)>,
}

impl Uncoloured {
    /// `None` if there is no code in the text.
    pub fn of(original: &str) -> Option<Self> {
        let (mut text, mut gaps, mut done) = (String::new(), Vec::new(), 0);
        for bracket in memchr::memchr2_iter(b'[', b'(', original.as_bytes()) {
            if let Some(code) = code_at(original, bracket).filter(|code| code.start >= done) {
                text.push_str(&original[done..code.start]);
                gaps.push((text.len(), code.end));
                done = code.end;
            }
        }
        (done > 0).then(|| Self { text: text + &original[done..], gaps })
    }

    /// Where a stretch of `text` is in the original, without the codes at its two ends.
    pub fn original(&self, range: Range<usize>) -> Range<usize> {
        let shifted = |at: usize, gaps_before: usize| match self.gaps[..gaps_before].last() {
            Some((gap, code_end)) => code_end + (at - gap),
            None => at,
        };
        let before_start = self.gaps.partition_point(|(gap, _)| *gap <= range.start);
        let before_end = self.gaps.partition_point(|(gap, _)| *gap < range.end);
        shifted(range.start, before_start)..shifted(range.end, before_end)
    }

    /// The stretches of `text` in one colour that follow a letter or a digit directly.
    pub fn parts_after_words(&self) -> impl Iterator<Item = Range<usize>> {
        let starts = self.gaps.iter().map(|(gap, _)| *gap);
        let ends = starts.clone().skip(1).chain([self.text.len()]);
        let parts = starts.zip(ends).map(|(start, end)| start..end);
        parts.filter(|part| self.text[..part.start].ends_with(char::is_alphanumeric))
    }
}

/// The control sequence whose bracket is at `bracket`.
fn code_at(text: &str, bracket: usize) -> Option<Range<usize>> {
    let before = &text[..bracket];
    let start = match before.strip_suffix('\x1b') {
        Some(rest) => rest.len(),
        None => {
            let rest = ESCAPED.iter().find_map(|it| before.strip_suffix(it)?.strip_suffix('\\'))?;
            rest.trim_end_matches('\\').len()
        }
    };
    let after = &text.as_bytes()[bracket + 1..];
    let is_parameter = |byte: &&u8| matches!(byte, b'0'..=b';' | b'?');
    let parameters = after.iter().take(MAX_PARAMETER_BYTES).take_while(is_parameter).count();
    after.get(parameters)?.is_ascii_alphabetic().then_some(start..bracket + parameters + 2)
}
