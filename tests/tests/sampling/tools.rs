//! Against perf and pprof, and on programs built in different ways.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::path::{Path, PathBuf};
use std::process::Command;

use perfscope::{CallStack, Profile, Sampler, SamplerBuilder, Unwinding};
use tempfile::{TempDir, tempdir};

use crate::support::*;
use crate::synthetic::kernel_example;

/// Runs perf with its cache of binaries in `folder`.
fn perf(folder: &Path, arguments: &str) -> Command {
    let mut command = Command::new("perf");
    command
        .arg("--buildid-dir")
        .arg(folder.join("cache"))
        .args(arguments.split(' '));
    command.env("DEBUGINFOD_URLS", "").current_dir(folder);
    command
}

/// Checks that `perf report` finds the samples and counts of `profile` in `file`.
pub fn assert_perf_agrees(file: &Path, profile: &Profile) {
    let folder = tempdir().unwrap();
    let report = "report --stdio -f --no-children --no-group -g none -t | -w 999,999,999,999,999 -F sample,period,comm,dso,sym -i";
    let output = run(perf(folder.path(), report).arg(file));
    // perf 6.1 takes stubs to be in the order of their relocations, and misnames those of libc.
    let key = |cells: String| match cells.rsplit_once(' ') {
        Some((start, symbol)) if symbol.ends_with("@plt") => format!("{start} @plt"),
        _ => cells,
    };
    let mut theirs = BTreeMap::<String, (u64, u64)>::new();
    for line in output
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
    {
        let cells: Vec<_> = line.split('|').map(str::trim).collect();
        let total = theirs.entry(key(cells[2..].join("|"))).or_default();
        *total = (
            total.0 + cells[0].parse::<u64>().unwrap(),
            total.1 + cells[1].parse::<u64>().unwrap(),
        );
    }
    let mut ours = BTreeMap::<String, (u64, u64)>::new();
    for row in profile
        .table("comm,dso,sym")
        .unwrap()
        .rows()
        .iter()
        .filter(|row| row.samples > 0)
    {
        let total = ours.entry(key(row.cells.join("|"))).or_default();
        *total = (total.0 + row.samples, total.1 + row.count);
    }
    assert!(!ours.is_empty());
    ours.retain(|cells, total| theirs.get(cells) != Some(total) || theirs.remove(cells).is_none());
    assert!(
        ours.is_empty() && theirs.is_empty(),
        "{}: only ours {ours:#?}\nonly perf's {theirs:#?}",
        file.display()
    );
}

/// Builds the fixture as `cargo build --release` would, with more `flags`.
fn build(flags: &str) -> (TempDir, PathBuf) {
    let folder = tempdir().unwrap();
    let (source, binary) = (
        folder.path().join("workload.rs"),
        folder.path().join("workload"),
    );
    std::fs::write(&source, include_str!("fixtures/workload.rs")).unwrap();
    let mut rustc = Command::new("rustc");
    run(rustc
        .args(["-Copt-level=3", "-Adead_code"])
        .args(flags.split_whitespace())
        .arg(source)
        .arg("-o")
        .arg(&binary));
    (folder, binary)
}

/// Loads the library, runs it and unloads it.
fn call(library: &Path) {
    let path = CString::new(library.to_str().unwrap()).unwrap();
    // SAFETY: the library is the fixture, whose entry point has this signature.
    unsafe {
        let library = libc::dlopen(path.as_ptr(), libc::RTLD_NOW);
        let entry: Option<extern "C" fn(u64) -> u64> =
            std::mem::transmute(libc::dlsym(library, c"workload_entry".as_ptr()));
        entry.unwrap()(100_000_000);
        libc::dlclose(library);
    }
}

fn profile_library(builder: SamplerBuilder, library: &Path) -> Profile {
    profile_of(builder, || call(library))
}

fn assert_whole(stack: &CallStack) {
    assert_eq!(frames_named(stack, "workload::descend"), 20, "{stack:#?}");
    assert_eq!(frames_named(stack, "workload_entry"), 1, "{stack:#?}");
}

fn assert_has_lines(profile: &Profile) {
    let in_mix = stacks_in(profile, "workload::leaf")
        .into_iter()
        .map(|stack| stack.frames.last().unwrap().clone());
    let mut in_mix = in_mix.filter(|frame| frame.label().ends_with("mix"));
    assert!(
        in_mix.any(|frame| frame.inlined && frame.line == Some(7)),
        "{profile}"
    );
}

