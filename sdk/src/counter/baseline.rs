//! What every region counts: wall time, time off the CPU, page faults and context switches.
//!
//! One `page-faults` event serves them all. Its ring's head moves 8 bytes for each fault and 16
//! for each switch, so while the head stands still nothing has happened but time on the CPU. If
//! the head has moved and the page's sequence has not, there were only faults. Otherwise one
//! `read` gives the faults and the CPU time, and the rest of the head's move was switches.

use super::accounted::Accounted;
use super::attach::{Role, attach};
use super::column::Column;
use super::fallback::{with_user_fallback, without_descriptor};
use super::refusal::explain_mapping;
use crate::config::debug;
use crate::sys::{self, Clock, Descriptor, Page};
use crate::{Error, Event, Scope, Source};

/// Wall time, `task-clock`, `page-faults` and `context-switches`, in that order.
pub(crate) const BASELINE_COLUMNS: usize = 4;
pub(super) const RECORD_BYTES: usize = 8;

/// The running totals that seldom move: nanoseconds off the CPU, faults and switches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Disturbances(pub [u64; BASELINE_COLUMNS - 1]);

const OFF_CPU: usize = 0;
const FAULTS: usize = 1;
const SWITCHES: usize = 2;

pub(crate) struct Baseline {
    clock: Clock,
    /// Nanoseconds of our own work, which [`now`](Self::now) leaves out.
    pub paused: u64,
    pub totals: Disturbances,
    /// False once a read has failed, after which only undisturbed stretches are known.
    pub is_sound: bool,
    ring: Option<Ring>,
    kernel: KernelTotals,
}

struct Ring {
    page: Page,
    head: usize,
    /// `head`, or where the CPU's timer is no clock, a value that the head never has.
    quiet_head: usize,
    sequence: u32,
    descriptor: Descriptor,
}

/// The kernel's own totals when we last asked, and the time then.
#[derive(Clone, Copy, Default)]
struct KernelTotals {
    wall: u64,
    /// The same moment by the clock that keeps pace with `cpu`.
    raw: u64,
    cpu: u64,
    faults: u64,
    switches: u64,
}

impl Baseline {
    /// Also gives its columns, and the event that counts its faults.
    pub fn open() -> (Self, [Column; BASELINE_COLUMNS], Event) {
        use Accounted::{ContextSwitches, PageFaults, TaskClock};
        let clock = Clock::get();
        let (ring, [cpu, faults, switches], fault_event) = match Ring::open() {
            Ok((ring, faults, event)) => {
                debug!("task-clock, {event}, context-switches: reading the head of one ring");
                let column = |kind: Accounted| Column::new(kind.event(), Ok(Source::Perf));
                (
                    Some(ring),
                    [column(TaskClock), faults, column(ContextSwitches)],
                    event,
                )
            }
            Err(why) => {
                let column = |kind: Accounted| without_descriptor(kind.event(), why.clone()).1;
                (
                    None,
                    [TaskClock, PageFaults, ContextSwitches].map(column),
                    PageFaults.event().clone(),
                )
            }
        };
        let (totals, kernel) = Default::default();
        let mut baseline = Self {
            clock,
            paused: 0,
            totals,
            is_sound: true,
            ring,
            kernel,
        };
        baseline.catch_up();
        (baseline.totals, baseline.is_sound) = (totals, true);
        (
            baseline,
            [Column::wall(), cpu, faults, switches],
            fault_event,
        )
    }

    /// The time, if nothing has happened since the last call. Otherwise [`catch_up`](Self::catch_up).
    #[inline(always)]
    pub fn now(&self) -> Option<u64> {
        if let Some(ring) = &self.ring {
            // The clock comes first: a switch between the two then shows in the head.
            let now = self.clock.timer_nanos();
            if ring.page.ring_head() == ring.quiet_head {
                return Some(now.wrapping_sub(self.paused));
            }
        }
        None
    }

    /// The time, whatever has happened.
    #[inline]
    pub fn wall_only(&self) -> u64 {
        self.clock.now().wrapping_sub(self.paused)
    }

    /// Whether each read is a system call.
    pub fn is_costly(&self) -> bool {
        cfg!(perf_events) && self.ring.is_none()
    }

    /// Brings the totals up to date, and gives the time. Its system calls count as a pause.
    pub fn catch_up(&mut self) -> u64 {
        let (now, took) = match self.ring {
            Some(_) => self.follow_ring(),
            None if cfg!(perf_events) => self.follow_usage(),
            None => (self.clock.now(), 0),
        };
        let now = now.wrapping_sub(self.paused);
        self.paused = self.paused.wrapping_add(took);
        now
    }

