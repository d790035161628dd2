//! The report as text.

use std::fmt;

use super::{AccessCounts, CacheLine, ContentionReport};
use crate::text::{self, Align, Table};

const UNKNOWN: &str = "-";

impl fmt::Display for ContentionReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Evidence: {}", self.evidence)?;
        match self.totals.snoops {
            Some(_) => writeln!(f, "Samples: {}, {}", self.samples, summary(&self.totals))?,
            None => writeln!(f, "Samples: {}", self.samples)?,
        }
        for note in &self.notes {
            writeln!(f, "Note: {}", text::escape(note))?;
        }
        match (self.found, &self.obstacle) {
            (0, Some(why)) => writeln!(f, "Cannot measure: {why}")?,
            (0, None) => writeln!(f, "Contended cache lines: none found")?,
            (found, obstacle) => {
                if let Some(why) = obstacle {
                    writeln!(f, "Note: there may be more lines, because {why}")?;
                }
                write!(f, "Contended cache lines: {found}")?;
                match self.lines.len() {
                    shown if shown < found => writeln!(f, ", the worst {shown} shown")?,
                    _ => writeln!(f)?,
                }
            }
        }
        let mut lines = self.lines.iter().zip(1..);
        lines.try_for_each(|(line, rank)| write_line(f, line, rank))
    }
}

fn summary(counts: &AccessCounts) -> String {
    let snoops = counts.snoops.unwrap_or_default();
    let mut text = format!(
        "{} loads, {} stores, {} HITM ({} local, {} remote)",
        counts.loads,
        counts.stores,
        snoops.hitm(),
        snoops.local_hitm,
        snoops.remote_hitm
    );
    if snoops.peer() > 0 {
        let (all, local, remote) = (snoops.peer(), snoops.local_peer, snoops.remote_peer);
        text += &format!(", {all} peer ({local} local, {remote} remote)");
    }
    text
}

fn write_line(f: &mut fmt::Formatter<'_>, line: &CacheLine, rank: usize) -> fmt::Result {
    let (address, sharing, share) = (line.address, line.sharing, text::percent(line.share));
    write!(f, "\n{rank}. Line {address:#x}: {sharing}, ")?;
    match line.counts.cpu_time {
        Some(_) => writeln!(f, "about {share} of CPU time")?,
        None => writeln!(f, "{share} of snoops\n{}", summary(&line.counts))?,
    }
    writeln!(f, "Cure: {}", sharing.cure())?;
    let width = f.width().unwrap_or(usize::MAX);
    write!(f, "\n{}", table(line).fit(width))
}

/// A column has no cells where the evidence does not give it.
fn table(line: &CacheLine) -> Table {
    use Align::{Left, Right};
    type Cell = fn(&super::LineAccess) -> Option<String>;
    let has_peers = line.counts.snoops.is_some_and(|snoops| snoops.peer() > 0);
    let has_processes = (line.accesses.windows(2)).any(|pair| pair[0].pid != pair[1].pid);
    let columns: [(&str, Align, Cell); 15] = [
        ("Offset", Right, |row| Some(row.offset.to_string())),
        ("Bytes", Right, |row| Some(row.size?.to_string())),
        ("Data", Left, |row| row.data.clone()),
        ("Thread", Left, |row| Some(row.comm.clone())),
        ("Pid", Right, |row| Some(row.pid.to_string())),
        ("Tid", Right, |row| Some(row.tid.to_string())),
        ("Loads", Right, |row| Some(row.counts.loads.to_string())),
        ("Stores", Right, |row| Some(row.counts.stores.to_string())),
        ("LclHitm", Right, |row| {
            Some(row.counts.snoops?.local_hitm.to_string())
        }),
        ("RmtHitm", Right, |row| {
            Some(row.counts.snoops?.remote_hitm.to_string())
        }),
        ("LclPeer", Right, |row| {
            Some(row.counts.snoops?.local_peer.to_string())
        }),
        ("RmtPeer", Right, |row| {
            Some(row.counts.snoops?.remote_peer.to_string())
        }),
        ("Cycles", Right, |row| {
            Some(format!("{:.0}", row.counts.mean_latency?))
        }),
        ("CPU time", Right, |row| {
            let time = row.counts.cpu_time.filter(|time| !time.is_zero())?;
            Some(format!("~{}", text::duration(time.as_nanos() as f64)))
        }),
        ("Location", Left, |row| Some(row.place())),
    ];
    let is_shown = |&(title, _, cell): &(&str, Align, Cell)| match title {
        "Pid" => has_processes,
        "LclPeer" | "RmtPeer" => has_peers,
        _ => line.accesses.iter().any(|row| cell(row).is_some()),
    };
    let columns = Vec::from_iter(columns.into_iter().filter(is_shown));
    let mut table = Table::new(columns.iter().map(|&(_, align, _)| align));
    table.row(columns.iter().map(|&(title, ..)| title));
    for row in &line.accesses {
        let cells = columns.iter().map(|(.., cell)| cell(row));
        table.row(cells.map(|cell| cell.unwrap_or_else(|| UNKNOWN.into())));
    }
    table
}
