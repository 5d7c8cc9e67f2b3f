//! Runs a user's command with a time-out, and leaves none of its processes behind.

use std::collections::VecDeque;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use anyhow::Context;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::process::Command;
use tokio::time::timeout;

const KEPT_OUTPUT_BYTES: usize = 16 << 10;
/// A process that left the group may hold the pipe open for ever.
const DRAIN: Duration = Duration::from_secs(2);

pub struct Ended {
    /// `None` if the time ran out.
    pub status: Option<ExitStatus>,
    /// The end of what it printed, on either stream.
    pub output: String,
}

impl Ended {
    pub fn succeeded(&self) -> bool {
        self.status.is_some_and(|status| status.success())
    }

    pub fn describe(&self, limit: Duration) -> String {
        match self.status {
            Some(status) => format!("ended with {status}"),
            None => format!("was stopped after {}", humantime::format_duration(limit)),
        }
    }
}

/// A line that the user wrote, as a program and its arguments.
pub fn shell(line: &str) -> Vec<String> {
    vec!["sh".into(), "-c".into(), line.into()]
}

pub fn command(words: &[String]) -> anyhow::Result<Command> {
    let (program, arguments) = words.split_first().context("the command is empty")?;
    let mut command = Command::new(program);
    // It may be the operator's token, and what runs here is an agent.
    command.args(arguments).stdin(Stdio::null()).env_remove("SPANWARDEN_TOKEN");
    Ok(command)
}

pub async fn run(mut command: Command, limit: Duration) -> anyhow::Result<Ended> {
    // This leads a new process group, and ends it once its input closes. So the group goes even
    // if we are killed, and its id cannot have passed to anyone else.
    let mut leader = Command::new("/bin/sh")
        .args(["-c", "read -r _; kill -s KILL -- -$$"])
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .context("cannot start /bin/sh")?;
    let group = leader.id().context("/bin/sh ended at once")?;
    let (reader, writer) = std::io::pipe()?;
    command.process_group(group.try_into()?).stdout(writer.try_clone()?).stderr(writer);
    let program = command.as_std().get_program().display().to_string();
    let mut child =
        command.kill_on_drop(true).spawn().with_context(|| format!("cannot start {program}"))?;
    drop(command);

    let mut reader = pipe::Receiver::from_owned_fd(reader.into())?;
    let mut kept = VecDeque::new();
    let mut read = async || {
        let mut chunk = vec![0; 8192];
        while let Ok(length @ 1..) = reader.read(&mut chunk).await {
            kept.extend(&chunk[..length]);
            kept.drain(..kept.len().saturating_sub(KEPT_OUTPUT_BYTES));
        }
    };
    let wait = async {
        tokio::select! {
            status = child.wait() => status,
            () = read() => child.wait().await,
        }
    };
    let status = timeout(limit, wait).await.ok().transpose()?;
    // Waiting closes its input.
    leader.wait().await?;
    let _ = timeout(DRAIN, read()).await;
    Ok(Ended { status, output: String::from_utf8_lossy(kept.make_contiguous()).into_owned() })
}
