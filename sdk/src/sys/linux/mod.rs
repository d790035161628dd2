//! Linux's side of counting.

mod descriptor;
pub(crate) mod host;
mod page;
#[cfg(target_arch = "x86_64")]
mod rdpmc;
mod thread;

pub(crate) use descriptor::*;
pub(crate) use host::is_timer_trusted;
pub(crate) use page::*;
pub(crate) use thread::*;
