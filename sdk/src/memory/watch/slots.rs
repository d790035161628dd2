//! Covering a value with breakpoints.

use std::fmt;

use crate::memory::IS_X86;
use crate::{Error, ErrorKind, Events, Result};

/// The slots of every x86 CPU, and of most others.
pub(super) const USUAL: usize = 4;

/// What the architecture allows. The kernel refuses those that the CPU lacks.
const MOST: usize = if IS_X86 { USUAL } else { 16 };

/// The accesses that are watched for.
#[derive(Clone, Copy, Debug)]
pub(super) struct Target {
    pub address: u64,
    pub length: u64,
    pub with_reads: bool,
}

impl Target {
    /// The fewest breakpoints that cover these bytes and no others.
    pub fn events(self) -> Result<Events> {
        let Some(end) = (self.address.checked_add(self.length)).filter(|_| self.length > 0) else {
            let cause = format!("there is no value of {} bytes to watch", self.length);
            return Err(Error::invalid(cause).with_cure("give its length with `bytes`"));
        };
        let access = if self.with_reads { "rw" } else { "w" };
        let (mut address, mut events) = (self.address, Vec::new());
        while address < end {
            if events.len() == MOST {
                let cause = format!(
                    "{} bytes at {:#x} need more than the CPU's {MOST} breakpoint slots, which \
                     each cover 1, 2, 4 or 8 aligned bytes",
                    self.length, self.address
                );
                return Err(Error::new(ErrorKind::Exhausted, cause)
                    .with_cure("watch one field, or fewer bytes with `bytes`"));
            }
            let length = 1 << address.trailing_zeros().min((end - address).ilog2()).min(3);
            events.push(format!("mem:{address:#x}/{length}:{access}:u"));
            address += length;
        }
        events.join(",").parse()
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let accesses = match self.with_reads {
            true => "Reads and writes of",
            false => "Writes to",
        };
        let unit = if self.length == 1 { "byte" } else { "bytes" };
        write!(
            f,
            "{accesses} {} {unit} at {:#x}",
            self.length, self.address
        )
    }
}
