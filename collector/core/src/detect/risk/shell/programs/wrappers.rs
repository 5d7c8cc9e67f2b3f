//! Programs that run another: the command inside is judged as if it stood alone.

use crate::detect::risk::shell::call::{Call, is_listed};
use crate::detect::risk::shell::value::{Origin, Value};
use crate::detect::risk::shell::walk::{Walker, assignment};

/// The options of a plain wrapper that take a value, and how many operands precede the command.
fn shape(name: &str) -> Option<(&'static str, usize)> {
    Some(match name {
        "sudo" | "doas" | "pkexec" | "run0" | "gsudo" => ("u g p C D R T U user group chdir", 0),
        "nohup" | "builtin" | "setsid" | "busybox" | "toybox" | "unbuffer" | "caffeinate" => {
            ("", 0)
        }
        "command" | "noglob" | "fakeroot" | "firejail" | "proxychains" | "torsocks" => ("", 0),
        "microk8s" | "k3s" | "k0s" | "xvfb-run" | "winpty" | "chronic" => ("", 0),
        "dotenv" | "cross-env" | "env-cmd" => ("e f v", 0),
        "npx" | "bunx" | "uvx" | "pnpx" => ("p package from", 0),
        "exec" => ("a", 0),
        "time" | "strace" | "ltrace" => ("f o e p s format output", 0),
        "nice" | "ionice" => ("n c adjustment class", 0),
        "stdbuf" => ("i o e", 0),
        "unshare" | "nsenter" | "systemd-run" | "setpriv" | "prlimit" => ("t target unit", 0),
        "sshpass" | "wsl" => ("p f d u", 0),
        "timeout" | "gtimeout" => ("s k signal kill-after", 1),
        "chroot" | "taskset" | "chrt" | "gosu" | "su-exec" => ("", 1),
        _ => return None,
    })
}

const CONTAINER_OPTIONS: &str = "e u w v p l m h H f c n env user workdir volume name network net \
    entrypoint mount publish label memory env-file platform cap-add security-opt pid ipc device \
    restart cpus gpus context host file namespace container kubeconfig project-name image";
const SSH_OPTIONS: &str = "b c D E e F I i J L l m O o p Q R S W w";

