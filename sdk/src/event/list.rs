//! A list of events, with its groups and ratios.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;
use std::{fmt, slice, str::FromStr};

use super::metric::{self, Metric};
use super::name::quoted;
use super::once::Once;
use super::{Event, Machine, bundle};
use crate::{Error, Result};

/// A list of events, in the syntax of `perf stat -e`.
///
/// It keeps the order, the duplicates and the `{}` groups that it was given, and is cheap to clone.
///
/// ```
/// let events: perfscope::Events = "{cpu-cycles,instructions}:u, faults".parse()?;
/// assert_eq!(events.len(), 3);
/// assert_eq!(events.to_string(), "{cycles:u,instructions:u},page-faults");
/// # Ok::<(), perfscope::Error>(())
/// ```
#[derive(Clone)]
pub struct Events(Arc<List>);

struct List {
    draft: Draft,
    fingerprint: u64,
    metrics: Once<Vec<Metric>>,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Draft {
    pub events: Vec<Event>,
    /// Runs of `events`, in order and never overlapping.
    pub ties: Vec<(Range<usize>, Tie)>,
}

/// What the user asked of a run of events.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Tie {
    Group,
    /// `{..}:W`: a group that may be split.
    Weak,
    Ratio(Box<str>),
}

impl Draft {
    /// A group's member is no stand-in, since other events cannot be counted beside it.
    pub fn drop_last_if_repeated(&mut self) {
        let Some((last, earlier)) = self.events.split_last() else {
            return;
        };
        let is_tied = |index: usize| {
            let next = self.ties.partition_point(|(run, _)| run.end <= index);
            self.ties
                .get(next)
                .is_some_and(|(run, _)| run.contains(&index))
        };
        if (0..earlier.len()).any(|index| earlier[index] == *last && !is_tied(index)) {
            self.events.pop();
        }
    }
}

impl Events {
    pub(super) fn new(mut draft: Draft) -> Self {
        for index in 0..draft.events.len() {
            let missing = draft.events[index]
                .slots()
                .filter(|slots| !draft.events.iter().any(|event| event.counts_same(slots)));
            draft.events.extend(missing);
        }
        let mut hasher = DefaultHasher::new();
        draft.hash(&mut hasher);
        // Equal events may still differ in whether they can fall back to `:u`.
        draft
            .events
            .iter()
            .for_each(|event| event.options().names_levels.hash(&mut hasher));
        Self(Arc::new(List {
            draft,
            fingerprint: hasher.finish(),
            metrics: Once::new(),
        }))
    }

    /// The events, in the order given.
    pub fn iter(&self) -> slice::Iter<'_, Event> {
        self.0.draft.events.iter()
    }

    /// How many events there are.
    pub fn len(&self) -> usize {
        self.0.draft.events.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// This list and then `other`, each with its groups and ratios.
    #[must_use]
    pub fn join(&self, other: &Events) -> Events {
        let mut draft = self.0.draft.clone();
        let shift = |(run, tie): &(Range<usize>, Tie)| {
            (run.start + self.len()..run.end + self.len(), tie.clone())
        };
        draft.ties.extend(other.0.draft.ties.iter().map(shift));
        draft.events.extend(other.iter().cloned());
        Self::new(draft)
    }

    /// What can be derived from these events: the user's ratios, then the built-in metrics.
    pub fn metrics(&self) -> &[Metric] {
        self.0.metrics.get_or_init(|| {
            let Draft { events, ties } = &self.0.draft;
            let ratios = ties.iter().filter_map(|(run, tie)| match tie {
                Tie::Ratio(name) => Some(Metric::ratio(
                    name,
                    &events[run.start],
                    &events[run.start + 1],
                )),
                Tie::Group | Tie::Weak => None,
            });
            ratios.chain(metric::built_in(events)).collect()
        })
    }

    /// A hash of the contents, computed once.
    pub(crate) fn fingerprint(&self) -> u64 {
        self.0.fingerprint
    }

    /// Every index, in sets that must be counted together, each with its leader first.
    pub(crate) fn bundles(&self) -> Vec<Vec<usize>> {
        bundle::bundles(&self.0.draft, self.metrics())
    }
}

impl Default for Events {
    fn default() -> Self {
        Self::new(Draft::default())
    }
}

impl PartialEq for Events {
    fn eq(&self, other: &Self) -> bool {
        self.0.draft == other.0.draft
    }
}

impl Eq for Events {}

impl FromStr for Events {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Machine::host().parse(text)
    }
}

/// The list with canonical names, as text that parses back to it.
impl fmt::Display for Events {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Draft { events, ties } = &self.0.draft;
        let names = |run: Range<usize>| events[run].iter().map(|event| format!("{event:#}"));
        let (mut items, mut next) = (Vec::new(), 0);
        for (run, tie) in ties {
            items.extend(names(next..run.start));
            let members = names(run.clone()).collect::<Vec<_>>().join(",");
            items.push(match tie {
                Tie::Group => format!("{{{members}}}"),
                Tie::Weak => format!("{{{members}}}:W"),
                Tie::Ratio(name) => format!("ratio({},{members})", quoted(name)),
            });
            next = run.end;
        }
        items.extend(names(next..events.len()));
        f.pad(&items.join(","))
    }
}

impl fmt::Debug for Events {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Events({self})")
    }
}

impl From<Event> for Events {
    fn from(event: Event) -> Self {
        Self::from_iter([event])
    }
}

impl FromIterator<Event> for Events {
    fn from_iter<I: IntoIterator<Item = Event>>(events: I) -> Self {
        Self::new(Draft {
            events: Vec::from_iter(events),
            ties: Vec::new(),
        })
    }
}

impl<'a> IntoIterator for &'a Events {
    type Item = &'a Event;
    type IntoIter = slice::Iter<'a, Event>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}
