/// Why set-up or a call failed. A denial is not an error: see [`Answer`](crate::Answer).
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting is wrong.
    #[error("{0}")]
    Setup(String),
    /// The collector refused the request, for a wrong token say. The tool did not run.
    #[error("{0}")]
    Gate(String),
    /// The run must end. Each later step, model call and tool call in it gives this again.
    #[error("{0}")]
    Stopped(String),
    /// The tool outlasted its time-out, or the recording says that it did.
    #[error("{0}")]
    Timeout(String),
    /// The tool's own error or, in a replay, the recorded one.
    #[error(transparent)]
    Tool(Box<dyn std::error::Error + Send + Sync>),
    /// The arguments, or an operator's changes to them, do not convert to or from JSON.
    #[error("the arguments do not fit the tool: {0}")]
    Arguments(#[source] serde_json::Error),
    /// A replay gave no result for the call. The real tool did not run.
    #[error("{0}")]
    Replay(String),
    /// The agent made a call that the recording does not have.
    #[error("{0}")]
    Diverged(String),
}

impl Error {
    /// The span's `error.type`, named as in the other SDKs.
    pub(crate) fn kind(&self) -> &'static str {
        match self {
            Self::Timeout(_) => "ToolTimeout",
            Self::Gate(_) => "GateError",
            Self::Replay(_) => "ReplayError",
            Self::Diverged(_) => "ReplayDiverged",
            _ => "_OTHER",
        }
    }
}
