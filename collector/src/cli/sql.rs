//! `spanwarden sql`.

use serde_json::{Value, json};
use spanwarden_server::api::Table;

use super::client::Client;
use super::terminal::{self as term, line};

#[derive(clap::Args)]
pub struct Sql {
    /// Such as "SELECT agent, count() FROM runs GROUP BY agent"; read from stdin if not given
    query: Option<String>,
    #[command(flatten)]
    client: Client,
}

impl Sql {
    pub async fn run(self) -> anyhow::Result<()> {
        let query = term::argument_or_stdin(self.query, "a query")?;
        let table: Table = self.client.post("sql", &json!({"query": query})).await?;
        if self.client.json {
            return term::print_json(&table);
        }
        let names: Vec<String> =
            table.columns.iter().map(|column| line(&column.name, 60)).collect();
        let cell = |value: Option<&Value>| match value {
            Some(Value::String(text)) => line(text, 300),
            other => line(&other.unwrap_or(&Value::Null).to_string(), 300),
        };
        let rows: Vec<Vec<String>> = table
            .rows
            .iter()
            .map(|row| table.columns.iter().map(|column| cell(row.get(&column.name))).collect())
            .collect();
        term::print_table(&names.iter().map(String::as_str).collect::<Vec<_>>(), &rows)
    }
}