#[test]
#[ignore = "needs rustc"]
fn a_library_that_comes_and_goes_has_symbols_and_stacks() {
    require_sampling!();
    let (folder, library) = build("--crate-type=cdylib -Cstrip=debuginfo");
    let profile = profile_library(clock(), &library);
    drop(folder);
    for stack in stacks_in(&profile, "workload::leaf") {
        assert_whole(&stack);
        assert!(
            !stack.cut && frames_named(&stack, "::profile_library") == 1,
            "{stack:#?}"
        );
    }
}

#[test]
#[ignore = "needs rustc"]
fn libraries_that_take_turns_at_an_address_keep_their_samples() {
    require_sampling!();
    let (_first_folder, first) = build("--crate-type=cdylib --crate-name=first");
    let (_second_folder, second) = build("--crate-type=cdylib --crate-name=other");
    let sampler = clock().start().unwrap();
    spawn("first", move || call(&first)).join().unwrap();
    spawn("other", move || call(&second)).join().unwrap();
    let mut rows = samples_by(&sampler.stop(), "comm,sym");
    rows.retain(|cells, _| cells.ends_with("::leaf") && !cells.starts_with("tools"));
    assert_eq!(
        Vec::from_iter(rows.keys()),
        ["first|[.] first::leaf", "other|[.] other::leaf"]
    );
}

#[test]
#[ignore = "needs rustc"]
fn a_stripped_library_has_stacks_and_no_made_up_names() {
    require_sampling!();
    let (_folder, library) = build("--crate-type=cdylib -Cstrip=symbols");
    for stack in stacks_in(&profile_library(clock(), &library), "[workload]") {
        let unknown = frames_named(&stack, "[workload]");
        assert!(
            !stack.cut && (unknown != 21 || frames_named(&stack, "workload_entry") == 1),
            "{stack:#?}"
        );
    }
}

#[test]
#[ignore = "needs rustc and objcopy"]
fn split_debug_files_are_found() {
    require_sampling!();
    for build_id in ["sha1", "none"] {
        let (folder, library) = build(&format!(
            "--crate-type=cdylib -g -Clink-arg=-Wl,--build-id={build_id}"
        ));
        let objcopy = |arguments: &str| {
            run(Command::new("objcopy")
                .args(arguments.split(' '))
                .current_dir(&folder))
        };
        objcopy("--only-keep-debug workload workload.debug");
        objcopy("--strip-all --add-gnu-debuglink=workload.debug workload");
        assert_has_lines(&profile_library(clock(), &library));
    }
    let compressed = "-Clink-arg=-Wl,--compress-debug-sections=zlib";
    for flag in [
        "-Csplit-debuginfo=packed",
        "-Csplit-debuginfo=unpacked",
        compressed,
    ] {
        let (_folder, library) = build(&format!("--crate-type=cdylib -g {flag}"));
        assert_has_lines(&profile_library(clock(), &library));
    }
}

#[test]
#[ignore = "needs rustc"]
fn frame_pointers_give_the_same_frames() {
    require_sampling!();
    let (_folder, library) = build("--crate-type=cdylib -Cforce-frame-pointers=yes");
    let profile = profile_library(clock().unwinding(Unwinding::FramePointers), &library);
    stacks_in(&profile, "workload::leaf")
        .iter()
        .for_each(assert_whole);
}

fn record(folder: &TempDir, options: &str, program: &Path) -> PathBuf {
    run(perf(folder.path(), &format!("record -o perf.data {options}")).arg(program));
    folder.path().join("perf.data")
}

#[test]
#[ignore = "needs rustc and perf"]
fn static_and_fixed_address_programs_unwind() {
    require_sampling!();
    let fixed = "-Crelocation-model=static";
    for flags in [
        "",
        fixed,
        "-Ctarget-feature=+crt-static",
        &format!("-Ctarget-feature=+crt-static {fixed}"),
    ] {
        let (folder, program) = build(&format!("-g {flags}"));
        let file = record(
            &folder,
            "-e cpu-clock:u -F 299 --call-graph dwarf",
            &program,
        );
        let profile = Profile::load(&file).unwrap();
        for stack in stacks_in(&profile, "workload::leaf") {
            assert_whole(&stack);
            assert!(
                !stack.cut && &*stack.frames[0].label() == "_start",
                "{flags}: {stack:#?}"
            );
        }
        assert_has_lines(&profile);
    }
}

#[test]
#[ignore = "needs rustc and perf"]
fn perfs_recordings_give_perfs_rows() {
    require_sampling!();
    let (folder, program) = build("");
    for options in [
        "-e cpu-clock",
        "-e cpu-clock --call-graph dwarf -z",
        "-e cpu-clock,page-faults -g -d --sample-cpu --code-page-size --data-page-size",
        "-e {cpu-clock,page-faults}:S",
        "-e page-faults -c 1 --buildid-mmap --intr-regs --user-regs -W",
    ] {
        let file = record(&folder, options, &program);
        assert_perf_agrees(&file, &Profile::load(&file).unwrap());
    }
}

