//! `spanwarden mcp`.

use super::client::Client;
use crate::mcp::{self, Lookup};

#[derive(clap::Args)]
pub struct Mcp {
    #[command(flatten)]
    client: Client,
}

impl Mcp {
    pub async fn run(self) -> anyhow::Result<()> {
        let get = move |lookup: Lookup| {
            let client = self.client.clone();
            async move { client.get(&lookup.path, &lookup.query).await }
        };
        mcp::serve(get).await
    }
}
