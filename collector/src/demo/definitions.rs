//! The tools that a made-up agent offers its model.

use serde_json::{Map, Value, json};

/// A name, a description, and each parameter with its type.
pub type Tool = (&'static str, &'static str, &'static [(&'static str, &'static str)]);

/// As the GenAI conventions write them.
pub fn definitions(tools: &[Tool]) -> Value {
    let define = |(name, description, parameters): &Tool| {
        let typed = parameters.iter().map(|(name, kind)| ((*name).into(), json!({"type": kind})));
        let parameters = json!({"type": "object", "properties": typed.collect::<Map<_, _>>()});
        json!({"type": "function", "name": name, "description": description, "parameters": parameters})
    };
    tools.iter().map(define).collect()
}
