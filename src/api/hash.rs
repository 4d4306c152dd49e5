//! The hash behind every digest that is stored in a cluster. Unlike the standard hasher it never changes.

/// The letters of the names that Kubernetes generates, which spell no words.
pub(crate) const NAME_LETTERS: &[u8; 27] = b"bcdfghjklmnpqrstvwxz2456789";

/// 64-bit FNV-1a.
pub(crate) struct Fnv(pub(crate) u64);

impl Default for Fnv {
    fn default() -> Fnv {
        Fnv(0xcbf2_9ce4_8422_2325)
    }
}

impl Fnv {
    pub(crate) fn write(&mut self, bytes: &[u8]) {
        for byte in bytes {
            self.0 = (self.0 ^ u64::from(*byte)).wrapping_mul(0x0100_0000_01b3);
        }
    }
}

pub(crate) fn hash(text: &str) -> u64 {
    let mut state = Fnv::default();
    state.write(text.as_bytes());
    state.0
}
