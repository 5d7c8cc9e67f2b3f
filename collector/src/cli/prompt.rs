//! `spanwarden prompt`.

use anyhow::Context;
use spanwarden_core::dialect::prompt::{ChatMessage, ChatPart};
use spanwarden_core::model::StepKind;
use spanwarden_server::api::steps::StepPrompt;

use super::client::Client;
use super::terminal::{self as term, BOLD, DIM, line, paint, plain, say};

#[derive(clap::Args)]
pub struct Prompt {
    /// The run's id, or enough of its start
    run: String,
    /// Which of its model calls, from 1 [default: the last]
    call: Option<usize>,
    /// Leave out what the call before was given too
    #[arg(long)]
    new: bool,
    #[command(flatten)]
    client: Client,
}

impl Prompt {
    pub async fn run(self) -> anyhow::Result<()> {
        let run = self.client.run(&self.run).await?;
        let calls: Vec<_> = run.steps.iter().filter(|step| step.kind == StepKind::Llm).collect();
        let step = self.call.unwrap_or(calls.len()).checked_sub(1).and_then(|at| calls.get(at));
        let step = step
            .with_context(|| format!("the run has {}", term::counted(calls.len(), "model call")))?;
        let path = format!("runs/{}/steps/{}/prompt", run.summary.trace_id, step.id);
        let view: StepPrompt = self.client.get(&path, &()).await?;
        if self.client.json {
            return term::print_json(&view);
        }
        let prompt = view.prompt;
        let settings = prompt.settings.iter().map(|(name, value)| format!("{name}={value}"));
        say!("{}", paint(DIM, line(&settings.collect::<Vec<_>>().join(" "), 1000)));
        if !prompt.tools.is_empty() {
            let names: Vec<&str> = prompt.tools.iter().map(|tool| tool.name.as_str()).collect();
            say!("{}", paint(DIM, line(&format!("tools: {}", names.join(", ")), 1000)));
        }
        if prompt.messages.is_empty() {
            say!("The agent did not export this call's messages, or they have expired.");
        }
        for message in prompt.messages.iter().filter(|message| message.new || !self.new) {
            let is_marked = message.new && view.previous_step.is_some();
            print(message, if is_marked { " (new)" } else { "" })?;
        }
        prompt.reply.iter().try_for_each(|message| print(message, " (the reply)"))
    }
}

fn print(message: &ChatMessage, note: &str) -> anyhow::Result<()> {
    say!("\n{}", paint(BOLD, format!("{}{note}", line(&message.role, 20))));
    for part in &message.parts {
        let text = match part {
            ChatPart::Text { text } | ChatPart::Result { text, .. } => text.clone(),
            ChatPart::Reasoning { text } => format!("[thinking] {text}"),
            ChatPart::Call { name, arguments } => {
                format!("{name}({})", serde_json::json!(arguments))
            }
            ChatPart::Media { bytes, .. } => format!("[a file of {bytes} bytes]"),
            ChatPart::Image { .. } => "[an image]".into(),
            ChatPart::Link { url } => format!("[an image at {url}]"),
        };
        say!("{}", plain(&text));
    }
    Ok(())
}
