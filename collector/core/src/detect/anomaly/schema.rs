//! Checks a call's arguments against a JSON Schema, at a bounded cost and with no I/O.

use std::sync::{Arc, Mutex, PoisonError};

use foldhash::HashMap;
use jsonschema::{PatternOptions, ValidationError, Validator};
use serde_json::Value;

use crate::detect::fingerprint;
use crate::model::head;

/// The weight of an exported schema with its references written out: one a node.
const MAX_WEIGHT: usize = 10_000;
const PATTERN_WEIGHT: usize = 200;
const MAX_PATTERN_BYTES: usize = 256 * 1024;
const MAX_DEPTH: usize = 48;
/// The weight of a schema times that of the arguments, which is the most that a check can cost.
const MAX_WORK: usize = 5_000_000;
const MAX_CACHED_WEIGHT: usize = 100_000;

struct Compiled {
    validator: Validator,
    weight: usize,
}

/// Compiled schemas by their hash. One that cannot be used is remembered as `None`.
#[derive(Default)]
struct Cache {
    schemas: HashMap<u64, Option<Arc<Compiled>>>,
    weight: usize,
}

#[derive(Default)]
pub(in crate::detect) struct Schemas(Mutex<Cache>);

pub(in crate::detect) struct Schema(Arc<Compiled>);

pub(in crate::detect) fn compile(schema: &Value) -> Result<Validator, ValidationError<'static>> {
    // This engine never backtracks.
    let patterns =
        PatternOptions::regex().size_limit(MAX_PATTERN_BYTES).dfa_size_limit(MAX_PATTERN_BYTES);
    jsonschema::options()
        .offline()
        .with_pattern_options(patterns)
        .should_validate_formats(false)
        .build(schema)
}

impl Schemas {
    /// The schema from the config if there is one, else the one that the agent exported. `None`
    /// if that is invalid or could cost too much.
    pub fn get(&self, configured: Option<&Value>, exported: Option<&Value>) -> Option<Schema> {
        let schema = configured.or(exported)?;
        let key = fingerprint::hash_value(schema, configured.is_some().into());
        let lock = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = lock().schemas.get(&key) {
            return known.clone().map(Schema);
        }
        let mut weight = 0;
        let bounded = weigh(schema, schema, 0, &mut weight).is_some();
        let validator = (bounded || configured.is_some()).then(|| compile(schema).ok()).flatten();
        let compiled = validator.map(|validator| Arc::new(Compiled { validator, weight }));
        let mut cache = lock();
        if cache.weight > MAX_CACHED_WEIGHT {
            *cache = Cache::default();
        }
        cache.weight += compiled.as_ref().map_or(1, |compiled| compiled.weight);
        cache.schemas.insert(key, compiled.clone());
        compiled.map(Schema)
    }
}

impl Schema {
    /// The first way in which the arguments break the schema.
    pub fn check(&self, arguments: &Value) -> Option<String> {
        // Text in place of an object was cut or unwrapped on its way here, not by the model.
        if !arguments.is_object() || self.0.weight.saturating_mul(size(arguments)) > MAX_WORK {
            return None;
        }
        let error = self.0.validator.validate(arguments).err()?;
        let problem = error.to_string();
        // A masked value no longer has its length or its pattern.
        let masked = error.instance().as_str().is_some_and(|text| text.contains("[secret:"));
        let place = error.instance_path().as_str();
        let colon = if place.is_empty() { "" } else { ": " };
        (!masked).then(|| format!("{place}{colon}{}", head(&problem, 300)))
    }
}

fn size(value: &Value) -> usize {
    1 + match value {
        Value::Array(items) => items.iter().map(size).sum(),
        Value::Object(fields) => fields.values().map(size).sum(),
        Value::String(text) => text.len() / 256,
        _ => 0,
    }
}

/// `None` for a schema whose cost has no small bound: references multiply, and may recurse.
fn weigh(root: &Value, node: &Value, depth: usize, weight: &mut usize) -> Option<()> {
    *weight += 1 + node.as_str().map_or(0, |text| text.len() / 256);
    if *weight > MAX_WEIGHT || depth > MAX_DEPTH {
        return None;
    }
    for item in node.as_array().into_iter().flatten() {
        weigh(root, item, depth + 1, weight)?;
    }
    for (key, value) in node.as_object().into_iter().flatten() {
        match (key.as_str(), value) {
            ("$ref", Value::String(to)) if !to.contains('%') => {
                weigh(root, root.pointer(to.strip_prefix('#')?)?, depth + 1, weight)?;
            }
            ("$ref", Value::String(_))
            | ("$dynamicRef" | "$recursiveRef" | "unevaluatedProperties" | "unevaluatedItems", _) =>
            {
                return None;
            }
            // An inner id moves the base that references are read against.
            ("$id" | "id", Value::String(_)) if depth > 0 => return None,
            ("pattern", Value::String(_)) => *weight += PATTERN_WEIGHT,
            ("patternProperties", Value::Object(patterns)) => {
                *weight += PATTERN_WEIGHT * patterns.len()
            }
            _ => {}
        }
        weigh(root, value, depth + 1, weight)?;
    }
    Some(())
}
