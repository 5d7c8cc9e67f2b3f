//! The same error under slightly different arguments.

use foldhash::HashSet;

use super::moves::{Move, answer};
use super::{Loop, SAME_ERROR};
use crate::detect::facts::Facts;
use crate::detect::fingerprint::template;
use crate::model::{Deed, Run, Severity, Step, head};

const TRIES: usize = 3;
const MANY_TRIES: usize = 5;
const COMPARED_BYTES: usize = 2000;

pub(super) fn detect(run: &Run, facts: &Facts, moves: &[Move], loops: &mut Vec<Loop>) {
    let error = |made: &Move| {
        let failure = facts.steps[made.step].failure.as_ref();
        failure.map(|failure| failure.text.as_str()).filter(|text| !text.is_empty() && !made.poll)
    };
    let fails_again = |previous: &Move, next: &Move| {
        error(previous).is_some()
            && error(next).is_some()
            && !next.prompted
            && run.steps[previous.step].name == run.steps[next.step].name
    };
    // Tests that are run in a new way to see more of a failure all end in the same line.
    let output = |made: &Move| answer(&run.steps[made.step]).map(template);
    let is_alike = |previous: &Move, next: &Move| {
        (error(previous) == error(next)
            || error(previous).map(template) == error(next).map(template))
            && are_close(&run.steps[previous.step], &run.steps[next.step])
            && (!facts.steps[next.step].does(Deed::Checks) || output(previous) == output(next))
    };
    let failing = moves.chunk_by(fails_again).filter(|row| row.len() >= TRIES);
    for row in failing.flat_map(|row| row.chunk_by(is_alike)) {
        let tries = facts.tries(row.iter().map(|made| made.step));
        let varied = row.iter().any(|made| made.original != row[0].original);
        if tries < TRIES || !varied {
            continue;
        }
        let name = &run.steps[row[0].step].name;
        loops.push(Loop {
            rule: &SAME_ERROR,
            severity: if tries < MANY_TRIES { Severity::Warning } else { Severity::High },
            steps: row.iter().map(|made| made.step).collect(),
            useful: 1,
            evidence: error(&row[0]).unwrap_or_default().to_owned(),
            what: format!(
                "`{name}` gave the same error {} times under similar arguments",
                row.len()
            ),
        });
    }
}

/// Whether the arguments have at least half of their three-letter pieces in common.
fn are_close(a: &Step, b: &Step) -> bool {
    let (Some(a), Some(b)) = (&a.arguments, &b.arguments) else { return false };
    if a == b {
        return true;
    }
    let (a, b) = (pieces(&a.to_string()), pieces(&b.to_string()));
    4 * a.intersection(&b).count() >= a.len() + b.len()
}

fn pieces(text: &str) -> HashSet<u32> {
    let piece = |it: &[u8]| u32::from_le_bytes([it[0], it[1], it[2], 0]);
    head(text, COMPARED_BYTES).as_bytes().windows(3).map(piece).collect()
}
