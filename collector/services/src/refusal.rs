//! Why a service did not do what it was asked. Each way in words this in its own protocol.

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Unknown(String),
    /// Somebody else was first, or there is no room.
    #[error("{0}")]
    Conflict(String),
    /// Somebody else may do it.
    #[error("{0}")]
    Forbidden(String),
    #[error(transparent)]
    Failed(#[from] anyhow::Error),
}

impl From<clickhouse::error::Error> for Refusal {
    fn from(error: clickhouse::error::Error) -> Self {
        Self::Failed(error.into())
    }
}
