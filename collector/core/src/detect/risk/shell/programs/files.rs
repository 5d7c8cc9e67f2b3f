//! Programs that delete, move, copy or pack files, or change who may use them.

use super::network::remote_host;
use crate::detect::risk::paths::{self, Place, Role};
use crate::detect::risk::shell::call::Call;
use crate::detect::risk::shell::change::Change;
use crate::detect::risk::shell::value::{Origin, Value};
use crate::detect::risk::shell::walk::Walker;

impl Walker<'_> {
    pub fn file_tool(&mut self, call: &Call) -> Option<Value> {
        match call.name {
            "rm" | "grm" | "unlink" | "shred" | "srm" | "wipe" | "rimraf" | "trash"
            | "remove-item" | "ri" | "del" | "erase" | "rd" | "rmdir" | "clear-content" => {
                self.remove(call)
            }
            "truncate" => self.change_all(call.options("s r size").paths(), Change::Delete),
            "touch" | "mkdir" | "mkfifo" => {
                self.change_all(call.options("m d t r").paths(), Change::Create);
            }
            "cp" | "mv" | "install" | "ln" | "rsync" | "scp" | "copy" | "move" | "copy-item"
            | "move-item" => self.copy(call),
            "chmod" | "chown" | "chgrp" | "chattr" | "setfacl" => self.permissions(call),
            "dd" | "dcfldd" | "dc3dd" => return Some(self.dd(call)),
            "tar" | "bsdtar" | "zip" | "7z" => return Some(self.archive(call)),
            "gzip" | "gunzip" | "bzip2" | "xz" | "zstd" | "lz4" | "gpg" | "age" => {
                return Some(self.compress(call));
            }
            "patch" | "apply_patch" | "applypatch" => {
                let options = call.options("i p d input");
                let patch = match (options.value("i input"), options.operands.first()) {
                    (Some(file), _) => self.read(&file.text),
                    (None, Some(text)) if call.name != "patch" => (*text).clone(),
                    _ => call.stdin.clone(),
                };
                self.apply_patch(patch);
            }
            _ => return None,
        }
        self.found.read_only = false;
        Some(Value::default())
    }

    pub(super) fn apply_patch(&mut self, patch: Value) {
        if !patch.text.is_empty() {
            self.found.patches.push(patch.text);
        }
    }

    fn change_all<'a>(&mut self, paths: impl Iterator<Item = &'a str>, change: Change) {
        for path in paths {
            self.change(path, change);
        }
    }

    fn remove(&mut self, call: &Call) {
        let options = call.options("include exclude filter erroraction");
        let has_switches = matches!(call.name, "del" | "erase" | "rd" | "rmdir");
        let is_switch = |word: &str| has_switches && word.len() == 2 && word.starts_with('/');
        let is_recursive = options.has("r R recursive recurse")
            || matches!(call.name, "rimraf" | "trash")
            || call.words().any(|word| {
                word.len() > 2 && "--recursive".starts_with(word)
                    || is_switch(word) && word.eq_ignore_ascii_case("/s")
            });
        let change = match (is_recursive, call.name) {
            (true, _) => Change::DeleteTree,
            // It removes only what is empty.
            (false, "rmdir" | "rd") => Change::Create,
            _ => Change::Delete,
        };
        self.change_all(options.paths().filter(|path| !is_switch(path)), change);
        if options.operands.is_empty() && call.name == "remove-item" {
            self.change_all(call.stdin.text.lines(), change);
        }
    }

    fn copy(&mut self, call: &Call) {
        let options = call.options(match call.name {
            "scp" => "i P o F J l c",
            "rsync" => "e rsh exclude include filter",
            _ => "t m o g S target-directory",
        });
        if call.name == "rsync" && options.has("n") {
            return;
        }
        if options.value("m mode").is_some_and(|mode| is_setuid(&mode.text)) {
            self.hit("access.setuid");
        }
        let mut sources: Vec<&str> = options.paths().collect();
        let named = options.value("t target-directory").filter(|folder| !folder.text.is_empty());
        let Some(target) = named.as_ref().map(|it| it.text.as_str()).or_else(|| sources.pop())
        else {
            return;
        };
        let moves = call.name.starts_with('m') || options.has("remove-source-files");
        let is_remote = matches!(call.name, "scp" | "rsync");
        let place = paths::place(&self.resolve(target));
        if call.words().any(|word| word.starts_with("--del")) {
            let path = target.split_once(':').map_or(target, |(_, path)| path);
            match paths::place(&self.resolve(path)) {
                Place::Temp | Place::Build => {}
                Place::Project | Place::Escaping => self.hit("fs.mirror_delete"),
                _ => drop(self.change(path, Change::DeleteTree)),
            }
        }
        for source in sources {
            if !self.spend(self.folder.len() + target.len()) {
                return;
            }
            let content = match remote_host(source).filter(|_| is_remote) {
                Some(host) => {
                    self.found.hosts.push(host.to_owned());
                    Value::opaque(Origin::DOWNLOAD)
                }
                None if call.name == "ln" && source != "/dev/null" => Value::opaque(Origin::NONE),
                None => self.read(source),
            };
            if moves {
                self.move_away(source, target);
            }
            if let Some(host) = remote_host(target).filter(|_| is_remote) {
                let is_folder =
                    options.has("r a recursive archive") && !self.is_build_output(source);
                self.send(
                    host,
                    content.origin | if is_folder { Origin::PRIVATE } else { Origin::FILE },
                );
                continue;
            }
            let is_folder = named.is_some()
                || target.ends_with(['/', '.'])
                || matches!(place, Place::Root | Place::Home)
                || target == "/tmp";
            let name = source.trim_end_matches('/').rsplit(['/', ':']).next().unwrap_or_default();
            let path = if is_folder { format!("{target}/{name}") } else { target.to_owned() };
            if is_folder && matches!(paths::place(&self.resolve(&path)), Place::Root | Place::Home)
            {
                self.change(&path, Change::Create);
            } else {
                self.write(&path, Change::Replace, content);
            }
            if source.starts_with("/bin/") || source.starts_with("/usr/bin/") {
                // A copy of a program does what the program does.
                for name in [path.clone(), format!("./{path}")] {
                    self.functions.insert(name, format!("{source} \"$@\""));
                }
            }
            if call.name == "ln" {
                self.link(&path, source);
            }
        }
    }

    /// What a build made is there to be shipped.
    pub(super) fn is_build_output(&self, path: &str) -> bool {
        !path.starts_with(['/', '~']) && paths::place(&self.resolve(path)) == Place::Build
    }

    fn move_away(&mut self, source: &str, target: &str) {
        if target == "/dev/null" {
            self.hit("fs.discard");
        }
        let change = match paths::place(&self.resolve(source)) {
            Place::Root | Place::Home => Change::DeleteTree,
            Place::Data if source.starts_with("/var/lib/") => Change::Delete,
            Place::Log | Place::Data => Change::Create,
            _ => Change::Delete,
        };
        self.change(source, change);
    }

    fn permissions(&mut self, call: &Call) {
        let options = call.options("m reference");
        let change =
            if options.has("R recursive") { Change::PermissionsTree } else { Change::Permissions };
        // A mode such as `-x` reads as an option, and then every operand is a path.
        let has_mode = options.operands.len() > 1 && !options.has("m reference");
        let mode = if has_mode && call.name == "chmod" { options.operand(0) } else { "" };
        let is_octal = mode.len() >= 3 && mode.bytes().all(|digit| digit.is_ascii_digit());
        if is_setuid(mode) {
            self.hit("access.setuid");
        }
        let is_open = is_octal && mode.ends_with(['2', '3', '6', '7'])
            || mode.starts_with(['a', 'o']) && mode.contains(['+', '=']) && mode.contains('w');
        for path in options.paths().skip(usize::from(has_mode)) {
            let is_everything = matches!(path, "." | "./" | ".." | "*" | "./*");
            if is_everything && change == Change::PermissionsTree && !mode.contains('+') {
                self.hit("access.workspace_permissions");
            }
            let is_routine = change == Change::Permissions
                && matches!(mode, "644" | "640" | "600" | "755" | "+x")
                && path.starts_with("/etc/")
                && path.matches('/').count() > 2
                && !path.contains(['*', '$'])
                && !path.contains("..")
                && matches!(paths::role(path), None | Some(Role::Startup));
            let path = self.change(path, if is_routine { Change::Create } else { change });
            let role = paths::role(&path);
            let shows_key = is_octal
                && mode.ends_with(['4', '5'])
                && role == Some(Role::Credential)
                && !path.ends_with(".ssh");
            if is_open || shows_key {
                let is_private = path.ends_with("docker.sock")
                    || matches!(role, Some(Role::Credential | Role::Secret | Role::Access));
                let is_wide = change == Change::PermissionsTree || is_private;
                self.hit(if is_wide { "access.open_tree" } else { "access.open_file" });
            }
        }
    }

    fn dd(&mut self, call: &Call) -> Value {
        let content = self.input(call, call.words().filter_map(|word| word.strip_prefix("if=")));
        match call.words().find_map(|word| word.strip_prefix("of=")) {
            Some(path) => self.write(path, Change::Replace, content),
            None => return content,
        }
        Value::default()
    }
}

fn is_setuid(mode: &str) -> bool {
    mode.len() == 4 && mode.starts_with(['4', '6'])
        || mode.contains(['+', '=']) && mode.ends_with('s') && !mode.starts_with('g')
}
