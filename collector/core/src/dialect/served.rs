//! Tools that the provider runs during a model call, such as web search. No span tells of them.

use std::sync::Arc;

use serde_json::{Value as Json, json};

use super::envelope;
use super::message::{Call, Part, first, first_str, parsed_arguments, response};
use crate::model::Text;

/// Reads `part`, whose type is `kind`, if it is such a call or its result.
pub fn read(kind: &str, part: &Json, parts: &mut Vec<Part>) -> bool {
    let call = |name: &str, arguments: Option<Arc<Json>>| {
        let id = first_str(part, &["id"]).map(Text::from);
        Part::Call(Call { is_served: true, ..Call::new(id, name, arguments) })
    };
    let returned = |keys: &[&str]| {
        let result = first(part, keys)?;
        let mut returned = envelope::result_of(result);
        returned.failed |= result["type"].as_str().is_some_and(|kind| kind.ends_with("_error"))
            || !part["error"].is_null();
        Some(response(part, returned))
    };
    let name = first_str(part, &["name"]);
    match kind {
        // The conventions, then Anthropic, then OpenAI.
        "server_tool_call" | "server_tool_use" | "mcp_tool_use" => {
            let details = first(part, &["server_tool_call", "input", "args"]);
            let name = name.or_else(|| details?["type"].as_str());
            let arguments = details.map(|it| parsed_arguments(it.get("arguments").unwrap_or(it)));
            parts.extend(name.map(|name| call(name, arguments)));
        }
        "server_tool_call_response" => parts.extend(returned(&[kind])),
        _ if kind.ends_with("_tool_result") => parts.extend(returned(&["content", "output"])),
        "mcp_call" | "web_search_call" | "file_search_call" | "code_interpreter_call" => {
            let named = ["code", "queries"].into_iter().find(|key| !part[key].is_null());
            let arguments = first(part, &["arguments", "action"]).map(parsed_arguments);
            let arguments = arguments.or(named.map(|key| Arc::new(json!({key: part[key]}))));
            parts.push(call(name.unwrap_or(kind.trim_end_matches("_call")), arguments));
            parts.extend(returned(&["error", "output", "outputs", "results"]));
        }
        _ => return false,
    }
    true
}
