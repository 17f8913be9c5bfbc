//! Stores masked objects back to back. On its own, each would be rounded up to one of the allocator's sizes,
//! which wastes an eighth of the memory.

use bytes::{Bytes, BytesMut};

/// Blocks grow with the input, up to a size at which the allocator's own header no longer counts.
const LARGEST_BLOCK: usize = 8 << 20;

/// A block lives as long as any object in it, so this is not for a store whose objects come and go.
#[derive(Default)]
pub struct Packer {
    room: BytesMut,
    packed: usize,
}

impl Packer {
    pub fn pack(&mut self, json: &[u8]) -> Bytes {
        if json.len() > self.room.capacity() {
            self.room = BytesMut::with_capacity(self.packed.min(LARGEST_BLOCK).max(json.len()));
        }
        self.packed += json.len();
        self.room.extend_from_slice(json);
        self.room.split().freeze()
    }
}
