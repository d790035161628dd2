//! Criterion benchmarks that count an event, where they would take the time.
//!
//! This module stands in for the `criterion` crate, so an existing benchmark changes one line:
//!
//! ```no_run
//! // use criterion::{Criterion, criterion_group, criterion_main};
//! use perfscope::criterion::{Criterion, criterion_group, criterion_main};
//!
//! fn sum(criterion: &mut Criterion) {
//!     let numbers: Vec<u64> = (0..1000).collect();
//!     criterion.bench_function("sum", |bencher| bencher.iter(|| numbers.iter().sum::<u64>()));
//! }
//!
//! criterion_group!(benches, sum);
//! criterion_main!(benches);
//! ```
//!
//! It counts the event in `PERFSCOPE_CRITERION`, or else `instructions:u`. [`counting`] names one
//! in code.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::path::PathBuf;

use ::criterion::measurement::{Measurement, ValueFormatter, WallTime};
#[doc(no_inline)]
pub use ::criterion::*;
use parking_lot::Mutex;

#[doc(inline)]
pub use crate::__criterion_group as criterion_group;
use crate::config::{self, complain};
use crate::counter::WALL;
use crate::sys::Clock;
use crate::target_directory::{file_name, results_directory};
use crate::{Error, ErrorKind, Event, Group, Unit};

/// Criterion's manager, with a [`Counter`] for its clock.
///
/// ```
/// use perfscope::criterion::{Criterion, counting};
///
/// let criterion: Criterion = counting("instructions:u").sample_size(20);
/// ```
pub type Criterion<M = Counter> = ::criterion::Criterion<M>;

/// Criterion's `Bencher`, with a [`Counter`] for its clock.
///
/// ```
/// fn parse(bencher: &mut perfscope::criterion::Bencher) {
///     bencher.iter(|| std::hint::black_box("2.5").parse::<f64>());
/// }
/// ```
pub type Bencher<'a, M = Counter> = ::criterion::Bencher<'a, M>;

/// A [`Criterion`] that counts `event` on the calling thread.
///
/// Each event has its own folder of baselines. Where the event is unavailable, this says so and
/// measures `task-clock`, under that name.
///
/// # Panics
///
/// If `event` makes no sense, or under `cargo criterion`, which would mix the events' baselines.
///
/// ```
/// use perfscope::criterion::{Criterion, counting, criterion_group};
///
/// fn fill(criterion: &mut Criterion) {
///     criterion.bench_function("fill", |bencher| bencher.iter(|| vec![1_u8; 64 << 20]));
/// }
///
/// criterion_group! {
///     name = benches;
///     config = counting("page-faults").sample_size(20);
///     targets = fill
/// }
/// ```
#[track_caller]
pub fn counting(event: &str) -> Criterion {
    attach(::criterion::Criterion::default(), event)
}

#[track_caller]
fn attach(criterion: Criterion<WallTime>, event: &str) -> Criterion {
    assert!(
        std::env::var_os("CARGO_CRITERION_PORT").is_none(),
        "`cargo criterion` keeps one baseline for all events; use `cargo bench`"
    );
    let group = match event.parse() {
        Err(why) if Error::kind(&why) == ErrorKind::InvalidInput => panic!("{why}"),
        event => event.and_then(open),
    };
    let counter = group.map_or_else(|why| Counter::standing_in(&why), Counter::of);
    let home = config::path_variable("CRITERION_HOME");
    let home = home.map_or_else(results_directory, |home| {
        PathBuf::from(home).join("perfscope")
    });
    let folder = home.join("criterion").join(file_name(&counter.name));
    criterion
        .with_measurement(counter)
        .output_directory(&folder)
}

fn open(event: Event) -> crate::Result<Group> {
    Group::open(&event.into())
}

/// Criterion's `Measurement` for one event. It comes only from [`counting`], which also keeps its
/// baselines apart.
///
/// ```
/// use perfscope::criterion::{Counter, Criterion, counting};
///
/// let criterion: Criterion<Counter> = counting("cycles:u");
/// ```
#[derive(Debug)]
pub struct Counter {
    /// None where only the wall clock is left.
    group: Option<Group>,
    name: String,
    unit: Unit,
    has_explained_zero: Cell<bool>,
}

impl Counter {
    fn of(group: Group) -> Self {
        let reading = group.read().readings().next();
        let reading = reading.expect("a group has an event");
        Self {
            group: Some(group),
            name: reading.name,
            unit: reading.unit,
            has_explained_zero: Cell::new(false),
        }
    }

    fn standing_in(why: &Error) -> Self {
        let wall_clock = |_| Self {
            group: None,
            name: WALL.to_owned(),
            unit: Unit::Nanoseconds,
            has_explained_zero: Cell::new(false),
        };
        let counter = "task-clock".parse().and_then(open);
        let counter = counter.map_or_else(wall_clock, Self::of);
        let kind = if counter.group.is_some() {
            "CPU"
        } else {
            "elapsed"
        };
        complain(format_args!(
            "{why}. Measuring {kind} time ({}) instead.",
            counter.name
        ));
        counter
    }

