//! The fields of `perf_event_attr` that choose an event, as plain data for every system.

#[cfg(perf_events)]
use perf_event_open_sys::bindings::perf_event_attr;

/// The kernel's fixed values of `perf_event_attr::type`.
pub(super) mod kind {
    pub const HARDWARE: u32 = 0;
    pub const SOFTWARE: u32 = 1;
    pub const TRACEPOINT: u32 = 2;
    pub const CACHE: u32 = 3;
    pub const RAW: u32 = 4;
    pub const BREAKPOINT: u32 = 5;
    /// No type of the kernel's. Newer versions of perf give their timers the same one.
    pub const TIMER: u32 = u32::MAX - 1;
}

/// The names of [`Selector::configs`], in order.
pub(super) const CONFIG_NAMES: [&str; 5] = ["config", "config1", "config2", "config3", "config4"];

/// One thing that the kernel can be asked to count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Selector {
    pub kind: u32,
    /// A breakpoint keeps its address in `config1` and its length in `config2`.
    pub configs: [u64; 5],
    pub bp_type: u32,
    pub flags: Flags,
}

/// When an event counts, and how it is scheduled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Flags {
    pub exclude_user: bool,
    pub exclude_kernel: bool,
    pub exclude_hv: bool,
    pub exclude_idle: bool,
    pub exclude_host: bool,
    pub exclude_guest: bool,
    pub pinned: bool,
    pub exclusive: bool,
    pub precise_ip: u8,
}

impl Selector {
    pub fn new(kind: u32, config: u64) -> Self {
        Self {
            kind,
            configs: [config, 0, 0, 0, 0],
            ..Self::default()
        }
    }

    pub fn config(&self) -> u64 {
        self.configs[0]
    }

    /// Whether the kernel picks the encoding, as it does for `cycles` and `LLC-loads`.
    pub fn is_generic_hardware(&self) -> bool {
        matches!(self.kind, kind::HARDWARE | kind::CACHE)
    }

    /// The type of the one core PMU that a generic event is tied to, kept in its config's high half.
    pub fn generic_pmu(&self) -> Option<u32> {
        let pmu = (self.config() >> 32) as u32;
        (self.is_generic_hardware() && pmu != 0).then_some(pmu)
    }

    /// Ties a generic event to one core PMU, or with 0 to none.
    pub fn on_pmu(mut self, pmu: u32) -> Self {
        self.configs[0] = self.config() & u64::from(u32::MAX) | u64::from(pmu) << 32;
        self
    }

    /// The canonical name of a fixed event, whichever core PMU it is tied to.
    pub fn generic_name(&self) -> Option<&'static str> {
        let untied = if self.is_generic_hardware() {
            self.on_pmu(0)
        } else {
            *self
        };
        super::generic::name(untied.kind, untied.config())
    }

    pub fn with_flags(self, flags: Flags) -> Self {
        Self { flags, ..self }
    }
}

#[cfg(perf_events)]
impl From<&perf_event_attr> for Selector {
    fn from(attr: &perf_event_attr) -> Self {
        Self {
            kind: attr.type_,
            configs: [
                attr.config,
                attr.config1,
                attr.config2,
                attr.config3,
                attr.config4,
            ],
            bp_type: attr.bp_type,
            flags: Flags {
                exclude_user: attr.exclude_user() != 0,
                exclude_kernel: attr.exclude_kernel() != 0,
                exclude_hv: attr.exclude_hv() != 0,
                exclude_idle: attr.exclude_idle() != 0,
                exclude_host: attr.exclude_host() != 0,
                exclude_guest: attr.exclude_guest() != 0,
                pinned: attr.pinned() != 0,
                exclusive: attr.exclusive() != 0,
                precise_ip: attr.precise_ip() as u8,
            },
        }
    }
}

#[cfg(perf_events)]
impl From<Selector> for perf_event_attr {
    fn from(selector: Selector) -> Self {
        let Selector {
            kind,
            configs,
            bp_type,
            flags,
        } = selector;
        let mut attr = Self {
            type_: kind,
            size: size_of::<Self>() as u32,
            bp_type,
            ..Self::default()
        };
        [
            attr.config,
            attr.config1,
            attr.config2,
            attr.config3,
            attr.config4,
        ] = configs;
        attr.set_exclude_user(flags.exclude_user.into());
        attr.set_exclude_kernel(flags.exclude_kernel.into());
        attr.set_exclude_hv(flags.exclude_hv.into());
        attr.set_exclude_idle(flags.exclude_idle.into());
        attr.set_exclude_host(flags.exclude_host.into());
        attr.set_exclude_guest(flags.exclude_guest.into());
        attr.set_pinned(flags.pinned.into());
        attr.set_exclusive(flags.exclusive.into());
        attr.set_precise_ip(flags.precise_ip.into());
        attr
    }
}
