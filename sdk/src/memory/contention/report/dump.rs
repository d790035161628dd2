//! Every access in sorted order, for checking how they were grouped.

use std::fmt;

use super::ContentionReport;
use crate::memory::contention::accesses::Entry;

pub(super) struct Dump<'a>(pub &'a ContentionReport);

const TITLES: [&str; 12] = [
    "Idx",
    "Hit",
    "Maj",
    "Min",
    "Ino",
    "InoGen",
    "Pid",
    "Daddr",
    "Iaddr",
    "Data Src",
    "(decoded)",
    "cpumode",
];

/// Fixed, so that millions of rows can be written without being held.
const WIDTHS: [usize; 12] = [7, 3, 4, 4, 10, 10, 7, 18, 18, 14, 40, 7];

impl fmt::Display for Dump<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ContentionReport {
            entries, totals, ..
        } = self.0;
        let total: u64 = entries.iter().map(|(_, count)| count).sum();
        writeln!(f, "Total entries: {total}")?;
        match totals.snoops {
            Some(snoops) => {
                writeln!(f, "Local HITMs: {}", snoops.local_hitm)?;
                writeln!(f, "Remote HITMs: {}", snoops.remote_hitm)?;
                writeln!(f, "Total HITMs: {}", snoops.hitm())?;
            }
            None => writeln!(f, "HITMs: not measured")?,
        }
        writeln!(f)?;
        write_row(f, &TITLES)?;
        let mut index = 0_u64;
        for line in entries.chunk_by(|(a, _), (b, _)| a.line == b.line) {
            if index > 0 {
                writeln!(f)?;
            }
            for (entry, count) in line {
                let mut cells = cells(entry);
                for _ in 0..*count {
                    cells[0] = index.to_string();
                    write_row(f, &cells)?;
                    index += 1;
                }
            }
        }
        Ok(())
    }
}

/// All but the index.
fn cells(entry: &Entry) -> [String; 12] {
    let (file, source) = (entry.line.file, entry.source());
    let is_hitm = source.is_some_and(|source| source.is_hitm());
    [
        String::new(),
        if is_hitm { "*" } else { "" }.into(),
        file.major.to_string(),
        file.minor.to_string(),
        file.inode.to_string(),
        file.generation.to_string(),
        entry.pid.to_string(),
        format!("{:#018x}", entry.access.address),
        format!("{:#018x}", entry.access.instruction),
        source.map_or("-".into(), |source| format!("{:#x}", u64::from(source))),
        source.map_or("-".into(), |source| source.to_string()),
        (entry.mode as u8).to_string(),
    ]
}

fn write_row(f: &mut fmt::Formatter<'_>, cells: &[impl AsRef<str>; 12]) -> fmt::Result {
    for (cell, width) in cells.iter().zip(WIDTHS) {
        write!(f, " {:>width$}", cell.as_ref())?;
    }
    writeln!(f)
}