    /// What a value counts.
    fn noun(&self) -> &str {
        match &self.unit {
            Unit::Other { name, .. } if !name.is_empty() => name,
            _ => &self.name,
        }
    }
}

impl Measurement for Counter {
    type Intermediate = u64;
    /// None if the event was not counted throughout.
    type Value = Option<u64>;

    fn start(&self) -> u64 {
        match &self.group {
            Some(group) => {
                group.restart();
                0
            }
            None => Clock::get().now(),
        }
    }

    fn end(&self, start: u64) -> Option<u64> {
        match &self.group {
            Some(group) => group.read().readings().next()?.counted(),
            None => Some(Clock::get().now().saturating_sub(start)),
        }
    }

    fn add(&self, first: &Option<u64>, second: &Option<u64>) -> Option<u64> {
        Some((*first)? + (*second)?)
    }

    fn zero(&self) -> Option<u64> {
        Some(0)
    }

    /// Criterion drops a benchmark that has a sample of zero, which also suits one with a gap.
    fn to_f64(&self, value: &Option<u64>) -> f64 {
        let count = value.unwrap_or(0);
        if count == 0 && !self.has_explained_zero.replace(true) {
            let trouble = match value {
                Some(_) => "counted zero in a sample",
                None => "was not counted throughout a sample",
            };
            complain(format_args!(
                "{} {trouble}, which criterion cannot analyse. perfscope::bench::Suite \
                 (feature `bench`) can measure this benchmark.",
                self.name
            ));
        }
        match self.unit {
            Unit::Other { scale, .. } => count as f64 * scale,
            _ => count as f64,
        }
    }

    fn formatter(&self) -> &dyn ValueFormatter {
        self
    }
}

impl ValueFormatter for Counter {
    fn scale_values(&self, typical: f64, values: &mut [f64]) -> &'static str {
        if self.unit == Unit::Nanoseconds {
            let unit = WallTime.formatter().scale_values(typical, values);
            return intern(format!("{unit} {}", self.name));
        }
        let prefixes = [(1e9, "G "), (1e6, "M "), (1e3, "k ")];
        let prefix = prefixes.into_iter().find(|(size, _)| typical >= *size);
        let (size, prefix) = prefix.unwrap_or((1.0, ""));
        values.iter_mut().for_each(|value| *value /= size);
        intern(format!("{prefix}{}", self.noun()))
    }

    /// Work for each event, since criterion takes a higher throughput for a better one.
    fn scale_throughputs(
        &self,
        typical: f64,
        work: &Throughput,
        values: &mut [f64],
    ) -> &'static str {
        if self.unit == Unit::Nanoseconds {
            let unit = WallTime
                .formatter()
                .scale_throughputs(typical, work, values);
            return intern(format!("{unit} of {}", self.name));
        }
        let (amount, unit) = match *work {
            Throughput::Bits(bits) => (bits, "b"),
            Throughput::Bytes(bytes) | Throughput::BytesDecimal(bytes) => (bytes, "B"),
            Throughput::Elements(elements) | Throughput::ElementsAndBytes { elements, .. } => {
                (elements, "elem")
            }
        };
        values
            .iter_mut()
            .for_each(|value| *value = amount as f64 / *value);
        intern(format!("{unit}/{}", self.noun()))
    }

    fn scale_for_machines(&self, _values: &mut [f64]) -> &'static str {
        match self.unit {
            Unit::Nanoseconds => "ns",
            _ => intern(self.noun().to_owned()),
        }
    }
}

/// Criterion wants units that live for ever. Each is leaked once.
fn intern(unit: String) -> &'static str {
    static UNITS: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut units = UNITS.lock();
    let unit = units
        .get(unit.as_str())
        .copied()
        .unwrap_or_else(|| unit.leak());
    units.insert(unit);
    unit
}

/// What [`criterion_group!`] accepts as its `config`.
#[doc(hidden)]
pub trait Config {
    fn into_counting(self) -> Criterion;
}

impl Config for Criterion {
    fn into_counting(self) -> Criterion {
        self
    }
}

impl Config for Criterion<WallTime> {
    fn into_counting(self) -> Criterion {
        let event = config::variable("PERFSCOPE_CRITERION");
        attach(self, event.as_deref().unwrap_or("instructions:u"))
    }
}

#[doc(hidden)]
pub use ::criterion as __original;

/// Criterion's macro of this name, for benchmarks that count. Its `config` may start from
/// `Criterion::default()` or from [`counting`], which has an example.
#[doc(hidden)]
#[macro_export]
macro_rules! __criterion_group {
    (name = $name:ident; config = $config:expr; targets = $($target:path),+ $(,)?) => {
        $crate::criterion::__original::criterion_group! {
            name = $name;
            config = $crate::criterion::Config::into_counting({
                // Only the original has a `default`.
                #[allow(unused_imports)]
                use $crate::criterion::__original::Criterion;
                $config
            });
            targets = $($target),+
        }
    };
    ($name:ident, $($target:path),+ $(,)?) => {
        $crate::__criterion_group! {
            name = $name;
            config = $crate::criterion::__original::Criterion::default();
            targets = $($target),+
        }
    };
}
