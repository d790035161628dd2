//! What became of one event: its count, or why there is none.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Error, ErrorKind, text};

/// One event's result, with all that is known about it.
///
/// ```
/// use perfscope::{Counters, Value};
///
/// let reading = Counters::start().stop().reading("cycles");
/// match reading.value() {
///     Value::Counted(cycles) => println!("{cycles} {}", reading.name()),
///     Value::Unavailable(why) => println!("no cycles: {why}"),
///     _ => println!("{reading}"),
/// }
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    pub(crate) name: String,
    pub(crate) value: Value,
    pub(crate) unit: Unit,
    pub(crate) source: Option<Source>,
}

/// A count, and how far it can be trusted.
///
/// ```
/// use perfscope::{Counters, Value};
///
/// match Counters::start().stop().reading("instructions").value() {
///     Value::Counted(count) => println!("{count}"),
///     Value::Scaled { estimate, .. } => println!("about {estimate}"),
///     Value::Partial { count, .. } => println!("at least {count}"),
///     Value::Unavailable(why) => println!("unknown: {why}"),
/// }
/// ```
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// Counted throughout.
    Counted(u64),
    /// The event shared a hardware counter with others, so its count was scaled up.
    Scaled {
        /// What it would have counted at the same rate throughout.
        estimate: u64,
        /// The share that it was counted for, from 0 to 1.
        coverage: f64,
    },
    /// Counted for a part that says nothing about the rest, such as on one CPU or some threads.
    Partial {
        /// The count of that part alone.
        count: u64,
        /// The share that it was counted for, from 0 to 1.
        coverage: f64,
    },
    /// Not counted, with the cause and the cure.
    Unavailable(Error),
}

/// Where a count came from. Sources differ in what they mean by a fault or by CPU time.
///
/// ```
/// use perfscope::{Counters, Source};
///
/// let faults = Counters::start().stop().reading("page-faults");
/// if faults.source() == Some(Source::Rusage) {
///     println!("no perf event was to be had, so this is from {}", Source::Rusage);
/// }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Source {
    /// A perf event, however it was read.
    Perf,
    /// `getrusage`, which also counts the faults of `MAP_POPULATE`.
    Rusage,
    /// The CPU clock of the thread or process, which may leave out time that a hypervisor took.
    CpuClock,
    /// The wall clock.
    WallClock,
    /// More than one of the others, as when only some threads had a descriptor.
    Mixed,
}

/// Whose work a result covers.
///
/// ```
/// use perfscope::{Counters, Scope};
///
/// assert_eq!(Counters::start().stop().scope(), Scope::Thread);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Scope {
    /// The thread that measured, and none that it handed work to.
    Thread,
    /// Every thread of the process.
    Process,
}

/// What a count is a count of.
///
/// ```
/// use perfscope::{Counters, Unit};
///
/// for reading in Counters::start().stop().readings() {
///     if let (Some(time), Unit::Nanoseconds) = (reading.counted(), reading.unit()) {
///         println!("{}: {:?}", reading.name(), std::time::Duration::from_nanos(time));
///     }
/// }
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Unit {
    /// Occurrences of the event.
    #[default]
    Count,
    /// Nanoseconds.
    Nanoseconds,
    /// A unit that the event's PMU states.
    Other {
        /// Such as `Joules`.
        name: String,
        /// How many of them each count is.
        scale: f64,
    },
}

impl Reading {
    /// The event that was really opened, such as `cycles:u` when `cycles` was asked for.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The count, or why there is none.
    pub fn value(&self) -> &Value {
        &self.value
    }

    /// The count, if it was counted throughout.
    pub fn counted(&self) -> Option<u64> {
        if let Value::Counted(count) = self.value {
            Some(count)
        } else {
            None
        }
    }

    /// The count, or its estimate where the event was multiplexed.
    pub fn estimate(&self) -> Option<u64> {
        match self.value {
            Value::Counted(count)
            | Value::Scaled {
                estimate: count, ..
            } => Some(count),
            _ => None,
        }
    }

    /// What the count is a count of.
    pub fn unit(&self) -> &Unit {
        &self.unit
    }

    /// Where the count came from, if there is one.
    pub fn source(&self) -> Option<Source> {
        self.source
    }

    pub(crate) fn unavailable(name: impl Into<String>, why: Error) -> Self {
        Self {
            name: name.into(),
            value: Value::Unavailable(why),
            unit: Unit::Count,
            source: None,
        }
    }

    pub(crate) fn not_asked(name: &str) -> Self {
        let why = Error::new(ErrorKind::NotCounted, "it was not asked for");
        Self::unavailable(
            name,
            why.with_cure("add it to the events, or to PERFSCOPE_EVENTS"),
        )
    }

    /// For a table: `~` marks an estimate, `≥` a part, and `-` stands for no count.
    pub(crate) fn cell(&self) -> String {
        match self.value {
            Value::Counted(count) => self.unit.show(count as f64),
            Value::Scaled { estimate, .. } => format!("~{}", self.unit.show(estimate as f64)),
            Value::Partial { count, .. } => format!("≥{}", self.unit.show(count as f64)),
            Value::Unavailable(_) => "-".to_owned(),
        }
    }

    /// What sets this reading apart from a plain perf count, if anything.
    pub(crate) fn remark(&self) -> Option<String> {
        let state = match &self.value {
            Value::Counted(_) => None,
            Value::Scaled { coverage, .. } => {
                Some(format!("scaled from {}", text::percent(*coverage)))
            }
            Value::Partial { coverage, .. } => Some(format!("covers {}", text::percent(*coverage))),
            Value::Unavailable(why) => Some(why.to_string()),
        };
        let source = self
            .source
            .filter(|source| !matches!(source, Source::Perf | Source::WallClock));
        let remarks: Vec<_> = state
            .into_iter()
            .chain(source.map(|s| format!("from {s}")))
            .collect();
        (!remarks.is_empty()).then(|| remarks.join(", "))
    }
}

impl fmt::Display for Reading {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = text::escape(&self.name);
        match self.value {
            Value::Unavailable(_) => write!(f, "{name} unavailable")?,
            _ => write!(f, "{} {name}", self.cell())?,
        }
        self.remark()
            .map_or(Ok(()), |remark| write!(f, " ({})", text::escape(&remark)))
    }
}

impl Unit {
    /// `count` of this unit, readable.
    pub(crate) fn show(&self, count: f64) -> String {
        match self {
            Self::Count => text::count(count),
            Self::Nanoseconds => text::duration(count),
            Self::Other { name, scale } => format!("{} {name}", text::count(count * scale))
                .trim_end()
                .to_owned(),
        }
    }
}

impl Source {
    /// The source of a sum.
    pub(crate) fn and(self, other: Self) -> Self {
        if self == other { self } else { Self::Mixed }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Perf => "perf",
            Self::Rusage => "getrusage",
            Self::CpuClock => "the CPU clock",
            Self::WallClock => "the wall clock",
            Self::Mixed => "mixed sources",
        })
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Thread => "this thread",
            Self::Process => "the whole process",
        })
    }
}
