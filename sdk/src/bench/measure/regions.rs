//! The regions that a routine enters.

use super::{Counts, Meter, Routine};
use crate::bench::outcome::{Part, PartCount};
use crate::counter::WALL;
use crate::{Report, Scope, report, reset, sys};

/// Keeps the regions that end while it runs, and so none of the set-up's.
struct Regions(Option<Report>);

impl Meter for Regions {
    fn start(&mut self) {
        reset();
    }

    fn stop(&mut self) -> Counts {
        self.0 = Some(report());
        Counts::new()
    }
}

/// The call tree of one more batch, for each call of the routine. It runs none if nothing has
/// entered a region since the last [`reset`].
pub(in crate::bench) fn break_down(routine: &mut Routine, scope: Scope, calls: u64) -> Vec<Part> {
    if report().regions().next().is_none() {
        return Vec::new();
    }
    let (mut regions, calls) = (Regions(None), routine.batch_size(calls));
    routine.sample(&mut regions, calls);
    let report = regions.0.and_then(|report| match scope {
        Scope::Thread => {
            let own = report
                .threads()
                .find(|thread| thread.id() == sys::thread_id());
            own.map(|thread| thread.report())
        }
        Scope::Process => Some(report),
    });
    report.map_or_else(Vec::new, |report| parts(&report, calls as f64))
}

fn parts(report: &Report, calls: f64) -> Vec<Part> {
    let events = [vec![WALL], report.events()].concat();
    let part = |node: crate::Node| {
        let count = |event: &&str| {
            let reading = node.reading(event);
            Some(PartCount {
                per_call: reading.counted()? as f64 / calls,
                name: reading.name,
                unit: reading.unit,
            })
        };
        Part {
            region: node.name().to_owned(),
            depth: node.depth(),
            entries: node.calls() as f64 / calls,
            counts: events.iter().filter_map(count).collect(),
        }
    };
    report.nodes().map(part).collect()
}
