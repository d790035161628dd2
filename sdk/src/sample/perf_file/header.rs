//! The header of a `perf.data` file, and the sections around its records.

use std::fs::File;
use std::os::unix::fs::FileExt;

use super::format::{FILE_HEADER_SIZE, PIPE_HEADER_SIZE, SECTION_SIZE};
use super::session::{self, Session};
use super::{corrupt, cut_short, unreadable};
use crate::sample::Sink;
use crate::sample::record::Cursor;
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub(super) struct Section {
    pub offset: u64,
    pub size: u64,
}

impl Section {
    fn read(cursor: &mut Cursor<'_>) -> Result<Self> {
        let (offset, size) = cursor.u64().zip(cursor.u64()).ok_or_else(cut_short)?;
        Ok(Self { offset, size })
    }
}

/// Reads the sections around the records.
struct Sections<'a> {
    file: &'a File,
    length: u64,
    /// Sections do not overlap, so together they are no longer than the file.
    unread: u64,
}

impl Sections<'_> {
    fn end(&self, section: Section) -> Result<u64> {
        section
            .offset
            .checked_add(section.size)
            .filter(|&end| end <= self.length)
            .ok_or_else(cut_short)
    }

    fn read(&mut self, section: Section) -> Result<Vec<u8>> {
        const MAX_SIZE: u64 = 256 << 20;
        self.end(section)?;
        if section.size > self.unread.min(MAX_SIZE) {
            return Err(corrupt(format_args!(
                "a section of its header has {} bytes",
                section.size
            )));
        }
        self.unread -= section.size;
        let mut bytes = vec![0; section.size as usize];
        self.file
            .read_exact_at(&mut bytes, section.offset)
            .map_err(unreadable)?;
        Ok(bytes)
    }
}

/// Declares the file's events and features, and returns where its records are.
pub(super) fn read(file: &File, session: &mut Session<'_, impl Sink>) -> Result<Section> {
    let length = file.metadata().map_err(unreadable)?.len();
    let mut sections = Sections {
        file,
        length,
        unread: length,
    };
    let header = sections.read(Section {
        offset: PIPE_HEADER_SIZE,
        size: FILE_HEADER_SIZE - PIPE_HEADER_SIZE,
    })?;
    let header = &mut Cursor(&header);
    let entry_size = header.u64().ok_or_else(cut_short)?;
    let (attrs, records, _unused) = (
        Section::read(header)?,
        Section::read(header)?,
        Section::read(header)?,
    );
    if entry_size <= SECTION_SIZE || attrs.size < entry_size || attrs.size % entry_size != 0 {
        return Err(corrupt("it describes no events"));
    }
    if records.size == 0 {
        return Err(Error::invalid("the recording was never finished")
            .with_cure("let `perf record` end by itself or with Ctrl-C"));
    }

    for entry in sections.read(attrs)?.chunks(entry_size as usize) {
        let (attr, ids) = entry.split_at(entry.len() - SECTION_SIZE as usize);
        session.add_event(attr, &sections.read(Section::read(&mut Cursor(ids))?)?)?;
    }

    let bitmap = header.words(4).ok_or_else(cut_short)?;
    let features: Vec<u64> = (0..256)
        .filter(|&bit| {
            bitmap
                .get(bit as usize / 64)
                .is_some_and(|word| word >> (bit % 64) & 1 != 0)
        })
        .collect();
    let table = sections.read(Section {
        offset: sections.end(records)?,
        size: features.len() as u64 * SECTION_SIZE,
    })?;
    let table = &mut Cursor(&table);
    for feature in features {
        let section = Section::read(table)?;
        sections.end(section)?;
        if session::FEATURES.contains(&feature) {
            session.feature(feature, &sections.read(section)?)?;
        }
    }
    Ok(records)
}
