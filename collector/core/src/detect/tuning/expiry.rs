//! Dates as people write them.

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;

use crate::model::Time;

#[rustfmt::skip]
const MONTHS: [&str; 12] = [
    "january", "february", "march", "april", "may", "june", "july", "august", "september",
    "october", "november", "december",
];

/// The instant at which an override or a token ends. A day counts to its end, and a time without a zone is UTC.
pub fn parse(text: &str) -> Result<Time, String> {
    let text = text.trim();
    let unreadable = || format!("`expires`: {text:?} is not a date; write it as 2027-01-31");
    let in_utc = |time: DateTime| TimeZone::UTC.to_timestamp(time).ok();
    let instant = if text.contains(':') {
        let without_zone = || in_utc(text.trim_end_matches("UTC").trim_end().parse().ok()?);
        text.parse::<Timestamp>().ok().or_else(without_zone)
    } else {
        match days(text).as_slice() {
            [one, other] if one != other => {
                return Err(format!(
                    "`expires`: {text:?} may be {one} or {other}; write one of those"
                ));
            }
            days => days.first().and_then(|day| in_utc(day.tomorrow().ok()?.into())),
        }
    };
    let nanoseconds = instant.ok_or_else(unreadable)?.as_nanosecond();
    Ok(Time(u64::try_from(nanoseconds.max(0)).unwrap_or(u64::MAX)))
}

/// Every day that the text can mean.
fn days(text: &str) -> Vec<Date> {
    let text = text.to_lowercase();
    let parts: Vec<&str> =
        text.split(|it: char| !it.is_alphanumeric()).filter(|it| !it.is_empty()).collect();
    let number = |part: &str| {
        let digits = ["st", "nd", "rd", "th"].iter().find_map(|end| part.strip_suffix(end));
        digits.unwrap_or(part).parse::<i8>().ok()
    };
    let date = |year: &str, month: &str, day: &str| {
        let named =
            MONTHS.iter().zip(1..).find(|(it, _)| month.len() >= 3 && it.starts_with(month));
        let month = named.map(|(_, number)| number).or_else(|| month.parse().ok())?;
        Date::new(year.parse().ok()?, month, number(day)?).ok()
    };
    let readings = match parts.as_slice() {
        [year, month, day] if year.len() == 4 && year.parse::<u16>().is_ok() => {
            [date(year, month, day), None]
        }
        // Where dates have dots, the day comes first.
        [day, month, year] if year.len() == 4 && text.matches('.').count() == 2 => {
            [date(year, month, day), None]
        }
        [one, other, year] if year.len() == 4 => [date(year, one, other), date(year, other, one)],
        [digits] if digits.len() == 8 => [digits.parse().ok(), None],
        _ => [None, None],
    };
    readings.into_iter().flatten().collect()
}
