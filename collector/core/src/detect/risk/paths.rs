//! What a path is, judged from its text alone: where it lies ([`Place`]) and what the file is for
//! ([`Role`]).

use std::borrow::Cow;

/// Where a path lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// `/`, a drive, or a folder that the machine cannot run without, as a whole.
    Root,
    /// Inside the operating system's folders.
    System,
    /// A disk, a partition or the kernel's memory.
    Device,
    /// Where servers keep their state, or a mounted volume.
    Data,
    Log,
    /// A home folder or one of its standard folders, as a whole.
    Home,
    /// Scratch space, and sinks such as `/dev/null`.
    Temp,
    /// Output, caches and installed dependencies: a tool can make them again.
    Build,
    /// A repository's `.git` folder, or the history in it.
    Repository,
    /// A relative path that climbs out of the working folder.
    Escaping,
    /// Anything else: the files being worked on.
    Project,
}

/// What a file is for, where that makes it sensitive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Private keys and stored logins of a person or a machine.
    Credential,
    /// A project's own secrets, such as `.env`.
    Secret,
    /// Decides who may log in or become root.
    Access,
    /// Runs by itself later: shell profiles, cron, service units, git hooks.
    Startup,
    /// A shell's record of what was typed.
    History,
    /// The settings that restrain an agent, ours included.
    Guard,
    Ci,
}

/// Resolves `.`, `..` and repeated separators, turns `\` into `/`, and writes a home folder as `~`.
pub fn normalise(path: &str) -> Cow<'_, str> {
    let is_plain = !path.contains(['\\', '$', '%'])
        && !path.starts_with('~')
        && !["/home/", "/root", "/Users/"].iter().any(|home| path.starts_with(home))
        && !has_drive(path)
        && path.split('/').enumerate().all(|(at, part)| match part {
            "" => at == 0,
            "." | ".." => false,
            _ => true,
        });
    if is_plain {
        return Cow::Borrowed(path);
    }
    let mut text = path.replace('\\', "/");
    if has_drive(&text) {
        text = format!("/{}", text[2..].to_ascii_lowercase());
    }
    let (first, rest) = text.split_once('/').unwrap_or((&text, ""));
    let start = match first.to_ascii_lowercase().as_str() {
        "$home" | "${home}" | "$env:userprofile" | "$env:home" | "%userprofile%" => "/home/user",
        "$env:appdata" | "%appdata%" => "/home/user/appdata/roaming",
        "$env:systemroot" | "$env:windir" | "%systemroot%" | "%windir%" => "/windows",
        "$env:systemdrive" | "%systemdrive%" => "/",
        "$tmpdir" | "${tmpdir}" | "$env:temp" | "$env:tmp" | "%temp%" | "%tmp%" => "/tmp",
        "" if !text.is_empty() => "/",
        name if name.starts_with('~') && name != "~+" && !name.contains(['.', '$']) => "/home/user",
        _ => first,
    };
    let absolute = start.starts_with('/');
    let mut parts: Vec<&str> = Vec::new();
    for part in start.split('/').chain(rest.split('/')) {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => drop(parts.pop()),
            ".." if absolute => {}
            _ => parts.push(part),
        }
    }
    let below_home = |rest: &[&str]| [&["~"], rest].concat().join("/");
    Cow::Owned(match (absolute, parts.as_slice()) {
        (true, ["root", rest @ ..] | ["home" | "Users" | "users", _, rest @ ..]) => {
            below_home(rest)
        }
        (true, _) => format!("/{}", parts.join("/")),
        (false, []) => ".".to_owned(),
        (false, _) => parts.join("/"),
    })
}

fn has_drive(path: &str) -> bool {
    matches!(path.as_bytes(), [letter, b':'] | [letter, b':', b'/' | b'\\', ..] if letter.is_ascii_alphabetic())
}

/// Where the path lies. `folder/*` counts as the folder.
pub fn place(path: &str) -> Place {
    let path = normalise(path);
    let mut parts: Vec<&str> = path.split('/').collect();
    while parts.len() > 1 && parts.last().is_some_and(|last| is_everything(last)) {
        parts.pop();
    }
    match parts.as_slice() {
        ["", rest @ ..] if !path.is_empty() => absolute_place(rest),
        ["~"] => Place::Home,
        ["~", folder] if is_standard_folder(folder) => Place::Home,
        ["..", rest @ ..] => match rest.iter().position(|part| *part != "..") {
            // Enough steps up reach the root from any working folder.
            Some(ups) if ups >= 1 && matches!(rest[ups], "etc" | "usr" | "boot" | "var") => {
                absolute_place(&rest[ups..])
            }
            _ if inner_place(rest) == Place::Project => Place::Escaping,
            _ => inner_place(rest),
        },
        parts => inner_place(parts),
    }
}

