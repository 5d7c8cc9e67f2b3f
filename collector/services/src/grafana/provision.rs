//! Writes the files that Grafana reads from its provisioning folder when it starts.

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde_json::{Value, json};

use super::{Dashboard, DataSource, title, uid};

const PUBLIC: u32 = 0o644;
const OWNER_AND_GROUP: u32 = 0o640;

pub struct Folder {
    pub path: PathBuf,
    /// The same folder, as Grafana's process names it.
    pub mounted_at: PathBuf,
    /// Whether the file with the password may be read outside the folder's group.
    pub readable_by_all: bool,
}

impl Folder {
    /// Returns the files written. Other files in the folder are left alone.
    pub fn write(
        &self,
        source: &DataSource,
        dashboards: &[Dashboard],
    ) -> anyhow::Result<Vec<PathBuf>> {
        let name = uid(&source.project);
        let models = Path::new("dashboards").join(&name);
        let provider = json!({
            "name": name,
            "type": "file",
            "folder": title(&source.project),
            "folderUid": name,
            "options": {"path": self.mounted_at.join(&models).to_string_lossy()},
        });
        let secret = if self.readable_by_all { PUBLIC } else { OWNER_AND_GROUP };
        let mut files = vec![
            (
                format!("datasources/{name}.yaml").into(),
                yaml("datasources", source.definition()),
                secret,
            ),
            (format!("dashboards/{name}.yaml").into(), yaml("providers", provider), PUBLIC),
        ];
        files.extend(dashboards.iter().map(|Dashboard { uid, model, .. }| {
            (models.join(format!("{uid}.json")), format!("{model:#}\n"), PUBLIC)
        }));
        let mut written = Vec::new();
        for (name, text, mode) in files {
            let path = self.path.join(name);
            replace(&path, &text, mode)
                .with_context(|| format!("cannot write {}", path.display()))?;
            written.push(path);
        }
        Ok(written)
    }
}

/// JSON is YAML. Grafana would take a single `$` for the start of an environment variable.
fn yaml(list: &str, entry: Value) -> String {
    let document = format!("{:#}", json!({"apiVersion": 1, list: [entry]})).replace('$', "$$");
    format!("# Written by `spanwarden grafana provision`.\n{document}\n")
}

/// All at once, since a running Grafana polls these files.
fn replace(path: &Path, text: &str, mode: u32) -> std::io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(text.as_bytes())?;
    // Grafana's packages give the folder to Grafana's group. Only root or a member may do the same.
    let _ = fchown(file.as_file(), None, Some(fs::metadata(folder)?.gid()));
    file.as_file().set_permissions(Permissions::from_mode(mode))?;
    file.persist(path)?;
    Ok(())
}
