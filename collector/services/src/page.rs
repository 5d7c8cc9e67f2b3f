//! Pages of the lists that services keep. Each list runs from its highest [`Cursor`] to its lowest.

use std::fmt;

use crate::Refusal;

const USUAL_SIZE: usize = 100;
pub const MAX_SIZE: usize = 1000;

/// An item's place in its list. That of a page's last item says where the next page starts.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cursor {
    pub group: u8,
    /// A time or a count.
    pub key: u64,
    pub id: String,
}

impl Cursor {
    pub fn new(key: u64, id: impl ToString) -> Self {
        Self { group: 0, key, id: id.to_string() }
    }

    /// Without a text, the place above every item.
    pub fn given(text: Option<&str>) -> Result<Self, Refusal> {
        let Some(text) = text.filter(|text| !text.is_empty()) else { return Ok(Self::top()) };
        let parse = || {
            let (group, rest) = text.split_once('_')?;
            let (key, id) = rest.split_once('_')?;
            Some(Self { group: group.parse().ok()?, key: key.parse().ok()?, id: id.to_owned() })
        };
        parse().ok_or_else(|| Refusal::Invalid("cursor: not one that this API gave".into()))
    }

    pub fn top() -> Self {
        Self { group: u8::MAX, key: u64::MAX, id: String::new() }
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}_{}_{}", self.group, self.key, self.id)
    }
}

pub fn size(asked: Option<usize>) -> Result<usize, Refusal> {
    match asked {
        Some(0) => Err(Refusal::Invalid(format!("limit: expected 1 to {MAX_SIZE}"))),
        _ => Ok(asked.unwrap_or(USUAL_SIZE).min(MAX_SIZE)),
    }
}

/// Leaves the page that follows `after`, in order. Returns the next page's cursor, if there is one.
pub fn cut<T>(
    items: &mut Vec<T>,
    place: impl Fn(&T) -> Cursor,
    after: &Cursor,
    size: usize,
) -> Option<String> {
    items.retain(|item| place(item) < *after);
    items.sort_by_cached_key(|item| std::cmp::Reverse(place(item)));
    let has_more = items.len() > size;
    items.truncate(size);
    items.last().filter(|_| has_more).map(|last| place(last).to_string())
}
