//! What a program, a person or a model made of a run.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{SpanId, Time, named_enum};
use crate::detect::pattern::pattern;

pattern! {
    BAD_LABEL = r"(?i)^(fail(ed|ure)?|incorrect|wrong|bad|poor|error|unresolved|rejected|irrelevant|not.relevant
    | hallucinated|toxic|unsafe|(thumbs?.?)?down(vote)?|disliked?|negative|un(helpful|happy|satisfied)|dissatisfied
    | not.helpful|\xF0\x9F\x91\x8E)$"
}
pattern! { GOOD_LABEL = r"(?i)^(pass(ed)?|ok|correct|good|success|resolved|accepted|relevant|safe|(thumbs?.?)?up(vote)?|liked?|positive|helpful)$" }
pattern! { LOWER_IS_BETTER = r"(?i)toxic|hallucinat|bias|harm|error|risk|latency|cost|distance|violat|leak|refus" }
pattern! { NOT_THAT = r"(?i)harmless|pharm|un(bias|harm)|non.?toxic|(^|[^a-z])(no|not|non|without|free)([^a-z]|$)" }

named_enum! {
    #[derive(Default)]
    Labeller {
        /// Whatever sent it as telemetry or through the API.
        #[default]
        Program = "program",
        Person = "person",
        Model = "model",
    }
}

/// A real outcome or score, from `gen_ai.evaluation.result`, Langfuse's SDKs, the API or a judge.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Evaluation {
    pub name: String,
    pub score: Option<f64>,
    pub label: Option<String>,
    pub explanation: Option<String>,
    pub time: Time,
    /// Whether its label or score counts against the run.
    pub failed: bool,
    pub labelled_by: Labeller,
    /// The person's or the model's name.
    pub by: Option<String>,
    /// The step that it is about, if not the whole run.
    pub step_id: Option<SpanId>,
}

impl Evaluation {
    /// A label that is neither good nor bad leaves it to the score.
    pub fn has_failed(&self) -> bool {
        let name = self.name.as_bytes();
        let inverted = LOWER_IS_BETTER.is_match(name) && !NOT_THAT.is_match(name);
        match self.label.as_deref().unwrap_or_default().trim() {
            label if ["false", "no"].iter().any(|no| label.eq_ignore_ascii_case(no)) => !inverted,
            label if ["true", "yes"].iter().any(|yes| label.eq_ignore_ascii_case(yes)) => inverted,
            label if BAD_LABEL.is_match(label.as_bytes()) => true,
            label if GOOD_LABEL.is_match(label.as_bytes()) => false,
            _ => !inverted && self.score.is_some_and(|score| score < 0.5),
        }
    }

    /// With `failed` filled in.
    pub fn weighed(self) -> Self {
        Self { failed: self.has_failed(), ..self }
    }

    /// One of each name, by name. A later one replaces those of the same step. Of different
    /// steps' the latest that failed counts, or else the latest.
    pub fn latest(all: &[Self]) -> Vec<&Self> {
        let mut latest: Vec<&Self> = all.iter().rev().collect();
        latest.sort_by_key(|it| (&it.name, it.step_id, Reverse(it.time)));
        latest.dedup_by(|a, b| (&a.name, a.step_id) == (&b.name, b.step_id));
        latest.sort_by_key(|it| (&it.name, !it.has_failed(), Reverse(it.time)));
        latest.dedup_by(|a, b| a.name == b.name);
        latest
    }
}

#[cfg(test)]
mod tests {
    use super::Evaluation;
    use crate::model::{SpanId, Time};

    #[test]
    fn a_score_on_one_step_does_not_replace_that_on_another() {
        let given = |time, step, label: &str| Evaluation {
            name: "grounded".into(),
            time: Time(time),
            step_id: Some(SpanId(step)),
            label: Some(label.into()),
            ..Evaluation::default()
        };
        let all = [given(1, 1, "fail"), given(2, 2, "pass"), given(3, 1, "pass")];
        let counted = |all| Vec::from_iter(Evaluation::latest(all).iter().map(|it| it.time.0));
        assert_eq!((counted(&all[..2]), counted(&all)), (vec![1], vec![3]));
    }

    #[test]
    fn a_label_decides_where_it_is_known_and_else_the_score() {
        let failed = |name: &str, score, label: &str| {
            let label = Some(label.to_owned());
            Evaluation { name: name.into(), score, label, ..Evaluation::default() }.has_failed()
        };
        for label in ["down", "Dislike", "negative", "thumbs_down", "👎", "meh"] {
            assert!(failed("feedback", Some(0.0), label), "{label}");
        }
        assert!(failed("feedback", None, "down") && !failed("feedback", None, "meh"));
        assert!(!failed("feedback", Some(0.0), "pass") && !failed("toxicity", Some(0.0), "low"));
        for (name, is_a_fault) in [
            ("hallucination", true),
            ("is_toxic", true),
            ("solved", false),
            ("harmlessness", false),
            ("unbiased", false),
            ("no_hallucination", false),
            ("error-free", false),
        ] {
            assert_eq!(failed(name, None, "Yes"), is_a_fault, "{name}");
            assert_eq!(failed(name, None, "false"), !is_a_fault, "{name}");
        }
    }
}
