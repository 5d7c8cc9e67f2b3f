//! A Bloom filter of hashes: it may take a new one for one that it holds, and never the reverse.

/// With these, one new hash in a thousand is mistaken when the filter is full.
const BITS_PER_ID: usize = 16;
const PROBES: u64 = 7;
/// From 256 KiB to 32 MiB.
const FEWEST_IDS: usize = 1 << 17;
const MOST_IDS: usize = 1 << 24;

pub struct Filter {
    words: Vec<u64>,
    ids: usize,
}

impl Filter {
    pub fn with_room_for(ids: usize) -> Self {
        let room = ids.clamp(FEWEST_IDS, MOST_IDS).next_power_of_two();
        Self { words: vec![0; room * BITS_PER_ID / 64], ids: 0 }
    }

    fn room(&self) -> usize {
        self.words.len() * 64 / BITS_PER_ID
    }

    pub fn is_full(&self) -> bool {
        self.ids > self.room()
    }

    pub fn may_grow(&self) -> bool {
        self.room() < MOST_IDS
    }

    /// Each as a word's index and a mask.
    fn bits(&self, hash: u64) -> impl Iterator<Item = (usize, u64)> + use<> {
        let (words, stride) = (self.words.len(), hash >> 32 | 1);
        let bits = (0..PROBES).map(move |probe| hash.wrapping_add(probe * stride));
        bits.map(move |bit| ((bit / 64) as usize & (words - 1), 1 << (bit % 64)))
    }

    pub fn may_hold(&self, hash: u64) -> bool {
        self.bits(hash).all(|(word, mask)| self.words[word] & mask != 0)
    }

    pub fn add(&mut self, hash: u64) {
        self.ids += usize::from(!self.may_hold(hash));
        self.bits(hash).for_each(|(word, mask)| self.words[word] |= mask);
    }
}

#[cfg(test)]
mod tests {
    use xxhash_rust::xxh3::xxh3_64;

    use super::*;

    #[test]
    fn a_full_filter_holds_all_its_ids_and_few_others() {
        let mut filter = Filter::with_room_for(0);
        let ids = |from: usize| (from..from + FEWEST_IDS).map(|n| xxh3_64(&n.to_be_bytes()));
        ids(0).for_each(|id| filter.add(id));
        assert!(ids(0).all(|id| filter.may_hold(id)));
        assert!(ids(FEWEST_IDS).filter(|id| filter.may_hold(*id)).count() < FEWEST_IDS / 1000);
    }
}
