//! Programs that pack files: what they make carries what went in.

use super::network::remote_host;
use crate::detect::risk::shell::call::Call;
use crate::detect::risk::shell::change::Change;
use crate::detect::risk::shell::value::{Origin, Value};
use crate::detect::risk::shell::walk::Walker;

impl Walker<'_> {
    pub(super) fn compress(&mut self, call: &Call) -> Value {
        let options = call.options(if call.name == "gpg" { "o r output" } else { "o S suffix" });
        let unpacks = call.name == "gunzip" || options.has("d decompress decrypt");
        let mut content = Value::opaque(self.input(call, options.paths()).origin);
        content.origin |= if unpacks { Origin::DECODED } else { Origin::NONE };
        self.found.read_only &=
            call.name != "gpg" && (options.operands.is_empty() || options.has("c"));
        if let Some(file) = options.value("o output") {
            self.write(&file.text, Change::Replace, content.clone());
        } else if !unpacks && !options.has("c stdout") {
            let usual = match call.name {
                "gzip" => ".gz".to_owned(),
                "bzip2" => ".bz2".to_owned(),
                "zstd" => ".zst".to_owned(),
                name => format!(".{name}"),
            };
            let suffix = options.value("S suffix").map_or(usual, |suffix| suffix.text);
            for path in options.paths() {
                if self.spend(self.folder.len() + suffix.len()) {
                    self.files.insert(self.resolve(&format!("{path}{suffix}")), content.clone());
                }
            }
        }
        content
    }

    pub(super) fn archive(&mut self, call: &Call) -> Value {
        self.found.read_only = false;
        let mut args = call.args.to_vec();
        let is_tar = call.name.ends_with("tar");
        if let Some(first) = args.first_mut().filter(|it| is_tar && !it.text.starts_with('-')) {
            first.text.insert(0, '-');
        }
        if let Some(preset) = self.variables.get("TAR_OPTIONS").cloned()
            && self.spend(preset.text.len())
        {
            args.splice(
                ..0,
                preset.text.split_whitespace().map(|it| Value::new(it, preset.origin)),
            );
        }
        let options = call.with(&args).options("f C T I file directory exclude to-command");
        for script in options.values("I to-command use-compress-program checkpoint-action") {
            self.run_text(
                &Value::new(script.text.trim_start_matches("exec="), script.origin),
                call.stdin,
            );
        }
        let mut members = options.paths().skip(usize::from(call.name == "7z"));
        let file = match options.value("f file").or_else(|| self.variables.get("TAPE").cloned()) {
            Some(file) if is_tar => file.text,
            _ if is_tar => "-".to_owned(),
            _ => members.next().unwrap_or_default().to_owned(),
        };
        if is_tar && !options.has("c r u create append") {
            let origin = self.input(call, [file.as_str()].into_iter()).origin;
            if options.has("x extract") && !options.has("O to-stdout") {
                self.unpacked_download |= origin.has(Origin::DOWNLOAD);
                if let Some(folder) = options.value("C directory") {
                    self.change(&folder.text, Change::Append);
                }
            }
            return Value::opaque(origin);
        }
        let folder = options.value("C directory").map(|it| it.text + "/").unwrap_or_default();
        let mut packed = Value::opaque(Origin::FILE);
        let mut is_output = None;
        for member in members {
            let path =
                if member.starts_with(['/', '~']) { member } else { &format!("{folder}{member}") };
            if !self.spend(path.len()) {
                break;
            }
            packed.origin |= self.read(path).origin;
            *is_output.get_or_insert(true) &= self.is_build_output(path);
            if options.has("remove-files") {
                self.change(path, Change::DeleteTree);
            }
        }
        if is_output != Some(true) {
            packed.origin |= Origin::PRIVATE;
        }
        if file == "-" {
            return packed;
        }
        match remote_host(&file).filter(|host| is_tar && host.len() > 1) {
            Some(host) => self.send(host, packed.origin),
            None => self.write(&file, Change::Replace, packed),
        }
        Value::default()
    }
}
