//! Codex's `sessions/YEAR/MONTH/DAY/rollout-….jsonl`.
//!
//! `response_item` records are what the model read and wrote. `event_msg` records repeat much of
//! that for the screen, and alone say where turns begin and what the user typed.

use serde_json::{Value as Json, json};
use spanwarden_core::model::Usage;

use super::work::{Ending, Work};
use super::{Setting, Turn, text_of};
use crate::import::value::{as_text, count, items, required_instant, text};

const HOST: &str = "codex";

#[derive(Default)]
pub struct Reader {
    setting: Option<Setting>,
    turns: Vec<Turn>,
    model: String,
    /// A sub-agent's file begins with a copy of its parent's records.
    first_own_record: u64,
    /// Whether the last turn's start was stated, so that a message in it opens no other.
    is_in_stated_turn: bool,
    /// Whether what the model says next is part of its last reply.
    is_in_reply: bool,
    /// The running total, which is announced again and again.
    total_tokens: Json,
    has_usage_records: bool,
}

impl Reader {
    pub fn read(&mut self, record: &Json) -> anyhow::Result<()> {
        let payload = &record["payload"];
        let is_inherited = record["ordinal"].as_u64().is_some_and(|it| it < self.first_own_record);
        if payload.is_null() || is_inherited {
            return Ok(());
        }
        let time = required_instant(record, "timestamp")?;
        match text(&record["type"]) {
            "session_meta" if self.setting.is_none() => {
                self.first_own_record =
                    payload["subagent_history_start_ordinal"].as_u64().unwrap_or(0);
                self.setting = Some(Setting {
                    host: HOST,
                    provider: payload["model_provider"].as_str().unwrap_or("openai").to_owned(),
                    version: text(&payload["cli_version"]).to_owned(),
                    session: text(payload.get("session_id").unwrap_or(&payload["id"])).to_owned(),
                    folder: text(&payload["cwd"]).to_owned(),
                });
            }
            "turn_context" => text(&payload["model"]).clone_into(&mut self.model),
            "token_usage_record" => {
                self.has_usage_records = true;
                self.count_tokens(&payload["usage"], text(&payload["response_id"]), time);
                self.is_in_reply = false;
            }
            "event_msg" => self.read_event(payload, time),
            "response_item" => self.read_item(payload, time),
            _ => {}
        }
        Ok(())
    }

    pub fn finish(self) -> Vec<Turn> {
        self.turns
    }

    fn begin_turn(&mut self, id: Option<&str>, time: u64) {
        let setting = self.setting.clone().unwrap_or_default();
        let place = format!("{} {}", setting.session, self.turns.len());
        self.turns.push(Turn::new(id.unwrap_or(&place), setting, time));
        self.is_in_reply = false;
    }

    fn work(&mut self, time: u64) -> &mut Work {
        if self.turns.is_empty() {
            self.begin_turn(None, time);
        }
        let last = self.turns.len() - 1;
        &mut self.turns[last].work
    }

    /// The work, with the model call open that the next words belong to.
    fn reply(&mut self, time: u64) -> &mut Work {
        if !self.is_in_reply {
            let model = self.model.clone();
            self.work(time).begin_call(&model);
            self.is_in_reply = true;
        }
        self.work(time)
    }

    fn read_event(&mut self, event: &Json, time: u64) {
        match text(&event["type"]) {
            "task_started" | "turn_started" => {
                self.begin_turn(event["turn_id"].as_str(), time);
                self.is_in_stated_turn = true;
            }
            "task_complete" | "turn_complete" => {
                let error = event["error"]["message"].as_str().map(String::from);
                self.end_turn(error.map_or(Ending::Finished, Ending::Failed), time);
            }
            "turn_aborted" => self.end_turn(Ending::Interrupted, time),
            "user_message" => self.user_says(text(&event["message"]).to_owned(), time),
            "item_completed" if event["item"]["type"] == "UserMessage" => {
                self.user_says(text_of(&event["item"]["content"]), time);
            }
            "item_completed" => read_action(self.work(time), &event["item"], time),
            "token_count" if !self.has_usage_records => {
                let total = &event["info"]["total_token_usage"];
                if !total.is_null() && *total != self.total_tokens {
                    self.total_tokens = total.clone();
                    self.count_tokens(&event["info"]["last_token_usage"], "", time);
                }
            }
            _ => {}
        }
    }

    fn end_turn(&mut self, ending: Ending, time: u64) {
        let work = self.work(time);
        work.advance(time);
        work.ending = ending;
        (self.is_in_stated_turn, self.is_in_reply) = (false, false);
    }

    fn user_says(&mut self, text: String, time: u64) {
        if !self.is_in_stated_turn {
            self.begin_turn(None, time);
        }
        self.work(time).user_says(text, time);
        self.is_in_reply = false;
    }

    /// Versions differ in whether a reply's tokens are written before it, after it, or after its
    /// tools have run.
    fn count_tokens(&mut self, usage: &Json, response_id: &str, time: u64) {
        let tokens = |key: &str| count(&usage[key]);
        if tokens("input_tokens") == 0 && tokens("output_tokens") == 0 {
            return;
        }
        let last = self.work(time).calls.last();
        let is_for_last = last.is_some_and(|call| call.usage == Usage::default());
        self.is_in_reply = false;
        if !is_for_last {
            self.reply(time).call_until(time);
        }
        let Some(call) = self.work(time).calls.last_mut() else { return };
        response_id.clone_into(&mut call.response_id);
        call.usage.input_tokens = tokens("input_tokens");
        call.usage.output_tokens = tokens("output_tokens");
        call.usage.cached_input_tokens = tokens("cached_input_tokens");
        call.usage.cache_write_tokens = tokens("cache_write_input_tokens");
        call.usage.reasoning_tokens = tokens("reasoning_output_tokens");
    }

