//! Counter-based random streams. A stream depends on its key alone, never on what else has been drawn.

use std::convert::Infallible;

/// The name of a stream. Keys form a tree: `key.child(a).child(b)` is unrelated to every other path.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Key(u64);

const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;

/// The output function of SplitMix64 (Steele, Lea and Flood 2014).
fn mix(mut bits: u64) -> u64 {
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

impl Key {
    pub fn new(seed: u64) -> Self {
        Self(mix(seed.wrapping_add(GOLDEN_RATIO)))
    }

    pub fn child(self, index: usize) -> Self {
        Self(mix(self.0.rotate_left(23) ^ Self::new(index as u64).0))
    }

    pub fn named(self, purpose: &str) -> Self {
        Self(xxhash_rust::xxh3::xxh3_64_with_seed(purpose.as_bytes(), self.0))
    }

    pub fn bits(self) -> u32 {
        self.0 as u32
    }

    pub fn stream(self) -> Stream {
        Stream(self.0)
    }
}

pub(crate) struct Stream(u64);

impl rand::TryRng for Stream {
    type Error = Infallible;

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        self.0 = self.0.wrapping_add(GOLDEN_RATIO);
        Ok(mix(self.0))
    }

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        self.try_next_u64().map(|bits| (bits >> 32) as u32)
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        for chunk in bytes.chunks_mut(8) {
            chunk.copy_from_slice(&self.try_next_u64()?.to_le_bytes()[..chunk.len()]);
        }
        Ok(())
    }
}
