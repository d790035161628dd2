//! One HTML file that needs nothing else. Its script only draws: every figure is worked out here.

mod regions;
#[cfg(all(feature = "sampling", perf_events))]
mod samples;

use std::io::{self, Write};
use std::path::Path;

use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

use super::write_atomically;
use crate::{Report, Result};

const FRAME: &str = include_str!("page.html");
const STYLE: &str = include_str!("page.css");
/// In the order that they need each other.
const SCRIPTS: [&str; 6] = [
    include_str!("js/base.js"),
    include_str!("js/details.js"),
    include_str!("js/tree.js"),
    include_str!("js/flame.js"),
    include_str!("js/lists.js"),
    include_str!("js/main.js"),
];

/// A report as one HTML file that uses no network: a call tree, a flame view, each region's
/// distributions and slowest calls, the threads, and any sampled or contention results.
///
/// ```
/// # let path = std::env::temp_dir().join(format!("perfscope-{}.html", std::process::id()));
/// let report = perfscope::report();
/// perfscope::Page::new(&report).title("nightly import").save(&path)?;
/// # std::fs::remove_file(path).unwrap();
/// # Ok::<(), perfscope::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Page<'a> {
    report: &'a Report,
    title: &'a str,
    #[cfg(all(feature = "sampling", perf_events))]
    sampled: samples::Sampled<'a>,
}

#[derive(Serialize)]
struct Data<'a, Regions, Samples> {
    title: &'a str,
    report: Regions,
    sampled: Samples,
}

impl<'a> Page<'a> {
    /// The page that [`Report::save`] writes to a `.html` file.
    pub fn new(report: &'a Report) -> Self {
        Self {
            report,
            title: "perfscope",
            #[cfg(all(feature = "sampling", perf_events))]
            sampled: Default::default(),
        }
    }

    /// Sets its heading.
    pub fn title(self, title: &'a str) -> Self {
        Self { title, ..self }
    }

    /// Writes the page. An old file is replaced whole, or not at all.
    ///
    /// # Errors
    ///
    /// If the file cannot be written.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        write_atomically(path.as_ref(), |out| self.write(out))
    }

    /// Writes the page to `out`, in many small pieces.
    ///
    /// # Errors
    ///
    /// If `out` fails.
    pub fn write(&self, mut out: impl Write) -> io::Result<()> {
        #[cfg(all(feature = "sampling", perf_events))]
        let sampled = self.sampled.data();
        #[cfg(not(all(feature = "sampling", perf_events)))]
        let sampled = ();
        let report = self.report.detached();
        let data = Data {
            title: self.title,
            report: regions::data(&report),
            sampled,
        };
        write!(out, "{FRAME}<style>\n{STYLE}</style>\n")?;
        write!(out, r#"<script type="application/json" id="data">"#)?;
        data.serialize(&mut Serializer::with_formatter(&mut out, InsideScript))?;
        writeln!(out, "</script>\n<script>\n{}</script>", SCRIPTS.join("\n"))
    }
}

/// JSON with no `<`, which alone could end the element that holds it.
struct InsideScript;

impl Formatter for InsideScript {
    fn write_string_fragment<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        for (at, part) in text.split('<').enumerate() {
            out.write_all(if at == 0 { b"" } else { br"\u003c" })?;
            out.write_all(part.as_bytes())?;
        }
        Ok(())
    }
}
