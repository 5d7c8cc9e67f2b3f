//! A settings file, edited with its comments, order and line ends kept.

use std::path::Path;

use anyhow::{Context, ensure};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};
use serde::Serialize;
use serde_json::{Value, json};
use toml_edit::{DocumentMut, Item, TableLike};

const BOM: &str = "\u{feff}";

/// Claude Code passes over a file that is not strict JSON, and would run no hook that we put there.
const STRICT: ParseOptions = ParseOptions {
    allow_comments: false,
    allow_trailing_commas: false,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

pub struct Document {
    syntax: Syntax,
    has_bom: bool,
    has_crlf: bool,
}

enum Syntax {
    Json(CstRootNode),
    Toml(Box<DocumentMut>),
}

/// The value under a dotted key; null if there is none.
pub fn value_at<'a>(settings: &'a Value, key: &str) -> &'a Value {
    key.split('.').fold(settings, |value, name| &value[name])
}

impl Document {
    /// The file's name tells its format.
    pub fn parse(file: &Path, text: &str) -> anyhow::Result<Self> {
        let body = text.strip_prefix(BOM).unwrap_or(text);
        let syntax = if file.extension().is_some_and(|it| it == "toml") {
            Syntax::Toml(Box::new(body.parse()?))
        } else {
            let allow_comments = file.ends_with(".gemini/settings.json");
            let root = CstRootNode::parse(body, &ParseOptions { allow_comments, ..STRICT })?;
            root.object_value_or_create().context("it holds no JSON object")?;
            Syntax::Json(root)
        };
        Ok(Self { syntax, has_bom: body.len() < text.len(), has_crlf: text.contains("\r\n") })
    }

    pub fn text(&self) -> String {
        let body = match &self.syntax {
            Syntax::Json(root) => root.to_string(),
            Syntax::Toml(root) if self.has_crlf => {
                root.to_string().replace("\r\n", "\n").replace('\n', "\r\n")
            }
            Syntax::Toml(root) => root.to_string(),
        };
        [if self.has_bom { BOM } else { "" }, &body].concat()
    }

    pub fn value(&self) -> Value {
        match &self.syntax {
            Syntax::Json(root) => root.to_serde_value(),
            Syntax::Toml(root) => toml_edit::de::from_document(DocumentMut::clone(root)).ok(),
        }
        .unwrap_or_else(|| json!({}))
    }

    /// `None` for TOML.
    pub fn json(&self) -> Option<CstObject> {
        match &self.syntax {
            Syntax::Json(root) => root.object_value(),
            Syntax::Toml(_) => None,
        }
    }

    /// Sets a dotted key. Null removes it, and with it the tables that held nothing else.
    pub fn set(&mut self, key: &str, value: &Value) -> anyhow::Result<()> {
        if value_at(&self.value(), key) == value {
            return Ok(());
        }
        let names: Vec<&str> = key.split('.').collect();
        match &mut self.syntax {
            Syntax::Json(root) => set_json(&root.object_value_or_set(), &names, value)?,
            Syntax::Toml(root) => set_toml(root.as_table_mut(), &names, value)?,
        }
        ensure!(value_at(&self.value(), key) == value, "`{key}` or a key above it is there twice");
        Ok(())
    }
}

pub fn json_input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(truth) => CstInputValue::Bool(*truth),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(json_input).collect()),
        Value::Object(fields) => CstInputValue::Object(
            fields.iter().map(|(name, value)| (name.clone(), json_input(value))).collect(),
        ),
    }
}

fn set_json(object: &CstObject, names: &[&str], value: &Value) -> anyhow::Result<()> {
    let Some((name, deeper)) = names.split_first() else { return Ok(()) };
    let is_removed = if deeper.is_empty() {
        match object.get(name) {
            _ if value.is_null() => {}
            Some(property) => property.set_value(json_input(value)),
            None => drop(object.append(name, json_input(value))),
        }
        value.is_null()
    } else {
        let inner = object.object_value_or_create(name);
        let inner = inner.with_context(|| format!("`{name}` is not an object"))?;
        set_json(&inner, deeper, value)?;
        inner.properties().is_empty()
    };
    if let Some(property) = object.get(name).filter(|_| is_removed) {
        property.remove();
    }
    Ok(())
}

fn set_toml(table: &mut dyn TableLike, names: &[&str], value: &Value) -> anyhow::Result<()> {
    let Some((name, deeper)) = names.split_first() else { return Ok(()) };
    if !deeper.is_empty() {
        let inner = table.entry(name).or_insert_with(toml_edit::table).as_table_like_mut();
        let inner = inner.with_context(|| format!("`{name}` is not a table"))?;
        set_toml(inner, deeper, value)?;
        if inner.is_empty() {
            table.remove(name);
        }
    } else if value.is_null() {
        table.remove(name);
    } else {
        let mut new = value.serialize(toml_edit::ser::ValueSerializer::new())?;
        if let Some(Item::Value(old)) = table.get_mut(name) {
            *new.decor_mut() = old.decor().clone();
            *old = new;
        } else {
            table.insert(name, Item::Value(new));
        }
    }
    Ok(())
}
