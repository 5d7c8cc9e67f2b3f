//! Values that were cut short on their way into telemetry.

use serde::de::IgnoredAny;
use serde_json::Value as Json;

/// How much of a call's arguments a telling has, least first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fullness {
    Cut,
    /// All that matters, put together from other attributes.
    Rebuilt,
    #[default]
    Whole,
}

impl Fullness {
    pub fn of(arguments: &Json) -> Self {
        let is_cut = has_mark(arguments) || arguments.as_str().is_some_and(is_unfinished_json);
        if is_cut { Self::Cut } else { Self::Whole }
    }
}

/// An SDK's length limit leaves no mark.
pub fn is_unfinished_json(text: &str) -> bool {
    text.starts_with('{') && serde_json::from_str::<IgnoredAny>(text).is_err_and(|it| it.is_eof())
}

/// The JSON parser bounds the recursion.
fn has_mark(json: &Json) -> bool {
    match json {
        Json::String(text) => text == "<nested>" || ends_with_mark(text),
        Json::Array(items) => items.iter().any(has_mark),
        Json::Object(map) => map.contains_key("…") || map.values().any(has_mark),
        _ => false,
    }
}

/// `…[766 chars]`, `…[40 items]`, `…[truncated]`, `[TRUNCATED - Content exceeds 60KB limit]` or
/// `...[TRUNCATED: original length 9000]`.
pub fn ends_with_mark(text: &str) -> bool {
    let Some((before, mark)) = text.strip_suffix(']').and_then(|it| it.rsplit_once('[')) else {
        return false;
    };
    let is_count = mark.split_once(' ').is_some_and(|(count, unit)| {
        count.parse::<u64>().is_ok() && matches!(unit, "chars" | "items")
    });
    before.ends_with('…') && (is_count || mark == "truncated")
        || mark.starts_with("TRUNCATED - Content exceeds")
        || mark.starts_with("TRUNCATED: original length")
}
