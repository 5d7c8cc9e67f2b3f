//! What tells the runs that show a change from those that do not.

use std::fmt;
use std::str::FromStr;

use super::profile::{Feature, Measure, Profile};
use super::table::{Column, when_left_out};

/// A mean is not exact, so a limit is rounded to this many parts, away from the baseline.
const PARTS: f64 = 1e6;

/// A run shows a change if its own value is past the baseline's figure, in the direction of the
/// change. Written as `MEASURE[:SUBJECT[:DETAIL]]>LIMIT`, or with `<`.
#[derive(Clone, Debug, PartialEq)]
pub struct Sign {
    feature: Feature,
    rose: bool,
    limit: f64,
}

impl Sign {
    pub(super) fn of(column: &Column<'_>) -> Self {
        let (rose, parts) = (column.candidate > column.baseline, column.baseline * PARTS);
        let limit = if rose { parts.ceil() } else { parts.floor() } / PARTS;
        Self { feature: column.feature.clone(), rose, limit }
    }

    pub fn is_shown_by(&self, run: &Profile) -> bool {
        let own = run.values.iter().find(|(feature, _)| *feature == self.feature);
        let value = own.map(|(_, value)| *value).or_else(|| when_left_out(&self.feature, run));
        value.is_some_and(|value| if self.rose { value > self.limit } else { value < self.limit })
    }
}

impl fmt::Display for Sign {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Feature { measure, subject, detail } = &self.feature;
        write!(f, "{measure}")?;
        if !subject.is_empty() || !detail.is_empty() {
            write!(f, ":{}", subject.replace('%', "%25").replace(':', "%3A"))?;
        }
        if !detail.is_empty() {
            write!(f, ":{detail}")?;
        }
        write!(f, "{}{}", if self.rose { '>' } else { '<' }, self.limit)
    }
}

impl FromStr for Sign {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = || {
            let (what, comparison) = text.split_at(text.rfind(['<', '>'])?);
            let mut parts = what.splitn(3, ':');
            let feature = Feature {
                measure: Measure::parse(parts.next()?)?,
                subject: parts.next().unwrap_or_default().replace("%3A", ":").replace("%25", "%"),
                detail: parts.next().unwrap_or_default().to_owned(),
            };
            let limit = comparison[1..].parse::<f64>().ok().filter(|limit| limit.is_finite())?;
            Some(Self { feature, rose: comparison.starts_with('>'), limit })
        };
        parse().ok_or_else(|| {
            format!("{text:?} is not a measure of drift and a limit, such as tool_calls:search>1.5")
        })
    }
}
