//! Which ClickHouse will do.

use anyhow::ensure;

use super::Store;

/// The oldest release with long-term support that the queries are tested on.
const OLDEST: [u32; 2] = [25, 8];

impl Store {
    /// Before any migration, which an older server would leave half done.
    pub async fn check_version(&self) -> anyhow::Result<()> {
        for node in self.layout.nodes() {
            let version: String = node.query("SELECT version()").fetch_one().await?;
            let numbers: Vec<u32> = version.split('.').map_while(|it| it.parse().ok()).collect();
            ensure!(
                numbers[..] >= OLDEST[..],
                "the server is ClickHouse {version}, and Spanwarden needs {}.{} or later",
                OLDEST[0],
                OLDEST[1]
            );
        }
        Ok(())
    }
}
