//! The embedded engine's ports and passwords.

use std::collections::BTreeMap;
use std::fs;
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;

use anyhow::Context;
use serde::{Deserialize, Serialize};
use spanwarden_runtime::data_dir;
use spanwarden_runtime::project::Project;

use super::{ACCESS_FILE, FOLDER};
use crate::{Connection, Login, Place};

const READER: &str = "reader";
const WRITER: &str = "writer";

/// Chosen once and kept, so that a provisioned Grafana survives a restart.
#[derive(Clone, Serialize, Deserialize)]
pub struct Access {
    pub http_port: u16,
    pub tcp_port: u16,
    pub(super) writer_password: String,
    reader_password: String,
    /// Those of the other projects' readers.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    project_passwords: BTreeMap<Project, String>,
    /// Where the data folder was at its last start.
    #[serde(default)]
    data_dir: Option<String>,
}

fn are_free(http_port: &u16) -> bool {
    (0..2).all(|next| TcpListener::bind((Ipv4Addr::LOCALHOST, http_port + next)).is_ok())
}

/// The first of two, below those that the system hands out, so that no passing connection takes one.
fn free_ports() -> anyhow::Result<u16> {
    // A port is free until its engine starts, so each process begins its search elsewhere.
    let ports = (std::process::id()..).map(|number| 20_000 + 2 * (number % 6000) as u16);
    ports.take(1000).find(are_free).context("no free port for the engine")
}

impl Access {
    /// Those of the data folder, chosen now if no collector has run there.
    pub fn of(data_dir: &Path, projects: &[Project]) -> anyhow::Result<Self> {
        let folder = data_dir.join(FOLDER);
        fs::create_dir_all(&folder)?;
        let mut access = data_dir::keep(&folder.join(ACCESS_FILE), || {
            let http_port = free_ports()?;
            Ok(Self {
                http_port,
                tcp_port: http_port + 1,
                writer_password: data_dir::random_secret()?,
                reader_password: data_dir::random_secret()?,
                project_passwords: BTreeMap::new(),
                data_dir: None,
            })
        })?;
        for project in projects.iter().filter(|project| !project.is_default()) {
            if !access.project_passwords.contains_key(project) {
                access.project_passwords.insert(project.clone(), data_dir::random_secret()?);
                data_dir::write_json(&folder.join(ACCESS_FILE), &access)?;
            }
        }
        Ok(access)
    }

    /// A copy of a data folder gets a password of its own, and ports too if its own are taken.
    /// Otherwise its collector would take the original's engine for its own, and write there.
    pub(super) fn claim(data_dir: &Path, projects: &[Project]) -> anyhow::Result<Self> {
        let mut access = Self::of(data_dir, projects)?;
        let here = data_dir.display().to_string();
        match access.data_dir.replace(here.clone()) {
            Some(before) if before == here => return Ok(access),
            Some(_) => {
                access.writer_password = data_dir::random_secret()?;
                if !are_free(&access.http_port) {
                    access.http_port = free_ports()?;
                    access.tcp_port = access.http_port + 1;
                    tracing::warn!(
                        "this data folder was copied and its engine's ports are taken, so it has new ones: provision Grafana again"
                    );
                }
            }
            None => {}
        }
        data_dir::write_json(&data_dir.join(FOLDER).join(ACCESS_FILE), &access)?;
        Ok(access)
    }

    /// The user that reads the project's database and no other.
    pub fn reader(&self, project: &Project) -> Login {
        let password = self.project_passwords.get(project).unwrap_or(&self.reader_password);
        Login { user: project.identifier(READER), password: password.clone().into() }
    }

    pub fn connection(&self, project: &Project) -> Connection {
        Connection {
            url: format!("http://127.0.0.1:{}", self.http_port),
            writer: Login { user: WRITER.into(), password: self.writer_password.clone().into() },
            reader: Some(self.reader(project)),
            cluster: None,
            place: Place::Embedded,
            project: project.clone(),
        }
    }
}
