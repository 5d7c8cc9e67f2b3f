//! `spanwarden connect`: sets up a coding agent's hook and telemetry, and takes them out again.
//!
//! Every file is read and changed in memory before any is written, so one that cannot be read
//! leaves all as they were.

mod document;
mod edit;
mod hooks;
mod setup;
mod telemetry;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::ensure;
use reqwest::header::CONTENT_TYPE;
use reqwest::{Method, StatusCode};
use serde_json::json;

use super::hook::install::{self, Snippet};
use super::hook::{Host, Options};
use super::terminal::{self as term, BOLD, GREEN, RED, paint, plain, say};
use document::value_at;
use edit::Edit;
pub(super) use setup::Setup;
pub(super) use telemetry::Destination;

const PLUGIN_MARK: &str = "// Written by `spanwarden connect";
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);
const TRUST_IN_CODEX: &str = "Start Codex, enter /hooks, and trust each of Spanwarden's hooks. Until \
    then Codex skips them, and no call is checked.";
pub(super) const TRUST_IN_GEMINI: &str = "Trust the folders that you work in when Gemini CLI asks. \
    In any other it runs no hook, and no call is checked.";

#[derive(clap::Args)]
pub struct Connect {
    /// The coding agent to set up, for this user
    #[arg(value_enum)]
    host: Host,
    /// Take out what `connect` put in
    #[arg(long)]
    undo: bool,
    /// Show the change, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Install the hook alone; runs then have no tokens or cost
    #[arg(long, conflicts_with_all = ["undo", "replace_telemetry"])]
    no_telemetry: bool,
    /// Send the host's telemetry here even if it now goes elsewhere
    #[arg(long, conflicts_with = "undo")]
    replace_telemetry: bool,
    #[command(flatten)]
    options: Options,
}

impl Connect {
    pub async fn run(self) -> anyhow::Result<()> {
        let (mut edits, mut steps) = (self.files()?, Vec::new());
        if self.undo {
            self.plan_undo(&mut edits)?;
        } else {
            self.plan_hook(&mut edits[0])?;
            steps.extend(self.plan_telemetry(&mut edits)?);
        }
        let changes: BTreeMap<String, Vec<String>> = edits
            .iter()
            .filter(|edit| edit.before != edit.after)
            .map(|edit| (edit.file.display().to_string(), edit.lines()))
            .collect();
        let is_hook_new = edits[0].before != edits[0].after;
        if !self.dry_run {
            edits.into_iter().try_for_each(if self.undo {
                Edit::save_undone
            } else {
                Edit::save
            })?;
        }
        if !self.undo {
            steps.extend(self.steps_in_host(is_hook_new)?);
            steps.extend(self.step_at_collector().await?);
            steps.push(format!(
                "Start {} anew and give it a prompt. `spanwarden doctor` then says what has arrived.",
                self.host.name()
            ));
        }
        if self.options.client.json {
            return term::print_json(&json!({"changes": changes, "steps": steps}));
        }
        self.print(&changes, &steps)
    }

    /// The file of hooks, then that of telemetry if it is another.
    fn files(&self) -> anyhow::Result<Vec<Edit>> {
        let mut files = vec![install::hooks_file(self.host)?];
        files.extend(telemetry::file(self.host)?);
        files.dedup();
        files.into_iter().map(Edit::of).collect()
    }

    fn plan_hook(&self, edit: &mut Edit) -> anyhow::Result<()> {
        self.options.client.base_url()?;
        match install::snippet(self.host, &self.options)? {
            Snippet::Hooks(snippet) => {
                if snippet.get("version").is_some() && edit.value()?.get("version").is_none() {
                    edit.set("version", &snippet["version"])?;
                }
                edit.change(|document| hooks::add(document, &snippet))
            }
            Snippet::Plugin(source) => {
                let is_free = edit.before.as_ref().is_none_or(|it| it.starts_with(PLUGIN_MARK));
                ensure!(is_free, "{} is another plugin; give it another name", edit.file.display());
                edit.after = Some(source);
                Ok(())
            }
        }
    }

