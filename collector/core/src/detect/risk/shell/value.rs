//! Text that flows through a command line, and where it came from.

/// Stands for text that only running the command would tell.
pub const UNKNOWN: &str = "$?";

/// The sources that a value draws on.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Origin(u8);

impl Origin {
    pub const NONE: Self = Self(0);
    /// Some of the text is missing.
    pub const OPAQUE: Self = Self(1);
    pub const DOWNLOAD: Self = Self(2);
    pub const SOCKET: Self = Self(4);
    pub const DECODED: Self = Self(8);
    pub const SECRET: Self = Self(16);
    /// An archive, a database dump, or a file of the system.
    pub const PRIVATE: Self = Self(32);
    pub const FILE: Self = Self(64);
    /// The output of an interactive shell.
    pub const SHELL: Self = Self(128);

    /// Whether any of the sources in `other` is among these.
    pub fn has(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// For text in which a stand-in has taken the place of what was missing.
    pub fn filled_in(self) -> Self {
        Self(self.0 & !Self::OPAQUE.0)
    }
}

impl std::ops::BitOr for Origin {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl std::ops::BitOrAssign for Origin {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

/// An argument, a variable, a file's content or what goes down a pipe.
#[derive(Clone, Default)]
pub struct Value {
    pub text: String,
    pub origin: Origin,
}

impl Value {
    pub fn new(text: impl Into<String>, origin: Origin) -> Self {
        Self { text: text.into(), origin }
    }

    pub fn opaque(origin: Origin) -> Self {
        Self { text: String::new(), origin: origin | Origin::OPAQUE }
    }

    pub fn joined<'a>(values: impl IntoIterator<Item = &'a Value>) -> Self {
        let mut joined = Self::default();
        for (index, value) in values.into_iter().enumerate() {
            joined.text.push_str(if index == 0 { "" } else { " " });
            joined.append(value);
        }
        joined
    }

    pub fn append(&mut self, other: &Value) {
        self.text.push_str(&other.text);
        self.origin |= other.origin;
    }

    /// The text, with a stand-in if none of it is known.
    pub fn shown(&self) -> &str {
        if self.text.is_empty() && self.origin.has(Origin::OPAQUE) { UNKNOWN } else { &self.text }
    }
}

/// Resolves the backslash escapes of `$'…'`, `printf` and `echo -e`.
pub fn unescape(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('\\') {
        plain.push_str(before);
        let (skip, radix, most) = match after.as_bytes().first() {
            Some(b'x') => (1, 16, 2),
            Some(b'u') => (1, 16, 4),
            Some(b'U') => (1, 16, 8),
            Some(b'0') => (0, 8, 4),
            _ => (0, 8, 3),
        };
        let digits = after[skip..].chars().take(most).take_while(|it| it.is_digit(radix)).count();
        let code = u32::from_str_radix(&after[skip..skip + digits], radix).ok();
        let (character, length) = match (code.and_then(char::from_u32), after.chars().next()) {
            (Some(character), _) => (character, skip + digits),
            (_, Some('n')) => ('\n', 1),
            (_, Some('t')) => ('\t', 1),
            (_, Some(same @ ('\\' | '\'' | '"'))) => (same, 1),
            _ => ('\\', 0),
        };
        plain.push(character);
        rest = &after[length..];
    }
    plain + rest
}
