//! Samples added up by context and call stack.

mod collector;
mod parts;
mod stacks;
mod tree;

use std::fmt;
use std::path::Path;
use std::sync::OnceLock;
use std::time::Duration;

use super::perf_file;
use super::summary::{SampledEvent, Summary};
use crate::Result;
pub(crate) use collector::{Collector, intern};
pub(crate) use parts::{Access, Context, Entry, Frame, Node, Same, Tick};
pub(crate) use stacks::resolve;
pub use stacks::{CallStack, StackFrame};

/// What a [`Sampler`](crate::Sampler) or `perf record` sampled. It displays as the table of
/// `comm,dso,symbol`.
///
/// Symbols and lines are read when they are first asked for.
///
/// ```
/// # fn main() -> perfscope::Result<()> {
/// # let Ok(sampler) = perfscope::Sampler::start() else { return Ok(()) };
/// # let path = std::env::temp_dir().join(format!("perfscope-{}.data", std::process::id()));
/// let profile = sampler.stop();
/// profile.save(&path)?;
/// assert_eq!(perfscope::Profile::load(&path)?.samples(), profile.samples());
/// # std::fs::remove_file(path).unwrap();
/// # Ok(()) }
/// ```
#[derive(Clone, Default)]
pub struct Profile {
    pub(crate) summary: Summary,
    pub(crate) contexts: Vec<Context>,
    pub(crate) frames: Vec<Frame>,
    pub(crate) nodes: Vec<Node>,
    pub(crate) entries: Vec<Entry>,
    /// Every sample in time order, unless `has_lost_times`.
    pub(crate) ticks: Vec<Tick>,
    pub(crate) has_lost_times: bool,
    pub(crate) has_stacks: bool,
    resolved: OnceLock<Vec<Vec<StackFrame>>>,
}

impl Profile {
    /// Reads a `perf.data` file that perf or [`save`](Self::save) wrote.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, or is cut short or corrupt.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let mut collector = Collector::unbounded();
        let summary = perf_file::read(path.as_ref(), &mut collector)?;
        Ok(collector.take(summary))
    }

    pub(super) fn empty(why: impl fmt::Display) -> Self {
        let mut profile = Self::default();
        profile
            .summary
            .coverage
            .notes
            .push(format!("nothing was sampled: {why}"));
        profile
    }

    /// The events, each with its totals.
    pub fn events(&self) -> &[SampledEvent] {
        &self.summary.events
    }

    /// How many samples there are, of all events.
    pub fn samples(&self) -> u64 {
        self.events().iter().map(SampledEvent::samples).sum()
    }

    /// How many samples were lost, of all events.
    pub fn lost(&self) -> u64 {
        self.events()
            .iter()
            .map(SampledEvent::lost)
            .fold(0, u64::saturating_add)
    }

    /// How many threads went unsampled, for all or part of the time, for want of descriptors or
    /// locked memory. `None` for a file from perf.
    pub fn threads_left_out(&self) -> Option<u64> {
        self.summary.coverage.threads_left_out
    }

    /// The share of CPU time that was not sampled, from 0 to 1: time in the kernel, in threads left
    /// out, in lost samples and in the sampler's own thread. `None` for a file from perf.
    pub fn unsampled(&self) -> Option<f64> {
        self.summary.coverage.unsampled
    }

    /// The wall time that the profile covers. `None` for a file from perf.
    pub fn duration(&self) -> Option<Duration> {
        self.summary.coverage.duration
    }

    /// Each way in which the recording differs from what was asked for, such as a lowered rate.
    pub fn notes(&self) -> &[String] {
        &self.summary.coverage.notes
    }

    pub(crate) fn context(&self, entry: &Entry) -> &Context {
        &self.contexts[entry.context as usize]
    }

    /// The indexes of a stack's frames, innermost first.
    pub(crate) fn frame_ids(&self, node: u32) -> impl Iterator<Item = usize> {
        let node_at = |index: u32| self.nodes.get(index as usize);
        std::iter::successors(node_at(node), move |node| node_at(node.parent))
            .map(|node| node.frame as usize)
    }
}

impl fmt::Debug for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Profile")
            .field("samples", &self.samples())
            .field("lost", &self.lost())
            .finish_non_exhaustive()
    }
}
