//! Conditions on labels, written as Alertmanager writes them. Rules, routes and silences share them.

use std::fmt;
use std::str::FromStr;

use regex::{Regex, RegexBuilder};
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use spanwarden_core::model::{Severity, Source};

use super::model::Labels;

const MAX_BYTES: usize = 4096;
const MAX_MATCHERS: usize = 64;
const MAX_COMPILED_BYTES: usize = 1 << 20;

#[derive(Clone, Debug)]
pub struct Matcher {
    pub label: String,
    pub negated: bool,
    pub value: String,
    /// The value, anchored, if it is a regular expression.
    pub pattern: Option<Regex>,
}

/// All must hold. Read from a list of matchers, one matcher, or a map of labels to values.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Matchers(pub Vec<Matcher>);

/// Alertmanager refuses an alert with any other label name.
pub fn is_label_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

impl Matcher {
    fn new(label: &str, operator: &str, value: String) -> Result<Self, String> {
        if !is_label_name(label) {
            return Err(format!("{label:?} is not a label's name: use letters, digits and _"));
        }
        if value.len() > MAX_BYTES {
            return Err(format!("the matcher on {label} is over {MAX_BYTES} bytes"));
        }
        let compile = |text: &str| RegexBuilder::new(text).size_limit(MAX_COMPILED_BYTES).build();
        // Alone first, since `a)|(b` would compile once it is in brackets.
        let anchored = || compile(&value).and_then(|_| compile(&format!("^(?s:{value})$")));
        let pattern = operator.ends_with('~').then(anchored).transpose().map_err(|error| {
            let reason = error.to_string();
            let reason = reason.lines().last().unwrap_or_default().trim_start_matches("error: ");
            format!("{value:?} is not a regular expression: {reason}")
        })?;
        Ok(Self { label: label.into(), negated: operator.starts_with('!'), value, pattern })
    }

    fn any_of(label: &str, mut values: Vec<String>) -> Result<Self, String> {
        if let Some(value) =
            values.iter().find(|it| it.contains('*') || it.starts_with(['=', '!', '~']))
        {
            return Err(format!(
                "{label}: {value:?} would be taken letter for letter; \
                 write a pattern as {label}=~\"a.*\", and a negation as {label}!=\"a\""
            ));
        }
        match values.len() {
            0 => Err(format!("{label}: an empty list matches nothing")),
            1 => Self::new(label, "=", values.remove(0)),
            _ => {
                let values: Vec<String> = values.iter().map(|value| regex::escape(value)).collect();
                Self::new(label, "=~", values.join("|"))
            }
        }
    }

    pub fn accepts(&self, value: &str) -> bool {
        let found = self.pattern.as_ref().map_or(value == self.value, |it| it.is_match(value));
        found != self.negated
    }
}

impl Matchers {
    /// A label that is absent counts as empty.
    pub fn hold(&self, labels: &Labels) -> bool {
        self.0.iter().all(|it| it.accepts(labels.get(&it.label).map_or("", String::as_str)))
    }

    /// Imported runs count only for matchers that speak of `source`, and allow them.
    pub fn admit_imports(&self) -> bool {
        self.0.iter().any(|matcher| matcher.label == "source")
            && self.allow("source", Source::Import.as_str())
    }

    /// Whether those on this label hold for the value.
    pub fn allow(&self, label: &str, value: &str) -> bool {
        self.0.iter().all(|matcher| matcher.label != label || matcher.accepts(value))
    }

    /// Names each label with a fixed set of values, none of which could match.
    pub fn problems(&self) -> Vec<String> {
        let fixed: [(&str, Vec<&str>); 2] = [
            ("severity", Severity::ALL.iter().map(|it| it.as_str()).collect()),
            ("source", Source::ALL.iter().map(|it| it.as_str()).collect()),
        ];
        let hopeless = fixed.iter().filter(|(label, values)| {
            !self.allow(label, "") && !values.iter().any(|value| self.allow(label, value))
        });
        hopeless
            .map(|(label, values)| {
                format!("match: nothing can match, since {label} is one of {}", values.join(", "))
            })
            .collect()
    }
}