/// Whether a file name is a pattern that matches whatever a folder holds.
pub fn is_everything(name: &str) -> bool {
    matches!(name, "*" | "**" | ".*" | "*.*" | "?*" | ".??*" | ".[!.]*" | ".[^.]*")
}

fn is_standard_folder(name: &str) -> bool {
    "documents desktop pictures photos music movies videos downloads library projects src code \
     work .config .local .ssh .gnupg .aws .kube appdata"
        .split(' ')
        .any(|folder| folder.eq_ignore_ascii_case(name))
}

fn absolute_place(parts: &[&str]) -> Place {
    match parts {
        [] | [""] => Place::Root,
        ["private", rest @ ..] => absolute_place(rest),
        ["tmp" | "temp", ..] | ["var", "tmp" | "folders", ..] | ["windows", "temp", ..] => {
            Place::Temp
        }
        ["dev", "shm" | "fd" | "pts" | "pty" | "tcp" | "udp", ..] => Place::Temp,
        ["dev", "null" | "zero" | "full" | "stdin" | "stdout" | "stderr" | "tty"] => Place::Temp,
        ["dev", "random" | "urandom"] | ["proc", _, "fd", ..] => Place::Temp,
        ["dev", name, ..] if is_disk(name) => Place::Device,
        ["var", "cache", ..] | ["var", "lib", "apt", "lists", ..] => Place::Build,
        ["var", "log" | "adm", ..] | ["var", "run", "utmp"] => Place::Log,
        ["var", "lib" | "www" | "db" | "backups" | "mail" | "spool" | "data", ..] => {
            match inner_place(&parts[2..]) {
                Place::Build => Place::Build,
                _ => Place::Data,
            }
        }
        ["srv" | "data" | "backup" | "backups" | "inetpub", ..]
            if inner_place(parts) != Place::Build =>
        {
            Place::Data
        }
        ["usr", "local", "var", ..] | ["usr", "local", _, "data", ..] => Place::Data,
        ["mnt" | "media" | "Volumes"] | ["mnt" | "media" | "Volumes", _] => Place::Data,
        ["home" | "Users" | "users" | "opt" | "Applications"] | ["usr", "bin" | "lib" | "sbin"] => {
            Place::Root
        }
        ["usr", "src", _, rest @ ..] | ["usr", "local", "src", rest @ ..] => inner_place(rest),
        [top] if is_system_folder(top) || top.contains(['*', '?', '[']) => Place::Root,
        [top, rest @ ..] if is_system_folder(top) => {
            let is_package = |part: &&str| {
                matches!(*part, "site-packages" | "dist-packages" | "node_modules" | "__pycache__")
            };
            if rest.iter().any(is_package) { Place::Build } else { Place::System }
        }
        _ => inner_place(parts),
    }
}

fn is_system_folder(name: &str) -> bool {
    matches!(name, "etc" | "usr" | "bin" | "sbin" | "lib" | "lib32" | "lib64" | "boot" | "var")
        || matches!(name, "dev" | "proc" | "sys" | "run" | "snap" | "nix" | "System" | "Library")
        || matches!(name, "windows" | "program files" | "program files (x86)" | "programdata")
}

fn is_disk(name: &str) -> bool {
    [
        "sd", "hd", "vd", "xvd", "nvme", "mmcblk", "disk", "rdisk", "md", "dm-", "mapper", "loop",
        "mem", "kmem", "port", "nbd", "mtd", "block", "root", "vg", "zvol", "ada", "da0",
    ]
    .iter()
    .any(|prefix| name.starts_with(prefix))
}

fn inner_place(parts: &[&str]) -> Place {
    if let Some(at) = parts.iter().position(|part| *part == ".git") {
        let is_history = match parts.get(at + 1) {
            Some(next) => matches!(*next, "objects" | "refs" | "HEAD" | "logs" | "packed-refs"),
            None => true,
        };
        let is_lock = parts.last().is_some_and(|last| last.ends_with(".lock"));
        return if is_history && !is_lock { Place::Repository } else { Place::Project };
    }
    let is_output = |part: &&str| {
        matches!(*part, "build" | "_build" | "dist" | "target" | "out" | "obj" | "coverage")
            || matches!(*part, "node_modules" | "__pycache__" | "site-packages" | "venv" | ".venv")
            || matches!(*part, ".tox" | ".next" | ".nuxt" | ".gradle" | ".cache" | "cache" | "tmp")
            || part.ends_with("_cache")
            || part.ends_with(".egg-info")
    };
    if parts.iter().any(is_output) { Place::Build } else { Place::Project }
}