    fn read_item(&mut self, item: &Json, time: u64) {
        let id = text(item.get("call_id").unwrap_or(&item["id"]));
        match text(&item["type"]) {
            "message" if item["role"] == "assistant" => {
                self.reply(time).model_says("text", &text_of(&item["content"]), time);
            }
            "reasoning" => {
                let whole = Some(&item["content"]).filter(|it| !items(it).is_empty());
                let thought = text_of(whole.unwrap_or(&item["summary"]));
                self.reply(time).model_says("reasoning", &thought, time);
            }
            kind if kind.ends_with("_output") => {
                self.is_in_reply = false;
                let output = output(item.get("output").unwrap_or(&item["tools"]));
                let was_refused = ["exec command", "patch"]
                    .iter()
                    .any(|what| output.strip_prefix(what) == Some(" rejected by user"));
                if let Some(tool) = self.work(time).tool_returns(id, output, time) {
                    tool.denied |= was_refused;
                }
            }
            kind if kind.ends_with("_call") => {
                let name = item["name"].as_str().unwrap_or(kind.trim_end_matches("_call"));
                let name = match item["namespace"].as_str().filter(|it| it.starts_with("mcp__")) {
                    Some(server) => format!("{}__{name}", server.trim_end_matches('_')),
                    None => name.to_owned(),
                };
                let given = ["arguments", "input", "action"].iter().find_map(|key| item.get(key));
                let given = given.cloned().unwrap_or_else(|| json!({}));
                let arguments = spanwarden_core::json::from_str(&as_text(&given)).unwrap_or(given);
                self.reply(time).model_asks(id, &name, arguments, time);
            }
            _ => {}
        }
    }
}

/// Early versions give a command's output in JSON, beside its exit code.
fn output(given: &Json) -> String {
    let whole = text_of(given);
    let parsed = whole.starts_with("{\"output\":").then(|| spanwarden_core::json::from_str(&whole));
    let parsed: Json = parsed.and_then(Result::ok).unwrap_or_default();
    match parsed["metadata"]["exit_code"].as_i64() {
        Some(code) => with_exit_code(code, text(&parsed["output"])),
        None => whole,
    }
}

fn with_exit_code(code: i64, output: &str) -> String {
    format!("Exit code: {code}\nOutput:\n{output}")
}

/// How a command, a patch or an MCP call ended. Where the model wrote a script that calls tools,
/// this is the only record of those calls.
fn read_action(work: &mut Work, item: &Json, time: u64) {
    let id = text(&item["id"]);
    if work.tool(id).is_none() {
        let Some((name, arguments, result)) = action(item) else { return };
        let script = work.tools.iter().rposition(|tool| tool.name == "exec");
        work.begin_tool(id, &name, arguments, time);
        if let Some(tool) = work.tool_returns(id, result, time) {
            tool.inside = script;
        }
    }
    if let Some(tool) = work.tool(id) {
        (tool.failed, tool.denied) = (item["status"] == "failed", item["status"] == "declined");
    }
}

/// The tool's name, its arguments and its result.
fn action(item: &Json) -> Option<(String, Json, String)> {
    Some(match text(&item["type"]) {
        "CommandExecution" if item["source"] != "user_shell" => {
            let arguments = match items(&item["command"]) {
                [_, flag, line] if flag == "-lc" || flag == "-c" => json!({"cmd": line}),
                words => json!({"command": words}),
            };
            let code = item["exit_code"].as_i64().unwrap_or(0);
            (
                "exec_command".into(),
                arguments,
                with_exit_code(code, text(&item["aggregated_output"])),
            )
        }
        "FileChange" => {
            let result = [text(&item["stdout"]), text(&item["stderr"])].concat();
            ("apply_patch".into(), patch(&item["changes"]).into(), result)
        }
        "McpToolCall" => {
            let name = format!("mcp__{}__{}", text(&item["server"]), text(&item["tool"]));
            let result = item["result"].get("content").unwrap_or(&item["error"]["message"]);
            (name, item["arguments"].clone(), text_of(result))
        }
        _ => return None,
    })
}

/// The changes as `apply_patch` takes them.
fn patch(changes: &Json) -> String {
    let mut lines = vec!["*** Begin Patch".to_owned()];
    for (path, change) in changes.as_object().into_iter().flatten() {
        match text(&change["type"]) {
            "add" => {
                lines.push(format!("*** Add File: {path}"));
                lines.extend(text(&change["content"]).lines().map(|line| format!("+{line}")));
            }
            "delete" => lines.push(format!("*** Delete File: {path}")),
            _ => {
                lines.push(format!("*** Update File: {path}"));
                lines.extend(change["move_path"].as_str().map(|to| format!("*** Move to: {to}")));
                let diff = text(&change["unified_diff"]).lines();
                lines.extend(
                    diff.map(|line| if line.starts_with("@@") { "@@" } else { line }.to_owned()),
                );
            }
        }
    }
    lines.join("\n") + "\n*** End Patch\n"
}
