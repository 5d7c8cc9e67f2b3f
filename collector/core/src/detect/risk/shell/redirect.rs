//! Where a command's input comes from and its output goes.

use super::change::Change;
use super::syntax::{Heredoc, Redirect, Stream};
use super::value::{Origin, Value};
use super::walk::Walker;

#[derive(Default)]
pub struct Streams {
    pub input: Option<Value>,
    /// Each file written, how, and whether it gets the standard output.
    pub outputs: Vec<(String, Change, bool)>,
}

impl Walker<'_> {
    /// Descriptors past the standard three become files under `/dev/fd`, and stay open.
    pub fn open_streams(&mut self, redirects: &[Redirect], heredocs: &[Heredoc]) -> Streams {
        let mut streams = Streams::default();
        for Redirect { descriptor, stream } in redirects {
            let kept = self.descriptor_path(descriptor);
            let content = match *stream {
                Stream::Text(word) => self.expand(word),
                Stream::Heredoc(index) => match heredocs.get(index) {
                    Some(heredoc) if !self.spend(heredoc.body.len()) => continue,
                    Some(heredoc) if heredoc.expands() => self.expand_heredoc(heredoc.body),
                    Some(heredoc) => Value::new(heredoc.body, Origin::NONE),
                    None => continue,
                },
                Stream::Read(word) | Stream::ReadCopy(word) => {
                    let Some(path) = self.target(stream, word, kept.as_deref()) else {
                        // `0<&1` after a redirection to a socket reads from that socket.
                        streams.input = streams.outputs.first().map(|(path, ..)| self.read(path));
                        continue;
                    };
                    self.read(&path)
                }
                Stream::Write(word) | Stream::Append(word) | Stream::WriteCopy(word) => {
                    if let Some(path) = self.target(stream, word, kept.as_deref()) {
                        let appends = matches!(stream, Stream::Append(_));
                        let change = if appends { Change::Append } else { Change::Replace };
                        streams.outputs.push((path, change, matches!(*descriptor, "" | "1")));
                    }
                    continue;
                }
            };
            match kept {
                Some(path) => drop(self.files.insert(path, content)),
                None => streams.input = Some(content),
            }
        }
        streams
    }

    fn descriptor_path(&mut self, descriptor: &str) -> Option<String> {
        if matches!(descriptor, "" | "0" | "1" | "2") {
            return None;
        }
        let name = descriptor.trim_matches(['{', '}']);
        if name != descriptor {
            self.variables.insert(name.to_owned(), Value::new(name, Origin::NONE));
        }
        Some(format!("/dev/fd/{name}"))
    }

    /// The path that a redirection names; none for a copy of a standard stream.
    fn target(&mut self, stream: &Stream, word: &str, kept: Option<&str>) -> Option<String> {
        let mut path = self.expand(word).text;
        if matches!(stream, Stream::ReadCopy(_) | Stream::WriteCopy(_)) {
            if matches!(path.as_str(), "0" | "1" | "2" | "-") {
                return None;
            }
            if word.contains('$') && !path.contains(['/', '.']) || path.parse::<u16>().is_ok() {
                path.insert_str(0, "/dev/fd/");
            }
        }
        if let Some(kept) = kept {
            self.link(kept, &path);
        }
        Some(path)
    }

    pub fn link(&mut self, name: &str, target: &str) {
        let target = self.follow(target);
        self.links.insert(self.resolve(name), target);
    }

    /// The path in full, through a link that the script made.
    pub fn follow(&mut self, path: &str) -> String {
        let path = self.resolve(path);
        let target = self.links.get(&path).cloned();
        target.filter(|target| self.spend(target.len())).unwrap_or(path)
    }
}
