//! The mappings that this process already has, as the records that the kernel would have sent.

use crate::sample::record::{FileId, Map, Mode};

pub(super) fn read() -> Vec<u8> {
    // `/proc/self` lists no mappings once the main thread has ended.
    std::fs::read("/proc/thread-self/maps").unwrap_or_default()
}

pub(super) fn parse(listing: &[u8], pid: i32) -> impl Iterator<Item = Map<'_>> {
    listing
        .split(|&byte| byte == b'\n')
        .filter_map(move |line| parse_line(line, pid))
}

/// `start-end rwxp offset major:minor inode path`
fn parse_line(line: &[u8], pid: i32) -> Option<Map<'_>> {
    let hex = |text| u64::from_str_radix(text, 16).ok();
    let mut fields = line.splitn(6, |&byte| byte == b' ');
    let mut field = || str::from_utf8(fields.next()?).ok();
    let (start, end) = field()?.split_once('-')?;
    let (permissions, offset) = (field()?, field()?);
    let (major, minor) = field()?.split_once(':')?;
    let inode = field()?.parse().ok()?;
    Some(Map {
        pid,
        mode: Mode::User,
        start: hex(start)?,
        length: hex(end)?.checked_sub(hex(start)?)?,
        offset: hex(offset)?,
        file: FileId {
            major: hex(major)?.try_into().ok()?,
            minor: hex(minor)?.try_into().ok()?,
            inode,
            generation: 0,
        },
        build_id: &[],
        executable: permissions.contains('x'),
        shared: permissions.contains('s'),
        path: match fields.next().unwrap_or_default().trim_ascii_start() {
            [] => b"//anon",
            path => path,
        },
    })
}

/// Where the kernel loaded this program's code.
pub(super) fn program_code() -> Option<std::ops::Range<u64>> {
    /// `startcode` is field 26, and the name, which may hold anything, is field 2.
    const AFTER_NAME: usize = 26 - 3;
    let stat = std::fs::read("/proc/thread-self/stat").ok()?;
    let fields = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
    let mut fields = fields
        .split_whitespace()
        .skip(AFTER_NAME)
        .map_while(|field| field.parse().ok());
    Some(fields.next()?..fields.next()?)
}
