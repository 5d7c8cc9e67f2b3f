//! Grafana: the dashboards, the data source that they read, and two ways to install both.

mod data_source;
pub mod provision;
pub mod push;
pub mod samples;

use anyhow::Context;
use serde_json::{Value, json};
use spanwarden_runtime::project::Project;
use spanwarden_store::in_database_of;
use xxhash_rust::xxh3::xxh3_64;

pub use data_source::DataSource;

pub const PLUGIN: &str = "grafana-clickhouse-datasource";

#[derive(rust_embed::Embed)]
#[folder = "../../dashboards/json"]
struct Files;

pub struct Dashboard {
    pub uid: String,
    pub title: String,
    pub model: Value,
}

/// Of the project's data source and folder. Its dashboards' start with it, and may be 40 long.
pub fn uid(project: &Project) -> String {
    if project.is_default() {
        return "spanwarden".into();
    }
    format!("spanwarden-{:010x}", xxh3_64(project.to_string().as_bytes()) >> 24)
}

fn title(project: &Project) -> String {
    if project.is_default() { "Spanwarden".into() } else { format!("Spanwarden {project}") }
}

/// Has a dashboard read the project's database, and link to the project's other dashboards.
fn adapt(value: &mut Value, project: &Project) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|it| adapt(it, project)),
        Value::Object(fields) => fields.values_mut().for_each(|it| adapt(it, project)),
        // The tag by which the menu finds them.
        Value::String(text) if text == "spanwarden" => *text = uid(project),
        Value::String(text) => {
            let link = format!("/d/{}-", uid(project));
            if text.contains("FROM") {
                *text = in_database_of(project, text).into_owned();
            }
            *text = text.replace("/d/spanwarden-", &link);
        }
        _ => {}
    }
}

/// Every dashboard, linking to the console at `console_url` and opening on the given data source.
pub fn dashboards(
    project: &Project,
    console_url: &str,
    data_source_uid: &str,
) -> anyhow::Result<Vec<Dashboard>> {
    let mut dashboards = Vec::new();
    for file in Files::iter().filter_map(|name| Files::get(&name)) {
        let mut model: Value = serde_json::from_slice(&file.data)?;
        adapt(&mut model, project);
        model["uid"] =
            model["uid"].as_str().map(|it| it.replacen("spanwarden", &uid(project), 1)).into();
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
