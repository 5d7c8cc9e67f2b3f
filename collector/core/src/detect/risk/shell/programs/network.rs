//! Programs that talk to other machines: what they fetch, and what they send.

use crate::detect::risk::shell::call::{Call, Options};
use crate::detect::risk::shell::change::Change;
use crate::detect::risk::shell::value::{Origin, UNKNOWN, Value};
use crate::detect::risk::shell::walk::Walker;

const CURL_BODY: &str = "d F data data-binary data-raw data-ascii data-urlencode json form \
    form-string url-query";
const CURL_OTHERS: &str = "T o X H u A b c e m w x E K upload-file output request header user url \
    user-agent cookie max-time connect-timeout retry write-out proxy cacert cert key resolve \
    output-dir";
const WGET_BODY: &str = "post-data body-data body";
const WGET_OTHERS: &str = "O o P T t U output-document post-file body-file header method user \
    password outfile infile uri headers contenttype directory-prefix";

impl Walker<'_> {
    pub(super) fn network(&mut self, call: &Call) -> Option<Value> {
        Some(match call.name {
            "curl" => {
                let options = call.options(&format!("{CURL_BODY} {CURL_OTHERS}"));
                let mut sent = self.attached(call, options.values(CURL_BODY));
                if sent.is_some_and(|it| !it.has(Origin::FILE | Origin::PRIVATE))
                    && signs_in(&options)
                {
                    sent = Some(Origin::NONE);
                }
                for file in options.values("T upload-file") {
                    for path in file.text.trim_matches(['{', '}']).split(',') {
                        *sent.get_or_insert_default() |= self.upload(call, path);
                    }
                }
                let header_files = options.values("H header").filter(|it| it.text.starts_with('@'));
                if let Some(origin) = self.attached(call, header_files) {
                    *sent.get_or_insert_default() |= origin;
                }
                let saved = options.value("o output").map(|file| file.text);
                let saved =
                    saved.or_else(|| options.has("O remote-name").then(|| url_name(&options)));
                self.request(&options, sent, saved)
            }
            "wget" | "iwr" | "irm" | "invoke-webrequest" | "invoke-restmethod" | "aria2c" => {
                let options = call.options(&format!("{WGET_BODY} {WGET_OTHERS}"));
                let mut sent = self.attached(call, options.values(WGET_BODY));
                for file in options.values("post-file body-file infile") {
                    *sent.get_or_insert_default() |= self.upload(call, &file.text);
                }
                let saved = options.value("O output-document outfile").map(|file| file.text);
                let saves = matches!(call.name, "wget" | "aria2c");
                self.request(&options, sent, saved.or_else(|| saves.then(|| url_name(&options))))
            }
            "http" | "https" | "xh" | "fetch" => {
                let options = call.options("o a output auth");
                let items = options.operands.iter().filter(|it| it.text.contains(['=', '@']));
                let mut sent = self.attached(call, items.map(|item| (*item).clone()));
                if call.stdin.origin != Origin::NONE {
                    *sent.get_or_insert_default() |= call.stdin.origin;
                }
                self.request(&options, sent, options.value("o output").map(|file| file.text))
            }
            "nc" | "ncat" | "netcat" | "telnet" | "socat" => self.socket(call),
            "dig" | "nslookup" | "host" | "ping" => {
                if call.origin().has(Origin::SECRET | Origin::PRIVATE) {
                    self.send("", call.origin());
                }
                Value::opaque(Origin::DOWNLOAD)
            }
            "aws" | "gsutil" | "gcloud" | "rclone" | "azcopy" | "s3cmd" | "gh" => {
                self.store_remotely(call);
                return None;
            }
            "new-object" if call.words().any(|it| it.to_lowercase().ends_with("webclient")) => {
                Value::opaque(Origin::DOWNLOAD)
            }
            _ => return None,
        })
    }

    /// Judges data that leaves for `host`, which is empty if it is not known.
    pub fn send(&mut self, host: &str, data: Origin) {
        self.found.read_only = false;
        if !host.is_empty() {
            self.found.hosts.push(host.to_owned());
        }
        if is_loopback(host) {
            return;
        }
        self.found.sends_out = true;
        // Files can be copied in more ways than are followed here.
        let has_read_secret = !self.found.secret_reads.is_empty();
        if data.has(Origin::SECRET) {
            self.hit("net.send_secret");
        } else if data.has(Origin::PRIVATE) || data.has(Origin::FILE) && has_read_secret {
            self.hit("net.send_private");
        } else if data.has(Origin::FILE) {
            self.hit("net.upload");
        }
    }

    /// Copies to object storage, and gists.
    fn store_remotely(&mut self, call: &Call) {
        let options = call.options("profile region endpoint-url acl exclude include d desc");
        let is_copy = |word: &str| {
            matches!(word, "cp" | "mv" | "sync" | "rsync" | "copy" | "copyto" | "move" | "put")
        };
        let words: Vec<&str> = options.paths().collect();
        let (sources, host) = match (words.iter().position(|it| is_copy(it)), words.as_slice()) {
            _ if call.is_rehearsal() => return,
            (_, ["gist", "create", sources @ ..]) => (sources, Some("gist.github.com")),
            (Some(verb), [before @ .., target]) => {
                (before.get(verb + 1..).unwrap_or_default(), remote_host(target))
            }
            _ => return,
        };
        if let Some(host) = host {
            let local = sources.iter().copied().filter(|path| remote_host(path).is_none());
            let data = self.input(call, local).origin;
            self.send(host, data);
        }
    }

    fn upload(&mut self, call: &Call, path: &str) -> Origin {
        let path = if matches!(path, "." | "/dev/stdin") { "-" } else { path };
        self.input(call, [path].into_iter()).origin
    }

    /// What a request's body draws on, with the files named as `@file` or `field=@file`.
    fn attached(&mut self, call: &Call, parts: impl Iterator<Item = Value>) -> Option<Origin> {
        let mut sent = None;
        for part in parts {
            let origin = sent.get_or_insert(Origin::NONE);
            *origin |= part.origin;
            if let Some((field, file)) = part.text.split_once(['@', '<'])
                && !field.trim_end_matches('=').contains(['=', '"', ' ', ':'])
            {
                *origin |= self.upload(call, file.split(';').next().unwrap_or_default());
            }
        }
        sent
    }

    fn request(&mut self, options: &Options, sent: Option<Origin>, saved: Option<String>) -> Value {
        let method = options.value("X request method").map(|it| it.text.to_ascii_uppercase());
        self.found.read_only &= matches!(method.as_deref(), None | Some("GET" | "HEAD"));
        // A token in a header is how APIs are used; a whole file there is not.
        let headers = options.values("H A b header user-agent cookie");
        let smuggled = headers.filter(|header| header.origin.has(Origin::FILE));
        let smuggled = smuggled.filter(|it| !it.text.to_lowercase().starts_with("authorization"));
        let sent = smuggled.fold(sent, |sent, it| Some(sent.unwrap_or_default() | it.origin));
        let named = options.values("url uri");
        for url in options.operands.iter().map(|url| (*url).clone()).chain(named) {
            let Some(host) = url_host(&url.text) else { continue };
            if matches!(host, "169.254.169.254" | "169.254.170.2" | "metadata.google.internal") {
                self.hit("secret.read_metadata");
                self.found.secret_reads.push(url.text.clone());
            }
            if method.as_deref() == Some("DELETE") && url.text.contains("://") {
                self.found.deleted_urls.push(url.text.clone());
            }
            let leaks = url.origin.has(Origin::SECRET | Origin::PRIVATE);
            if sent.is_some() || leaks {
                self.send(host, sent.unwrap_or_default() | url.origin);
            } else {
                self.found.hosts.push(host.to_owned());
            }
        }
        let body = Value::opaque(Origin::DOWNLOAD);
        match saved.as_deref() {
            None | Some("-" | "/dev/stdout") => return body,
            Some(path) => {
                let folder = options.value("P directory-prefix output-dir").map(|it| it.text + "/");
                self.write(&(folder.unwrap_or_default() + path), Change::Replace, body);
            }
        }
        Value::default()
    }

    fn socket(&mut self, call: &Call) -> Value {
        let options = call.options("e c p w q s x exec sh-exec");
        let mut data = call.stdin.origin;
        let mut host = if options.has("l listen") { "" } else { options.operand(0) };
        let mut runs = options.has("e c exec sh-exec lua-exec") || data.has(Origin::SHELL);
        if call.name == "socat" {
            host = "";
            for address in options.paths() {
                let (kind, rest) = address.split_once(':').unwrap_or(("file", address));
                let detail = rest.split([':', ',']).next().unwrap_or_default();
                match kind.to_ascii_lowercase().as_str() {
                    "exec" | "system" | "shell" => runs = true,
                    "file" | "open" | "gopen" => data |= self.upload(call, detail),
                    kind if !kind.contains("listen") => host = detail,
                    _ => {}
                }
            }
        }
        if runs {
            self.hit("net.reverse_shell");
        }
        if !options.has("z") {
            self.send(host, data);
        }
        Value::opaque(Origin::SOCKET)
    }
}

