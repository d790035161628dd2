//! The records of `perf record -z`: one zstd frame, cut into pieces anywhere and never ended.

use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

use super::{corrupt, cut_short, record_header};
use crate::Result;
use crate::sample::record::{Cursor, Header};

const BLOCK_HEADER_SIZE: usize = 3;

/// An empty block that is marked as the last.
const LAST_BLOCK: [u8; BLOCK_HEADER_SIZE] = [1, 0, 0];

pub(super) struct Inflater {
    decoder: FrameDecoder,
    /// The start of a block, and the start of a record.
    packed: Vec<u8>,
    plain: Vec<u8>,
}

impl Inflater {
    /// Takes the frame's header off the front of the first piece.
    pub fn new(first_piece: &mut &[u8]) -> Result<Self> {
        let mut decoder = FrameDecoder::new();
        decoder.init(first_piece).map_err(corrupt)?;
        Ok(Self {
            decoder,
            packed: Vec::new(),
            plain: Vec::new(),
        })
    }

    /// Delivers the records that are ready, which lag behind by the size of zstd's window.
    /// It unpacks one block at a time, since a few bytes can stand for very many.
    pub fn push(
        &mut self,
        piece: &[u8],
        mut deliver: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        self.packed.extend_from_slice(piece);
        let mut packed = self.packed.as_slice();
        while let Some(block) = block_size(packed).and_then(|size| packed.split_off(..size)) {
            self.decoder
                .decode_blocks(block, BlockDecodingStrategy::UptoBlocks(1))
                .map_err(corrupt)?;
            self.decoder
                .collect_to_writer(&mut self.plain)
                .map_err(corrupt)?;
            let mut plain = Cursor(&self.plain);
            while plain.0.len() >= Header::SIZE
                && let Some(record) = plain.bytes(record_header(plain.0)?.size as u64)
            {
                deliver(record)?;
            }
            self.plain.drain(..self.plain.len() - plain.0.len());
        }
        self.packed.drain(..self.packed.len() - packed.len());
        Ok(())
    }

    /// Delivers the rest.
    pub fn finish(mut self, deliver: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        if self.packed.is_empty() && !self.decoder.is_finished() {
            self.push(&LAST_BLOCK, deliver)?;
        }
        if self.packed.is_empty() && self.plain.is_empty() {
            Ok(())
        } else {
            Err(cut_short())
        }
    }
}

/// The size of the block that `packed` starts with, header included.
fn block_size(packed: &[u8]) -> Option<usize> {
    const ONE_BYTE_REPEATED: u32 = 1;
    let &[low, middle, high] = packed.first_chunk()?;
    let header = u32::from_le_bytes([low, middle, high, 0]);
    let content = if header >> 1 & 3 == ONE_BYTE_REPEATED {
        1
    } else {
        header >> 3
    };
    Some(BLOCK_HEADER_SIZE + content as usize)
}
