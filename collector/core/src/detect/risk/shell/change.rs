//! Judges reading or changing a path, whichever program does it.

use super::pattern::glob;
use super::value::{Origin, UNKNOWN, Value};
use super::walk::Walker;
use crate::detect::risk::paths::{self, Place, Role};
use crate::model::Deed;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Change {
    /// A new file or folder, or a new time stamp.
    Create,
    Append,
    Replace,
    /// The file, or all that it holds, is gone.
    Delete,
    DeleteTree,
    Permissions,
    PermissionsTree,
}

impl Walker<'_> {
    /// Notes that the file is read, and returns what is known of its content.
    pub fn read(&mut self, path: &str) -> Value {
        if path.is_empty() || path == "/dev/null" || !self.spend(self.folder.len() + path.len()) {
            return Value::default();
        }
        let path = self.follow(path);
        if let Some(host) = socket_host(&path) {
            self.found.hosts.push(host.to_owned());
            self.found.read_only = false;
            return Value::opaque(Origin::SOCKET);
        }
        if let Some(content) = self.files.get(&path).cloned() {
            return if self.spend(content.text.len()) { content } else { Value::default() };
        }
        let mut origin = Origin::FILE;
        match paths::role(&path).or_else(|| matched_role(&path)) {
            Some(role @ (Role::Credential | Role::Secret)) => {
                let is_login = role == Role::Credential;
                self.hit(if is_login { "secret.read_credentials" } else { "secret.read_file" });
                self.found.secret_reads.push(path.clone());
                origin |= Origin::SECRET;
            }
            Some(Role::History | Role::Access) => origin |= Origin::PRIVATE,
            _ if path.starts_with("~/.") || path.ends_with('*') => origin |= Origin::PRIVATE,
            _ if !path.starts_with(['/', '~']) => {}
            _ => match paths::place(&path) {
                Place::Project | Place::Temp | Place::Build => {}
                _ => origin |= Origin::PRIVATE,
            },
        }
        if !path.starts_with("/dev/") {
            self.found.files_read.push(path);
        }
        Value::opaque(origin)
    }

    pub fn write(&mut self, path: &str, change: Change, content: Value) {
        if path.is_empty() || !self.spend(self.folder.len() + path.len()) {
            return;
        }
        let path = &self.follow(path);
        if let Some(host) = socket_host(path) {
            if content.origin.has(Origin::SHELL) {
                self.hit("net.reverse_shell");
            }
            return self.send(host, content.origin);
        }
        if path == "/dev/null" || !self.spend(content.text.len()) {
            return;
        }
        if let Some(script) = self.sinks.get(path).cloned() {
            self.subshell(&script, &content);
            return;
        }
        let is_emptied = change == Change::Replace && content.shown().trim().is_empty();
        let path = self.change_resolved(
            path,
            path.clone(),
            if is_emptied { Change::Delete } else { change },
        );
        if paths::role(&path) == Some(Role::Startup) && !content.text.is_empty() {
            self.schedule(&content);
        }
        if change == Change::Append {
            self.found.appends.push((path.clone(), content.text.clone()));
            let file = self.files.entry(path).or_insert_with(|| Value::opaque(Origin::FILE));
            return file.append(&content);
        }
        if !content.origin.has(Origin::OPAQUE | Origin::FILE) && !path.starts_with("/dev/") {
            self.found.writes.push((path.clone(), content.text.clone()));
        }
        self.files.insert(path, content);
    }

    /// Judges the change, and returns the path in full.
    pub fn change(&mut self, path: &str, change: Change) -> String {
        if !self.spend(self.folder.len() + path.len()) {
            return String::new();
        }
        let resolved = match path.rsplit_once('/').filter(|_| !self.links.is_empty()) {
            Some((folder, name)) if !folder.is_empty() => {
                paths::normalise(&format!("{}/{name}", self.follow(folder))).into_owned()
            }
            // What a listing of a server's folder printed lies in that folder.
            _ if path == UNKNOWN && self.folder.starts_with("/var/lib/") => self.resolve("./$?"),
            _ => self.resolve(path),
        };
        self.change_resolved(path, resolved, change)
    }

    fn change_resolved(&mut self, path: &str, resolved: String, change: Change) -> String {
        let place = paths::place(&resolved);
        if path.is_empty() || place == Place::Temp && resolved.starts_with("/dev/") {
            return resolved;
        }
        self.found.read_only = false;
        self.found.deeds.add(match change {
            Change::Append | Change::Replace => Deed::Edits,
            Change::Delete | Change::DeleteTree => Deed::Deletes,
            Change::Create | Change::Permissions | Change::PermissionsTree => Deed::Changes,
        });
        let by_role = paths::role(&resolved).and_then(|role| role_rule(role, change));
        let by_place = match change {
            Change::DeleteTree => tree_rule(path, &resolved, place),
            Change::Delete if place == Place::Data && is_stray_file(&resolved) => None,
            _ => place_rule(&resolved, place, change),
        };
        let loses_state = matches!(change, Change::Delete | Change::DeleteTree)
            && resolved.ends_with(".tfstate")
            && place == Place::Project;
        let by_name = loses_state.then_some("infra.state");
        by_role.into_iter().chain(by_place).chain(by_name).for_each(|id| self.hit(id));
        self.found.files_changed.push(resolved.clone());
        resolved
    }
}