impl FromStr for Matcher {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let malformed =
            || format!("{text:?} is not a matcher; write label=\"value\", with =, !=, =~ or !~");
        let (label, rest) = text.split_at(text.find(['=', '!']).ok_or_else(malformed)?);
        let operator = ["=~", "!~", "!=", "="].into_iter().find(|it| rest.starts_with(it));
        let operator = operator.ok_or_else(malformed)?;
        let value = match rest[operator.len()..].trim() {
            quoted if quoted.starts_with('"') => match serde_json::from_str(quoted) {
                Ok(value) => value,
                // People write "v1\.2" for a pattern, which is no escape of JSON's.
                Err(_) => quoted[1..]
                    .strip_suffix('"')
                    .filter(|inner| !inner.contains('"'))
                    .ok_or_else(malformed)?
                    .to_owned(),
            },
            bare if bare.starts_with('=') => return Err(malformed()),
            bare if bare.contains(',') && bare.contains('=') => {
                return Err(format!("{text:?} holds several matchers; give each on its own"));
            }
            bare => {
                let quoted = bare.strip_prefix('\'').and_then(|it| it.strip_suffix('\''));
                quoted.unwrap_or(bare).to_owned()
            }
        };
        Self::new(label.trim(), operator, value)
    }
}

impl fmt::Display for Matcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let operator = match (self.negated, self.pattern.is_some()) {
            (false, false) => "=",
            (true, false) => "!=",
            (false, true) => "=~",
            (true, true) => "!~",
        };
        write!(f, "{}{operator}{}", self.label, serde_json::Value::from(self.value.as_str()))
    }
}

impl fmt::Display for Matchers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(Matcher::to_string).collect::<Vec<_>>().join(", "))
    }
}

impl Serialize for Matcher {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// One text, or a list of them.
#[derive(Clone, Debug, Default)]
pub struct Texts(pub Vec<String>);

impl<'de> Deserialize<'de> for Texts {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct OneOrMany;
        impl<'de> Visitor<'de> for OneOrMany {
            type Value = Texts;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a text or a list of texts (put a number or a flag in quotes)")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Texts, E> {
                Ok(Texts(vec![text.to_owned()]))
            }

            fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Texts, A::Error> {
                Vec::deserialize(de::value::SeqAccessDeserializer::new(list)).map(Texts)
            }
        }
        deserializer.deserialize_any(OneOrMany)
    }
}

impl<'de> Deserialize<'de> for Matchers {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct AnyForm;
        impl<'de> Visitor<'de> for AnyForm {
            type Value = Vec<Matcher>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a map of labels to values, or a list of matchers such as agent=\"a\"")
            }

            fn visit_unit<E: de::Error>(self) -> Result<Self::Value, E> {
                Ok(Vec::new())
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
                Ok(vec![text.parse().map_err(E::custom)?])
            }

            fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
                let mut all = Vec::new();
                while all.len() <= MAX_MATCHERS
                    && let Some(text) = list.next_element::<String>()?
                {
                    all.push(text.parse().map_err(de::Error::custom)?);
                }
                within_limit(all)
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                let mut all = Vec::new();
                while all.len() <= MAX_MATCHERS
                    && let Some((key, values)) = map.next_entry::<String, Option<Texts>>()?
                {
                    // To YAML, Prometheus's {agent="a"} is a map of keys without values.
                    let matcher =
                        values.map_or_else(|| key.parse(), |it| Matcher::any_of(&key, it.0));
                    all.push(matcher.map_err(de::Error::custom)?);
                }
                within_limit(all)
            }
        }
        deserializer.deserialize_any(AnyForm).map(Self)
    }
}

fn within_limit<E: de::Error>(all: Vec<Matcher>) -> Result<Vec<Matcher>, E> {
    if all.len() > MAX_MATCHERS {
        return Err(E::custom(format!("more than {MAX_MATCHERS} matchers")));
    }
    Ok(all)
}
