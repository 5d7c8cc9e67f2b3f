//! Where each coding agent keeps its hooks, and what ours look like there.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use serde_json::{Value, json};
use spanwarden_core::detect::risk::arguments::quote;

use super::link::ANSWER_TIMEOUT;
use super::{Fail, Host, Options};

/// Codex allows no more when a session ends or is interrupted.
const PARTING_TIMEOUT: Duration = Duration::from_secs(3);

pub enum Snippet {
    /// Settings whose `hooks` has a list of one entry for each event.
    Hooks(Value),
    Plugin(String),
}

/// The host's folder of settings for this user, as the host itself finds it.
pub fn settings_folder(host: Host) -> anyhow::Result<PathBuf> {
    let named =
        |variable| std::env::var_os(variable).filter(|it| !it.is_empty()).map(PathBuf::from);
    let (moved, usual) = match host {
        Host::ClaudeCode => (named("CLAUDE_CONFIG_DIR"), ".claude"),
        Host::Codex => (named("CODEX_HOME"), ".codex"),
        Host::Cursor => (None, ".cursor"),
        Host::GeminiCli => (named("GEMINI_CLI_HOME").map(|it| it.join(".gemini")), ".gemini"),
        Host::Opencode => {
            (named("XDG_CONFIG_HOME").map(|it| it.join("opencode")), ".config/opencode")
        }
    };
    moved.or_else(|| Some(dirs::home_dir()?.join(usual))).context("there is no home folder")
}

pub fn hooks_file(host: Host) -> anyhow::Result<PathBuf> {
    Ok(settings_folder(host)?.join(match host {
        Host::ClaudeCode | Host::GeminiCli => "settings.json",
        Host::Codex | Host::Cursor => "hooks.json",
        Host::Opencode => "plugins/spanwarden.js",
    }))
}

pub fn events(host: Host) -> &'static [&'static str] {
    match host {
        Host::ClaudeCode => &[
            "UserPromptSubmit",
            "PreToolUse",
            "PostToolUse",
            "PostToolUseFailure",
            "PostToolBatch",
            "Stop",
            "StopFailure",
            "SessionEnd",
        ],
        Host::Codex => {
            &["UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop", "Interrupt", "SessionEnd"]
        }
        Host::Cursor => {
            &["beforeSubmitPrompt", "preToolUse", "postToolUse", "postToolUseFailure", "stop"]
        }
        Host::GeminiCli => &["BeforeAgent", "BeforeTool", "AfterTool", "AfterAgent", "SessionEnd"],
        Host::Opencode => &[],
    }
}

/// The token is left out, since these files are often committed.
pub fn snippet(host: Host, options: &Options) -> anyhow::Result<Snippet> {
    let program = std::env::current_exe()?.to_string_lossy().into_owned();
    let fails_closed = options.fail == Fail::Closed;
    let wait = options.max_wait.to_string();
    let mut words = vec![&program, "hook", host.name(), "--api", options.client.api()];
    words.extend(["--fail", if fails_closed { "closed" } else { "open" }, "--max-wait", &wait]);
    words.extend(options.agent.iter().flat_map(|agent| ["--agent", agent]));
    words.extend(options.user.iter().flat_map(|user| ["--user", user]));
    if host == Host::Opencode {
        let source = include_str!("opencode.js");
        return Ok(Snippet::Plugin(source.replacen(
            r#"["COMMAND"]"#,
            &json!(words).to_string(),
            1,
        )));
    }
    let command = quote(words);
    let entry = |event: &str| {
        let asks_the_gate = matches!(event, "PreToolUse" | "preToolUse" | "BeforeTool");
        let patience = match event {
            // The host must not give up first, since it would then run the call.
            _ if asks_the_gate => *options.max_wait + 6 * ANSWER_TIMEOUT,
            "SessionEnd" | "Interrupt" => PARTING_TIMEOUT,
            _ => 3 * ANSWER_TIMEOUT,
        };
        let timeout = patience.as_secs() * if host == Host::GeminiCli { 1000 } else { 1 };
        match host {
            Host::Cursor if asks_the_gate => {
                json!({"command": command, "timeout": timeout, "failClosed": fails_closed})
            }
            Host::Cursor => json!({"command": command, "timeout": timeout}),
            _ => json!({"hooks": [{"type": "command", "command": command, "timeout": timeout}]}),
        }
    };
    let hooks: Value = events(host).iter().map(|event| (*event, json!([entry(event)]))).collect();
    Ok(Snippet::Hooks(match host {
        Host::Cursor => json!({"version": 1, "hooks": hooks}),
        _ => json!({ "hooks": hooks }),
    }))
}