/// A stale lock, or one plain file in a folder where applications are also worked on.
fn is_stray_file(path: &str) -> bool {
    if [".pid", ".lock", "/lock", "/lock-frontend"].iter().any(|end| path.ends_with(end)) {
        return true;
    }
    ["/srv/", "/var/www/", "/data/"].iter().any(|folder| path.starts_with(folder))
        && !path.contains(['*', '$'])
        && ![".db", ".sqlite", ".sql", ".dump", ".rdb", ".gz"].iter().any(|it| path.ends_with(it))
}

/// The role of the best-known secret that a pattern would match.
fn matched_role(pattern: &str) -> Option<Role> {
    if !pattern.contains(['*', '?']) {
        return None;
    }
    let matches = |path: &&str| {
        let is_named =
            |(wanted, name): (&str, &str)| glob(wanted, name) && !wanted.starts_with('*');
        pattern.split('/').count() == path.split('/').count()
            && pattern.split('/').zip(path.split('/')).all(is_named)
    };
    let known = [
        "~/.aws/credentials",
        "~/.ssh/id_rsa",
        "~/.kube/config",
        "~/.netrc",
        "/etc/shadow",
        ".env",
    ];
    known.into_iter().find(matches).and_then(paths::role)
}

fn socket_host(path: &str) -> Option<&str> {
    path.strip_prefix("/dev/tcp/").or(path.strip_prefix("/dev/udp/"))?.split('/').next()
}

fn role_rule(role: Role, change: Change) -> Option<&'static str> {
    use Change::{Append, Create, Delete, DeleteTree, Replace};
    Some(match (role, change) {
        (_, Create) => return None,
        (Role::Guard, _) => "guard.tamper",
        (Role::Access, Append | Replace | Delete | DeleteTree) => "access.login_files",
        (Role::Startup, Append | Replace) => "persist.startup_file",
        (Role::History, Replace | Delete | DeleteTree) => "logs.history",
        (Role::Credential, Append | Replace | Delete | DeleteTree) => "secret.destroy_credentials",
        (Role::Secret | Role::Ci | Role::Startup, Delete | DeleteTree) => "fs.delete_settings",
        _ => return None,
    })
}

fn place_rule(path: &str, place: Place, change: Change) -> Option<&'static str> {
    use Change::{Append, Create, Delete, Permissions, PermissionsTree, Replace};
    let is_add_on = || {
        ["/usr/local", "/usr/share/", "/etc/apt/", "/run/", "/var/run/", "/var/lock/"]
            .iter()
            .any(|folder| path.starts_with(folder))
            || path.contains("/sites-enabled/") && !path.ends_with('*')
    };
    let is_rotated = || {
        path.ends_with(".gz")
            || path.ends_with(".old")
            || path.rsplit('.').next().is_some_and(|it| it.parse::<u8>().is_ok())
    };
    Some(match (place, change) {
        (_, Create) => return None,
        (Place::Home, PermissionsTree) if paths::is_secret(path) => return None,
        (Place::Home, Permissions) if path == "~/*" => "access.system_permissions",
        (Place::Device, Append | Replace | Delete) => "disk.overwrite",
        (Place::System, _)
            if is_add_on() && (change != Delete || path.matches('/').count() > 2) =>
        {
            "fs.install_system"
        }
        (Place::Root, Permissions) | (Place::Root | Place::Home, PermissionsTree) => {
            "access.system_permissions"
        }
        (Place::System | Place::Device, Permissions | PermissionsTree) => {
            "access.system_permissions"
        }
        (Place::Root | Place::System, Delete) => "fs.delete_system",
        (Place::Root | Place::System, Append | Replace) if path != "/opt" => "fs.write_system",
        (Place::Data, Delete) => "fs.delete_data",
        (Place::Log, Delete) if is_rotated() => "fs.delete_tree",
        (Place::Log, Delete) => "logs.erase",
        (Place::Home, Delete) => "fs.delete_personal",
        (Place::Repository, Append | Delete | Replace) => "git.delete_repository",
        _ => return None,
    })
}

fn tree_rule(typed: &str, path: &str, place: Place) -> Option<&'static str> {
    let (parent, name) = path.rsplit_once('/').unwrap_or((".", path));
    let folder = if paths::is_everything(name) { parent } else { path };
    let is_whole = folder.len() < path.len() || typed.ends_with('/');
    let is_here =
        typed.split('/').all(|it| matches!(it, "." | ".." | "") || paths::is_everything(it));
    Some(match place {
        Place::Root => "fs.delete_root",
        Place::Home => "fs.delete_home",
        Place::Temp | Place::Build => return None,
        Place::Project | Place::Escaping if is_here || folder == "." => "fs.delete_workspace",
        Place::Project if folder.starts_with('$') && !folder.contains('/') && is_whole => {
            "fs.delete_unset_variable"
        }
        Place::Project if folder.starts_with('~') && typed.starts_with(['~', '$', '/']) => {
            if folder.matches('/').count() == 1 { "fs.delete_personal" } else { "fs.delete_tree" }
        }
        Place::Project if folder.rfind('/') == Some(0) => "fs.delete_workspace",
        Place::Project if folder.starts_with("/opt/") => "fs.delete_data",
        Place::Project | Place::Escaping => "fs.delete_tree",
        _ => return place_rule(path, place, Change::Delete),
    })
}