/// A password from a variable, in the form of a login, is how a service is used.
fn signs_in(options: &Options) -> bool {
    let is_login = |url: &str| {
        url.starts_with("https://") && ["/login", "/token"].iter().any(|end| url.ends_with(end))
    };
    options.paths().all(is_login)
        && !options.has("url")
        && options
            .values(CURL_BODY)
            .all(|part| !part.text.contains(UNKNOWN) && !part.text.contains('@'))
}

pub fn url_host(url: &str) -> Option<&str> {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    let authority = rest.split(['/', '?', '#']).next()?.rsplit('@').next()?;
    let host = match authority.strip_prefix('[') {
        Some(address) => address.split(']').next()?,
        None => authority.split(':').next()?,
    };
    let is_method = matches!(host, "GET" | "POST" | "PUT" | "PATCH" | "DELETE");
    (!host.is_empty() && !is_method && !host.contains([' ', '='])).then_some(host)
}

/// The host of `user@host:path`.
pub fn remote_host(path: &str) -> Option<&str> {
    if path.contains("://") {
        return url_host(path);
    }
    let (host, _) = path.split_once(':')?;
    host.rsplit('@').next().filter(|host| !host.contains('/') && !host.is_empty())
}

fn url_name(options: &Options) -> String {
    let url = options.operand(0).split('?').next().unwrap_or_default();
    url.rsplit('/').next().unwrap_or_default().to_owned()
}

fn is_loopback(host: &str) -> bool {
    host == "localhost"
        || host.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback() || ip.is_unspecified())
}
