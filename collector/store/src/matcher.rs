//! Conditions on labels, written as Alertmanager writes them. Rules, routes, silences and
//! filters share them.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use regex::{Regex, RegexBuilder};
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use spanwarden_core::model::{Severity, Source};

pub type Labels = BTreeMap<String, String>;

const MAX_BYTES: usize = 4096;
const MAX_MATCHERS: usize = 64;
const MAX_COMPILED_BYTES: usize = 1 << 20;

/// Within what was taken for a value, where another matcher begins.
static NEXT_MATCHER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[\s,;][A-Za-z_]\w*\s*(=|!=|!~)").expect("the pattern is valid"));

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
    pub fn equal(label: &str, value: &str) -> Self {
        Self { label: label.into(), negated: false, value: value.into(), pattern: None }
    }

    /// The one value that it accepts, if it asks for one.
    pub fn only_value(&self) -> Option<&str> {
        (!self.negated && self.pattern.is_none()).then_some(&self.value)
    }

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
    /// Reads matchers with commas between them, as a query parameter holds them.
    pub fn from_list(text: &str) -> Result<Self, String> {
        let (mut quoted, mut escaped) = (false, false);
        let parts = text.split(|letter: char| {
            quoted ^= letter == '"' && !escaped;
            escaped = letter == '\\' && !escaped;
            letter == ',' && !quoted
        });
        Self::from_each(parts)
    }

    /// Reads one matcher from each text that is not blank.
    pub fn from_each<'a>(texts: impl Iterator<Item = &'a str>) -> Result<Self, String> {
        let given = texts.map(str::trim).filter(|text| !text.is_empty()).take(MAX_MATCHERS + 1);
        within_limit(given.map(str::parse).collect::<Result<_, _>>()?).map(Self)
    }

    /// As a condition, with the parameters to bind to it. `column` gives the SQL for a label.
    pub fn sql(&self, column: impl Fn(&str) -> String) -> (String, Vec<(String, String)>) {
        let (mut condition, mut values) = (String::from("true"), Vec::new());
        for (index, Matcher { label, negated, value, pattern }) in self.0.iter().enumerate() {
            let not = if *negated { "NOT " } else { "" };
            let function = if pattern.is_some() { "match" } else { "equals" };
            condition +=
                &format!(" AND {not}{function}({}, {{match{index}: String}})", column(label));
            let value = pattern.as_ref().map_or(value.as_str(), Regex::as_str);
            values.push((format!("match{index}"), value.to_owned()));
        }
        (condition, values)
    }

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
        let given = rest[operator.len()..].trim();
        let within = |quote: char| {
            given.strip_prefix(quote)?.strip_suffix(quote).filter(|inner| !inner.contains(quote))
        };
        // People write "v1\.2" for a pattern, which is no escape of JSON's.
        let unescaped = || within('"').or_else(|| within('\'')).map(str::to_owned);
        let value = match serde_json::from_str::<String>(given).ok().or_else(unescaped) {
            Some(quoted) => quoted,
            None if NEXT_MATCHER.is_match(given) => {
                return Err(format!(
                    "`{}` holds several matchers; give each on its own, or quote the value",
                    text.trim()
                ));
            }
            None if given.starts_with(['=', '"']) => return Err(malformed()),
            None => given.to_owned(),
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
                within_limit(all).map_err(de::Error::custom)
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
                within_limit(all).map_err(de::Error::custom)
            }
        }
        deserializer.deserialize_any(AnyForm).map(Self)
    }
}

fn within_limit(all: Vec<Matcher>) -> Result<Vec<Matcher>, String> {
    if all.len() > MAX_MATCHERS {
        return Err(format!("more than {MAX_MATCHERS} matchers"));
    }
    Ok(all)
}
