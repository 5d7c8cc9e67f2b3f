//! The `errors` of a run's row.

use std::borrow::Cow;

use serde::Deserialize;
use spanwarden_core::learn::error::{self, RunError};
use spanwarden_core::model::Run;

use super::native::columns;
use super::run::micros;

columns! {
    #[derive(Clone, Deserialize)]
    pub(super) struct ErrorEntry {
        bucket: u64,
        pub step_id: u64,
        offset: u64,
        kind: Cow<'static, str>,
        silent: bool,
        runs_code: bool,
        tool: String,
        provider: String,
        error_type: String,
        status: u16,
        template: String,
        message: String,
    }
}

impl ErrorEntry {
    pub fn all_of(run: &Run) -> Vec<Self> {
        let entry = |RunError { step, silent, message, bucket }: RunError<'_>| {
            let time = step.map_or(run.summary.end_time, |step| step.start_time);
            Self {
                bucket: bucket.id(),
                step_id: step.map_or(0, |step| step.id.0),
                offset: micros(time.since(run.summary.start_time)),
                kind: step.map_or("run", |step| step.kind.as_str()).into(),
                silent,
                runs_code: bucket.runs_code,
                tool: bucket.tool,
                provider: bucket.provider,
                error_type: bucket.error_type,
                status: bucket.status,
                template: bucket.template,
                message,
            }
        };
        error::errors_of(run).into_iter().map(entry).collect()
    }
}
