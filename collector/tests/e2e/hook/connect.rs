//! `spanwarden connect` on settings as people keep them. tests/agents runs the hosts themselves.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{BINARY, Collector};

const CLAUDE: &str = ".claude/settings.json";

/// A home folder, and the collector that it is connected to.
struct Home(TempDir, String);

impl Home {
    fn with(collector: &Collector, files: &[(&str, &str)]) -> Self {
        let home = Self(tempfile::tempdir().unwrap(), collector.api.clone());
        for (name, text) in files {
            fs::create_dir_all(home.path(name).parent().unwrap()).unwrap();
            fs::write(home.path(name), text).unwrap();
        }
        home
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.text(name)).unwrap()
    }

    /// What it prints, as an error if it fails.
    fn run(&self, words: &str) -> Result<String, String> {
        let mut command = Command::new(BINARY);
        command.env_clear().env("HOME", self.0.path()).env("SPANWARDEN_API", &self.1);
        let output = command.args(words.split(' ')).output().unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        if output.status.success() { Ok(said) } else { Err(said) }
    }
}

#[test]
fn connect_keeps_what_was_there_and_undo_takes_out_only_its_own() {
    let collector = Collector::start();
    let theirs = json!({"hooks": [{"type": "command", "command": "lint"}], "matcher": "Edit"});
    let env =
        json!({"API_KEY": "private", "OTEL_LOGS_EXPORTER": "none", "OTEL_LOG_USER_PROMPTS": "0"});
    let mut original = json!({"env": env, "hooks": {"PreToolUse": [theirs]}, "model": "a"});
    let home = Home::with(&collector, &[("dotfiles/claude.json", &original.to_string())]);
    fs::create_dir(home.path(".claude")).unwrap();
    symlink(home.path("dotfiles/claude.json"), home.path(CLAUDE)).unwrap();
    fs::set_permissions(home.path(CLAUDE), fs::Permissions::from_mode(0o640)).unwrap();

    let shown = home.run("connect claude-code --dry-run").unwrap();
    assert!(shown.contains(r#"- env.OTEL_LOGS_EXPORTER: "none""#) && !shown.contains("private"));
    assert_eq!(home.text(CLAUDE), original.to_string());
    home.run("connect claude-code").unwrap();
    assert!(home.run("connect claude-code").unwrap().contains("Nothing to change"));
    home.run("connect claude-code --fail closed").unwrap();
    let mut connected = home.json(CLAUDE);
    let [kept, ours] = &connected["hooks"]["PreToolUse"].as_array().unwrap()[..] else { panic!() };
    assert!(*kept == theirs && ours.to_string().contains("--fail closed"));
    assert_eq!(connected["env"]["OTEL_LOG_USER_PROMPTS"], "0");
    assert!(home.path(CLAUDE).is_symlink());
    assert_eq!(fs::metadata(home.path(CLAUDE)).unwrap().permissions().mode() & 0o777, 0o640);
    let advice = home.run("doctor").unwrap();
    assert!(advice.contains("has not run yet") && !advice.contains("OTEL_LOG"), "{advice}");
    home.run("connect claude-code --undo").unwrap();
    assert_eq!(home.text(CLAUDE), original.to_string());

    home.run("connect claude-code").unwrap();
    connected = home.json(CLAUDE);
    (connected["model"], original["model"]) = ("b".into(), "b".into());
    fs::write(home.path(CLAUDE), connected.to_string()).unwrap();
    home.run("connect claude-code --max-wait 1h").unwrap();
    home.run("connect claude-code --undo").unwrap();
    assert_eq!(home.json(CLAUDE), original);

    let new = [
        ("claude-code", CLAUDE),
        ("codex", ".codex/config.toml"),
        ("cursor", ".cursor/hooks.json"),
        ("gemini-cli", ".gemini/settings.json"),
        ("opencode", ".config/opencode/plugins/spanwarden.js"),
    ];
    for (host, file) in new {
        let home = Home::with(&collector, &[]);
        let said = home.run(&format!("connect {host}")).unwrap();
        assert!(home.text(file).contains(&collector.api) && !said.contains("answer"), "{said}");
        home.run(&format!("connect {host} --undo")).unwrap();
        let left = walkdir::WalkDir::new(home.0.path()).into_iter().flatten();
        assert_eq!(left.filter(|it| it.path().is_file()).count(), 0, "{host}");
    }

    let elsewhere = "[otel.exporter.otlp-http]\nendpoint = \"http://theirs.invalid\"\nheaders.key = \"private\"\n";
    let home = Home::with(&collector, &[(".codex/config.toml", elsewhere)]);
    assert!(home.run("connect codex").unwrap().contains("goes to http://theirs.invalid"));
    assert_eq!(home.text(".codex/config.toml"), elsewhere);
    assert!(!home.run("connect codex --replace-telemetry").unwrap().contains("private"));
    assert!(home.text(".codex/config.toml").contains(&collector.api));
    home.run("connect codex --undo").unwrap();
    assert_eq!(home.text(".codex/config.toml"), elsewhere);

    let home = Home::with(&collector, &[(".codex/config.toml", "model = \n")]);
    let error = home.run("connect codex").unwrap_err();
    assert!(error.contains("config.toml") && error.contains("line 1"), "{error}");
    assert!(!home.path(".codex/hooks.json").exists());
}
