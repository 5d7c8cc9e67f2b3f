mod behaviours;
mod errors;
mod rules;

use super::error::{Bucket, errors_of};
use crate::model::{Run, Step, ToolKind};

fn failed(tool: &str, result: &str) -> Step {
    Step {
        name: tool.into(),
        error: true,
        result: Some(result.into()),
        tool_kind: Some(if tool == "bash" { ToolKind::Shell } else { ToolKind::Write }),
        ..Step::default()
    }
}

fn bucket_of(step: Step) -> Bucket {
    errors_of(&Run { steps: vec![step], ..Run::default() }).remove(0).bucket
}

fn bucket(tool: &str, result: &str) -> Bucket {
    bucket_of(failed(tool, result))
}
