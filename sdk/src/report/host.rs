//! The machine that something was measured on.

use std::fmt;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};

use once_cell::race::OnceBox;
use serde::{Deserialize, Serialize};

/// A kind of machine. It holds nothing that tells one machine from its twin, such as a host name.
///
/// ```
/// for host in perfscope::report().hosts() {
///     println!("measured on {host}");
/// }
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Host {
    /// The CPU's model, where the system tells it.
    pub cpu: Option<String>,
    /// How many CPUs the process could use.
    pub cpus: u32,
    /// Such as `x86_64`.
    pub architecture: String,
    /// Such as `linux`.
    pub system: String,
    /// The release of Linux.
    pub kernel: Option<String>,
}

impl Host {
    pub(crate) fn current() -> &'static Self {
        static CURRENT: OnceBox<Host> = OnceBox::new();
        CURRENT.get_or_init(|| {
            let release = fs::read_to_string("/proc/sys/kernel/osrelease").ok();
            let cpuinfo = File::open("/proc/cpuinfo").ok();
            Box::new(Self {
                cpu: cpuinfo.and_then(|file| cpu_model(BufReader::new(file))),
                cpus: std::thread::available_parallelism().map_or(1, |cpus| cpus.get() as u32),
                architecture: std::env::consts::ARCH.to_owned(),
                system: std::env::consts::OS.to_owned(),
                kernel: release.map(|release| release.trim().to_owned()),
            })
        })
    }
}

/// Reads only the first CPU, since the kernel samples each one's frequency as it is read.
fn cpu_model(cpuinfo: impl BufRead) -> Option<String> {
    let lines = cpuinfo.lines().map_while(Result::ok);
    let lines: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let field = |name| {
        let mut fields = lines.iter().filter_map(|line| line.split_once(':'));
        let (_, value) = fields.find(|(key, _)| key.trim() == name)?;
        Some(value.trim().to_owned())
    };
    // arm64 gives numbers, and no name.
    field("model name").or_else(|| {
        let (implementer, part) = (field("CPU implementer")?, field("CPU part")?);
        Some(format!("implementer {implementer} part {part}"))
    })
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cpu = self.cpu.as_deref().unwrap_or("CPU");
        let kernel = self.kernel.as_deref().unwrap_or_default();
        let line = format!(
            "{} × {cpu}, {} {} {kernel}",
            self.cpus, self.architecture, self.system
        );
        f.write_str(&crate::text::escape(line.trim_end()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_model_is_that_of_the_first_cpu() {
        let x86 = "processor\t: 0\nmodel\t\t: 1\nmodel name\t: A: B\n\nmodel name\t: C\n";
        assert_eq!(cpu_model(x86.as_bytes()).unwrap(), "A: B");
        let arm = "CPU implementer\t: 0x41\nCPU part\t: 0xd0c\n";
        assert_eq!(
            cpu_model(arm.as_bytes()).unwrap(),
            "implementer 0x41 part 0xd0c"
        );
    }
}
