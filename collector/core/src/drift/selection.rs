//! Which of an agent's runs make one side of a comparison.

use std::ops::Range;
use std::time::Duration;

use crate::model::{Time, named_enum};

named_enum! {
    /// What tells the two sides apart.
    #[derive(Default)]
    By {
        #[default]
        Version = "version",
        PromptVersion = "prompt_version",
        Model = "model",
        Time = "time",
    }
}

impl By {
    pub const LABELS: [Self; 3] = [Self::Version, Self::PromptVersion, Self::Model];

    pub fn noun(self) -> &'static str {
        if self == Self::PromptVersion { "prompt version" } else { self.as_str() }
    }
}

/// Which runs to keep when there are too many.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pick {
    Earliest,
    Latest,
    /// From all over the period.
    Spread,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Selection {
    /// The value that each of [`By::LABELS`] must have, if any.
    pub labels: [Option<String>; 3],
    /// Of the runs' starts.
    pub period: Range<Time>,
    /// Only this much of each day, counted from the start of the period.
    pub daily: Option<Duration>,
    pub pick: Pick,
    pub limit: usize,
}
