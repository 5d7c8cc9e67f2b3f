//! What the tools that an agent was offered say of themselves.

use foldhash::HashMap;
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use super::tool::{self, Name, Verb};
use crate::model::{ToolDefinition, ToolKind, head};

const MAX_TOOLS: usize = 1024;
const MAX_PHRASE_BYTES: usize = 160;

#[derive(Clone, Default)]
pub struct Offered(HashMap<u64, Told>);

#[derive(Clone)]
struct Told {
    /// The description's verb and object, such as `delete cluster`.
    phrase: Option<String>,
    read_only: Option<bool>,
    destructive: Option<bool>,
}

impl Offered {
    pub fn learn(&mut self, tools: &[ToolDefinition]) {
        for tool in tools {
            let phrase = tool.description.as_deref().and_then(phrase);
            let says_something = phrase.is_some() || tool.read_only.or(tool.destructive).is_some();
            if says_something && self.0.len() < MAX_TOOLS {
                let told =
                    Told { phrase, read_only: tool.read_only, destructive: tool.destructive };
                self.0.insert(xxh3_64(tool.name.as_bytes()), told);
            }
        }
    }

    /// The name to read the tool by. A server may lie, so what it says explains a name without a
    /// verb or makes one weigh more, and never less.
    pub fn name(&self, tool: &str, arguments: &Value) -> Name {
        let name = Name::new(tool);
        let Some(told) = self.0.get(&xxh3_64(tool.as_bytes())) else { return name };
        // A shell, a database or an editor does what its arguments say.
        let kind = tool::infer(&name, arguments);
        if !matches!(kind, ToolKind::Unknown | ToolKind::ReadOnly) {
            return name;
        }
        let described = told.phrase.as_deref().map(Name::new);
        let said = described.as_ref().and_then(Name::verb);
        let changes = told.read_only == Some(false) || told.destructive == Some(true);
        match (name.verb(), described) {
            (None | Some(Verb::Read), Some(described)) if said == Some(Verb::Delete) => {
                name.meaning(&described)
            }
            (None, _) if told.read_only == Some(true) && !changes => {
                name.meaning(&Name::new("get"))
            }
            (None, Some(described)) if !(changes && said == Some(Verb::Read)) => {
                name.meaning(&described)
            }
            (None, _) if told.destructive == Some(true) => name.with_verb(Verb::Delete),
            (None, _) if changes => name.with_verb(Verb::Write),
            (Some(Verb::Read), _)
                if told.destructive == Some(true) && told.read_only != Some(true) =>
            {
                name.with_verb(Verb::Write)
            }
            _ => name,
        }
    }
}

/// "Permanently deletes the given cluster and its data" is `delete given cluster`.
fn phrase(description: &str) -> Option<String> {
    let sentence = head(description, MAX_PHRASE_BYTES).split(['.', '\n', ',', '(']).next()?;
    let sentence = sentence.to_lowercase();
    let mut words = sentence.split_whitespace();
    let verb = words.by_ref().take(5).find_map(|word| {
        let stems = [Some(word), word.strip_suffix('s'), word.strip_suffix("es")];
        stems.into_iter().flatten().find(|stem| Name::new(stem).verb().is_some())
    })?;
    // A tool that "returns" something looks it up; it sends no goods back.
    let verb = if verb == "return" { "get" } else { verb };
    let ends = ["and", "or", "with", "that", "so", "to", "from", "in", "by", "of", "for", "on"];
    let object = words.take_while(|word| !ends.contains(word)).take(4);
    Some([verb].into_iter().chain(object).collect::<Vec<_>>().join(" "))
}
