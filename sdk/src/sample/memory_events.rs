//! The events that sample loads and stores: Intel's PEBS and AMD's IBS, as sysfs describes them.

use perf_event_open_sys::bindings::{PERF_SAMPLE_DATA_SRC, PERF_SAMPLE_WEIGHT};

use super::recorder::{Plan, Request};
use crate::event::Rate;
use crate::{Error, ErrorKind, Events, Machine, Result};

/// Loads that take fewer cycles hit in the core's own caches, and would crowd out the others.
const LEAST_LATENCY: u32 = 30;

/// An event to sample, and one that must lead its group.
struct Choice {
    leader: Option<String>,
    sampled: String,
}

impl Machine {
    /// The events with which [`SamplerBuilder::memory`](crate::SamplerBuilder::memory) would sample
    /// loads and stores on that machine.
    ///
    /// # Errors
    ///
    /// If it has neither PEBS nor IBS.
    ///
    /// ```
    /// match perfscope::Machine::host().memory_events() {
    ///     Ok(events) => println!("{events}"),
    ///     Err(why) => println!("{why}"),
    /// }
    /// ```
    pub fn memory_events(&self) -> Result<Events> {
        let spell = |Choice { leader, sampled }| match leader {
            Some(leader) => format!("{{{leader},{sampled}}}"),
            None => sampled,
        };
        self.parse(&Vec::from_iter(choose(self)?.into_iter().map(spell)).join(","))
    }
}

/// `plan`, with this machine's loads and stores as what it samples.
pub(crate) fn plan(rate: Rate, plan: Plan) -> Result<Plan> {
    let mut requests = Vec::new();
    for Choice { leader, sampled } in choose(&Machine::host())? {
        if let Some(leader) = &leader {
            requests.push(Request {
                event: leader.parse()?,
                rate: Rate::Period(0),
                joins_previous: false,
            });
        }
        requests.push(Request {
            event: sampled.parse()?,
            rate: nearest_rate(&sampled, rate),
            joins_previous: leader.is_some(),
        });
    }
    Ok(Plan {
        requests,
        extra_fields: plan.extra_fields | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_WEIGHT,
        ..plan
    })
}

/// IBS counts in sixteens, and from 144. Some kernels refuse another period, and others cut it
/// short in silence.
fn nearest_rate(event: &str, rate: Rate) -> Rate {
    match rate {
        Rate::Period(period) if event.starts_with("ibs_op/") => {
            Rate::Period((period / 16 * 16).max(144))
        }
        _ => rate,
    }
}

fn choose(machine: &Machine) -> Result<Vec<Choice>> {
    let offered = |event: String| machine.parse(&event).is_ok().then_some(event);
    let alone = |sampled| Choice {
        leader: None,
        sampled,
    };
    let mut choices = Vec::new();
    for pmu in machine.core_names() {
        // POWER has no threshold.
        let loads = offered(format!("{pmu}/mem-loads,ldlat={LEAST_LATENCY}/P"))
            .or_else(|| offered(format!("{pmu}/mem-loads/P")));
        choices.extend(loads.map(|sampled| Choice {
            // Since Sapphire Rapids, a load has no data source without this in front of it.
            leader: offered(format!("{pmu}/mem-loads-aux/")),
            sampled,
        }));
        choices.extend(offered(format!("{pmu}/mem-stores/P")).map(alone));
    }
    if choices.is_empty() {
        // IBS cannot leave the kernel out, as an ordinary user must, unless the driver filters.
        let operations = ["ibs_op/swfilt=1/", "ibs_op//"].map(String::from);
        choices.extend(operations.into_iter().find_map(offered).map(alone));
    }
    if choices.is_empty() {
        let cause = "this machine has neither Intel PEBS nor AMD IBS to sample loads and stores";
        return Err(Error::new(ErrorKind::Unsupported, cause)
            .with_cure("use `Contention` or `Watch`, which work without them"));
    }
    Ok(choices)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_period_of_ibs_is_rounded() {
        let nearest = |event, period| nearest_rate(event, Rate::Period(period));
        assert_eq!(nearest("ibs_op//", 100_003), Rate::Period(100_000));
        assert_eq!(nearest("ibs_op/swfilt=1/", 1), Rate::Period(144));
        assert_eq!(nearest("cpu/mem-stores/P", 1), Rate::Period(1));
    }
}
