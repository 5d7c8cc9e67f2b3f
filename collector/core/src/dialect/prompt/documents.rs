//! What a retrieval step found.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use utoipa::ToSchema;

use super::{json_of, parsed};
use crate::dialect::aliases::Field;
use crate::dialect::fields::{Fields, SPAN_NAMES};
use crate::otlp::{KeyValue, Span};

const FLATTENED: [&str; 2] = ["reranker.output_documents.", "retrieval.documents."];

#[derive(Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Document {
    pub id: Option<String>,
    pub score: Option<f64>,
    pub content: String,
}

/// In the retriever's order.
pub fn documents(span: &Span) -> Vec<Document> {
    let in_family = |prefix: &&str| span.attributes.iter().any(|it| it.key.starts_with(prefix));
    let Some(prefix) = FLATTENED.into_iter().find(in_family) else {
        let output = Fields::new(&span.attributes, &SPAN_NAMES, None).get(Field::Output);
        let output = output.map(parsed).unwrap_or_default();
        let list = output.get("documents").unwrap_or(&output).as_array();
        return list.into_iter().flatten().filter_map(document).collect();
    };
    let mut found: BTreeMap<u32, Json> = BTreeMap::new();
    for KeyValue { key, value, .. } in &span.attributes {
        let place = key.strip_prefix(prefix).and_then(|it| it.split_once(".document."));
        if let Some((Ok(index), name)) = place.map(|(index, name)| (index.parse(), name)) {
            found.entry(index).or_default()[name] = json_of(value);
        }
    }
    found.values().filter_map(document).collect()
}

fn document(json: &Json) -> Option<Document> {
    let holders = [json, &json["node"], &json["kwargs"], &json["metadata"]];
    let first = |keys: &[&str]| {
        holders.into_iter().find_map(|it| keys.iter().map(|key| &it[key]).find(|it| !it.is_null()))
    };
    let text = |value: &Json| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let id = first(&["id", "id_", "source"]).map(text);
    let content = first(&["content", "page_content", "pageContent", "text"]).map(text);
    (id.is_some() || content.is_some()).then(|| Document {
        id,
        score: first(&["score", "relevance_score"]).and_then(Json::as_f64),
        content: content.unwrap_or_default(),
    })
}
