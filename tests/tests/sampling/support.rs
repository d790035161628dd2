//! Workloads with known shapes, and ways to look at their profiles.

use std::collections::BTreeMap;
use std::process::Command;

use perfscope::{CallStack, Profile, Sampler, SamplerBuilder};

/// Ends the test, saying why, where the kernel lets nothing be sampled.
macro_rules! require_sampling {
    () => {
        if let Err(error) = $crate::support::clock().calling_thread().start() {
            return perfscope_tests::say_skipped(error);
        }
    };
}

/// The output of a command that must succeed.
pub fn run(command: &mut Command) -> String {
    let output = command
        .output()
        .unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let (stdout, stderr) = (
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr),
    );
    assert!(
        output.status.success(),
        "{command:?}: {}\n{stdout}\n{stderr}",
        output.status
    );
    stdout.into_owned()
}

pub fn clock() -> SamplerBuilder {
    Sampler::builder().event("cpu-clock:u").frequency(999)
}

/// The profile of `work` on this thread.
pub fn profile_of(builder: SamplerBuilder, work: impl FnOnce()) -> Profile {
    let sampler = builder.calling_thread().start().unwrap();
    work();
    sampler.stop()
}

/// Defines a function that uses so many milliseconds of CPU time in its own code.
macro_rules! spinner {
    ($name:ident, $salt:literal) => {
        #[inline(never)]
        pub fn $name(millis: u64) {
            let end = perfscope_tests::thread_cpu_time() + std::time::Duration::from_millis(millis);
            let mut state = std::hint::black_box(1u64);
            while perfscope_tests::thread_cpu_time() < end {
                let mut left = 50_000;
                while left > 0 {
                    state ^= state << 13 ^ state >> 7 ^ $salt;
                    left -= 1;
                }
            }
            std::hint::black_box(state);
        }
    };
}

spinner!(spin, 1);

/// Calls `work` under `depth` more frames of this function.
#[inline(never)]
pub fn recurse(depth: usize, work: &dyn Fn()) {
    if depth == 0 {
        work()
    } else {
        recurse(depth - 1, work)
    }
    std::hint::black_box(());
}

pub fn spawn<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> std::thread::JoinHandle<T> {
    std::thread::Builder::new()
        .name(name.into())
        .spawn(work)
        .unwrap()
}

pub fn load(contents: &[u8]) -> perfscope::Result<Profile> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, contents).unwrap();
    Profile::load(&file)
}

impl crate::synthetic::Recording {
    pub fn profile(&self) -> Profile {
        load(&self.file()).unwrap()
    }
}

/// The samples of each row, by its cells with `|` between them.
pub fn samples_by(profile: &Profile, keys: &str) -> BTreeMap<String, u64> {
    let mut samples = BTreeMap::new();
    for row in profile
        .table(keys)
        .unwrap()
        .rows()
        .iter()
        .filter(|row| row.samples > 0)
    {
        *samples.entry(row.cells.join("|")).or_default() += row.samples;
    }
    samples
}

/// The samples of the rows whose cells end with `ending`.
pub fn samples_in(profile: &Profile, keys: &str, ending: &str) -> u64 {
    let rows = samples_by(profile, keys).into_iter();
    rows.filter(|(cells, _)| cells.ends_with(ending))
        .map(|(_, samples)| samples)
        .sum()
}

/// The stacks that were sampled in the function whose name ends with `function`; there are some.
pub fn stacks_in(profile: &Profile, function: &str) -> Vec<CallStack> {
    let is_in = |stack: &CallStack| {
        stack
            .frames
            .iter()
            .rfind(|frame| !frame.inlined)
            .unwrap()
            .label()
            .ends_with(function)
    };
    let stacks: Vec<_> = profile.stacks().filter(is_in).collect();
    assert!(!stacks.is_empty(), "nothing in {function}:\n{profile}");
    stacks
}

pub fn frames_named(stack: &CallStack, function: &str) -> usize {
    stack
        .frames
        .iter()
        .filter(|frame| frame.label().ends_with(function))
        .count()
}
