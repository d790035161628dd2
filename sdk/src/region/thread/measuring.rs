//! A guard's [`Measurement`], from the record of its call.

use std::sync::Arc;
use std::time::Duration;

use smallvec::SmallVec;

use super::hot::Recorded;
use super::life::{put_back, take};
use crate::counter::BASELINE_COLUMNS;
use crate::region::record::{self, Header, Kind};
use crate::region::registry::{Registry, over_limit};
use crate::{Measurement, Scope};

/// The measurement of the call that was recorded last, or else what `absent` gives.
///
/// A `Measurement` is large, so this builds it where it is returned, with no `Option` around it.
#[inline(never)]
pub(crate) fn measurement(recorded: Recorded, absent: fn() -> Measurement) -> Measurement {
    let Some(mut taken) = take() else {
        return absent();
    };
    let thread = &mut **taken;
    let header = Header(thread.journal.words_at(recorded.place())[0].get());
    let node = &thread.nodes[header.node() as usize];
    let plan = &thread.plans.all[node.plan];
    let layout = Arc::clone(&plan.layout);
    let absence = (node.home.path == Registry::OVERFLOW_PATH).then_some(over_limit as fn() -> _);
    if plan.is_exact {
        thread.charge(plan.probes.clone(), |probe| probe.stop);
    }
    let words = thread.journal.words_at(recorded.place());
    let columns = BASELINE_COLUMNS + header.counters();
    let of = |wall, counts| {
        Measurement::of(
            Scope::Thread,
            Duration::from_nanos(wall),
            layout,
            counts,
            absence,
        )
    };
    if header.kind() == Kind::Full || columns > Measurement::INLINE_COUNTS {
        let count = |at| record::sample(header, words, at).count();
        let (wall, counts) = (count(0).0, (0..columns).map(count).collect());
        put_back(taken);
        return of(wall, counts);
    }
    let counts = record::first_quiet_counts(words);
    put_back(taken);
    of(counts[0].0, SmallVec::from_buf_and_len(counts, columns))
}
