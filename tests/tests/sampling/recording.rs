//! What is sampled, and what the profile says that it missed.

use std::sync::{Arc, Barrier, mpsc};
use std::time::Duration;

use perfscope::{ErrorKind, Sampler, Unwinding};
use perfscope_tests::{Child, is_linux_at_least, skip_unless, thread_cpu_time};

use crate::support::*;

spinner!(seventy, 70);
spinner!(twenty, 20);
spinner!(ten, 10);

#[test]
fn shares_are_within_two_points() {
    require_sampling!();
    let profile = profile_of(clock(), || {
        seventy(700);
        twenty(200);
        ten(100);
    });
    let samples =
        ["::seventy", "::twenty", "::ten"].map(|name| samples_in(&profile, "sym", name) as f64);
    let total: f64 = samples.iter().sum();
    assert!(total > 0.95 * profile.samples() as f64, "{profile}");
    for (samples, expected) in samples.into_iter().zip([70.0, 20.0, 10.0]) {
        assert!(
            (100.0 * samples / total - expected).abs() <= 2.0,
            "{profile}"
        );
    }
}

#[test]
fn old_and_new_threads_are_sampled() {
    require_sampling!();
    let started = Arc::new(Barrier::new(2));
    let wait = Arc::clone(&started);
    let old = spawn("old", move || {
        wait.wait();
        spin(100);
        spawn("grandchild", || spin(100)).join().unwrap();
    });
    let sampler = clock().start().unwrap();
    started.wait();
    spawn("new", || spin(100)).join().unwrap();
    old.join().unwrap();
    let profile = sampler.stop();

    let samples = samples_by(&profile, "comm");
    for thread in ["old", "new", "grandchild"] {
        let samples = samples.get(thread).copied().unwrap_or(0);
        assert!(
            samples + profile.lost() >= 80 && samples <= 130,
            "{thread}: {profile}"
        );
    }
    assert_eq!(profile.threads_left_out(), Some(0));
    assert_eq!(
        samples_by(&profile, "pid").into_keys().collect::<Vec<_>>(),
        [std::process::id().to_string()]
    );
}

#[test]
fn the_calling_thread_is_sampled_alone() {
    require_sampling!();
    let profile = profile_of(clock(), || {
        let other = spawn("other", || spin(50));
        spin(50);
        other.join().unwrap();
    });
    // SAFETY: takes no arguments.
    let tid = unsafe { libc::gettid() };
    assert_eq!(
        samples_by(&profile, "tid").into_keys().collect::<Vec<_>>(),
        [tid.to_string()]
    );
}

/// Touches `pages` new pages.
#[inline(never)]
fn fault(pages: usize) {
    // SAFETY: writes only inside a new mapping, which is then removed.
    unsafe {
        let page = libc::sysconf(libc::_SC_PAGESIZE) as usize;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        let memory = libc::mmap(
            std::ptr::null_mut(),
            pages * page,
            libc::PROT_WRITE,
            flags,
            -1,
            0,
        );
        libc::madvise(memory, pages * page, libc::MADV_NOHUGEPAGE);
        for index in 0..pages {
            *memory.cast::<u8>().add(index * page) = 1;
        }
        libc::munmap(std::hint::black_box(memory), pages * page);
    }
}

#[test]
fn a_period_takes_one_sample_in_so_many_events() {
    require_sampling!();
    let builder = Sampler::builder()
        .event("page-faults:u")
        .period(10)
        .unwinding(Unwinding::None);
    let profile = profile_of(builder, || fault(2000));
    assert!(
        (195..=200).contains(&samples_in(&profile, "sym", "::fault")),
        "{profile}"
    );
    assert_eq!(profile.events()[0].count(), 10 * profile.samples());
}

#[test]
fn every_event_is_sampled_or_counted_as_lost() {
    require_sampling!();
    let builder = Sampler::builder()
        .event("page-faults:u")
        .period(1)
        .unwinding(Unwinding::Tables {
            stack_bytes: 63 << 10,
        });
    let profile = profile_of(builder, || fault(10_000));
    assert!(
        (10_000..10_200).contains(&(profile.samples() + profile.lost())),
        "{profile}"
    );
    assert!(
        profile
            .to_string()
            .contains(&format!("Lost samples: {},", profile.lost()))
    );
}

#[test]
fn several_events_have_their_own_rows() {
    require_sampling!();
    let builder = clock()
        .event("page-faults/period=1/u")
        .unwinding(Unwinding::None);
    let profile = profile_of(builder, || {
        spin(50);
        fault(500);
    });
    let table = profile.table("sym").unwrap();
    let first = |event| table.rows().iter().find(|row| row.event == event).unwrap();
    assert!(first(0).cells[0].ends_with("::spin"), "{table}");
    assert!(
        first(1).cells[0].ends_with("::fault") && first(1).samples >= 500,
        "{table}"
    );
}

