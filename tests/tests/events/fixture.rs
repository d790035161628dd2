//! Small sysfs trees and vendor tables, built for each test.

use std::fs;

use perfscope::{Event, Machine};
use tempfile::TempDir;

pub struct Fixture {
    folder: TempDir,
}

const INTEL_FORMATS: &[(&str, &str)] = &[
    ("format/event", "config:0-7"),
    ("format/umask", "config:8-15"),
    ("format/edge", "config:18"),
    ("format/pc", "config:19"),
    ("format/cmask", "config:24-31"),
    ("format/offcore_rsp", "config1:0-63"),
    ("format/ldlat", "config1:0-15"),
    ("events/cpu-cycles", "event=0x3c"),
    ("events/instructions", "event=0xc0"),
    ("events/mem-loads", "event=0xcd,umask=0x1,ldlat=3"),
];

const TOPDOWN: &[(&str, &str)] = &[
    ("events/slots", "event=0x00,umask=0x4"),
    ("events/topdown-retiring", "event=0x00,umask=0x80"),
    ("events/topdown-bad-spec", "event=0x00,umask=0x81"),
    ("events/topdown-fe-bound", "event=0x00,umask=0x82"),
    ("events/topdown-be-bound", "event=0x00,umask=0x83"),
];

impl Fixture {
    pub fn empty() -> Self {
        Self {
            folder: TempDir::new().unwrap(),
        }
    }

    /// One core PMU, two memory controllers, an energy meter and a few tracepoints.
    pub fn intel() -> Self {
        let imc = [
            ("format/event", "config:0-7"),
            ("events/cas_count_read", "event=4"),
            ("cpumask", "0"),
        ];
        let power = [
            ("format/event", "config:0-7"),
            ("events/energy-pkg", "event=2"),
            ("events/energy-pkg.unit", "Joules"),
            ("events/energy-pkg.scale", "2.5e-1"),
        ];
        Self::empty()
            .pmu("cpu", 4, INTEL_FORMATS)
            .pmu("uncore_imc_0", 17, &imc)
            .pmu("uncore_imc_1", 18, &imc)
            .pmu("power", 9, &power)
            .tracepoints("kernel/tracing")
    }

    pub fn hybrid() -> Self {
        Self::empty()
            .pmu(
                "cpu_core",
                4,
                &[INTEL_FORMATS, TOPDOWN, &[("cpus", "0-3")]].concat(),
            )
            .pmu(
                "cpu_atom",
                10,
                &[INTEL_FORMATS, &[("cpus", "4-7")]].concat(),
            )
    }

    pub fn amd() -> Self {
        Self::empty().pmu(
            "cpu",
            4,
            &[
                ("format/event", "config:0-7,32-35"),
                ("format/umask", "config:8-15"),
            ],
        )
    }

    pub fn big_little() -> Self {
        let arm = |cpus| {
            [
                ("format/event", "config:0-15"),
                ("events/l1d_cache_refill", "event=0x0003"),
                ("cpus", cpus),
            ]
        };
        Self::empty().pmu("armv8_cortex_a55", 8, &arm("0-3")).pmu(
            "armv8_cortex_a76",
            9,
            &arm("4-5,6"),
        )
    }

    pub fn pmu(self, name: &str, kind: u32, files: &[(&str, &str)]) -> Self {
        let kind = kind.to_string();
        (files.iter().chain(&[("type", kind.as_str())])).fold(self, |fixture, (file, text)| {
            fixture.file(&format!("sys/bus/event_source/devices/{name}/{file}"), text)
        })
    }

    pub fn tracepoints(self, mount: &str) -> Self {
        [
            ("sched/sched_switch", 31),
            ("sched/sched_waking", 32),
            ("sched/sched_wakeup", 33),
            ("syscalls/sys_enter_write", 70),
        ]
        .into_iter()
        .fold(self, |fixture, (event, id)| {
            fixture.file(&format!("sys/{mount}/events/{event}/id"), &id.to_string())
        })
        .file(&format!("sys/{mount}/events/sched/enable"), "0")
    }

    pub fn file(self, path: &str, text: &str) -> Self {
        let path = self.folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, format!("{text}\n")).unwrap();
        self
    }

    /// Its vendor tables are whatever has been put under `tables/`.
    pub fn machine(&self) -> Machine {
        let machine = Machine::host().with_sysfs(self.folder.path().join("sys"));
        let tables = self.folder.path().join("tables");
        if tables.exists() {
            machine.with_tables(tables)
        } else {
            machine
        }
    }
}

pub fn one(machine: &Machine, spec: &str) -> Event {
    let events = machine.parse(spec).unwrap();
    assert_eq!(events.len(), 1, "{spec}");
    events.iter().next().unwrap().clone()
}

/// The type, config and config1 of each attr.
pub fn encodings(machine: &Machine, spec: &str) -> Vec<(u32, u64, u64)> {
    one(machine, spec)
        .attrs()
        .iter()
        .map(|attr| (attr.type_, attr.config, attr.config1))
        .collect()
}

pub fn refusal(machine: &Machine, spec: &str) -> String {
    machine.parse(spec).expect_err(spec).to_string()
}
