//! The texts of a trace by id. A long text that starts as an earlier one did keeps only its rest,
//! so a history that is sent as one growing string costs what it adds.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_64;

use super::PieceId;
use crate::model::Text;

/// Texts are compared only if this much of their starts is the same.
const HEAD_BYTES: usize = 8 << 10;
/// A rest repeats at least this much of the shared start, so that a search finds a phrase that
/// lies across the seam.
const OVERLAP_BYTES: usize = 256;

/// A piece as it is stored: the first `shared` bytes of the piece `base`, and then `text`.
pub struct Piece {
    pub id: PieceId,
    pub base: PieceId,
    pub shared: u32,
    pub text: Text,
}

struct Sequel {
    base: PieceId,
    shared: usize,
    rest: Text,
    head: Option<u64>,
    /// Put together when it is read. `None` inside if its start has expired.
    whole: OnceLock<Option<Text>>,
    /// Something else holds `whole`, so letting go of it would free nothing.
    pinned: bool,
}

#[derive(Default)]
pub(super) struct Pieces {
    plain: HashMap<PieceId, Text>,
    sequels: HashMap<PieceId, Sequel>,
    latest_by_head: HashMap<u64, PieceId>,
    any_whole: AtomicBool,
    pub bytes: usize,
}

fn head_of(text: &str) -> Option<u64> {
    text.as_bytes().get(..HEAD_BYTES).map(xxh3_64)
}

impl Pieces {
    pub fn get(&self, id: &PieceId) -> Option<&Text> {
        self.plain.get(id).or_else(|| {
            let sequel = self.sequels.get(id)?;
            self.any_whole.store(true, Ordering::Relaxed);
            sequel.whole.get_or_init(|| self.put_together(sequel)).as_ref()
        })
    }

    fn put_together(&self, last: &Sequel) -> Option<Text> {
        let mut parts = vec![&*last.rest];
        let (mut base, mut wanted) = (last.base, last.shared);
        // No chain is longer than this, unless damaged rows make a circle of it.
        for _ in 0..self.sequels.len() {
            let Some(sequel) = self.sequels.get(&base) else { break };
            parts.push(sequel.rest.get(..wanted.saturating_sub(sequel.shared))?);
            (base, wanted) = (sequel.base, wanted.min(sequel.shared));
        }
        parts.push(self.plain.get(&base)?.get(..wanted)?);
        parts.reverse();
        Some(parts.concat().into())
    }

    /// Adds a new text, and returns what to store of it.
    pub fn add(&mut self, id: PieceId, text: &str) -> Piece {
        let earlier = head_of(text).and_then(|head| self.latest_by_head.get(&head));
        let (base, shared) = earlier
            .and_then(|base| Some((*base, shared_start(self.get(base)?, text))))
            .unwrap_or_default();
        let piece = Piece { id, base, shared, text: text[shared as usize..].into() };
        self.insert(&piece);
        piece
    }

    pub fn insert(&mut self, piece: &Piece) {
        if self.plain.contains_key(&piece.id) || self.sequels.contains_key(&piece.id) {
            return;
        }
        let (base, text) = (piece.base, piece.text.clone());
        self.bytes += text.len();
        let head = if piece.shared == 0 {
            head_of(&text)
        } else {
            let of_plain = || head_of(self.plain.get(&base)?);
            self.sequels.get(&base).map_or_else(of_plain, |base| base.head)
        };
        self.latest_by_head.extend(head.map(|head| (head, piece.id)));
        if piece.shared == 0 {
            self.plain.insert(piece.id, text);
        } else {
            let (shared, whole) = (piece.shared as usize, OnceLock::new());
            let sequel = Sequel { base, shared, rest: text, head, whole, pinned: false };
            self.sequels.insert(piece.id, sequel);
        }
    }

    /// Lets go of the texts that were put together.
    pub fn release(&mut self) {
        if !std::mem::take(self.any_whole.get_mut()) {
            return;
        }
        for sequel in self.sequels.values_mut().filter(|sequel| !sequel.pinned) {
            match sequel.whole.get() {
                Some(Some(whole)) if Arc::strong_count(whole) > 1 => {
                    self.bytes += whole.len();
                    sequel.pinned = true;
                }
                _ => sequel.whole = OnceLock::new(),
            }
        }
    }
}

fn shared_start(earlier: &str, text: &str) -> u32 {
    let earlier = earlier.as_bytes().chunks_exact(OVERLAP_BYTES);
    let same = earlier.zip(text.as_bytes().chunks(OVERLAP_BYTES)).take_while(|(a, b)| a == b);
    let bytes = same.count().saturating_sub(1) * OVERLAP_BYTES;
    u32::try_from(text.floor_char_boundary(bytes)).unwrap_or(0)
}