#[test]
fn time_in_the_kernel_is_reported_as_not_sampled() {
    require_sampling!();
    let busy = profile_of(clock().unwinding(Unwinding::None), || spin(200));
    assert!(busy.unsampled().unwrap() < 0.1, "{busy}");
    let in_kernel = profile_of(clock(), || {
        let (mut zeros, mut buffer) = (std::fs::File::open("/dev/zero").unwrap(), vec![0; 1 << 20]);
        let end = thread_cpu_time() + Duration::from_millis(100);
        while thread_cpu_time() < end {
            std::io::Read::read_exact(&mut zeros, &mut buffer).unwrap();
        }
    });
    assert!(in_kernel.unsampled().unwrap() > 0.8, "{in_kernel}");
    assert!(in_kernel.to_string().contains("CPU time not sampled: "));
}

#[test]
fn the_default_event_goes_by_its_own_name() {
    require_sampling!();
    let text = profile_of(Sampler::builder(), || spin(20)).to_string();
    let has_cycles = Sampler::builder()
        .event("cycles")
        .calling_thread()
        .start()
        .is_ok();
    let (name, numbers) = if has_cycles {
        ("cycles", "(type 0, config 0)")
    } else {
        ("cpu-clock", "(type 1, config 0)")
    };
    assert!(
        text.lines()
            .any(|line| line.starts_with(&format!("Event: {name}")) && line.ends_with(numbers)),
        "{text}"
    );
}

#[test]
fn a_rate_past_the_limit_is_clamped_and_says_so() {
    require_sampling!();
    for builder in [clock().frequency(u64::MAX), clock().period(1)] {
        let profile = profile_of(builder.unwinding(Unwinding::None), || ());
        assert!(profile.notes()[0].contains("clamped"), "{profile}");
        assert!(profile.to_string().contains(&profile.notes()[0]));
    }
}

#[test]
fn settings_that_make_no_sense_are_refused() {
    let cases = [
        (clock().frequency(0), "frequency"),
        (clock().period(0), "period"),
        (clock().period(u64::MAX), "period"),
        (clock().event("cycels"), "cycels"),
        (clock().every(Duration::ZERO, drop), "interval"),
        (
            clock().unwinding(Unwinding::Tables {
                stack_bytes: u32::MAX,
            }),
            "stack",
        ),
    ];
    for (builder, cause) in cases {
        let error = builder.start().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn each_sample_is_in_one_interval() {
    require_sampling!();
    let (send, profiles) = mpsc::channel();
    let builder = Sampler::builder()
        .event("page-faults:u")
        .period(1)
        .unwinding(Unwinding::None)
        .calling_thread();
    let sampler = builder
        .every(Duration::from_millis(10), move |profile| {
            send.send(profile).unwrap()
        })
        .start()
        .unwrap();
    let mut all = Vec::new();
    for _ in 0..5 {
        fault(100);
        all.push(profiles.recv().unwrap());
        fault(100);
        all.push(sampler.take());
    }
    all.push(sampler.stop());
    all.extend(profiles);
    let faults: u64 = all
        .iter()
        .map(|profile| samples_in(profile, "sym", "::fault"))
        .sum();
    // The function's own code and stack may be new too.
    assert!((1000..1005).contains(&faults), "{faults}");
}

#[test]
fn code_has_a_page_size() {
    require_sampling!();
    skip_unless!(is_linux_at_least(5, 11), "needs Linux 5.11");
    let table = profile_of(clock(), || spin(30))
        .table("comm,symbol,code_page_size,data_page_size")
        .unwrap();
    let cells = &table.rows()[0].cells;
    assert!(
        cells[1].starts_with("[.] ") && cells[1].ends_with("::spin"),
        "{table}"
    );
    assert!(
        ["4K", "16K", "64K", "2M"].contains(&cells[2].as_str()),
        "{table}"
    );
    assert_eq!(cells[3], "N/A");
}

#[perfscope::profile]
fn in_a_region() {
    spin(60);
    perfscope::scope!("nested");
    spin(120);
}

#[test]
fn samples_know_the_region_that_was_open() {
    require_sampling!();
    let sampler = clock().start().unwrap();
    let worker = spawn("in-regions", || {
        in_a_region();
        spin(30);
    });
    worker.join().unwrap();
    let profile = sampler.stop();
    let rows = samples_by(&profile, "comm,region");
    let samples = |region| {
        rows.iter()
            .find(|(cells, _)| cells.starts_with("in-regions|") && cells.ends_with(region))
            .map_or(0, |(_, &samples)| samples)
    };
    for (region, expected) in [("::in_a_region", 60), ("nested", 120), ("N/A", 30)] {
        assert!(
            samples(region).abs_diff(expected) <= 10 + profile.lost(),
            "{region}: {rows:?}"
        );
    }
}

#[test]
fn the_environment_starts_a_sampler_with_no_edit() {
    require_sampling!();
    let child = Child::of(|| {
        in_a_region();
        spin(1);
    });
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("perf.data");
    child.run(&[("PERFSCOPE_OUT", file.to_str().unwrap())]);
    let profile = perfscope::Profile::load(file).unwrap();
    assert!(samples_in(&profile, "sym", "::spin") > 60, "{profile}");
}
