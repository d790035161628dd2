//! A file that is written a large block at a time.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::Path;

use super::wire::Wire;
use crate::export::file::open_in_place;
use crate::sys;

const BLOCK: usize = 1 << 20;
/// The most that one turn of [`Output::write`] may add.
const ROOM: usize = 1 << 15;
/// What the disk may ask of an address.
const ALIGNMENT: usize = 4096;

pub(crate) struct Output {
    file: File,
    /// The same file, past the page cache. Filling that costs more CPU time than all the rest, and
    /// pushes the host's own files out.
    direct: Option<File>,
    buffer: Vec<u8>,
    /// Where the block begins in `buffer`.
    start: usize,
    filled: usize,
    /// How much of the block is in the file already.
    flushed: usize,
    /// Where the block begins in the file.
    position: u64,
}

impl Output {
    pub fn create(path: &Path) -> io::Result<Self> {
        let (file, direct) = match open_in_place(path)? {
            Some(stream) => (stream, None),
            None => (create_unless_in_use(path)?, sys::open_past_cache(path)),
        };
        let buffer = vec![0; ALIGNMENT + BLOCK + ROOM];
        Ok(Self {
            file,
            direct,
            start: buffer.as_ptr().addr().wrapping_neg() % ALIGNMENT,
            buffer,
            filled: 0,
            flushed: 0,
            position: 0,
        })
    }

    pub(super) fn size(&self) -> u64 {
        self.position + self.filled as u64
    }

    #[inline(always)]
    pub(super) fn write(&mut self, fill: impl FnOnce(&mut Wire)) -> io::Result<()> {
        let bytes = &mut self.buffer[self.start + self.filled..][..ROOM];
        let mut wire = Wire { bytes, at: 0 };
        fill(&mut wire);
        self.filled += wire.at;
        if self.filled < BLOCK {
            Ok(())
        } else {
            self.write_block()
        }
    }

    pub(super) fn flush(&mut self) -> io::Result<()> {
        let unflushed = std::mem::replace(&mut self.flushed, self.filled)..self.filled;
        self.file.write_all(&self.buffer[self.start..][unflushed])
    }

    #[cold]
    fn write_block(&mut self) -> io::Result<()> {
        let buffer = &mut self.buffer[self.start..];
        let (block, at) = (&buffer[..BLOCK], SeekFrom::Start(self.position));
        // A file system may refuse direct writes only when it sees one.
        (self.direct).take_if(|file| file.seek(at).and_then(|_| file.write_all(block)).is_err());
        self.position += BLOCK as u64;
        match self.direct {
            Some(_) => drop(self.file.seek(SeekFrom::Start(self.position))?),
            None => self.file.write_all(&block[self.flushed..])?,
        }
        buffer.copy_within(BLOCK..self.filled, 0);
        (self.filled, self.flushed) = (self.filled - BLOCK, 0);
        Ok(())
    }
}

/// A program that starts another hands on `PERFSCOPE_OUT`, and must not lose its file to it.
fn create_unless_in_use(path: &Path) -> io::Result<File> {
    let file = File::options()
        .write(true)
        .create(true)
        .truncate(false)
        .open(path)?;
    if !sys::try_lock(&file) {
        return Err(io::Error::other(
            "another process is writing it; put %p in the name",
        ));
    }
    file.set_len(0).map(|()| file)
}
