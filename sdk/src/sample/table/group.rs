//! Adding a profile's entries up into rows.

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::ProfileRow;
use super::keys::{SortKey, Source};
use crate::sample::profile::{Context, Profile, intern};

/// Numbers equal items alike, and returns each item's number and the distinct items.
pub(super) fn classify<T: std::hash::Hash + Eq>(
    items: impl Iterator<Item = T>,
) -> (Vec<u32>, Vec<T>) {
    let mut ids = FxHashMap::default();
    let classes = items.map(|item| {
        let next = ids.len() as u32;
        *ids.entry(item).or_insert(next)
    });
    let classes = classes.collect();
    let mut distinct = Vec::from_iter(ids);
    distinct.sort_unstable_by_key(|&(_, id)| id);
    (
        classes,
        distinct.into_iter().map(|(item, _)| item).collect(),
    )
}

#[derive(Default)]
struct Totals {
    /// The classes of the row's contexts and of its frames.
    classes: (u32, u32),
    samples: u64,
    period: u64,
    weight: u64,
    inclusive: u64,
    /// The stack that last added to `inclusive`, so that recursion counts once.
    last_stack: Option<usize>,
}

/// The rows, unsorted. With `inclusive`, callers have rows too.
pub(super) fn rows(profile: &Profile, keys: &[&SortKey], inclusive: bool) -> Vec<ProfileRow> {
    let (context_classes, context_cells) = classify(
        profile
            .contexts
            .iter()
            .map(|context| (context.event, cells(context, keys))),
    );
    let columns: Vec<_> = keys
        .iter()
        .filter_map(|key| match key.source {
            Source::Frames(cells) => Some(cells(profile)),
            _ => None,
        })
        .collect();
    let frame_row = |frame: usize| {
        SmallVec::<[u32; 4]>::from_iter(columns.iter().map(|column| column.classes[frame]))
    };
    let (frame_classes, frame_cells) = classify((0..profile.frames.len()).map(frame_row));

    let (mut ids, mut rows) = (FxHashMap::default(), Vec::new());
    for (stack, entry) in profile.entries.iter().enumerate() {
        let context = context_classes[entry.context as usize];
        let frames = profile
            .frame_ids(entry.node)
            .take(if inclusive { usize::MAX } else { 1 });
        for (depth, frame) in frames.enumerate() {
            let classes = (context, frame_classes[frame]);
            let index = intern(&mut ids, classes, &mut rows, |_| Totals {
                classes,
                ..Totals::default()
            });
            let row = &mut rows[index as usize];
            if depth == 0 {
                row.samples += entry.samples;
                row.period = row.period.saturating_add(entry.period);
                row.weight = row.weight.saturating_add(entry.weight);
            }
            if row.last_stack.replace(stack) != Some(stack) {
                row.inclusive = row.inclusive.saturating_add(entry.period);
            }
        }
    }

    let finish = |row: Totals| {
        let (event, of_context) = &context_cells[row.classes.0 as usize];
        let mut of_context = of_context.iter().map(|cell| &**cell);
        let of_frame = frame_cells[row.classes.1 as usize].iter().zip(&columns);
        let mut of_frame = of_frame.map(|(&class, column)| &*column.cells[class as usize]);
        let cell = |key: &&SortKey| match key.source {
            Source::Frames(_) => of_frame.next(),
            _ => of_context.next(),
        };
        let share = |period: u64| period as f64 / profile.events()[*event].count().max(1) as f64;
        ProfileRow {
            event: *event,
            cells: keys.iter().filter_map(cell).map(str::to_owned).collect(),
            samples: row.samples,
            count: row.period,
            exclusive: share(row.period),
            inclusive: inclusive.then(|| share(row.inclusive)),
            mean_latency: (row.weight > 0).then(|| row.weight as f64 / row.samples as f64),
        }
    };
    rows.into_iter().map(finish).collect()
}

fn cells<'a>(context: &'a Context, keys: &[&SortKey]) -> Vec<Cow<'a, str>> {
    let cell = |key: &&SortKey| match key.source {
        Source::Sample(cell) | Source::Instruction(cell) => Some(cell(context)),
        Source::Frames(_) => None,
    };
    keys.iter().filter_map(cell).collect()
}
