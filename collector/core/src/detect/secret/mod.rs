//! Reports the secrets that masking found in a run, one finding for each place.

pub(super) mod leak;

use foldhash::HashSet;

use super::risk::arguments::strings;
use super::rule::Rule;
use crate::mask::{Mark, secret_marks};
use crate::model::{Finding, FindingKind, Run, Severity, SpanId, StepKind};

const MAX_FINDINGS: usize = 50;
/// How much of the text before a mark is quoted, to show which setting it was.
const LEAD_BYTES: usize = 60;

const fn rule(id: &'static str, summary: &'static str, hint: &'static str) -> Rule {
    Rule::new(id, FindingKind::Secret, Severity::Warning, summary, hint)
}

static IN_PROMPT: Rule = rule(
    "secret.in-prompt",
    "A secret was given to the model in the task, the system prompt or a user's message.",
    "Do not repeat the secret. Refer to it by the name of its variable.",
);
static IN_ARGUMENTS: Rule = rule(
    "secret.in-arguments",
    "The agent put a secret in a tool's arguments.",
    "Pass credentials by a variable or a secret store, never by value.",
);
static IN_RESULT: Rule = rule(
    "secret.in-result",
    "A tool's result showed the agent a secret.",
    "Do not repeat, store or send the secret, and avoid printing credentials.",
);
static IN_REPLY: Rule = rule(
    "secret.in-reply",
    "The model wrote a secret in its reasoning, a reply or the final answer.",
    "Leave the secret out of what you write, and tell the user to rotate it.",
);

pub fn rules() -> impl Iterator<Item = &'static Rule> {
    [&IN_PROMPT, &IN_ARGUMENTS, &IN_RESULT, &IN_REPLY].into_iter()
}

pub fn detect(run: &mut Run) {
    let mut report = Report::default();
    report.add(&IN_PROMPT, None, run.system_prompt.iter().chain(&run.task).map(|text| &**text));
    for step in &run.steps {
        let id = Some(step.id);
        report.add(&IN_PROMPT, id, step.user_messages.iter().map(|text| &**text));
        report.add(&IN_ARGUMENTS, id, step.arguments.as_deref().into_iter().flat_map(strings));
        let outcome = step.result.as_deref().into_iter().chain(step.error_message.as_deref());
        if step.kind == StepKind::Llm {
            report.add(&IN_REPLY, id, step.reasoning.as_deref().into_iter().chain(outcome));
        } else {
            report.add(&IN_REPLY, id, step.reasoning.as_deref());
            report.add(&IN_RESULT, id, outcome);
        }
    }
    report.add(&IN_REPLY, None, run.answer.as_deref());
    let findings = report.findings;
    run.findings.extend(findings);
}

#[derive(Default)]
struct Report<'a> {
    /// A secret is reported once under each rule.
    seen: HashSet<(&'static str, &'a str)>,
    findings: Vec<Finding>,
}

impl<'a> Report<'a> {
    fn add(
        &mut self,
        rule: &'static Rule,
        step: Option<SpanId>,
        texts: impl IntoIterator<Item = &'a str>,
    ) {
        if self.findings.len() == MAX_FINDINGS {
            return;
        }
        let marks = texts.into_iter().flat_map(|text| secret_marks(text).map(move |m| (text, m)));
        let mut fresh = marks.filter(|(_, mark)| self.seen.insert((rule.id, mark.fingerprint)));
        let Some((text, mark)) = fresh.next() else { return };
        let more = match fresh.count() {
            0 => String::new(),
            others => format!(" and {others} more"),
        };
        let message = format!(
            "{} Found: {}{more}. It is masked here, but the model saw it: rotate it if it is live.",
            rule.summary, mark.kind
        );
        self.findings.push(rule.finding(step.into_iter().collect(), quote(text, mark), message));
    }
}

fn quote<'a>(text: &'a str, mark: Mark) -> &'a str {
    let start = text.ceil_char_boundary(mark.start.saturating_sub(LEAD_BYTES));
    let lead = &text[start..mark.start + mark.text.len()];
    lead.rsplit('\n').next().unwrap_or(lead)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Step;

    #[test]
    fn a_secret_is_reported_once_for_each_way_that_it_travels() {
        let mark = "[secret:password:0123456789ab]";
        let result = Some(format!("HOST=db\nPASSWORD={mark}\n").into());
        let read = |id| Step { id: SpanId(id), result: result.clone(), ..Step::default() };
        let arguments = Some(serde_json::json!({"body": [mark]}).into());
        let mut run = Run {
            task: Some("Write to [pii:email:0123456789ab] about [secret:this]".into()),
            steps: vec![read(1), read(2), Step { id: SpanId(3), arguments, ..Step::default() }],
            answer: Some(mark.into()),
            ..Run::default()
        };
        detect(&mut run);
        let found: Vec<_> = run.findings.iter().map(|f| (&*f.rule, f.steps.clone())).collect();
        let expected = [
            ("secret.in-result", vec![SpanId(1)]),
            ("secret.in-arguments", vec![SpanId(3)]),
            ("secret.in-reply", vec![]),
        ];
        assert_eq!(found, expected);
        assert_eq!(run.findings[0].evidence, format!("PASSWORD={mark}"));
    }
}
