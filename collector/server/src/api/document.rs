//! The OpenAPI document, with what the derive macros cannot know put right.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use utoipa::openapi::OpenApi;

const SCHEMAS: &str = "#/components/schemas/";

/// The fields that a reply may leave out, by their schema.
const MAY_BE_ABSENT: [(&str, &[&str]); 1] = [("RunPage", &["matches", "columns"])];

/// utoipa describes a type as it is read, where a null or a default may be left out. A reply has
/// every field, so those of a schema that no request uses become required.
pub fn finish(document: &OpenApi) -> serde_json::Result<Vec<u8>> {
    let mut document = serde_json::to_value(document)?;
    let mut in_requests = BTreeSet::new();
    let paths = document["paths"].as_object().into_iter().flat_map(|it| it.values());
    for operation in paths.filter_map(Value::as_object).flat_map(|it| it.values()) {
        for part in ["requestBody", "parameters"] {
            find_schemas(&operation[part], &document, &mut in_requests);
        }
    }
    for (name, schema) in document["components"]["schemas"].as_object_mut().into_iter().flatten() {
        if !in_requests.contains(name) {
            let absent = MAY_BE_ABSENT.iter().find(|it| it.0 == name).map(|it| it.1);
            require_fields(schema, absent.unwrap_or_default());
        }
    }
    describe_errors(&mut document);
    serde_json::to_vec(&document)
}

fn find_schemas(value: &Value, document: &Value, found: &mut BTreeSet<String>) {
    match value {
        Value::Array(items) => items.iter().for_each(|it| find_schemas(it, document, found)),
        Value::Object(fields) => fields.values().for_each(|it| find_schemas(it, document, found)),
        Value::String(text) => {
            if let Some(name) = text.strip_prefix(SCHEMAS)
                && found.insert(name.to_owned())
            {
                find_schemas(&document["components"]["schemas"][name], document, found);
            }
        }
        _ => {}
    }
}

fn require_fields(schema: &mut Value, absent: &[&str]) {
    for combination in ["allOf", "oneOf"] {
        let parts = schema.get_mut(combination).and_then(Value::as_array_mut);
        parts.into_iter().flatten().for_each(|part| require_fields(part, absent));
    }
    if let Some(fields) = schema["properties"].as_object() {
        let required = fields.keys().filter(|name| !absent.contains(&name.as_str()));
        schema["required"] = required.cloned().collect();
    }
}

fn describe_errors(document: &mut Value) {
    document["components"]["schemas"]["ErrorReply"] = json!({
        "type": "object",
        "required": ["error"],
        "properties": {"error": {"type": "string", "description": "What went wrong, for a person."}},
    });
    let content = json!({"application/json": {"schema": {"$ref": format!("{SCHEMAS}ErrorReply")}}});
    let paths = document["paths"].as_object_mut().into_iter().flat_map(|it| it.values_mut());
    let operations = paths.filter_map(Value::as_object_mut).flat_map(|it| it.values_mut());
    for responses in operations.filter_map(|it| it.get_mut("responses")?.as_object_mut()) {
        responses.insert("default".into(), json!({"description": "Any other error."}));
        for (status, response) in responses {
            if !status.starts_with('2') && response.get("content").is_none() {
                response["content"] = content.clone();
            }
        }
    }
}
