//! Inserts a batch.

use parking_lot::Mutex;

use super::rows::native::{Block, Table};
use super::{Chunk, Place, Store, exception_code, fresh_token, seen};

/// Enough to single out a few bad rows, without an insert a row when all are bad.
const MAX_SPLITS: usize = 48;

impl Store {
    /// Returns once every row is on ClickHouse's disk, however long it is away. The errors are
    /// those of the tables that refused their rows for good.
    ///
    /// A row goes in only after the rows that it refers to, so a crash leaves no dangling reference.
    pub async fn write(&self, chunks: &[Chunk]) -> Vec<anyhow::Error> {
        if self.is_absent() {
            return Vec::new();
        }
        let ids = seen::ids_of(chunks);
        let announced = self.announce(&ids).await;
        let (content, media) = tokio::join!(
            self.write_table("content_rows", chunks, |it| &it.content),
            self.write_table("media_rows", chunks, |it| &it.media)
        );
        let (spans, logs, metrics) = tokio::join!(
            self.write_table("span_rows", chunks, |it| &it.spans),
            self.write_table("log_rows", chunks, |it| &it.logs),
            self.write_table("metric_rows", chunks, |it| &it.metrics),
        );
        let (turns, joins) = tokio::join!(
            self.write_table("turn_rows", chunks, |it| &it.turns),
            self.write_table("join_rows", chunks, |it| &it.joins),
        );
        let runs = self.write_table("run_rows", chunks, |it| &it.runs).await;
        self.note_stored(&ids);
        let outcomes = [announced, content, media, spans, logs, metrics, turns, joins, runs];
        outcomes.into_iter().filter_map(Result::err).collect()
    }

    /// Rows that are refused for good are halved until the good ones among them are in.
    async fn write_table<T: Table>(
        &self,
        table: &'static str,
        chunks: &[Chunk],
        block: fn(&Chunk) -> &Block<T>,
    ) -> anyhow::Result<()> {
        let blocks: Vec<_> = chunks.iter().map(block).filter(|block| !block.is_empty()).collect();
        if blocks.is_empty() || self.write_blocks(table, &blocks).await.is_ok() {
            return Ok(());
        }
        let rows: Vec<T> = blocks.iter().flat_map(|block| block.rows()).collect();
        let mut parts = vec![&rows[..]];
        let mut splits = 0;
        let mut outcome = Ok(());
        while let Some(part) = parts.pop() {
            let mut block = Block::default();
            block.extend(part);
            match self.write_blocks(table, &[&block]).await {
                Ok(()) => {}
                Err(_) if part.len() > 1 && splits < MAX_SPLITS => {
                    splits += 1;
                    parts.extend(<[_; 2]>::from(part.split_at(part.len() / 2)));
                }
                Err(error) => outcome = Err(error.context(table)),
            }
        }
        outcome
    }

    /// One insert, of which ClickHouse makes one part.
    async fn write_blocks<T: Table>(
        &self,
        table: &'static str,
        blocks: &[&Block<T>],
    ) -> anyhow::Result<()> {
        let token = Mutex::new(fresh_token());
        let columns = T::column_names().join(", ");
        let insert = || async {
            let statement = format!("INSERT INTO {table} ({columns}) FORMAT Native");
            let mut insert = self.inserting(&token.lock()).insert_formatted_with(statement);
            for block in blocks {
                insert.send(block.to_native().into()).await?;
            }
            anyhow::Ok(insert.end().await?)
        };
        // ClickHouse notes the token before it commits the part. If it fails or dies between the two,
        // it drops the retry for a repeat. So a token is kept only when a server's reply went missing.
        let attempt = || async {
            insert().await.inspect_err(|error| {
                if self.place == Place::Embedded || exception_code(error).is_some() {
                    *token.lock() = fresh_token();
                }
            })
        };
        self.retry(attempt).await?;
        let rows: usize = blocks.iter().map(|block| block.len()).sum();
        self.status.stored.get_or_create(&[("table", table)]).inc_by(rows as u64);
        Ok(())
    }
}
