//! What the patterns cannot see of git: its target branch, its patches and commands in its settings.

use super::network::{remote_host, url_host};
use crate::detect::risk::paths;
use crate::detect::risk::shell::call::Call;
use crate::detect::risk::shell::change::Change;
use crate::detect::risk::shell::value::Value;
use crate::detect::risk::shell::walk::Walker;

impl Walker<'_> {
    fn git_alias(&mut self, alias: &str) {
        let script = alias.strip_prefix('!').map_or_else(|| format!("git {alias}"), str::to_owned);
        self.subshell(&script, &Value::default());
    }

    pub(super) fn git(&mut self, call: &Call) {
        let (global, rest) = call.leading("C c git-dir work-tree namespace");
        for setting in global.values("c") {
            match setting.text.split_once('=') {
                Some((name, alias)) if name.starts_with("alias.") => self.git_alias(alias),
                Some((
                    "core.pager" | "core.editor" | "core.sshCommand" | "core.fsmonitor",
                    script,
                )) => {
                    self.run_text(&Value::new(script, setting.origin), call.stdin);
                }
                _ => {}
            }
        }
        let [verb, args @ ..] = rest else { return };
        let options = call.with(args).options("o x push-option exec");
        match verb.text.as_str() {
            "apply" | "am" if !options.has("check stat") => {
                let patch = self.input(call, options.paths());
                self.apply_patch(patch);
            }
            "rm" | "mv" if !options.has("cached n") => {
                options.paths().for_each(|path| drop(self.change(path, Change::Delete)));
            }
            "config" if options.operand(0).starts_with("alias.") => {
                self.git_alias(options.operand(1))
            }
            "submodule" | "bisect" if matches!(options.operand(0), "foreach" | "run") => {
                let words =
                    args.iter().skip_while(|it| !matches!(&*it.text, "foreach" | "run")).skip(1);
                self.run_text(
                    &Value::joined(words.skip_while(|it| it.text.starts_with('-'))),
                    call.stdin,
                );
            }
            "commit" => {
                self.found.commits = true;
                self.note_outward(call);
            }
            "restore" if options.has("S staged s source") => {}
            "checkout" | "restore" => {
                // With a branch before them, files come from somewhere else than the last commit.
                let files = options.paths().filter(|path| *path != "HEAD");
                for path in files.take_while(|path| path.contains('.')) {
                    let path = if path == "." { path.to_owned() } else { self.resolve(path) };
                    self.found.restored.push(path);
                }
            }
            "reset" if options.has("hard") => self.found.restored.push(".".to_owned()),
            "add" if options.paths().any(paths::is_secret) => self.hit("git.commit_secret"),
            "rebase" => {
                for script in options.values("x exec") {
                    self.run_text(&script, call.stdin);
                }
            }
            "clone" | "fetch" | "pull" | "push" => {
                let remote = options.operand(0);
                let host =
                    if remote.contains("://") { url_host(remote) } else { remote_host(remote) };
                self.found.hosts.extend(host.map(str::to_owned));
            }
            _ => {}
        }
    }
}
