//! Claude Code's `projects/PROJECT/SESSION.jsonl`, and its sub-agents' files in `SESSION/subagents/`.
//!
//! One reply is written as a record for each of its blocks, and each repeats the reply's tokens.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use anyhow::Context;
use serde_json::{Value as Json, json};

use super::work::{Ending, Work};
use super::{Setting, SubAgent, Turn, record, text_of};
use crate::file::{self, Contents};
use crate::import::documents::Documents;
use crate::import::value::{count, items, required_instant, text};

const HOST: &str = "claude-code";
const INTERRUPTED: &str = "[Request interrupted by user";
const REFUSED: &str = "The user doesn't want to";
/// How the texts begin that Claude Code itself writes in the user's name.
const NOT_TYPED: [&str; 5] =
    ["<local-command-", "<bash-std", "<task-notification>", "<system-reminder>", "<ide_"];

/// Whether this is the folder of a session's sub-agents and long results, which goes with its file.
pub fn belongs_to_a_session(folder: &Path) -> bool {
    folder.with_added_extension("jsonl").is_file()
        && ["subagents", "tool-results"].iter().any(|name| folder.join(name).is_dir())
}

#[derive(Default)]
pub struct Reader {
    turns: Vec<Turn>,
    /// By id, each as a turn of its own until it is known whose it is.
    sub_agents: BTreeMap<String, Turn>,
    /// For a sub-agent's id: its kind, and the call that started it.
    launches: HashMap<String, (String, String)>,
    /// For each record so far, the id of its sub-agent.
    seen: HashMap<String, String>,
}

impl Reader {
    pub fn read(&mut self, record: &Json) -> anyhow::Result<()> {
        let uuid = text(&record["uuid"]);
        // Compacting and resuming write earlier records again.
        if uuid.is_empty() || self.seen.contains_key(uuid) {
            return Ok(());
        }
        let sub_agent = (record["isSidechain"] == true).then(|| {
            let of_parent = || self.seen.get(text(&record["parentUuid"])).map(String::as_str);
            record["agentId"]
                .as_str()
                .or_else(of_parent)
                .filter(|id| !id.is_empty())
                .unwrap_or(uuid)
                .to_owned()
        });
        self.seen.insert(uuid.to_owned(), sub_agent.clone().unwrap_or_default());
        let kind = text(&record["type"]);
        let queued = &record["attachment"];
        let is_queued = queued["type"] == "queued_command" && queued["commandMode"] == "prompt";
        if !matches!(kind, "user" | "assistant") && !is_queued {
            return Ok(());
        }
        let time = required_instant(record, "timestamp")?;
        let said = typed(
            record,
            if is_queued { &queued["prompt"] } else { &record["message"]["content"] },
        );
        let said = said.filter(|_| kind != "assistant");
        self.note_launch(record);
        let opens_turn = said.is_some() && !is_queued && results(record).next().is_none();
        let work = self.work_of(record, sub_agent, opens_turn, time);
        if kind == "assistant" {
            read_reply(work, record, time);
            return Ok(());
        }
        read_results(work, record, time);
        if texts(&record["message"]["content"]).any(|text| text.starts_with(INTERRUPTED)) {
            work.ending = Ending::Interrupted;
        }
        match said {
            Some(text) => work.user_says(text, time),
            // What wakes an idle agent is where its next call begins.
            None if work.ending == Ending::Finished && wakes(record) => _ = work.advance(time),
            None => {}
        }
        Ok(())
    }

    fn work_of(
        &mut self,
        record: &Json,
        sub_agent: Option<String>,
        opens_turn: bool,
        time: u64,
    ) -> &mut Work {
        if let Some(id) = sub_agent {
            let turn = self.sub_agents.entry(id);
            return &mut turn.or_insert_with_key(|id| Turn::new(id, setting(record), time)).work;
        }
        let id = record["promptId"].as_str().unwrap_or(text(&record["uuid"]));
        if self.turns.last().is_none_or(|turn| opens_turn && turn.id != id) {
            self.turns.push(Turn::new(id, setting(record), time));
        }
        let last = self.turns.len() - 1;
        &mut self.turns[last].work
    }