#[test]
#[ignore = "needs perf"]
fn perf_names_the_kernels_mappings_alike() {
    let folder = tempdir().unwrap();
    let (file, profile) = (folder.path().join("perf.data"), kernel_example().profile());
    std::fs::write(&file, kernel_example().file()).unwrap();
    assert_perf_agrees(&file, &profile);
    profile.save(&file).unwrap();
    assert_perf_agrees(&file, &profile);
}

#[test]
#[ignore = "needs rustc and perf"]
fn a_rebuilt_program_lends_no_symbols() {
    require_sampling!();
    let (folder, program) = build("-Clink-arg=-Wl,--build-id");
    let file = record(&folder, "-e cpu-clock:u", &program);
    let (_other, rebuilt) = build("-Clink-arg=-Wl,--build-id -Cpanic=abort");
    std::fs::copy(rebuilt, program).unwrap();
    let table = Profile::load(file).unwrap().table("dso,sym").unwrap();
    assert!(
        table
            .rows()
            .iter()
            .all(|row| row.cells[0] != "workload" || row.cells[1].starts_with("[.] 0x")),
        "{table}"
    );
}

fn busy_profile() -> Profile {
    profile_of(
        Sampler::builder().event("cpu-clock").frequency(1999),
        || {
            recurse(5, &|| spin(60));
            for _ in 0..2000 {
                drop(std::fs::read("/proc/self/stat"));
                std::hint::black_box(std::time::Instant::now());
            }
        },
    )
}

#[test]
#[ignore = "needs perf"]
fn perf_reads_our_file() {
    require_sampling!();
    let (folder, profile) = (tempdir().unwrap(), busy_profile());
    let file = folder.path().join("perf.data");
    profile.save(&file).unwrap();
    assert_perf_agrees(&file, &profile);

    assert_eq!(
        run(&mut perf(folder.path(), "evlist")).trim(),
        profile.events()[0].name()
    );
    let script = run(&mut perf(
        folder.path(),
        "script -F comm,tid,time,period,event,ip,sym --no-inline",
    ));
    assert_eq!(
        script.matches(" cpu-clock").count() as u64,
        profile.samples()
    );
    let callers: u64 = profile
        .stacks()
        .map(|stack| stack.samples * frames_named(&stack, "::recurse") as u64)
        .sum();
    assert_eq!(
        script.matches("sampling::support::recurse\n").count() as u64,
        callers
    );
}

#[test]
#[ignore = "needs perf"]
fn perf_reads_our_samples_of_a_tracepoint() {
    let builder = Sampler::builder()
        .event("sched:sched_switch")
        .period(1)
        .calling_thread();
    let sampler = match builder.start() {
        Ok(sampler) => sampler,
        Err(error) => return perfscope_tests::say_skipped(error),
    };
    (0..5).for_each(|_| std::thread::sleep(std::time::Duration::from_millis(1)));
    let (folder, profile) = (tempdir().unwrap(), sampler.stop());
    let file = folder.path().join("perf.data");
    profile.save(&file).unwrap();
    assert_perf_agrees(&file, &profile);
    let script = run(&mut perf(folder.path(), "script -G"));
    assert_eq!(
        script.matches("sched:sched_switch").count() as u64,
        profile.samples()
    );
    assert_eq!(
        Profile::load(file).unwrap().to_string(),
        profile.to_string()
    );
}

#[test]
#[ignore = "needs go"]
fn pprof_reads_our_file() {
    if let Err(error) = Command::new("go").arg("version").output() {
        return perfscope_tests::say_skipped(format!("go: {error}"));
    }
    require_sampling!();
    let (folder, profile) = (tempdir().unwrap(), busy_profile());
    let file = folder.path().join("cpu.pb.gz");
    profile.save(&file).unwrap();
    let top = run(Command::new("go")
        .args([
            "tool",
            "pprof",
            "-top",
            "-noinlines",
            "-sample_index=samples",
        ])
        .arg(file));
    assert!(
        top.contains(&format!("Total samples = {}", profile.samples()))
            && top.contains("Lost samples: "),
        "{top}"
    );
    let row = |name: &str| {
        top.lines()
            .find(|line| line.ends_with(name))
            .unwrap()
            .split_whitespace()
            .collect::<Vec<_>>()
    };
    assert_eq!(
        row("::spin")[0],
        samples_in(&profile, "sym", "::spin").to_string(),
        "{top}"
    );
    let under = profile
        .stacks()
        .filter(|stack| frames_named(stack, "::recurse") > 0)
        .map(|stack| stack.samples);
    assert_eq!(row("::recurse")[3], under.sum::<u64>().to_string(), "{top}");
}
