//! A table's rows, for scripts and spreadsheets.

use std::io::{self, Write};

use crate::{ProfileTable, text};

impl ProfileTable {
    /// Writes a line of column names and a line for each row: `event`, `overhead` and `inclusive`
    /// in percent, `samples`, `count`, the event's `lost` samples, and then each key.
    ///
    /// # Errors
    ///
    /// If `out` fails.
    pub fn write_csv(&self, mut out: impl Write) -> io::Result<()> {
        let latency = if self.shows_latency() {
            ",mean_latency"
        } else {
            ""
        };
        let keys = self.keys().collect::<Vec<_>>().join(",");
        writeln!(
            out,
            "event,overhead,inclusive,samples,count,lost{latency},{keys}"
        )?;
        let number =
            |value: Option<f64>| value.map(|value| format!("{value:.4}")).unwrap_or_default();
        for row in self.rows() {
            let event = &self.events()[row.event];
            let (overhead, inclusive) = (
                row.exclusive * 100.0,
                number(row.inclusive.map(|share| share * 100.0)),
            );
            write!(
                out,
                "{},{overhead:.4},{inclusive},{},{},{}",
                text::csv(event.name()),
                row.samples,
                row.count,
                event.lost()
            )?;
            if self.shows_latency() {
                write!(out, ",{}", number(row.mean_latency))?;
            }
            row.cells
                .iter()
                .try_for_each(|cell| write!(out, ",{}", text::csv(cell)))?;
            writeln!(out)?;
        }
        Ok(())
    }
}