    fn note_launch(&mut self, record: &Json) {
        let launched = &record["toolUseResult"];
        if let (Some(agent), Some(result)) = (launched["agentId"].as_str(), results(record).next())
        {
            let launch = (text(&launched["agentType"]).into(), text(&result["tool_use_id"]).into());
            self.launches.entry(agent.to_owned()).or_insert(launch);
        }
    }

    pub fn finish(mut self, path: &Path) -> (Vec<Turn>, Vec<anyhow::Error>) {
        let folder = path.with_extension("").join("subagents");
        let files = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().flatten();
        let mut faults = Vec::new();
        for file in files.filter(|file| file.path().extension().is_some_and(|it| it == "jsonl")) {
            let read = self.read_sub_agent(file.path());
            faults.extend(read.with_context(|| file.path().display().to_string()).err());
        }
        // Early versions keep a sub-agent's file beside the sessions, and it is read on its own.
        if self.turns.is_empty() {
            let is_work = |turn: &Turn| turn.work.prompt.as_deref() != Some("Warmup");
            return (self.sub_agents.into_values().filter(is_work).collect(), faults);
        }
        for (id, Turn { work, .. }) in self.sub_agents {
            let (kind, call_id) = self.launches.remove(&id).unwrap_or_default();
            let name = if kind.is_empty() { "sub-agent".to_owned() } else { kind };
            let place = self
                .turns
                .iter()
                .rposition(|it| it.work.start <= work.start && !it.work.is_empty());
            self.turns[place.unwrap_or(0)].sub_agents.push(SubAgent { id, name, call_id, work });
        }
        (self.turns, faults)
    }

    fn read_sub_agent(&mut self, path: &Path) -> anyhow::Result<()> {
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        let Some(id) = name.strip_prefix("agent-") else { return Ok(()) };
        // Not every version writes this.
        let about = std::fs::read(path.with_extension("meta.json")).unwrap_or_default();
        if let Ok(about) = spanwarden_core::json::from_slice::<Json>(&about) {
            let (kind, call_id) = self.launches.entry(id.to_owned()).or_default();
            text(&about["agentType"]).clone_into(kind);
            about["toolUseId"].as_str().inspect(|id| (*id).clone_into(call_id));
        }
        let Contents::Text(input) = file::open(path, None)? else {
            anyhow::bail!("expected JSON lines");
        };
        let results: Vec<_> = Documents::new(input).map(|it| self.read(&record(&it?)?)).collect();
        results.into_iter().collect()
    }
}

fn setting(record: &Json) -> Setting {
    let original = record["forkedFrom"]["sessionId"].as_str();
    Setting {
        host: HOST,
        provider: "anthropic".to_owned(),
        version: text(&record["version"]).to_owned(),
        session: original.unwrap_or(text(&record["sessionId"])).to_owned(),
        folder: text(&record["cwd"]).to_owned(),
    }
}

fn texts(content: &Json) -> impl Iterator<Item = &str> {
    content.as_str().into_iter().chain(items(content).iter().filter_map(|it| it["text"].as_str()))
}

fn results(record: &Json) -> impl Iterator<Item = &Json> {
    items(&record["message"]["content"]).iter().filter(|block| block["type"] == "tool_result")
}

fn wakes(record: &Json) -> bool {
    texts(&record["message"]["content"]).any(|text| text.starts_with("<task-notification>"))
}

