//! Whether a tool call is the one that was recorded.

use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    Same,
    /// Equal but for what frameworks do on the way: added defaults, and numbers read from text.
    Alike,
    Different,
}

pub fn compare(recorded: &Value, given: &Value) -> Likeness {
    match (recorded, given) {
        (Value::Null, Value::Object(_)) => Likeness::Alike,
        // Some stacks export a lone argument without its name.
        (bare, Value::Object(named)) if !bare.is_object() && named.len() == 1 => {
            let values = named.values().map(|value| values(bare, value));
            values.fold(Likeness::Alike, Ord::max)
        }
        _ => values(recorded, given),
    }
}

fn values(recorded: &Value, given: &Value) -> Likeness {
    let number = |value: &Value| value.as_f64().or_else(|| value.as_str()?.parse().ok());
    let either_is_float = recorded.is_f64() || given.is_f64();
    match (recorded, given) {
        (Value::Object(recorded), Value::Object(given)) => {
            let size = if recorded.len() == given.len() { Likeness::Same } else { Likeness::Alike };
            let fields = recorded.iter().map(|(key, value)| {
                given.get(key).map_or(Likeness::Different, |other| values(value, other))
            });
            fields.fold(size, Ord::max)
        }
        (Value::Array(recorded), Value::Array(given)) if recorded.len() == given.len() => {
            recorded.iter().zip(given).map(|(a, b)| values(a, b)).fold(Likeness::Same, Ord::max)
        }
        _ if recorded == given => Likeness::Same,
        // The real value was masked, so there is nothing to compare with.
        (Value::String(text), Value::String(_))
            if text.contains("[secret:") || text.contains("[pii:") =>
        {
            Likeness::Same
        }
        (Value::Number(a), Value::Number(b)) if either_is_float && a.as_f64() == b.as_f64() => {
            Likeness::Same
        }
        (Value::String(_), Value::Number(_)) | (Value::Number(_), Value::String(_))
            if number(recorded) == number(given) =>
        {
            Likeness::Alike
        }
        _ => Likeness::Different,
    }
}
