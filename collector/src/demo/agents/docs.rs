//! Answers questions from a manual. Its new version succeeds as often, but searches three times
//! as much and writes dates another way.

use serde_json::{Value, json};

use super::Agent;
use crate::demo::script::{Call, Scene, Script};

pub const AGENT: Agent = Agent {
    name: "docs-assistant",
    version: "2.3.0",
    prompt_version: "docs-11",
    provider: "openai",
    model: "gpt-5-mini",
    instructions: "Answer from the product manual, and cite the page that you used.",
    tools: &[
        (
            "search_docs",
            "Finds pages of the manual.",
            &[("query", "string"), ("updated_after", "string")],
        ),
        ("read_page", "Gives one page in full.", &[("page", "string")]),
    ],
};
/// Eight hours before the first start.
const FIRST_NEW_RUN: u64 = 96;

/// A question, its page, and the answer.
const TOPICS: [(&str, &str, &str); 6] = [
    ("How long are exports kept?", "exports", "Exports are kept for 30 days."),
    ("Can I change my plan in mid-month?", "plans", "Yes, and the difference is prorated."),
    ("What is the API's rate limit?", "rate-limits", "Each project gets 600 requests a minute."),
    ("Are failed webhooks sent again?", "webhooks", "Yes, up to eight times over one day."),
    ("Which regions can hold our data?", "regions", "Frankfurt, Virginia and Singapore."),
    ("How do I invite a guest?", "guests", "Open Members, choose Invite, and pick Guest."),
];
const ANGLES: [(&str, &str); 4] = [
    ("overview", "The manual should cover this."),
    ("limits", "There may be limits that the overview leaves out."),
    ("changelog", "I should check whether this changed lately."),
    ("examples", "An example would confirm my reading."),
];

fn loses_its_page(number: u64) -> bool {
    number % 24 == 10
}

fn cited(answer: &str, page: &str) -> String {
    format!("{answer} See {page}/overview.")
}

/// What the index gives: the right page, and two that the tool then drops for their scores.
fn passages(number: u64, angle: &str) -> Value {
    let passage = |(rank, score): (usize, u64)| {
        let (_, page, text) = TOPICS[(number as usize + rank) % TOPICS.len()];
        let score = (score + number % 7) as f64 / 100.0;
        json!({"id": format!("{page}/{angle}"), "score": score, "content": text})
    };
    [87, 41, 26].into_iter().enumerate().map(passage).collect()
}

pub fn play(scene: Scene<'_>, number: u64) {
    let is_new = number >= FIRST_NEW_RUN;
    let agent = if is_new { Agent { version: "2.4.0", ..AGENT } } else { AGENT };
    let (question, page, answer) = TOPICS[number as usize % TOPICS.len()];
    let mut run = Script::begin(scene, agent, number / 2, question);
    run.tag(page);
    if number % 2 == 1 {
        let (question, page, answer) = TOPICS[(number - 1) as usize % TOPICS.len()];
        run.recall(question, (!loses_its_page(number - 1)).then(|| cited(answer, page)));
    }
    if number % 16 == 5 {
        let message = format!(
            "429 Rate limit reached for {}: try again in {} ms",
            agent.model,
            run.dice.u32(400..1_900)
        );
        run.provider_error(("RateLimitError", message));
    }
    let searches =
        if is_new { 3 + usize::from(number % 5 < 2) } else { 1 + usize::from(number % 10 == 3) };
    let (month, day) = (run.dice.u8(1..=12), run.dice.u8(1..=28));
    let since = if is_new {
        format!("{month:02}/{day:02}/2025")
    } else {
        format!("2025-{month:02}-{day:02}")
    };
    for (angle, reasoning) in &ANGLES[..searches] {
        let arguments = json!({"query": format!("{page} {angle}"), "updated_after": since});
        let hits = json!({"hits": [{"page": format!("{page}/{angle}"), "excerpt": answer}]});
        let found = passages(number, angle);
        run.step(reasoning, Call::new("search_docs", arguments, hits).retrieving(found));
    }
    let arguments = json!({"page": format!("{page}/overview")});
    let reasoning = "The first hit fits. I will read it in full.";
    if loses_its_page(number) {
        let message = format!("page store shard {} is unavailable (503)", run.dice.u8(1..9));
        let failure = ("ServiceUnavailable", message);
        run.step(reasoning, Call::failing("read_page", arguments, failure.clone()));
        return run.fail(failure);
    }
    run.step(reasoning, Call::new("read_page", arguments, format!("# {page}\n\n{answer}")));
    let score = f64::from(run.dice.u8(78..=100)) / 100.0;
    let evaluation = number.is_multiple_of(3).then_some(("groundedness", score));
    run.succeed(&cited(answer, page), evaluation);
}
