//! Reading `perf.data`, as perf writes it to a file or to a pipe.

mod compressed;
pub(crate) mod format;
mod header;
mod order;
mod session;

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use super::Sink;
use super::record::{Cursor, Header};
use super::summary::Summary;
use crate::{Error, ErrorKind, Result};
use compressed::Inflater;
use format::{FILE_HEADER_SIZE, MAGIC, PIPE_HEADER_SIZE, record};
use order::{Queue, Release};
use session::Session;

/// Gives each sample in the file at `path` to `sink`, in time order.
pub(crate) fn read(path: &Path, sink: &mut impl Sink) -> Result<Summary> {
    let mut session = Session::new(sink);
    read_into(path, &mut session).map_err(|error| error.about(path.display()))?;
    Ok(session.finish())
}

fn corrupt(cause: impl std::fmt::Display) -> Error {
    Error::invalid(format!("the file is corrupt: {cause}"))
}

fn cut_short() -> Error {
    Error::invalid("the file is cut short")
}

fn unreadable(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => cut_short(),
        _ => Error::io("cannot read it", &error),
    }
}

fn read_word(input: &mut impl Read) -> Result<u64> {
    let mut word = [0; 8];
    input.read_exact(&mut word).map_err(unreadable)?;
    Ok(u64::from_ne_bytes(word))
}

fn read_into(path: &Path, session: &mut Session<'_, impl Sink>) -> Result<()> {
    let mut file = File::open(path).map_err(unreadable)?;
    match read_word(&mut file)? {
        MAGIC => {}
        magic if magic.swap_bytes() == MAGIC => {
            return Err(Error::new(
                ErrorKind::Unsupported,
                "it comes from a machine of the other byte order",
            ));
        }
        _ => return Err(Error::invalid("it is not a perf.data file")),
    }
    let length = match read_word(&mut file)? {
        PIPE_HEADER_SIZE => u64::MAX,
        FILE_HEADER_SIZE => {
            let records = header::read(&file, session)?;
            file.seek(SeekFrom::Start(records.offset))
                .map_err(unreadable)?;
            records.size
        }
        size => return Err(corrupt(format_args!("its header has {size} bytes"))),
    };
    read_records(
        BufReader::with_capacity(1 << 17, file.take(length)),
        session,
    )
}

fn record_header(record: &[u8]) -> Result<Header> {
    let header = Header::read(&mut Cursor(record)).ok_or_else(cut_short)?;
    if header.size < Header::SIZE || header.kind == 0 || header.kind > u8::MAX.into() {
        return Err(corrupt(format_args!(
            "a record has type {} and {} bytes",
            header.kind, header.size
        )));
    }
    Ok(header)
}

fn read_records(mut input: impl BufRead, session: &mut Session<'_, impl Sink>) -> Result<()> {
    let mut queue = Queue::default();
    let mut inflater = None;
    let mut buffer = vec![0; usize::from(u16::MAX)];
    while !input.fill_buf().map_err(unreadable)?.is_empty() {
        input
            .read_exact(&mut buffer[..Header::SIZE])
            .map_err(unreadable)?;
        let header = record_header(&buffer)?;
        input
            .read_exact(&mut buffer[Header::SIZE..header.size])
            .map_err(unreadable)?;
        let record = &buffer[..header.size];
        let mut body = Cursor(&record[Header::SIZE..]);

        match header.kind {
            ..record::FIRST => enqueue(record, &mut queue, session)?,
            // Unpacked records come too late for the rounds that they belong to.
            record::FINISHED_ROUND if inflater.is_none() => {
                queue.release(Release::Round, |record| session.deliver(record))?
            }
            record::ATTR => {
                let size = Cursor(body.0.get(4..).unwrap_or_default()).u32();
                let attr = size.and_then(|size| body.bytes(size.into()));
                session.add_event(
                    attr.ok_or_else(|| corrupt("an event is longer than its record"))?,
                    body.0,
                )?;
            }
            record::FEATURE => session.feature(body.u64().ok_or_else(cut_short)?, body.0)?,
            record::BUILD_ID => session.feature(format::feature::BUILD_ID, record)?,
            record::TRACING_DATA => skip(&mut input, body.u32().map(u64::from))?,
            record::AUXTRACE => skip(&mut input, body.u64())?,
            record::COMPRESSED | record::COMPRESSED2 => {
                let mut piece = match header.kind {
                    record::COMPRESSED => body.0,
                    _ => body
                        .u64()
                        .and_then(|size| body.bytes(size))
                        .ok_or_else(cut_short)?,
                };
                let inflater = match &mut inflater {
                    Some(inflater) => inflater,
                    none => none.insert(Inflater::new(&mut piece)?),
                };
                inflater.push(piece, |record| enqueue(record, &mut queue, session))?;
            }
            _ => {}
        }
    }
    if let Some(inflater) = inflater {
        inflater.finish(|record| enqueue(record, &mut queue, session))?;
    }
    queue.release(Release::All, |record| session.deliver(record))
}

fn enqueue(record: &[u8], queue: &mut Queue, session: &mut Session<'_, impl Sink>) -> Result<()> {
    let Some(time) = session.time(record) else {
        return session.deliver(record);
    };
    queue.push(time, record);
    if queue.is_full() {
        queue.release(Release::OlderHalf, |record| session.deliver(record))?;
    }
    Ok(())
}

/// Passes over data that follows a record and is not counted in its size.
fn skip(input: &mut impl Read, length: Option<u64>) -> Result<()> {
    let skipped =
        io::copy(&mut input.take(length.unwrap_or(0)), &mut io::sink()).map_err(unreadable)?;
    if Some(skipped) == length {
        Ok(())
    } else {
        Err(cut_short())
    }
}
