//! `spanwarden judges`.

use anyhow::bail;
use spanwarden_server::api::judges::{JudgeList, TrialRequest};
use spanwarden_services::learn::inspection::judges::trial::JudgeTrial;

use super::client::Client;
use super::terminal::{self as term, BOLD, line, paint, say};

#[derive(clap::Args)]
pub struct Judges {
    /// Ask this judge about a few runs and store nothing, which needs the operator token
    #[arg(long, value_name = "NAME")]
    dry_run: Option<String>,
    #[command(flatten)]
    request: TrialRequest,
    #[command(flatten)]
    client: Client,
}

impl Judges {
    pub async fn run(self) -> anyhow::Result<()> {
        let client = &self.client;
        if let Some(name) = &self.dry_run {
            let trial = client.post(&format!("judges/{name}/dry-run"), &self.request).await?;
            return if client.json { term::print_json(&trial) } else { print_trial(&trial) };
        }
        let list: JudgeList = client.get("judges", &()).await?;
        if client.json {
            return term::print_json(&list);
        }
        for judge in &list.judges {
            let state = match judge.enabled {
                true => format!("on for {}% of runs", 100.0 * judge.sample),
                false => "off".into(),
            };
            let (spent, most) = (judge.tokens_spent, judge.daily_tokens);
            say!("{}: {state}, {spent} of {most} tokens in 24 hours", paint(BOLD, &judge.name));
            term::print_wrapped("  ", &line(&judge.question, 1000))?;
        }
        Ok(())
    }
}

fn print_trial(trial: &JudgeTrial) -> anyhow::Result<()> {
    if !trial.answers.is_empty() {
        print_answers(trial)?;
    }
    if let Some(why) = &trial.rejection {
        say!("{} of {} replies were rejected: {}.", trial.rejected, trial.calls, line(why, 200));
    }
    say!("This dry run took {} tokens, and stored no answer.", trial.tokens);
    match &trial.stopped {
        Some(why) => bail!("it ended early: {}", line(why, 400)),
        None if trial.calls == 0 => {
            bail!("no finished run of the last seven days has a task to judge")
        }
        None if trial.answers.is_empty() => bail!("the model gave no valid answer"),
        None => Ok(()),
    }
}

fn print_answers(trial: &JudgeTrial) -> anyhow::Result<()> {
    let word =
        |failed: Option<bool>| failed.map_or("-", |it| if it { "fail" } else { "pass" }).into();
    let rows = trial.answers.iter().map(|it| {
        let run = it.trace_id.to_string()[..10].to_owned();
        vec![run, word(it.failed), word(it.people_failed), line(&it.reason, 200)]
    });
    term::print_table(
        &["RUN", "JUDGE", "PEOPLE", "REASON (MODEL-LABELLED)"],
        &rows.collect::<Vec<_>>(),
    )?;
    let it = &trial.agreement;
    let agreed = it.both_passed + it.both_failed;
    match agreed + it.only_judge_failed + it.only_people_failed {
        0 => say!("\nNobody has scored these runs, so there is no agreement to show."),
        both => say!(
            "\nIt agrees with people on {agreed} of {both} runs. It alone fails {}, and misses {}.",
            it.only_judge_failed,
            it.only_people_failed
        ),
    }
    say!(
        "Turned on, it would judge about {:.1} runs a day: {} tokens of its {}, at a cost of {}.",
        trial.runs_a_day,
        term::count(trial.tokens_a_day),
        term::count(trial.daily_tokens),
        term::cost(trial.cost_usd_a_day)
    );
    Ok(())
}
