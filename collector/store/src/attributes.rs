//! Runs by the attributes and tags of their spans and resources.

use std::collections::BTreeMap;

use spanwarden_core::model::TraceId;

use super::Store;
use super::condition::AND_ARRIVED;
use super::days::OF_ITEMS;

/// The name of the column that shows a run's tags.
const TAGS_COLUMN: &str = "tags";
pub const MAX_COLUMNS: usize = 8;

/// Each stack's attribute for tags, as a list or as text with commas.
const TAGS: &str = r#"arrayFlatten(arrayMap(
    list -> if(startsWith(list, '["') AND isValidJSON(list), JSONExtract(list, 'Array(String)'),
        extractAll(list, '[^\\[\\]",\\s](?:[^\\[\\]",]*[^\\[\\]",\\s])?')),
    [attributes['spanwarden.tags'], attributes['langfuse.trace.tags'], attributes['tag.tags'],
     attributes['langsmith.span.tags'], attributes['traceloop.association.properties.tags']]))"#;

fn value_of(key: &str) -> String {
    let shared = format!("JSONExtractString(origin_json, 'resource', {key})");
    format!("if(attributes[{key}] != '', attributes[{key}], {shared})")
}

/// The runs in which an item meets `condition`.
fn with_item(condition: &str) -> String {
    let condition = format!("{condition}{AND_ARRIVED}");
    format!(
        "trace_id IN (SELECT trace_id FROM span_rows WHERE {condition} \
         UNION ALL SELECT home FROM log_rows WHERE home != '' AND {condition})"
    )
}

pub(crate) fn tag_condition() -> String {
    with_item(&format!("has({TAGS}, {{tag: String}})"))
}

/// The parameter `attribute` is `KEY=VALUE`.
pub(crate) fn attribute_condition() -> String {
    let key = "splitByChar('=', {attribute: String})[1]";
    with_item(&format!("concat({key}, '=', {}) = {{attribute: String}}", value_of(key)))
}

impl Store {
    /// By run, a few values of each of `keys`, with commas between them.
    pub async fn attribute_columns(
        &self,
        keys: &[&str],
        ids: &[TraceId],
    ) -> anyhow::Result<BTreeMap<String, BTreeMap<String, String>>> {
        let values = format!("if(key = '{TAGS_COLUMN}', {TAGS}, [{}])", value_of("key"));
        let of = |table: &str, id: &str| {
            format!(
                "SELECT {id} AS run, key, arrayJoin({values}) AS value FROM {table} \
                 ARRAY JOIN {{keys: Array(String)}} AS key \
                 WHERE {OF_ITEMS} AND {id} IN {{ids: Array(String)}}"
            )
        };
        let sql = format!(
            "SELECT run, key, arrayStringConcat(arraySort(groupUniqArray(10)(leftUTF8(value, 100))), ', ') \
             FROM ({} UNION ALL {}) WHERE value != '' GROUP BY run, key",
            of("span_rows", "trace_id"),
            of("log_rows", "home"),
        );
        let query = self.query(&sql).param("keys", keys).param("ids", ids);
        let mut columns: BTreeMap<_, BTreeMap<_, _>> = BTreeMap::new();
        for (run, key, values) in query.fetch_all::<(String, String, String)>().await? {
            columns.entry(run).or_default().insert(key, values);
        }
        Ok(columns)
    }
}
