//! A model that repeats itself and calls no tool.

use foldhash::{HashMap, HashSet};
use memchr::memmem;

use super::{Loop, MONOLOGUE};
use crate::detect::facts::is_call;
use crate::model::{Run, Step, StepKind, Time, head};

const TIMES: usize = 3;
/// Within one reply, a passage must come this often and fill this much of its end.
const CHANT_TIMES: usize = 10;
const CHANT_BYTES: usize = 500;
const PROBE_BYTES: usize = 32;

pub(super) fn detect(run: &Run, lane: &[usize], loops: &mut Vec<Loop>) {
    let mut said = HashSet::default();
    let mut speeches: Vec<usize> = Vec::new();
    let mut busy_until = Time(0);
    for &index in lane {
        let step = &run.steps[index];
        let prompted =
            step.user_messages.iter().filter(|message| said.insert(*message)).count() > 0;
        if is_call(step) || step.requested_calls > 0 || prompted {
            close(run, &speeches, loops);
            speeches.clear();
        }
        // Replies sampled side by side are not answers to each other.
        if step.kind == StepKind::Llm && step.requested_calls == 0 && step.start_time >= busy_until
        {
            speeches.push(index);
            busy_until = step.end_time;
        }
    }
    close(run, &speeches, loops);
}

fn reply(step: &Step) -> &str {
    step.result.as_deref().unwrap_or_default().trim()
}

fn close(run: &Run, speeches: &[usize], loops: &mut Vec<Loop>) {
    let mut add = |steps: Vec<usize>, useful, what| {
        let evidence = head(reply(&run.steps[steps[0]]), 200).to_owned();
        loops.push(Loop {
            rule: &MONOLOGUE,
            severity: MONOLOGUE.severity,
            steps,
            useful,
            evidence,
            what,
        });
    };
    if let Some(steps) = echoes(run, speeches) {
        let what =
            format!("The model gave the same reply {} times and called no tool", steps.len());
        add(steps, 1, what);
    } else if let Some(&index) = speeches.iter().find(|&&index| chants(reply(&run.steps[index]))) {
        add(vec![index], 0, "The model repeated one passage to the end of its reply".to_owned());
    }
}

/// Every occurrence of the first reply to come three times.
fn echoes(run: &Run, speeches: &[usize]) -> Option<Vec<usize>> {
    if speeches.len() < TIMES {
        return None;
    }
    let mut times: HashMap<&str, usize> = HashMap::default();
    // A classifier rightly gives one label or one JSON verdict to many inputs.
    let is_prose = |text: &&str| text.contains(' ') && !text.starts_with(['{', '[']);
    let mut replies = speeches.iter().map(|&index| reply(&run.steps[index])).filter(is_prose);
    let echo = replies
        .find(|text| *times.entry(text).and_modify(|count| *count += 1).or_insert(1) == TIMES)?;
    Some(speeches.iter().copied().filter(|&index| reply(&run.steps[index]) == echo).collect())
}

fn chants(reply: &str) -> bool {
    let text = reply.as_bytes();
    if text.len() < CHANT_BYTES {
        return false;
    }
    let probe_at = text.len() - PROBE_BYTES;
    let Some(earlier) = memmem::rfind(&text[..text.len() - 1], &text[probe_at..]) else {
        return false;
    };
    let period = probe_at - earlier;
    let Some(start) = text.len().checked_sub(CHANT_BYTES.max(period * CHANT_TIMES)) else {
        return false;
    };
    // Rules, padding and rows of zeros repeat too.
    text[start..text.len() - period] == text[start + period..]
        && String::from_utf8_lossy(&text[earlier..]).chars().any(char::is_alphabetic)
}
