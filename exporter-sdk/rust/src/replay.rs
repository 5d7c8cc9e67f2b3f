//! Serves a tool's result from `spanwarden replay`, in place of the tool.

use std::time::Duration;

use reqwest::StatusCode;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::Error;
use crate::api::{self, Failure};

#[derive(Deserialize)]
struct Answer {
    result: Value,
    error: Option<String>,
    #[serde(default)]
    timeout: bool,
    json: Option<bool>,
}

pub(crate) async fn recorded<T: DeserializeOwned>(
    http: &reqwest::Client,
    url: &str,
    tool: &str,
    arguments: &Value,
) -> Result<T, Error> {
    let failed = |cause: String| {
        Error::Replay(format!("the replay at {url} gave no result for {tool}: {cause}"))
    };
    let request = http
        .post(format!("{}/tool", url.trim_end_matches('/')))
        .timeout(Duration::from_secs(60))
        .json(&json!({"tool": tool, "arguments": arguments}));
    let answer: Answer = api::send(request).await.map_err(|failure| match failure {
        Failure::Refused(StatusCode::CONFLICT, reason) => Error::Diverged(reason),
        other => failed(other.to_string()),
    })?;
    if answer.timeout {
        return Err(Error::Timeout(answer.error.unwrap_or_else(|| format!("{tool} timed out"))));
    }
    if let Some(error) = answer.error {
        return Err(Error::Tool(error.into()));
    }

    // The tool's type has the last word. The flag decides only where both readings fit it.
    let text = answer.result.as_str().unwrap_or("null");
    let as_json = || serde_json::from_str(text);
    let as_text = || T::deserialize(&answer.result);
    let result = if answer.json.unwrap_or(text.starts_with(['{', '['])) {
        as_json().or_else(|_| as_text())
    } else {
        as_text().or_else(|_| as_json())
    };
    result.map_err(|error| failed(error.to_string()))
}
