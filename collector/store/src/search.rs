//! Finds text in runs, however the sender's JSON spelled it.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::time::Duration;

use regex::{Captures, Regex};
use spanwarden_core::model::{RunSummary, Time, TraceId};
use spanwarden_runtime::clock;

use super::Store;
use super::listing::{Cursor, Sort};
use super::runs::{Condition, RunFilter, parse_time};

const MAX_CHARS: usize = 500;
/// The newest runs are searched first, and older ones only while the page is not full.
const REACHES: [Duration; 2] = [Duration::from_hours(24), Duration::from_hours(7 * 24)];

/// The keys and fixed values of a message's JSON, which no page shows. `matches.sql` puts
/// U+001F in their place, and an excerpt ends there.
const ENVELOPE: &str = concat!(
    r#"\\*"(?:role|type|finish_reason)\\*"\s*:\s*\\*"[\w.-]*\\*"|"#,
    r#"\\*"(?:parts|content|contents|text|id|name|arguments|args|input|output|response|result|"#,
    r#"function|message|messages|tool_calls|tool_call_id)\\*"\s*:|"#,
    // Where a preview is cut. The whole text is searched too.
    r#"\\*"[\w.-]*(?:\\*"\s*:?\s*\\*"?[\w.-]*)?\\*…$|"#,
    r"^(?:user|assistant|system|tool)$"
);

/// The parameters of `matches.sql`.
pub(crate) fn needle(text: &str) -> Result<[(&'static str, String); 3], String> {
    if text.chars().count() > MAX_CHARS {
        return Err(format!("q: at most {MAX_CHARS} characters"));
    }
    let plain = text.split(|letter| spellings(letter).len() > 1).max_by_key(|part| part.len());
    let exact: Vec<String> = text.chars().map(|letter| spellings(letter).join("|")).collect();
    Ok([
        ("plain", plain.unwrap_or_default().to_owned()),
        ("needle", format!("(?i)(?:{})", exact.join(")(?:"))),
        ("envelope", ENVELOPE.to_owned()),
    ])
}

/// As regular expressions. JSON within JSON has more backslashes.
fn spellings(letter: char) -> Vec<String> {
    let mut all = vec![format!(r"\x{{{:x}}}", u32::from(letter))];
    match letter {
        '"' | '/' => all.push(format!(r"\\+{letter}")),
        '\\' => all.push(r"\\+".into()),
        '\n' => all.push(r"\\+n".into()),
        '\t' => all.push(r"\\+t".into()),
        _ => {}
    }
    if !letter.is_ascii() || "<>&'\"".contains(letter) {
        for case in letter.to_lowercase().chain(letter.to_uppercase()) {
            let units = case.encode_utf16(&mut [0; 2]).to_vec();
            all.push(
                units.iter().map(|unit| format!(r"\\+u{unit:04x}")).collect::<Vec<_>>().concat(),
            );
        }
    }
    all
}

/// `among` is a condition on the rows of one table, in which `{}` stands for its trace id.
pub(crate) fn matches_sql(among: &str) -> String {
    let sql = include_str!("queries/matches.sql");
    ["trace_id", "home"].iter().fold(sql.to_owned(), |sql, key| {
        sql.replace(&format!("/* among: {key} */"), &among.replace("{}", key))
    })
}

fn unescaped(excerpt: &str) -> String {
    static ESCAPES: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?:\\+u[[:xdigit:]]{4})+|\\{2,}|\\["/nt]"#).expect("the pattern is valid")
    });
    let once = |found: &Captures| {
        let parts: Vec<&str> = found[0].split('\\').filter(|part| !part.is_empty()).collect();
        let quoted = format!("\"\\{}\"", parts.join("\\"));
        serde_json::from_str(&quoted).unwrap_or_else(|_| "\\".to_owned())
    };
    let text = ESCAPES.replace_all(excerpt, once).replace("\\\"", "\"");
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Without what is left of a message's JSON at both ends, unless that was searched for.
fn unquoted(excerpt: &str, searched: &str) -> String {
    let inner = excerpt.strip_prefix('"').unwrap_or(excerpt);
    let closed = inner.trim_end_matches([' ', ',', '{', '}', '[', ']']).strip_suffix('"');
    let inner = closed.filter(|it| it.matches('"').count() % 2 == 0).unwrap_or(inner);
    if inner.to_lowercase().contains(&searched.to_lowercase()) { inner } else { excerpt }.to_owned()
}

impl Store {
    /// As [`Store::page`], for a filter with `q` whose condition is `whole`.
    pub async fn search(
        &self,
        (filter, whole): (&RunFilter, &Condition),
        sort: Sort,
        after: Option<Cursor>,
        limit: usize,
    ) -> anyhow::Result<(Vec<RunSummary>, Option<Cursor>)> {
        let time = |text: &Option<String>| text.as_deref().and_then(|text| parse_time(text).ok());
        let ends = [time(&filter.until), after.map(|after| Time(after.start as u64))];
        let end = ends.into_iter().flatten().fold(clock::now(), Time::min);
        for start in REACHES.map(|reach| end.minus(reach)) {
            if sort != Sort::Newest || Some(start) <= time(&filter.since) {
                break;
            }
            let recent = RunFilter { since: Some(start.to_string()), ..filter.clone() };
            let recent = recent.condition().map_err(anyhow::Error::msg)?;
            if let page @ (_, Some(_)) = self.page(&recent, sort, after, limit).await? {
                return Ok(page);
            }
        }
        self.page(whole, sort, after, limit).await
    }

    /// For each of the runs, `text` where it stands, with a few words around it.
    pub async fn excerpts(
        &self,
        text: &str,
        ids: &[TraceId],
    ) -> anyhow::Result<BTreeMap<String, String>> {
        let matches = matches_sql("{} IN {ids: Array(String)}");
        let sql = format!(
            "SELECT trace_id, extract(shown, concat('([^', char(31), ']{{0,40}}', {{needle: String}}, '[^', char(31), ']{{0,100}})')) \
             FROM ({matches}) ORDER BY rank LIMIT 1 BY trace_id"
        );
        let values = needle(text).map_err(anyhow::Error::msg)?.into_iter();
        let query = values.fold(self.query(&sql), |query, (name, value)| query.param(name, value));
        let found: Vec<(String, String)> = query.param("ids", ids).fetch_all().await?;
        Ok(found
            .into_iter()
            .map(|(id, excerpt)| (id, unquoted(&unescaped(&excerpt), text)))
            .collect())
    }
}
