//! Call stacks with their names, lines and inlined functions.

use std::cmp::Reverse;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Frame, Profile, Same};
use crate::sample::symbols::SourceFrame;

/// One function in a [`CallStack`]. What is not known is `None`.
///
/// ```
/// # let Ok(sampler) = perfscope::Sampler::start() else { return };
/// # let profile = sampler.stop();
/// for frame in profile.stacks().flat_map(|stack| stack.frames) {
///     println!("{} at {:?}:{:?}", frame.label(), frame.file, frame.line);
/// }
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct StackFrame {
    /// The demangled name.
    pub function: Option<Arc<str>>,
    /// Whether the function was inlined into its caller.
    pub inlined: bool,
    /// The source file's path.
    pub file: Option<Arc<str>>,
    /// The line that was running, or that made the call.
    pub line: Option<u32>,
    /// The file name of the program or library, or `[unknown]`.
    pub dso: Arc<str>,
    /// The address in the running process; 0 for a caller that is in no mapping.
    pub address: u64,
}

impl StackFrame {
    /// The function's name or, if that is unknown, its shared object in brackets.
    pub fn label(&self) -> Arc<str> {
        match &self.function {
            Some(function) => Arc::clone(function),
            None if self.dso.starts_with('[') => Arc::clone(&self.dso),
            None => format!("[{}]", self.dso).into(),
        }
    }
}

/// The samples that one thread took in one stack.
///
/// ```
/// # let Ok(sampler) = perfscope::Sampler::start() else { return };
/// # let profile = sampler.stop();
/// for stack in profile.stacks().take(3) {
///     let names: Vec<_> = stack.frames.iter().map(|frame| frame.label()).collect();
///     println!("{} samples in {}", stack.samples, names.join(" > "));
/// }
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CallStack {
    /// An index into [`Profile::events`].
    pub event: usize,
    /// The thread's name.
    pub comm: String,
    /// The thread's id.
    pub tid: i32,
    /// Outermost first.
    pub frames: Vec<StackFrame>,
    /// Whether the callers of the first frame are missing.
    pub cut: bool,
    /// How many samples there were.
    pub samples: u64,
    /// How many events they stand for.
    pub count: u64,
}

impl CallStack {
    /// What files and pages show in place of a cut stack's missing frames.
    pub const CUT: &str = "[cut]";
}

impl Profile {
    /// Each thread's distinct stacks, the heaviest first.
    #[expect(clippy::mutable_key_type, reason = "`Same` compares addresses")]
    pub fn stacks(&self) -> impl Iterator<Item = CallStack> {
        let mut totals = FxHashMap::<_, (u64, u64)>::default();
        for entry in &self.entries {
            let context = self.context(entry);
            let (samples, count) = totals
                .entry((context.event, &context.thread, entry.node, context.cut))
                .or_default();
            *samples += entry.samples;
            *count = count.saturating_add(entry.period);
        }
        let mut totals = Vec::from_iter(totals);
        totals.sort_by_key(|&((event, thread, node, cut), (_, count))| {
            (event, Reverse(count), thread.task.tid, node, cut)
        });
        totals
            .into_iter()
            .map(|((event, thread, node, cut), (samples, count))| {
                let resolved = self
                    .frame_ids(node)
                    .flat_map(|frame| &self.resolved_frames()[frame]);
                let mut frames: Vec<_> = resolved.cloned().collect();
                frames.reverse();
                CallStack {
                    event,
                    comm: thread.comm().into_owned(),
                    tid: thread.task.tid,
                    frames,
                    cut,
                    samples,
                    count,
                }
            })
    }

    /// For each of the profile's frames, the functions there, innermost first.
    pub(crate) fn resolved_frames(&self) -> &[Vec<StackFrame>] {
        self.resolved.get_or_init(|| resolve(&self.frames))
    }
}

/// Looks `frames` up together, since each binary's debug information is costly to open.
#[expect(clippy::mutable_key_type, reason = "`Same` compares addresses")]
pub(crate) fn resolve(frames: &[Frame]) -> Vec<Vec<StackFrame>> {
    let mut by_binary = FxHashMap::<_, (Vec<usize>, Vec<u64>)>::default();
    for (index, frame) in frames.iter().enumerate() {
        if let Some((binary, address)) = frame.locate() {
            let (indexes, addresses) = by_binary.entry(Same(Arc::clone(binary))).or_default();
            indexes.push(index);
            addresses.push(address);
        }
    }
    let mut sources = vec![Vec::new(); frames.len()];
    for (binary, (indexes, addresses)) in by_binary {
        for (index, found) in indexes
            .into_iter()
            .zip(binary.source_frames(&addresses).unwrap_or_default())
        {
            sources[index] = found;
        }
    }

    let (mut symbols, mut dsos) = (FxHashMap::default(), FxHashMap::default());
    let resolve = |(frame, mut sources): (&Frame, Vec<SourceFrame>)| {
        if sources.is_empty() {
            sources.push(SourceFrame::default());
        }
        let symbol: Option<&Arc<str>> = frame.symbol().map(|symbol| {
            &*(symbols.entry(symbol.id())).or_insert_with(|| Arc::from(symbol.name()))
        });
        let dso: &Arc<str> = (dsos.entry(frame.mapping_id())).or_insert_with(|| frame.dso().into());
        let describe = |source: SourceFrame| StackFrame {
            inlined: source.inlined.is_some(),
            function: source.inlined.or_else(|| symbol.cloned()),
            file: source.file,
            line: source.line,
            dso: Arc::clone(dso),
            address: frame.pc.address,
        };
        sources.into_iter().map(describe).collect()
    };
    frames.iter().zip(sources).map(resolve).collect()
}
