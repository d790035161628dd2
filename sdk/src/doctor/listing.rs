//! The known events, and which of them open.

use std::fmt;

use super::without_subject;
use crate::text::{self, Align, Table};
use crate::{Error, Group, KnownEvent, Machine, Result, Value};

/// Closing a tracepoint waits for the kernel, often for tens of milliseconds, so of more than
/// these only the first is tried.
const FEW_TRACEPOINTS: usize = 4;

/// Events that this machine knows. It prints as `perfscope list` does.
///
/// ```
/// let listing = perfscope::list_events("software")?;
/// assert!(listing.events().iter().any(|event| event.known.name == "task-clock"));
/// println!("{listing}");
/// # Ok::<(), perfscope::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Listing {
    events: Vec<ListedEvent>,
    /// The tracepoints that an unfiltered listing leaves out.
    tracepoints: usize,
    /// Why whole categories are missing, if the filter was empty or found nothing.
    gaps: Vec<Error>,
}

/// A known event, and what came of opening it.
///
/// ```
/// for event in perfscope::list_events("cache")?.events() {
///     if let Some(Ok(remark)) = &event.opened {
///         println!("{} opens {remark}", event.known.name);
///     }
/// }
/// # Ok::<(), perfscope::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ListedEvent {
    /// Its name and description.
    pub known: KnownEvent,
    /// Why it cannot be counted, or else how it differs from what was asked, as in `as cycles:u`,
    /// which is mostly empty. `None` for a tracepoint that was not tried.
    pub opened: Option<Result<String>>,
}

/// Tries each event that [`Machine::known_events`] gives for `filter`.
///
/// The empty filter leaves tracepoints out, and of more than four only the first is tried.
///
/// # Errors
///
/// As for [`Machine::known_events`].
///
/// ```
/// for event in perfscope::list_events("faults")?.events() {
///     if let Some(Err(why)) = &event.opened {
///         println!("no {}: {why}", event.known.name);
///     }
/// }
/// # Ok::<(), perfscope::Error>(())
/// ```
pub fn list_events(filter: &str) -> Result<Listing> {
    let machine = Machine::host();
    let is_unfiltered = filter.trim().is_empty();
    let (tracepoints, others): (Vec<_>, Vec<_>) = machine
        .known_events(filter)?
        .into_iter()
        .partition(|known| known.category == "tracepoint");
    let left_out = if is_unfiltered { tracepoints.len() } else { 0 };
    let tried = match tracepoints.len() {
        few @ ..=FEW_TRACEPOINTS => others.len() + few,
        _ => others.len() + 1,
    };
    let listed = others
        .into_iter()
        .chain(tracepoints.into_iter().skip(left_out));
    let events: Vec<_> = listed
        .enumerate()
        .map(|(index, known)| ListedEvent {
            opened: (index < tried).then(|| open(&known.name)),
            known,
        })
        .collect();
    let mut gaps = Vec::new();
    if is_unfiltered || events.is_empty() {
        gaps.extend(machine.check_tracefs().err());
        gaps.extend(machine.check_tables().err());
    }
    Ok(Listing {
        events,
        tracepoints: left_out,
        gaps,
    })
}

fn open(list: &str) -> Result<String> {
    let events = list.parse()?;
    let group = Group::open(&events).map_err(|error| without_subject(&error))?;
    let mut remarks = Vec::new();
    for (asked, reading) in events.iter().zip(group.read().readings()) {
        match (reading.value(), reading.source()) {
            (Value::Unavailable(_), _) => remarks.push(format!("without {asked}")),
            (_, Some(source)) if source != crate::Source::Perf => {
                remarks.push(format!("from {source}"))
            }
            _ if reading.name() != asked.to_string() => {
                remarks.push(format!("as {}", reading.name()))
            }
            _ => {}
        }
    }
    remarks.dedup();
    Ok(remarks.join(", "))
}

impl Listing {
    /// The events, by category.
    pub fn events(&self) -> &[ListedEvent] {
        &self.events
    }
}

impl fmt::Display for Listing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = text::line_width();
        let mut table = Table::new([Align::Left; 3]);
        let mut descriptions = Vec::new();
        let mut refused: Vec<(Error, Vec<String>)> = Vec::new();
        for ListedEvent { known, opened } in &self.events {
            let remark = match opened {
                Some(Err(why)) => {
                    text::group(&mut refused, why, &known.name);
                    continue;
                }
                Some(Ok(remark)) if remark.is_empty() => "opens".into(),
                Some(Ok(remark)) => format!("opens {remark}"),
                None => "not tried".into(),
            };
            table.row([known.name.clone(), known.category.into(), remark]);
            descriptions.push(&known.description);
        }
        // Names are never cut, since they are there to be copied.
        let table_width = table.width();
        for (row, description) in table.to_string().lines().zip(descriptions) {
            writeln!(
                f,
                "{}",
                format!("{row:table_width$}  {}", text::escape(description)).trim_end()
            )?;
        }
        for (why, names) in refused {
            writeln!(f)?;
            text::paragraph(f, &format!("Unavailable: {why}."), width)?;
            text::paragraph(f, &names.join(" "), width)?;
        }
        if self.events.is_empty() {
            writeln!(f, "No event matches.")?;
        }
        let tracepoints = (self.tracepoints > 0).then(|| {
            format!(
                "There are {} tracepoints: see `perfscope list tracepoint` or `perfscope list sched:`.",
                self.tracepoints
            )
        });
        let gaps = self.gaps.iter().map(|why| format!("Not listed: {why}."));
        for note in tracepoints.into_iter().chain(gaps) {
            writeln!(f)?;
            text::paragraph(f, &note, width)?;
        }
        Ok(())
    }
}
