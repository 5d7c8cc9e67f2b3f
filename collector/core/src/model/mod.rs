//! Runs, steps and findings. These types are also the JSON of the API.

mod evaluation;
mod finding;
mod id;
mod reading;
mod run;
mod step;

pub use evaluation::{Evaluation, Labeller};
pub use finding::{Finding, FindingKind, RiskLevel, Severity, StepRef};
pub use id::{SpanId, Time, TraceId};
pub use reading::{Deed, Deeds, Reading};
pub use run::{
    HealthPart, Notice, Outcome, RUN_LABELS, Run, RunSummary, Source, ToolDefinition, Touched,
    Waste,
};
pub use step::{Phase, Quality, Step, StepKind, ToolKind, ToolRequest, Usage};

/// Text shared between the content of a trace and the steps that quote it.
pub type Text = std::sync::Arc<str>;

/// The start of `text`, at most `bytes` long.
pub fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// Declares an enum whose lower-case names are the same in JSON, YAML and ClickHouse.
macro_rules! named_enum {
    ($(#[$meta:meta])* $name:ident { $($(#[$note:meta])* $variant:ident = $text:literal),+ $(,)? }) => {
        $(#[$meta])*
        #[derive(
            Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash,
            serde::Serialize, serde::Deserialize, utoipa::ToSchema,
        )]
        #[serde(rename_all = "snake_case")]
        pub enum $name { $($(#[$note])* $variant),+ }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $text),+ }
            }

            pub fn parse(text: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|value| value.as_str() == text)
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }
    };
}
pub(crate) use named_enum;