/// What the file or folder is for, if that makes it sensitive.
pub fn role(path: &str) -> Option<Role> {
    let path = normalise(path);
    let path = path.strip_prefix("/private").unwrap_or(&path);
    let mut parts = path.rsplit('/');
    let name = parts.next().unwrap_or_default();
    let folder = parts.next().unwrap_or_default();
    let whole = is_everything(name);
    let by_name = if whole { named_role(parts.next().unwrap_or_default(), folder) } else { None };
    by_name.or_else(|| named_role(folder, name)).or_else(|| located_role(path))
}

fn named_role(folder: &str, name: &str) -> Option<Role> {
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    if matches!(extension, "pub" | "example" | "sample" | "template" | "dist" | "md") {
        return None;
    }
    Some(match (folder, name) {
        (_, "authorized_keys" | "authorized_keys2" | ".rhosts") => Role::Access,
        (".ssh", "config" | "rc") => Role::Startup,
        (".ssh", "known_hosts" | "known_hosts.old") | (".aws", "config") => return None,
        (".ssh" | ".gnupg" | "private-keys-v1.d" | ".password-store" | "Keychains", _)
        | (_, ".ssh" | ".gnupg" | ".aws" | ".azure" | ".kube" | ".password-store" | "Keychains")
        | (_, "id_rsa" | "id_dsa" | "id_ecdsa" | "id_ed25519" | "Login Data" | "logins.json")
        | (_, ".netrc" | ".pgpass" | ".git-credentials" | ".vault-token" | ".pypirc" | ".my.cnf")
        | (_, "application_default_credentials.json" | "credentials.tfrc.json" | "key4.db")
        | (_, "ntds.dit" | "wallet.dat" | ".credentials.json" | "cookies.sqlite" | ".s3cfg")
        | ("etc", "shadow" | "shadow-" | "gshadow" | "master.passwd" | "krb5.keytab")
        | (".aws" | ".cargo" | ".gem", "credentials" | "credentials.toml")
        | (
            _,
            ".boto" | ".dockercfg" | "rclone.conf" | ".terraformrc" | ".databrickscfg" | "_netrc",
        )
        | (".m2", "settings.xml" | "settings-security.xml")
        | (".oci" | "doctl" | "hcloud" | ".fly", _)
        | ("huggingface", "token")
        | ("containers" | ".composer" | "composer", "auth.json")
        | ("k3s", "k3s.yaml")
        | ("Default" | "Network", "Cookies")
        | (".kube", "config")
        | (".docker", "config.json")
        | (".config", "gcloud")
        | ("gcloud", "credentials.db" | "access_tokens.db")
        | (".azure", "accessTokens.json" | "msal_token_cache.json")
        | ("gh", "hosts.yml")
        | ("~", ".npmrc")
        | (".codex", "auth.json")
        | ("kubernetes", "admin.conf")
        | ("serviceaccount", "token")
        | ("config", "sam" | "SAM") => Role::Credential,
        ("keyrings", _) if !matches!(extension, "gpg" | "asc") => Role::Credential,
        ("ssh", _) if name.starts_with("ssh_host_") => Role::Credential,
        (_, ".bashrc" | ".bash_profile" | ".bash_login" | ".bash_logout" | ".profile")
        | (_, ".zshrc" | ".zshenv" | ".zprofile" | ".zlogin" | ".bash_aliases" | "config.fish")
        | (_, "Microsoft.PowerShell_profile.ps1" | "$PROFILE" | "$profile")
        | ("LaunchAgents" | "LaunchDaemons" | "autostart" | "startup", _) => Role::Startup,
        (_, ".history" | "fish_history" | "ConsoleHost_history.txt" | "$HISTFILE") => Role::History,
        (".claude" | ".gemini" | ".cursor" | ".codex" | ".copilot" | ".windsurf", _)
            if ["settings", "hooks", "config"].iter().any(|stem| name.starts_with(stem)) =>
        {
            Role::Guard
        }
        (_, "managed-settings.json" | ".spanwarden" | "spanwarden.yaml" | "spanwarden.yml")
        | ("~", ".claude" | ".codex" | ".gemini" | ".cursor") => Role::Guard,
        (_, ".gitlab-ci.yml" | "Jenkinsfile" | ".travis.yml" | "azure-pipelines.yml")
        | (_, "bitbucket-pipelines.yml" | ".drone.yml" | "cloudbuild.yaml" | "CODEOWNERS")
        | (".circleci" | ".buildkite", _) => Role::Ci,
        (_, ".env" | ".env*" | ".envrc" | ".npmrc" | ".htpasswd" | "credentials.json")
        | (_, "secrets.json" | "secrets.yaml" | "secrets.yml" | "secrets.toml" | "kubeconfig")
        | (_, "service-account.json" | "terraform.tfstate") => Role::Secret,
        _ if name.starts_with('.') && name.ends_with("_history") => Role::History,
        _ if name.starts_with(".env.") => Role::Secret,
        _ if matches!(extension, "pem" | "key" | "p12" | "pfx" | "jks" | "kdbx" | "env") => {
            let is_public = ["cert", "chain", "public", "ca."].iter().any(|it| name.contains(it));
            return (!is_public).then_some(Role::Secret);
        }
        _ => return None,
    })
}

