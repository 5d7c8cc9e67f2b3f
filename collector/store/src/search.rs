//! Finds text in runs, however the sender's JSON spelled it.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use spanwarden_core::model::TraceId;

use super::Store;
use super::days::OF_ITEMS;
use super::search_index::{SOURCES, Source};

const MAX_CHARS: usize = 500;

/// The keys and fixed values of a message's JSON, which no page shows. `matches.sql` puts
/// U+001F in their place, and an excerpt ends there.
const ENVELOPE: &str = concat!(
    r#"\\*"(?:role|type|finish_reason)\\*"\s*:\s*\\*"[\w.-]*\\*"|"#,
    r#"\\*"(?:parts|content|contents|text|id|name|arguments|args|input|output|response|result|"#,
    r#"function|message|messages|tool_calls|tool_call_id|"#,
    r#"description|parameters|input_schema|inputSchema|properties|required)\\*"\s*:|"#,
    // Where a preview is cut. The whole text is searched too.
    r#"\\*"[\w.-]*(?:\\*"\s*:?\s*\\*"?[\w.-]*)?\\*…$|"#,
    r"^(?:user|assistant|system|tool)$"
);

/// The name in a tool's definition, which every run has that was only offered the tool. The group
/// is what stays.
const OFFERED: &str = concat!(
    r#""name"\s*:\s*"[\w.-]*"(\s*,\s*(?:"description"\s*:\s*"(?:[^"\\]|\\.)*"\s*,\s*)?"#,
    r#""(?:parameters|input_schema|inputSchema)"\s*:)"#
);

/// The parameters of `matches.sql`.
pub(crate) fn needle(text: &str) -> Result<[(&'static str, String); 5], String> {
    if text.chars().count() > MAX_CHARS {
        return Err(format!("q: at most {MAX_CHARS} characters"));
    }
    let parts = text.split(|letter| spellings(letter).len() > 1).filter(|part| !part.is_empty());
    let plain = parts.clone().max_by_key(|part| part.len());
    let parts: Vec<_> = parts.map(|part| part.replace('%', r"\%").replace('_', r"\_")).collect();
    let exact: Vec<String> = text.chars().map(|letter| spellings(letter).join("|")).collect();
    Ok([
        ("plain", plain.unwrap_or_default().to_owned()),
        ("parts", format!("%{}%", parts.join("%").to_ascii_lowercase())),
        ("needle", format!("(?i)(?:{})", exact.join(")(?:"))),
        ("envelope", ENVELOPE.to_owned()),
        ("offered", OFFERED.to_owned()),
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
    let sources = SOURCES.iter().zip(1..).flat_map(|(source, rank)| {
        let Source { table, id, rows, text, indexed } = source;
        let select = format!("UNION ALL SELECT {id}, {rank}, {text} FROM {table}");
        let among = among.replace("{}", id);
        // Apart, since ClickHouse 25.8 uses no index for an `OR` of two.
        [
            "indexed = false".to_owned(),
            format!("indexed = true AND {indexed} LIKE {{parts: String}}"),
        ]
        .map(|state| format!("{select} WHERE {rows} AND {among} AND {state}\n"))
    });
    include_str!("queries/matches.sql")
        .replace("/* among */", &among.replace("{}", "trace_id"))
        .replace("/* sources */", &sources.collect::<String>())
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
    /// For each of the runs, `text` where it stands, with a few words around it.
    pub async fn excerpts(
        &self,
        text: &str,
        ids: &[TraceId],
    ) -> anyhow::Result<BTreeMap<String, String>> {
        let matches = matches_sql(&format!("{OF_ITEMS} AND {{}} IN {{ids: Array(String)}}"));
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
