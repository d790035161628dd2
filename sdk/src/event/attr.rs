//! Events as the kernel's `perf_event_attr`.

use perf_event_open_sys::bindings::perf_event_attr;

use super::selector::Selector;
use super::{Event, Machine};

impl Event {
    /// An attr with its size and the fields that select this event, and nothing else.
    ///
    /// On a hybrid CPU it counts on one kind of core only: see [`attrs`](Self::attrs). That of a
    /// timer such as `duration_time` has a type that no kernel opens.
    ///
    /// ```
    /// let event: perfscope::Event = "l1d-load-misses:u".parse()?;
    /// let attr = event.attr();
    /// assert_eq!((attr.type_, attr.config, attr.exclude_kernel()), (3, 0x10000, 1));
    /// assert_eq!(perfscope::Event::from_attr(&attr).to_string(), "L1-dcache-load-misses:u");
    /// # Ok::<(), perfscope::Error>(())
    /// ```
    pub fn attr(&self) -> perf_event_attr {
        (*self.selector()).into()
    }

    /// One attr for each PMU that counts this event. Their raw counts add up.
    pub fn attrs(&self) -> Vec<perf_event_attr> {
        self.per_pmu().map(Into::into).collect()
    }

    /// The event that `attr` selects on this machine. How it is sampled and read is left out.
    pub fn from_attr(attr: &perf_event_attr) -> Self {
        Machine::host().event(attr)
    }

    /// What to open, and on which CPU. The counts add up.
    pub(crate) fn parts(&self) -> Vec<(perf_event_attr, Option<u32>)> {
        let cpus = &self.options().cpus;
        if cpus.is_empty() {
            return self
                .per_pmu()
                .map(|selector| (selector.into(), None))
                .collect();
        }
        let selectors: Vec<_> = self.per_pmu().collect();
        let on = |&cpu: &u32| {
            let covers = |selector: &&Selector| {
                selectors.len() == 1
                    || self
                        .machine()
                        .pmu_of(selector)
                        .is_none_or(|pmu| pmu.covers(cpu))
            };
            // The kernel has the last word on a CPU that no PMU claims.
            let selector = selectors.iter().find(covers).unwrap_or(&selectors[0]);
            ((*selector).into(), Some(cpu))
        };
        cpus.iter().map(on).collect()
    }
}

impl Machine {
    /// The event that `attr` selects on that machine.
    pub fn event(&self, attr: &perf_event_attr) -> Event {
        Event::from_selector(self, attr.into())
    }
}
