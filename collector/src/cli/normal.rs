//! `spanwarden normal`.

use spanwarden_core::detect::normal::{Habit, HabitKind};
use spanwarden_server::api::normal::{NormalList, NormalReset};

use super::client::Client;
use super::terminal::{self as term, BOLD, line, paint, say};

#[derive(clap::Args)]
pub struct Normal {
    /// Every agent unless given
    agent: Option<String>,
    /// Forget it, and learn it again from the runs to come
    #[arg(long, requires = "agent")]
    reset: bool,
    #[command(flatten)]
    client: Client,
}

impl Normal {
    pub async fn run(self) -> anyhow::Result<()> {
        let agent = self.agent.unwrap_or_default();
        if self.reset {
            let done: NormalReset =
                self.client.post("normals/reset", &NormalReset { agent }).await?;
            if self.client.json {
                return term::print_json(&done);
            }
            say!("The normal of {} is learned anew from now on.", line(&done.agent, 60));
            return Ok(());
        }
        let mut list = NormalList { normals: Vec::new(), next_cursor: Some(String::new()) };
        while let Some(cursor) = list.next_cursor {
            let query = [("agent", &agent), ("cursor", &cursor)];
            let page: NormalList = self.client.get("normals", &query).await?;
            list.normals.extend(page.normals);
            list.next_cursor = page.next_cursor;
        }
        if self.client.json {
            return term::print_json(&list);
        }
        if list.normals.is_empty() {
            say!("No finished runs to learn from.");
        }
        for normal in &list.normals {
            let state = match normal.runs_lacking {
                0 => String::new(),
                runs => format!(", still learning for {}", term::counted(runs, "more run")),
            };
            say!("{}{state}", paint(BOLD, line(&normal.agent, 60)));
            let rows: Vec<_> = normal.habits.iter().map(row).collect();
            term::print_table(&["KIND", "FIRST SEEN", "LAST SEEN", "WHAT"], &rows)?;
            say!("");
        }
        Ok(())
    }
}

fn row(habit: &Habit) -> Vec<String> {
    let kind = match habit.kind {
        HabitKind::Tool => "tool",
        HabitKind::Host => "host",
        HabitKind::Recipient => "recipient",
        HabitKind::Text => "text",
    };
    let [first, last] = [habit.first_seen, habit.last_seen].map(term::ago);
    vec![kind.into(), first, last, line(&habit.value, 100)]
}