    fn follow_ring(&mut self) -> (u64, u64) {
        /// Only a tracer disturbs every try, by stopping the thread at each step or system call.
        const TRIES: u32 = 3;
        let Some(ring) = &mut self.ring else {
            return (self.clock.now(), 0);
        };
        let mut tries = 0;
        loop {
            tries += 1;
            let (head, sequence, now) = (
                ring.page.ring_head(),
                ring.page.sequence(),
                self.clock.now(),
            );
            let mut words = [0; 3];
            let asked = (sequence != ring.sequence).then(|| {
                let raw = sys::raw_nanos();
                self.is_sound &= ring.descriptor.read(&mut words).is_ok();
                (raw, self.clock.now().saturating_sub(now))
            });
            let is_overtaken = ring.page.ring_head() != head;
            if is_overtaken && tries < TRIES {
                continue;
            }
            let records = (ring.head.wrapping_sub(head) / RECORD_BYTES) as u64;
            ring.move_to(sequence, head, self.clock);
            let Some((raw, took)) = asked else {
                self.totals.0[FAULTS] += records;
                self.kernel.faults += records;
                return (now, 0);
            };
            let [faults, _enabled, cpu] = words;
            let new_faults = faults.saturating_sub(self.kernel.faults);
            let switches = self.kernel.switches + records.saturating_sub(new_faults) / 2;
            self.advance_to(KernelTotals {
                wall: now,
                raw,
                cpu,
                faults,
                switches,
            });
            if is_overtaken {
                self.pass_over_own_switches();
            }
            return (now, took);
        }
    }

    /// Otherwise each `read` would bring the switch that calls for the next, for ever.
    #[cold]
    fn pass_over_own_switches(&mut self) {
        if let Some(ring) = &mut self.ring {
            // In this order, a switch between the two is not taken for faults.
            ring.move_to(ring.page.sequence(), ring.page.ring_head(), self.clock);
            (self.kernel.wall, self.kernel.raw) = (self.clock.now(), sys::raw_nanos());
        }
    }

    fn follow_usage(&mut self) -> (u64, u64) {
        /// With no switch, the CPU clock is read only this often, to find stolen time.
        const CHECK_NANOS: u64 = 100_000;
        let now = self.clock.now();
        let usage = sys::usage(Scope::Thread);
        self.is_sound &= usage.is_some();
        let usage = usage.unwrap_or_default();
        let mut kernel = KernelTotals {
            faults: usage.faults(),
            switches: usage.switches,
            ..self.kernel
        };
        if kernel.switches != self.kernel.switches || now.abs_diff(kernel.wall) > CHECK_NANOS {
            let cpu = sys::cpu_nanos(Scope::Thread);
            self.is_sound &= cpu.is_some();
            (kernel.wall, kernel.raw, kernel.cpu) = (now, sys::raw_nanos(), cpu.unwrap_or(0));
        }
        self.advance_to(kernel);
        // If we lost the CPU meanwhile, the next call will find that out, and must find the time.
        let took = self.clock.now().saturating_sub(now);
        (now, if took < JITTER_NANOS { took } else { 0 })
    }

    fn advance_to(&mut self, kernel: KernelTotals) {
        let last = std::mem::replace(&mut self.kernel, kernel);
        let switches = kernel.switches.saturating_sub(last.switches);
        let off_cpu = kernel.off_cpu_since(last);
        if switches > 0 || off_cpu > JITTER_NANOS {
            self.totals.0[OFF_CPU] += off_cpu;
        }
        self.totals.0[FAULTS] += kernel.faults.saturating_sub(last.faults);
        self.totals.0[SWITCHES] += switches;
    }
}

impl KernelTotals {
    /// By our own clock, since regions take it from that. Ours runs a little fast or slow, and may
    /// run on while the machine sleeps; neither is CPU time.
    fn off_cpu_since(self, last: Self) -> u64 {
        let wall = self.wall.saturating_sub(last.wall);
        let on_cpu = self.cpu.saturating_sub(last.cpu) as f64;
        let pace = wall as f64 / self.raw.saturating_sub(last.raw).max(1) as f64;
        wall.saturating_sub((on_cpu * pace.clamp(0.9998, 1.0002)) as u64)
    }
}

/// The wall clock and the CPU clock are read this far apart, at worst.
const JITTER_NANOS: u64 = 20_000;

impl Ring {
    fn move_to(&mut self, sequence: u32, head: usize, clock: Clock) {
        (self.sequence, self.head) = (sequence, head);
        self.quiet_head = if clock.is_timer() { head } else { 1 };
    }

    fn open() -> Result<(Self, Column, Event), Error> {
        let open = |event: &Event| {
            attach(
                event,
                Role::Ring {
                    with_switches: true,
                },
            )
        };
        let mut opened = with_user_fallback(Accounted::PageFaults.event(), open)?;
        let descriptor = opened.handle.swap_remove(0);
        let page = Page::map(&descriptor, 1).map_err(|error| explain_mapping(&error))?;
        descriptor.close_in_forked_child();
        // No sequence is odd while we run, so the first `catch_up` asks the kernel.
        Ok((
            Self {
                page,
                head: 0,
                quiet_head: 1,
                sequence: 1,
                descriptor,
            },
            opened.column,
            opened.event,
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: u64 = 3_600_000_000_000;

    fn on_cpu(wall: u64, raw: u64, cpu: u64) -> u64 {
        let start = KernelTotals::default();
        let end = KernelTotals {
            wall,
            raw,
            cpu,
            ..start
        };
        wall - end.off_cpu_since(start)
    }

    #[test]
    fn a_fast_timer_and_a_sleeping_machine_add_no_cpu_time() {
        let fast = HOUR + HOUR / 25_000;
        assert_eq!(on_cpu(fast, HOUR, 1000), 1000);
        assert!(on_cpu(fast, HOUR, HOUR).abs_diff(fast) < 10);
        assert_eq!(on_cpu(HOUR, 5000, 1000), 1000);
    }
}
