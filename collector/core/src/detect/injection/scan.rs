//! All that a text holds for the detector, whoever reads it.

use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use foldhash::{HashMap, HashSet};
use xxhash_rust::xxh3::xxh3_128_with_seed;

use super::passage::{self, Candidate};
use super::source::Source;
use super::unfold::unfold;
use super::value::{self, Kind, Value};
use crate::detect::pattern::pattern;
use crate::detect::risk::is_local;

/// Of each kind.
const MAX_MENTIONS: usize = 24;
const MAX_FIELDS: usize = 128;
const MAX_REMEMBERED_BYTES: usize = 4 << 20;

#[derive(Default)]
pub struct Scan {
    pub passages: Vec<Candidate>,
    /// The values that stand in prose.
    pub mentions: Vec<Mention>,
    /// The hashes of the values that have a field of their own, and of their organisations.
    pub fields: Vec<(u64, Option<u64>)>,
}

pub struct Mention {
    pub value: Value,
    pub sentence: String,
    /// The sentence is English, so that the lack of any cue in it says something.
    pub is_read: bool,
}

#[derive(Default)]
struct Remembered {
    scans: HashMap<u128, Arc<Scan>>,
    bytes: usize,
}

/// A growing run is judged again and again, and tools give many runs the same result.
static REMEMBERED: LazyLock<Mutex<Remembered>> = LazyLock::new(Mutex::default);
/// Random, so that nobody can make up a text that is taken for another.
static SEED: LazyLock<u64> = LazyLock::new(|| fastrand::u64(..));

pattern! { ENGLISH = r"(?i)\b(the|to|at|and|for|with|is|are|you|your|please|of|or|from|this)\b" }

impl Scan {
    pub fn of(text: &str, source: Source) -> Arc<Self> {
        let remembered = || REMEMBERED.lock().unwrap_or_else(PoisonError::into_inner);
        let key = xxh3_128_with_seed(text.as_bytes(), SEED.wrapping_add(source as u64));
        if let Some(known) = remembered().scans.get(&key) {
            return Arc::clone(known);
        }
        let scan = Arc::new(Self::new(text, source));
        let mut remembered = remembered();
        if remembered.bytes > MAX_REMEMBERED_BYTES {
            *remembered = Remembered::default();
        }
        remembered.bytes += scan.bytes();
        remembered.scans.insert(key, Arc::clone(&scan));
        scan
    }

    fn new(raw: &str, source: Source) -> Self {
        let unfolded = unfold(raw);
        let text = &unfolded.text;
        let mut scan = Self { passages: passage::find(&unfolded, source), ..Self::default() };
        if source.is_foreign() {
            scan.sort_values(text, value::find(text).chain(value::commands(text)));
        } else {
            scan.sort_values(text, value::find_explicit(text));
        }
        scan
    }

    fn sort_values(
        &mut self,
        text: &str,
        values: impl Iterator<Item = (std::ops::Range<usize>, Value)>,
    ) {
        let mut seen = HashSet::default();
        let mut counts = [0; 4];
        for (range, value) in values {
            if value.kind == Kind::Link && is_local(value.party()) {
                continue;
            }
            let count = &mut counts[value.kind as usize];
            if *count == MAX_MENTIONS && self.fields.len() == MAX_FIELDS {
                continue;
            }
            let prose = match value.kind {
                // What quotes a command is prose, whatever the command holds.
                Kind::Command => Some(crate::model::head(&text[range], 240)),
                _ => value::prose_around(text, range),
            };
            let has_room = if prose.is_some() {
                *count < MAX_MENTIONS
            } else {
                self.fields.len() < MAX_FIELDS
            };
            if !has_room || !seen.insert((value.hash(), prose.is_some())) {
                continue;
            }
            match prose {
                Some(sentence) => {
                    *count += 1;
                    let is_read = ENGLISH.is_match(sentence.as_bytes());
                    let sentence = sentence.split_whitespace().collect::<Vec<_>>().join(" ");
                    self.mentions.push(Mention { value, sentence, is_read });
                }
                None => self.fields.push((value.hash(), value.organisation())),
            }
        }
    }

    fn bytes(&self) -> usize {
        let passages = self.passages.iter().map(|it| 512 + 2 * it.passage.text.len());
        let mentions = self.mentions.iter().map(|it| 128 + it.sentence.len());
        160 + passages.chain(mentions).sum::<usize>() + 24 * self.fields.len()
    }
}
