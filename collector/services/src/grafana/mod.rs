//! Grafana: the dashboards, the data source that they read, and two ways to install both.

mod data_source;
pub mod provision;
pub mod push;
pub mod samples;

use anyhow::Context;
use serde_json::{Value, json};

pub use data_source::DataSource;

/// Of the data source and of the folder.
pub const UID: &str = "spanwarden";
const TITLE: &str = "Spanwarden";
pub const PLUGIN: &str = "grafana-clickhouse-datasource";

#[derive(rust_embed::Embed)]
#[folder = "../../dashboards/json"]
struct Files;

pub struct Dashboard {
    pub uid: String,
    pub title: String,
    pub model: Value,
}

/// Every dashboard, linking to the console at `console_url` and opening on the given data source.
pub fn dashboards(console_url: &str, data_source_uid: &str) -> anyhow::Result<Vec<Dashboard>> {
    let mut dashboards = Vec::new();
    for file in Files::iter().filter_map(|name| Files::get(&name)) {
        let mut model: Value = serde_json::from_slice(&file.data)?;
        for variable in model["templating"]["list"].as_array_mut().into_iter().flatten() {
            let value = match variable["name"].as_str() {
                Some("datasource") => data_source_uid,
                Some("console") => {
                    variable["query"] = console_url.into();
                    console_url
                }
                _ => continue,
            };
            variable["current"] = json!({"text": value, "value": value});
        }
        let text =
            |key: &str| model[key].as_str().map(str::to_owned).context("a dashboard has no name");
        dashboards.push(Dashboard { uid: text("uid")?, title: text("title")?, model });
    }
    Ok(dashboards)
}
