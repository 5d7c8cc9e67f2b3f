//! What is known of a value in a program, without running it.

use crate::detect::risk::edit::Change;

/// Stands for the unknown part of a text, so that `"/" + name` does not read as the root.
const UNKNOWN: &str = "value";

#[derive(Clone, Default)]
pub enum Value {
    #[default]
    Unknown,
    /// A module, a function or an object, by its dotted name.
    Name(String),
    /// A string or a path.
    Text {
        text: String,
        is_whole: bool,
    },
    List(Vec<Value>),
    /// An open file.
    File {
        path: String,
    },
    /// What a file held, after these changes.
    Content {
        path: String,
        changes: Vec<Change>,
    },
}

impl Value {
    pub fn whole(text: impl Into<String>) -> Self {
        Self::Text { text: text.into(), is_whole: true }
    }

    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text { text, .. } => Some(text),
            _ => None,
        }
    }

    /// About what a copy costs.
    pub fn bytes(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Unknown => 0,
                Self::Name(text) | Self::Text { text, .. } | Self::File { path: text } => {
                    text.len()
                }
                Self::List(items) => items.iter().map(Self::bytes).sum(),
                Self::Content { path, changes } => {
                    path.len() + changes.iter().map(Change::bytes).sum::<usize>()
                }
            }
    }

    /// The two, with `separator` between them.
    pub fn joined(self, separator: &str, other: Self) -> Self {
        match (self, other) {
            (Self::Content { path, mut changes }, Self::Text { text, .. }) => {
                changes.push(Change::Append(text));
                Self::Content { path, changes }
            }
            (Self::Text { text, .. }, Self::Content { path, mut changes }) => {
                changes.push(Change::insert(&text));
                Self::Content { path, changes }
            }
            (Self::List(first), Self::List(second)) => Self::List([first, second].concat()),
            (Self::Text { mut text, is_whole }, other) => {
                text.push_str(separator);
                text.push_str(other.text().unwrap_or(UNKNOWN));
                let is_whole = is_whole && matches!(other, Self::Text { is_whole: true, .. });
                Self::Text { text, is_whole }
            }
            (_, Self::Text { text, .. }) => {
                Self::Text { text: format!("{UNKNOWN}{separator}{text}"), is_whole: false }
            }
            _ => Self::Unknown,
        }
    }

    /// A file's content with one more change; anything else is no longer known.
    pub fn changed(self, change: Option<Change>) -> Self {
        let (Self::Content { path, mut changes }, Some(change)) = (self, change) else {
            return Self::Unknown;
        };
        changes.push(change);
        Self::Content { path, changes }
    }
}
