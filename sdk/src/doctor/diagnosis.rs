//! Runs the known-answer checks, and reports on them.

use std::time::{Duration, Instant};
use std::{fmt, thread};

use super::checks::{EXPERIMENTS, Experiment};
use super::settings::settings;
use super::without_subject;
use crate::text::{self, Align, Table};
use crate::{Counters, Error, Events, Result, Value};

/// What works on this machine, at what cost, and the cure for what does not.
///
/// It prints as `perfscope doctor` does.
///
/// ```
/// let diagnosis = perfscope::doctor()?;
/// if !diagnosis.is_sound() {
///     eprintln!("{diagnosis}");
/// }
/// # Ok::<(), perfscope::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Diagnosis {
    settings: Vec<(&'static str, String)>,
    checks: Vec<Check>,
}

/// One kind of event, tried on work whose count is known.
///
/// ```
/// let diagnosis = perfscope::doctor()?;
/// assert!(diagnosis.checks().iter().any(|check| check.name == "page faults"));
/// # Ok::<(), perfscope::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Check {
    /// What was tried, such as `page faults`.
    pub name: &'static str,
    /// What came of it.
    pub finding: Finding,
}

/// The outcome of a [`Check`].
///
/// ```
/// use perfscope::Finding;
///
/// for check in perfscope::doctor()?.checks() {
///     match &check.finding {
///         Finding::Works { evidence, .. } => println!("{} work: {evidence}", check.name),
///         Finding::Wrong { evidence } => println!("{} are wrong: {evidence}", check.name),
///         Finding::Unavailable(why) => println!("no {}: {why}", check.name),
///     }
/// }
/// # Ok::<(), perfscope::Error>(())
/// ```
#[derive(Clone, Debug)]
pub enum Finding {
    /// The count was right.
    Works {
        /// The count, and the work that it is of.
        evidence: String,
        /// The time that an empty region with this event takes. Sampling has none.
        cost: Option<Duration>,
        /// Why it was counted otherwise than asked, as for user space alone.
        fallback: Option<Error>,
    },
    /// The count was wrong.
    Wrong {
        /// The count, and the work that it is of.
        evidence: String,
    },
    /// There was no count.
    Unavailable(Error),
}

/// Counts work whose answer is known, with each kind of event. It changes no setting.
///
/// The checks run on a thread of their own for a fraction of a second. They count as regions do,
/// but leave nothing in this process's [`report`](crate::report).
///
/// # Errors
///
/// If that thread cannot be started.
///
/// ```
/// println!("{}", perfscope::doctor()?);
/// # Ok::<(), perfscope::Error>(())
/// ```
pub fn doctor() -> Result<Diagnosis> {
    let thread = thread::Builder::new()
        .name("perfscope-doctor".into())
        .spawn(run_all);
    let thread = thread.map_err(|error| Error::io("cannot start a thread", &error))?;
    let checks = thread
        .join()
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    Ok(Diagnosis {
        settings: settings(),
        checks,
    })
}

fn run_all() -> Vec<Check> {
    crate::region::keep_thread_unrecorded();
    let findings = EXPERIMENTS
        .iter()
        .map(|experiment| (experiment.name, run(experiment)));
    #[cfg(all(feature = "sampling", perf_events))]
    let findings = findings.chain([("sampling", super::sampling::run())]);
    let check = |(name, finding): (_, Result<_>)| Check {
        name,
        finding: finding.unwrap_or_else(|why| Finding::Unavailable(without_subject(&why))),
    };
    findings.map(check).collect()
}

fn run(experiment: &Experiment) -> Result<Finding> {
    // Interrupts and other programs can spoil a count, but they cannot make a wrong one right.
    const ATTEMPTS: usize = 3;
    let event = (experiment.event)()?;
    let (name, events) = (event.to_string(), Events::from(event));
    let mut evidence = String::new();
    for _ in 0..ATTEMPTS {
        let mut work = (experiment.prepare)();
        let guard = Counters::start_with(&events);
        work();
        let measurement = guard.stop();
        let reading = measurement.reading(&name);
        if let Value::Unavailable(why) = reading.value() {
            return Err(why.clone());
        }
        evidence = format!("{} for {}", reading.cell(), experiment.work);
        if reading
            .estimate()
            .is_some_and(|count| experiment.expected.contains(&count))
        {
            let fallback = crate::require(&events).err().as_ref().map(without_subject);
            return Ok(Finding::Works {
                evidence,
                cost: Some(cost(&events)),
                fallback,
            });
        }
    }
    Ok(Finding::Wrong { evidence })
}

/// The best of a few batches, since the thread may be interrupted in any one.
fn cost(events: &Events) -> Duration {
    const BATCHES: usize = 8;
    const REGIONS: u32 = 128;
    let batch = |_| {
        let start = Instant::now();
        (0..REGIONS).for_each(|_| drop(Counters::start_with(events)));
        start.elapsed() / REGIONS
    };
    (0..BATCHES).map(batch).min().unwrap_or_default()
}

impl Diagnosis {
    /// The checks, in the order that they ran.
    pub fn checks(&self) -> &[Check] {
        &self.checks
    }

    /// Whether something can be counted, and nothing was counted wrongly.
    pub fn is_sound(&self) -> bool {
        let mut findings = self.checks.iter().map(|check| &check.finding);
        findings
            .clone()
            .any(|finding| matches!(finding, Finding::Works { .. }))
            && !findings.any(|finding| matches!(finding, Finding::Wrong { .. }))
    }
}

impl fmt::Display for Diagnosis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut settings = Table::new([Align::Left; 2]);
        self.settings
            .iter()
            .for_each(|(name, value)| settings.row([*name, value]));
        writeln!(f, "{settings}")?;

        let mut table = Table::new([Align::Left, Align::Left, Align::Right, Align::Left]);
        table.row(["check", "result", "region cost", "count"]);
        let (mut limited, mut unavailable) = (Vec::new(), Vec::new());
        for Check { name, finding } in &self.checks {
            match finding {
                Finding::Works {
                    evidence,
                    cost,
                    fallback,
                } => {
                    let result = if fallback.is_some() {
                        "limited"
                    } else {
                        "works"
                    };
                    let cost = cost.map(|cost| text::duration(cost.as_nanos() as f64));
                    table.row([name, result, &cost.unwrap_or_default(), evidence]);
                    fallback
                        .iter()
                        .for_each(|why| text::group(&mut limited, why, name));
                }
                Finding::Wrong { evidence } => table.row([name, "WRONG", "", evidence]),
                Finding::Unavailable(why) => {
                    table.row([name, "unavailable"]);
                    text::group(&mut unavailable, why, name);
                }
            }
        }
        write!(f, "{table}")?;
        for (state, reasons) in [("Limited", limited), ("Unavailable", unavailable)] {
            for (why, names) in reasons {
                writeln!(f)?;
                text::paragraph(
                    f,
                    &format!("{state} ({}): {why}.", names.join(", ")),
                    text::line_width(),
                )?;
            }
        }
        Ok(())
    }
}