/// What the user typed, with a slash command as it was written.
fn typed(record: &Json, content: &Json) -> Option<String> {
    if record["isMeta"] == true || record["isCompactSummary"] == true {
        return None;
    }
    let is_typed =
        |text: &&str| !NOT_TYPED.iter().chain([&INTERRUPTED]).any(|it| text.starts_with(it));
    let mut parts: Vec<_> = texts(content).filter(is_typed).collect();
    parts.extend(items(content).iter().filter(|it| it["type"] == "image").map(|_| "[image]"));
    let whole = parts.join("\n");
    let inside = |tag: &str| {
        let (_, rest) = whole.split_once(&format!("<{tag}>"))?;
        Some(rest.split_once(&format!("</{tag}>"))?.0)
    };
    match inside("command-name").filter(|_| whole.starts_with("<command-")) {
        Some(name) => {
            Some(format!("{name} {}", inside("command-args").unwrap_or("")).trim().to_owned())
        }
        None => (!parts.is_empty()).then_some(whole),
    }
}

fn read_results(work: &mut Work, record: &Json, time: u64) {
    for block in results(record) {
        let result = text_of(&block["content"]);
        let was_refused = record["toolDenialKind"].is_string()
            || record["permissionDecision"]["decision"] == "reject"
            || result.starts_with(REFUSED);
        if let Some(tool) = work.tool_returns(text(&block["tool_use_id"]), result, time) {
            tool.failed = block["is_error"] == true;
            tool.denied = tool.failed && was_refused;
        }
    }
}

fn read_reply(work: &mut Work, record: &Json, time: u64) {
    let message = &record["message"];
    if record["isApiErrorMessage"] == true {
        let error = text_of(&message["content"]);
        let model = work.calls.last().map(|call| call.model.clone());
        work.begin_call(&model.unwrap_or_default());
        if let Some(call) = work.call_until(time) {
            call.error = Some(error.clone());
        }
        work.ending = Ending::Failed(error);
        return;
    }
    // Claude Code's own words in the model's name.
    if message["model"] == "<synthetic>" {
        return;
    }
    let id = text(&message["id"]);
    if work.calls.last().is_none_or(|call| call.response_id != id || id.is_empty()) {
        work.begin_call(text(&message["model"]));
    }
    for block in items(&message["content"]) {
        match text(&block["type"]) {
            "text" => work.model_says("text", text(&block["text"]), time),
            "thinking" => work.model_says("reasoning", text(&block["thinking"]), time),
            kind if kind.ends_with("tool_use") => {
                work.model_asks(
                    text(&block["id"]),
                    text(&block["name"]),
                    block["input"].clone(),
                    time,
                );
            }
            kind if kind.ends_with("tool_result") => {
                work.tool_returns(text(&block["tool_use_id"]), text_of(&block["content"]), time);
            }
            _ => {}
        }
    }
    let reason = message["stop_reason"].as_str();
    if matches!(reason, Some("end_turn" | "stop_sequence" | "refusal")) {
        work.ending = Ending::Finished;
    }
    let Some(call) = work.calls.last_mut() else { return };
    id.clone_into(&mut call.response_id);
    call.finish_reason = reason.map(String::from).or(call.finish_reason.take());
    // The first block's record may have the count from before the reply was whole.
    let usage = &message["usage"];
    let tokens = |key: &str| count(&usage[key]);
    if tokens("output_tokens") < call.usage.output_tokens {
        return;
    }
    call.usage.output_tokens = tokens("output_tokens");
    call.usage.cached_input_tokens = tokens("cache_read_input_tokens");
    call.usage.cache_write_tokens = tokens("cache_creation_input_tokens");
    call.usage.input_tokens = tokens("input_tokens")
        .saturating_add(call.usage.cached_input_tokens)
        .saturating_add(call.usage.cache_write_tokens);
    call.usage.reasoning_tokens = count(&usage["output_tokens_details"]["thinking_tokens"]);
    // Fast mode is priced like a tier.
    let tier = &usage[if usage["speed"] == "fast" { "speed" } else { "service_tier" }];
    call.billing = json!({
        "anthropic.usage.cache_creation.ephemeral_1h_input_tokens": usage["cache_creation"]["ephemeral_1h_input_tokens"],
        "anthropic.response.service_tier": tier,

    });
}
