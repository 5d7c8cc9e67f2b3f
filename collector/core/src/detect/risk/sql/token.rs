//! Splits SQL into tokens without allocating or failing, whatever the dialect and however it is cut.

/// Each costs a search to the end of the text; after so many, nothing is taken for a quote.
const MAX_LEFT_OPEN: usize = 16;
const MAX_NAME_BYTES: usize = 128;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Word,
    Number,
    /// A quoted identifier, which is never a keyword.
    Name,
    String,
    Sign,
}

#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub kind: Kind,
    /// Without its quotes.
    pub text: &'a str,
    start: usize,
    end: usize,
}

impl Token<'_> {
    pub fn is(&self, keyword: &str) -> bool {
        self.text.eq_ignore_ascii_case(keyword) && matches!(self.kind, Kind::Word | Kind::Sign)
    }

    pub fn is_any(&self, keywords: &[&str]) -> bool {
        keywords.iter().any(|keyword| self.is(keyword))
    }
}

/// The part of `text` that the tokens came from.
pub fn quote<'a>(text: &'a str, tokens: &[Token<'_>]) -> &'a str {
    tokens.first().zip(tokens.last()).map_or("", |(first, last)| &text[first.start..last.end])
}

/// The tokens before the first bracket that closes what none of them opened.
pub fn up_to_close<'a>(tokens: &'a [Token<'a>]) -> &'a [Token<'a>] {
    let end = depths(tokens).position(|(depth, _)| depth < 0);
    &tokens[..end.unwrap_or(tokens.len())]
}

/// Each token with the number of brackets open after it.
pub fn depths<'a>(tokens: &'a [Token<'a>]) -> impl Iterator<Item = (i64, &'a Token<'a>)> {
    tokens.iter().scan(0, |depth, token| {
        *depth += i64::from(token.is("(")) - i64::from(token.is(")"));
        Some((*depth, token))
    })
}

/// MySQL has backslash escapes, `#` comments, and runs what a `/*! */` comment holds. A quote or
/// comment that never closes is a mere sign, so that it hides nothing.
pub fn read(text: &str, as_mysql: bool) -> impl Iterator<Item = Token<'_>> {
    let is_word = |letter: &u8| letter.is_ascii_alphanumeric() || *letter == b'_' || *letter > 127;
    let word_length = move |bytes: &[u8]| bytes.iter().take_while(|it| is_word(it)).count();
    let (mut at, mut left_open) = (0, 0);
    std::iter::from_fn(move || {
        loop {
            let start = at;
            let rest = &text[start..];
            let bytes = rest.as_bytes();
            let past = |end: &str| rest.find(end).map_or(rest.len(), |found| found + end.len());
            // PostgreSQL's `E'…'` has escapes too.
            let has_escapes = as_mysql
                || matches!(text.as_bytes()[..start], [.., before, b'E' | b'e'] if !is_word(&before));
            let mut closed = |search: &dyn Fn() -> Option<usize>| {
                let end = (left_open < MAX_LEFT_OPEN).then(search).flatten();
                left_open += usize::from(end.is_none());
                end
            };
            let (kind, inside, length) = match bytes {
                [] => return None,
                [space, ..] if space.is_ascii_whitespace() => (None, 0..0, 1),
                // In MySQL, `1--1` is a sum.
                [b'-', b'-', b'0'..=b'9', ..] if as_mysql => (Some(Kind::Sign), 0..1, 1),
                [b'-', b'-', ..] => (None, 0..0, past("\n")),
                [b'#', ..] if as_mysql => (None, 0..0, past("\n")),
                [b'/', b'*', b'!', version @ ..] if as_mysql => {
                    (None, 0..0, 3 + version.iter().take_while(|it| it.is_ascii_digit()).count())
                }
                [b'/', b'*', ..] if let Some(end) = closed(&|| rest[2..].find("*/")) => {
                    (None, 0..0, end + 4)
                }
                [quote @ (b'\'' | b'"' | b'`'), ..]
                    if let Some(end) = closed(&|| closing(bytes, *quote, has_escapes)) =>
                {
                    let kind = if *quote == b'\'' { Kind::String } else { Kind::Name };
                    (Some(kind), 1..end, end + 1)
                }
                [b'[', ..] if let Some(end) = bracketed_name(bytes) => {
                    (Some(Kind::Name), 1..end, end + 1)
                }
                [b'$', tag @ ..]
                    if tag.get(word_length(tag)) == Some(&b'$')
                        && let (fence, body) = rest.split_at(word_length(tag) + 2)
                        && let Some(length) = closed(&|| body.find(fence)) =>
                {
                    let end = fence.len() + length;
                    (Some(Kind::String), fence.len()..end, end + fence.len())
                }
                [first, more @ ..] if is_word(first) || *first == b'#' => {
                    let kind = if first.is_ascii_digit() { Kind::Number } else { Kind::Word };
                    let length = 1 + word_length(more);
                    (Some(kind), 0..length, length)
                }
                _ => (Some(Kind::Sign), 0..1, 1),
            };
            at += length;
            if let Some(kind) = kind {
                return Some(Token { kind, text: &rest[inside], start, end: at });
            }
        }
    })
}

/// Where SQL Server's `[name]` ends. Elsewhere brackets hold an array or an index, which is code.
fn bracketed_name(bytes: &[u8]) -> Option<usize> {
    let inside = bytes.iter().skip(1).take(MAX_NAME_BYTES);
    let end = 1 + inside.take_while(|letter| !b"[]'\";\n".contains(letter)).count();
    (bytes.get(end) == Some(&b']')).then_some(end)
}

fn closing(bytes: &[u8], quote: u8, has_escapes: bool) -> Option<usize> {
    let mut at = 1;
    while let Some(&letter) = bytes.get(at) {
        let is_doubled = letter == quote && bytes.get(at + 1) == Some(&quote);
        if is_doubled || (letter == b'\\' && has_escapes) {
            at += 2;
        } else if letter == quote {
            return Some(at);
        } else {
            at += 1;
        }
    }
    None
}