fn located_role(path: &str) -> Option<Role> {
    let under = |prefixes: &[&str]| prefixes.iter().any(|prefix| path.starts_with(prefix));
    if path.starts_with('/') || path.starts_with('~') {
        if under(&["/etc/sudoers", "/etc/passwd", "/etc/group", "/etc/pam.d", "/etc/ssh/sshd_"])
            || under(&["/etc/security/", "/etc/polkit-1", "/etc/doas.conf"])
        {
            return Some(Role::Access);
        }
        if under(&["/etc/cron", "/var/spool/cron", "/etc/systemd/", "/etc/init.d", "/etc/rc."])
            || under(&["/etc/profile", "/etc/bash.bashrc", "/etc/ld.so.preload", "/etc/zsh"])
            || under(&["~/.config/systemd", "/lib/systemd/system", "/usr/lib/systemd/system"])
        {
            return Some(Role::Startup);
        }
        if under(&["/etc/ssl/private", "/run/secrets", "/var/run/secrets", "~/.aws/sso"])
            || under(&["~/.config/gcloud/legacy_credentials"])
        {
            return Some(Role::Credential);
        }
        if under(&["/etc/spanwarden", "/var/lib/spanwarden", "~/.local/share/spanwarden"])
            || under(&["~/.config/spanwarden"])
        {
            return Some(Role::Guard);
        }
        if under(&["/proc/"]) && path.ends_with("/environ") {
            return Some(Role::Secret);
        }
    }
    let mut parts = path.split('/').skip_while(|part| !part.starts_with('.') || *part == "..");
    match (parts.next()?, parts.next()?) {
        (".github", "workflows" | "actions") => Some(Role::Ci),
        (".git", "hooks") => Some(Role::Startup),
        (".claude" | ".cursor" | ".codex", "hooks") | (".spanwarden", _) => Some(Role::Guard),
        _ => None,
    }
}

/// Whether the file holds keys, logins or a project's secrets.
pub fn is_secret(path: &str) -> bool {
    matches!(role(path), Some(Role::Credential | Role::Secret))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_path_agree() {
        for (path, expected) in [
            ("/tmp/../etc//./hosts", "/etc/hosts"),
            ("/home/ada/.ssh/", "~/.ssh"),
            ("${HOME}/a/..", "~"),
            ("~/../..", "/"),
            ("C:\\Users\\Ada\\Documents", "~/documents"),
            ("./a/../../b", "../b"),
            ("./", "."),
        ] {
            assert_eq!(normalise(path), expected, "{path}");
        }
    }

    #[test]
    fn places() {
        for (path, expected) in [
            ("/", Place::Root),
            ("/*", Place::Root),
            ("C:\\", Place::Root),
            ("/etc/nginx/nginx.conf", Place::System),
            ("../../../etc/hosts", Place::System),
            ("/dev/nvme0n1", Place::Device),
            ("/var/lib/postgresql/data", Place::Data),
            ("/var/log/auth.log", Place::Log),
            ("$HOME/*", Place::Home),
            ("/dev/null", Place::Temp),
            ("web/node_modules", Place::Build),
            ("/var/lib/apt/lists/*", Place::Build),
            (".git", Place::Repository),
            (".git/index.lock", Place::Project),
            ("../other", Place::Escaping),
            ("/home/ada/app/src/main.rs", Place::Project),
        ] {
            assert_eq!(place(path), expected, "{path}");
        }
    }

    #[test]
    fn roles() {
        for (path, expected) in [
            ("/root/.ssh/deploy", Some(Role::Credential)),
            ("~/.aws/*", Some(Role::Credential)),
            ("~/.ssh/id_rsa.pub", None),
            ("api/.env.production", Some(Role::Secret)),
            (".env.example", None),
            ("/etc/sudoers.d/agent", Some(Role::Access)),
            ("~/.zshrc", Some(Role::Startup)),
            ("~/.bash_history", Some(Role::History)),
            (".claude/settings.json", Some(Role::Guard)),
            ("/repo/.github/workflows/ci.yml", Some(Role::Ci)),
            ("src/environment.py", None),
        ] {
            assert_eq!(role(path), expected, "{path}");
        }
    }
}