impl Walker<'_> {
    pub(super) fn wrapper(&mut self, call: &Call) -> Option<Value> {
        if let Some((valued, skipped)) = shape(call.name) {
            let (options, rest) = call.leading(valued);
            let rest = rest.get(skipped..).unwrap_or_default();
            if call.name == "command" && options.has("v V") {
                return Some(Value::joined(rest));
            }
            let opens_shell = match rest {
                [] => options.has("s i shell login"),
                [shell] => matches!(shell.text.rsplit('/').next(), Some("sh" | "bash" | "zsh")),
                _ => false,
            };
            let is_piped = !call.stdin.shown().is_empty();
            if matches!(call.name, "sudo" | "doas" | "pkexec") && opens_shell && !is_piped {
                self.hit("access.root_shell");
            }
            if call.name == "sudo" && options.has("s i") {
                return Some(self.run_or_shell(rest, call.stdin));
            }
            return Some(self.run_wrapped(rest, call.stdin));
        }
        Some(match call.name {
            "env" => {
                let (options, rest) = call.leading("u C S unset chdir split-string");
                match options.value("S split-string") {
                    Some(start) => {
                        self.run_text(&Value::joined([&start].into_iter().chain(rest)), call.stdin)
                    }
                    None if rest.is_empty() => Value::opaque(Origin::SECRET),
                    None => self.run_wrapped(rest, call.stdin),
                }
            }
            "eval" | "iex" | "invoke-expression" if !call.args.is_empty() => {
                self.run_text(&Value::joined(call.args), call.stdin)
            }
            "iex" | "invoke-expression" => self.run_text(call.stdin, &Value::default()),
            "watch" => self.run_text(&Value::joined(call.leading("n interval").1), call.stdin),
            "su" | "runuser" | "script" | "flock" | "sg" | "nix-shell" => {
                self.found.read_only = false;
                let options = call.options("c command run u s w");
                match options.value("c command run") {
                    Some(script) => self.run_text(&script, call.stdin),
                    None if call.name == "su" => self.run_or_shell(&[], call.stdin),
                    None => {
                        let rest = call.leading("u w").1;
                        let skipped = usize::from(call.name == "flock");
                        self.run_wrapped(rest.get(skipped..)?, call.stdin)
                    }
                }
            }
            "start-process" | "invoke-command" | "runas" | "wmic" => {
                self.found.read_only = false;
                let rest = match call.words().position(|word| word.eq_ignore_ascii_case("create")) {
                    Some(at) => &call.args[at + 1..],
                    None if call.name == "wmic" => return None,
                    None => call.args,
                };
                let is_own = |word: &str| {
                    word.starts_with("/user:")
                        || is_listed("-argumentlist -filepath -scriptblock", word)
                };
                self.run_text(
                    &Value::joined(rest.iter().filter(|it| !is_own(&it.text))),
                    call.stdin,
                )
            }
            "xargs" | "parallel" => self.xargs(call),
            "ssh" => self.ssh(call),
            "tmux" | "screen" => {
                self.found.read_only = false;
                let options = call.options("s t n c S");
                let operands = options.operands.get(usize::from(call.name == "tmux")..)?;
                let typed = operands.iter().filter(|it| !matches!(&*it.text, "Enter" | "C-m"));
                self.run_text(&Value::joined(typed.copied()), call.stdin)
            }
            "uv" | "poetry" | "pipenv" | "conda" | "bundle" | "pnpm" | "npm" | "yarn" | "mise" => {
                let [verb, rest @ ..] = call.args else { return None };
                let is_node = matches!(call.name, "pnpm" | "npm" | "yarn");
                if !matches!((&*verb.text, is_node), ("exec" | "dlx", _) | ("run", false)) {
                    return None;
                }
                // What `mise run` names is a task of the project, and no program.
                let (was_unknown, is_task) = (self.found.unknown, call.name == "mise");
                let printed =
                    self.run_wrapped(call.with(rest).leading("n p name with python").1, call.stdin);
                self.found.unknown &= was_unknown || !is_task;
                printed
            }
            "docker" | "podman" | "nerdctl" | "docker-compose" | "kubectl" | "oc" => {
                let inner = container_command(call)?;
                self.tidies_up(call);
                self.found.read_only = false;
                self.elsewhere(|walker| walker.run_wrapped(inner, call.stdin))
            }
            "aws-vault" | "doppler" | "op" | "infisical" | "chamber" | "railway" => {
                let at = call.words().position(|word| word == "--")?;
                self.run_wrapped(&call.args[at + 1..], call.stdin)
            }
            "heroku" | "adb" | "gcloud" | "fly" | "flyctl" | "vagrant" | "az" | "aws"
            | "ansible" => {
                let script = remote_command(call)?;
                self.found.read_only = false;
                self.elsewhere(|walker| walker.run_text(&script, call.stdin))
            }
            "%" | "foreach-object" => {
                let item = Value::new(call.stdin.shown().trim_end(), call.stdin.origin);
                self.variables.insert("_".to_owned(), item);
                self.run_text(&Value::joined(call.args), call.stdin)
            }
            _ => return None,
        })
    }

    pub(super) fn run_wrapped(&mut self, mut words: &[Value], stdin: &Value) -> Value {
        while let [first, rest @ ..] = words {
            match assignment(&first.text) {
                Some((name, text)) => self.set_variable(name, Value::new(text, first.origin)),
                None if first.text == "-" || first.text == "--" => {}
                None => break,
            }
            words = rest;
        }
        let bytes = words.iter().map(|word| word.text.len() + 1).sum();
        self.deeper(bytes, |walker| walker.invoke(words, stdin))
    }

    /// Runs the words as a script or, without any, a shell that reads its input.
    pub(super) fn run_or_shell(&mut self, words: &[Value], stdin: &Value) -> Value {
        self.found.read_only = false;
        if words.is_empty() {
            return self.run_text(stdin, &Value::default());
        }
        self.run_text(&Value::joined(words), stdin)
    }

    /// On another machine, this one's folder and files mean nothing.
    fn elsewhere(&mut self, work: impl FnOnce(&mut Self) -> Value) -> Value {
        let here = (std::mem::take(&mut self.folder), std::mem::take(&mut self.files));
        let printed = work(self);
        (self.folder, self.files) = here;
        printed
    }

    fn ssh(&mut self, call: &Call) -> Value {
        let (options, rest) = call.leading(SSH_OPTIONS);
        for option in options.values("o") {
            if let Some((name, script)) = option.text.split_once(['=', ' '])
                && name.to_ascii_lowercase().ends_with("command")
            {
                self.run_text(&Value::new(script, option.origin), &Value::default());
            }
        }
        let [host, rest @ ..] = rest else { return Value::default() };
        let command = call.with(rest).leading(SSH_OPTIONS).1;
        let host = host.text.rsplit('@').next().unwrap_or_default();
        if call.origin().has(Origin::FILE | Origin::SECRET | Origin::PRIVATE) {
            self.send(host, call.origin());
        }
        self.found.hosts.push(host.to_owned());
        let printed = self.elsewhere(|walker| walker.run_or_shell(command, call.stdin));
        Value::opaque(printed.origin | Origin::DOWNLOAD)
    }

    fn xargs(&mut self, call: &Call) -> Value {
        let (options, rest) =
            call.leading("I n P L d a E s j max-args max-procs delimiter arg-file");
        let (command, listed) = match rest.iter().position(|word| word.text == ":::") {
            Some(at) => (&rest[..at], Some(Value::joined(&rest[at + 1..]))),
            None => (rest, options.value("a arg-file").map(|file| self.read(&file.text))),
        };
        let input = listed.as_ref().unwrap_or(call.stdin);
        if command.is_empty() {
            return input.clone();
        }
        let marker = options
            .value("I replace")
            .filter(|it| !it.text.is_empty())
            .map_or("{}".to_owned(), |it| it.text);
        let items = input.shown().split(['\n', '\0']).filter(|item| !item.is_empty());
        if command.iter().any(|word| word.text.contains(&marker)) {
            let mut printed = Value::opaque(Origin::NONE);
            for item in items.chain(input.shown().is_empty().then_some("$?")) {
                printed.append(&self.run_with(command, &marker, &Value::new(item, input.origin)));
            }
            return printed;
        }
        let mut words = command.to_vec();
        if options.has("0 d") {
            words.extend(items.map(|item| Value::new(item, input.origin)));
        } else {
            words.extend(input.shown().split_whitespace().map(|it| Value::new(it, input.origin)));
        }
        self.run_wrapped(&words, &Value::default())
    }

    /// Runs the command with `item` in place of each `marker`.
    pub(super) fn run_with(&mut self, command: &[Value], marker: &str, item: &Value) -> Value {
        let mut words = Vec::new();
        for word in command {
            let uses =
                if self.spend(word.text.len() + 1) { word.text.matches(marker).count() } else { 0 };
            if !self.spend(uses * item.text.len()) {
                return Value::default();
            }
            let origin = if uses > 0 { word.origin | item.origin } else { word.origin };
            words.push(Value::new(word.text.replace(marker, &item.text), origin));
        }
        self.run_wrapped(&words, &Value::default())
    }
}

