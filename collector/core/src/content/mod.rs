//! Keeps each message of a trace once.
//!
//! Instrumentations repeat the whole conversation on every model call. [`Content::store`] cuts a
//! long string into pieces, one a message, and leaves a reference to them in its place. Only a piece
//! that the trace has not seen is masked, kept and later parsed.
//!
//! An item whose values have been through [`Content::store_value`] is in *stored form*. Dialects
//! read that form, ClickHouse holds it, and [`Content::restore`] gives the original back.

mod media;
mod pieces;
mod split;
mod value;

use std::borrow::Cow;

use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_128_with_seed;

pub use media::Media;
pub use pieces::Piece;
pub use value::{PREVIEW_BYTES, Storing};

use self::pieces::Pieces;
use crate::mask::Masker;

/// The writer's number in the high half, so that two collectors never pick the same id, and the
/// position in the trace in the low half.
pub type PieceId = u64;

/// What stands between messages. These have the ids 0 to 3 in every trace and are never stored.
const GLUE: [&str; 4] = ["[", "]", ",", ", "];

fn is_glue(id: PieceId) -> bool {
    id < GLUE.len() as u64
}

/// A message as it was received, before masking.
#[derive(Clone, Copy)]
struct Seen {
    bytes: usize,
    hash: u128,
    id: PieceId,
}

/// The texts of one trace.
pub struct Content {
    writer: u32,
    pieces: Pieces,
    by_hash: HashMap<u128, PieceId>,
    /// The latest conversation, which the next model call is expected to repeat.
    history: Vec<Seen>,
    next_position: u32,
    unsaved: Vec<Piece>,
    unsaved_media: Vec<Media>,
}

impl Content {
    /// `writer` is random, and differs from that of any piece that is stored and will not be loaded. It also seeds the hashes.
    pub fn new(writer: u32) -> Self {
        Self {
            writer: writer.max(1),
            pieces: Pieces::default(),
            by_hash: HashMap::default(),
            history: Vec::new(),
            next_position: 0,
            unsaved: Vec::new(),
            unsaved_media: Vec::new(),
        }
    }

    /// Adds the pieces that were read back from storage.
    pub fn load(&mut self, mut pieces: Vec<Piece>) {
        pieces.sort_unstable_by_key(|piece| piece.id as u32);
        for piece in pieces {
            self.next_position = self.next_position.max((piece.id as u32).saturating_add(1));
            if piece.shared == 0 {
                self.by_hash.insert(self.hash(&piece.text), piece.id);
            }
            self.pieces.insert(&piece);
        }
    }

    /// The pieces and media added since the last call.
    pub fn take_unsaved(&mut self) -> (Vec<Piece>, Vec<Media>) {
        (std::mem::take(&mut self.unsaved), std::mem::take(&mut self.unsaved_media))
    }

    /// Roughly the memory held after [`Self::release`].
    pub fn bytes(&self) -> usize {
        self.pieces.bytes + 64 * self.by_hash.len()
    }

    /// Frees the texts that reading an item put together from shared starts.
    pub fn release(&mut self) {
        self.pieces.release();
    }

    fn hash(&self, text: &str) -> u128 {
        xxh3_128_with_seed(text.as_bytes(), self.writer.into())
    }

    fn piece(&self, id: PieceId) -> Option<&str> {
        if is_glue(id) { Some(GLUE[id as usize]) } else { self.pieces.get(&id).map(|text| &**text) }
    }

    /// The pieces whose concatenation is `text`, masked.
    fn store(&mut self, key: &str, text: &str, masker: &Masker) -> Vec<PieceId> {
        if !split::may_hold_messages(key, text) {
            return vec![self.intern(key, text, masker).id];
        }
        let mut ids = Vec::new();
        let mut messages = Vec::new();
        let mut scanner = split::Scanner::new(text);
        let mut done = 0;
        while let Some(start) = scanner.next_start() {
            let repeated = self.history.get(messages.len()).copied().filter(|seen| {
                text.get(start..start + seen.bytes).is_some_and(|next| self.hash(next) == seen.hash)
            });
            let Some(end) =
                repeated.map(|seen| start + seen.bytes).or_else(|| scanner.end_of(start))
            else {
                break;
            };
            ids.push(self.intern_glue(&text[done..start], masker));
            let seen = repeated.unwrap_or_else(|| self.intern("", &text[start..end], masker));
            ids.push(seen.id);
            messages.push(seen);
            scanner.resume_at(end);
            done = end;
        }
        if done < text.len() {
            ids.push(self.intern_glue(&text[done..], masker));
        }
        // A lone message is a reply, not a conversation.
        if messages.len() > 1 {
            self.history = messages;
        }
        ids
    }

    fn intern_glue(&mut self, text: &str, masker: &Masker) -> PieceId {
        match GLUE.iter().position(|glue| *glue == text) {
            Some(index) => index as PieceId,
            None => self.intern("", text, masker).id,
        }
    }

    fn intern(&mut self, key: &str, text: &str, masker: &Masker) -> Seen {
        let hash = self.hash(text);
        let id = match self.by_hash.get(&hash) {
            Some(id) => *id,
            None => {
                let without_media = media::take_out(text, &mut self.unsaved_media);
                let masked = masker.mask(key, &without_media);
                let changed =
                    matches!(masked, Cow::Owned(_)) || matches!(without_media, Cow::Owned(_));
                // After a reload, only the masked text is known.
                let masked_hash = if changed { self.hash(&masked) } else { hash };
                let known = self.by_hash.get(&masked_hash).copied();
                let id = known.unwrap_or_else(|| self.add(&masked));
                self.by_hash.extend([(hash, id), (masked_hash, id)]);
                id
            }
        };
        Seen { bytes: text.len(), hash, id }
    }

    fn add(&mut self, text: &str) -> PieceId {
        let id = u64::from(self.writer) << 32 | u64::from(self.next_position);
        self.next_position = self.next_position.wrapping_add(1);
        self.unsaved.push(self.pieces.add(id, text));
        id
    }
}

#[cfg(test)]
mod tests;
