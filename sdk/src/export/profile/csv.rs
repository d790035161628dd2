//! A table's rows, for scripts and spreadsheets.

use std::io::{self, Write};

use crate::{ProfileTable, text};

impl ProfileTable {
    /// Writes a line of column names and a line for each row: `event`, `overhead` and `inclusive`
    /// in percent, `samples`, `count`, what the profile missed (`lost`, `throttled`,
    /// `threads_left_out`, and `unsampled` in percent), and then each key. What is not known is empty.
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
            "event,overhead,inclusive,samples,count,lost,throttled,threads_left_out,unsampled{latency},{keys}"
        )?;
        let number =
            |value: Option<f64>| value.map(|value| format!("{value:.4}")).unwrap_or_default();
        let coverage = &self.summary.coverage;
        let left_out = coverage
            .threads_left_out
            .map(|threads| threads.to_string())
            .unwrap_or_default();
        let unsampled = number(coverage.unsampled.map(|share| share * 100.0));
        for row in self.rows() {
            let event = &self.events()[row.event];
            let (overhead, inclusive) = (
                row.exclusive * 100.0,
                number(row.inclusive.map(|share| share * 100.0)),
            );
            write!(
                out,
                "{},{overhead:.4},{inclusive},{},{},{},{},{left_out},{unsampled}",
                text::csv(event.name()),
                row.samples,
                row.count,
                event.lost(),
                event.throttled()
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