    /// Gives a step for the user, if the telemetry goes elsewhere.
    fn plan_telemetry(&self, edits: &mut [Edit]) -> anyhow::Result<Option<String>> {
        let (api, agent) = (self.options.client.base_url()?, self.options.agent.as_deref());
        let wanted = telemetry::settings(self.host, &api, agent);
        let Some(edit) = edits.last_mut().filter(|_| !self.no_telemetry && !wanted.is_empty())
        else {
            return Ok(None);
        };
        let present = edit.value()?;
        let destination =
            |settings| telemetry::destination(self.host, settings, &setup::environment);
        if let Destination::Other(address) = destination(&present)
            && !self.replace_telemetry
        {
            return Ok(Some(format!(
                "Its telemetry goes to {address}, and was left so. Runs have tokens and cost only if \
                 that is this collector, or passes it on. To send it here instead, add --replace-telemetry."
            )));
        }
        for setting in wanted {
            if !setting.is_default || value_at(&present, setting.key).is_null() {
                edit.set(setting.key, &setting.value)?;
            }
        }
        let planned = edit.value()?;
        Ok(match destination(&planned) {
            Destination::Other(address) => Some(format!(
                "Unset the environment variable that sends its telemetry to {address}, which wins over the file."
            )),
            _ => None,
        })
    }

    fn plan_undo(&self, edits: &mut [Edit]) -> anyhow::Result<()> {
        for edit in edits {
            if self.host == Host::Opencode {
                edit.after.take_if(|text| text.starts_with(PLUGIN_MARK));
                continue;
            }
            edit.restore()?;
            edit.change(|document| {
                hooks::remove(document);
                Ok(())
            })?;
            edit.drop_if_bare();
        }
        Ok(())
    }

    fn steps_in_host(&self, is_hook_new: bool) -> anyhow::Result<Vec<String>> {
        let mut steps = Setup::read(self.host)?.obstacles();
        let trust = match self.host {
            // Trust is for the very command, so a changed one needs it again.
            Host::Codex if is_hook_new => Some(TRUST_IN_CODEX),
            Host::GeminiCli => Some(TRUST_IN_GEMINI),
            _ => None,
        };
        steps.extend(trust.map(String::from).filter(|step| !steps.contains(step)));
        Ok(steps)
    }

    /// Sends an empty export as the host will: with no token but that of its environment.
    async fn step_at_collector(&self) -> anyhow::Result<Option<String>> {
        let mut client = self.options.client.clone();
        client.token = None;
        let probe = client.request(Method::POST, "otlp/v1/logs")?.timeout(PROBE_TIMEOUT);
        let sent = probe.header(CONTENT_TYPE, "application/x-protobuf").send().await;
        let api = client.api();
        Ok(match sent.map(|response| response.status()) {
            Ok(StatusCode::OK) => None,
            Ok(StatusCode::UNAUTHORIZED) => Some(
                "The collector needs its ingest token, which is not written into settings. Start the \
                 agent with SPANWARDEN_TOKEN=TOKEN and OTEL_EXPORTER_OTLP_HEADERS=\"Authorization=Bearer \
                 TOKEN\" in its environment. Without the first, every call is denied."
                    .into(),
            ),
            Ok(status) => Some(format!(
                "{api} answered {status}. If that is not the collector's API port, run this again with --api."
            )),
            Err(_) => Some(format!("Start the collector with `spanwarden serve`: none answers at {api}.")),
        })
    }

    fn print(
        &self,
        changes: &BTreeMap<String, Vec<String>>,
        steps: &[String],
    ) -> anyhow::Result<()> {
        for (file, lines) in changes {
            say!("{}", paint(BOLD, plain(file)));
            for line in lines {
                say!("  {}", paint(if line.starts_with('+') { GREEN } else { RED }, plain(line)));
            }
        }
        let host = self.host.name();
        match (changes.is_empty(), self.dry_run, self.undo) {
            (true, _, true) => say!("Nothing to undo: {host} is not connected."),
            (true, _, false) => say!("Nothing to change: {host} is connected already."),
            (false, true, _) => say!("Nothing was written."),
            (false, false, true) => say!("Undone. It holds once {host} is started anew."),
            (false, false, false) => {
                say!("Written. `spanwarden connect {host} --undo` takes it back.")
            }
        }
        if !steps.is_empty() {
            say!("\n{}", paint(BOLD, "Still to do"));
        }
        for (number, step) in (1..).zip(steps) {
            say!("{number}. {}", plain(step));
        }
        Ok(())
    }
}
