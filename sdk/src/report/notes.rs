//! The sentences that a report's numbers need beside them.

use super::Report;
use crate::counter::{Column, WALL};
use crate::region::{OVERFLOW, over_limit};
use crate::{Error, Source, Unit, text};

impl Report {
    /// What a reader must know beside the numbers: which events are missing or counted otherwise
    /// than asked, why, what would cure it, and what measuring itself added.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = self.notes_on_events();
        let is_cut = self.regions().any(|region| region.name() == OVERFLOW)
            || self.snapshot.regions.iter().any(|region| region.is_cut);
        if is_cut {
            notes.push(format!(
                "Some regions are missing, or stand under {OVERFLOW}: {}.",
                over_limit()
            ));
        }
        notes.extend(self.note_on_overhead());
        notes
    }

    fn notes_on_events(&self) -> Vec<String> {
        let columns: Vec<&Column> = self
            .used_columns()
            .into_iter()
            .map(|(_, column)| column)
            .collect();
        let mut missing: Vec<((Error, bool), Vec<String>)> = Vec::new();
        let mut fallen: Vec<((Error, Source, bool), Vec<String>)> = Vec::new();
        for column in &columns {
            let is_in_part = columns
                .iter()
                .any(|other| other.asked == column.asked && other.source != column.source);
            match (&column.source, &column.fallback) {
                (Err(why), _) => {
                    text::group(&mut missing, &(why.clone(), is_in_part), &column.asked)
                }
                (Ok(source), Some(why)) => text::group(
                    &mut fallen,
                    &(why.clone(), *source, is_in_part),
                    &column.asked,
                ),
                (Ok(_), None) => {}
            }
        }
        let extent = |is_in_part| if is_in_part { "For some calls, " } else { "" };
        let missing = missing.iter().map(|((why, in_part), names)| {
            extent(*in_part).to_owned() + &text::unavailable(names, why)
        });
        let fallen = fallen.iter().map(|((why, source, is_in_part), names)| {
            let verb = if names.len() == 1 { "is" } else { "are" };
            let how = match source {
                Source::Perf => "counted in user space only".to_owned(),
                _ if *is_in_part => format!("read from {source}, so totals mix sources"),
                _ => format!("read from {source}"),
            };
            format!(
                "{}{} {verb} {how}: {why}.",
                extent(*is_in_part),
                text::list(names)
            )
        });
        missing.chain(fallen).collect()
    }

    /// The worst of each event, over all threads and lists of events.
    fn note_on_overhead(&self) -> Option<String> {
        let (mut own, mut caller, mut subtracted) = (Vec::new(), Vec::new(), Vec::new());
        for column in self
            .counted_columns()
            .into_iter()
            .filter(|column| column.asked != "task-clock")
        {
            let all = self
                .threads()
                .flat_map(|thread| &self.snapshot.threads[thread.index].overheads);
            let same = all.filter(|overhead| self.column(overhead.column).name == column.name);
            let Some(worst) = same
                .max_by_key(|overhead| overhead.caller)
                .filter(|worst| worst.caller > 0)
            else {
                continue;
            };
            let amount = |count: u64| match column.unit {
                Unit::Nanoseconds if column.asked == WALL => column.unit.show(count as f64),
                _ => format!("{} {}", column.unit.show(count as f64), column.name),
            };
            if worst.is_subtracted {
                subtracted.push(amount(worst.caller));
            } else {
                own.push(amount(worst.own));
                caller.push(amount(worst.caller));
            }
        }
        (!own.is_empty()).then(|| {
            let (own, caller) = (text::list(&own), text::list(&caller));
            let rest = match subtracted.is_empty() {
                true => String::new(),
                false => format!(" Its {} are subtracted.", text::list(&subtracted)),
            };
            format!("Measuring adds about {own} to each call, and {caller} to the region around it.{rest}")
        })
    }
}