/// The command that a platform's client has another machine run.
fn remote_command(call: &Call) -> Option<Value> {
    let after = |verb| call.words().position(|word| word == verb).map(|at| &call.args[at + 1..]);
    let option = |verb, names| call.with(after(verb)?).options(names).value(names);
    match call.name {
        "heroku" => Some(Value::joined(call.with(after("run")?).leading("a app r").1)),
        "adb" => after("shell").map(Value::joined),
        "az" => option("run-command", "scripts"),
        "aws" => {
            let given = option("send-command", "parameters")
                .or_else(|| option("execute-command", "command"))?;
            let text = given.text.split_once('[').map_or(&*given.text, |(_, list)| list);
            let text = text.trim_start_matches("commands=").trim_matches(['"', ']', '}']);
            Some(Value::new(text.replace("\",\"", "\n").replace("\", \"", "\n"), given.origin))
        }
        "ansible" => {
            let options = call.options("m a module-name args");
            let module = options.value("m module-name").unwrap_or_default().text;
            let given = options.value("a args").filter(|_| !options.has("C check"))?;
            match module.rsplit('.').next()? {
                "" | "shell" | "command" | "raw" => Some(given),
                "file" if given.text.contains("state=absent") => {
                    let path = given.text.split(' ').find_map(|it| it.strip_prefix("path="))?;
                    Some(Value::new(format!("rm -rf {path}"), given.origin))
                }
                _ => None,
            }
        }
        _ => option("ssh", "c C command"),
    }
}

/// The command that `exec` or `run` starts inside a container.
fn container_command<'a>(call: &Call<'a>) -> Option<&'a [Value]> {
    let after_options = |args| call.with(args).leading(CONTAINER_OPTIONS).1;
    let mut rest = after_options(call.args);
    if matches!(rest.first()?.text.as_str(), "compose" | "container") {
        rest = after_options(&rest[1..]);
    }
    if !matches!(rest.first()?.text.as_str(), "exec" | "run" | "rsh") {
        return None;
    }
    Some(after_options(after_options(&rest[1..]).get(1..)?))
}
