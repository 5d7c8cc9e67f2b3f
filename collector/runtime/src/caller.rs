//! Who sent a request, as far as one project is concerned.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Agents: exports, the gate and `flush`.
    Ingest,
    Read,
    /// Decisions, erasure and other changes. It also ingests and reads.
    Operate,
}

impl Role {
    pub const ALL: [Self; 3] = [Self::Ingest, Self::Read, Self::Operate];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ingest => "ingest",
            Self::Read => "read",
            Self::Operate => "operate",
        }
    }
}

/// Each request has one among its extensions before any handler sees it.
#[derive(Clone, Debug, Default)]
pub struct Caller {
    /// A named token's or a signed-in person's.
    pub name: Option<String>,
    pub roles: Vec<Role>,
}

impl Caller {
    pub fn may(&self, role: Role) -> bool {
        self.roles.iter().any(|held| *held == role || *held == Role::Operate)
    }
}
