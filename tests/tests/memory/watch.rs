//! Watching one value.

use std::hint::black_box;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering::Relaxed};
use std::sync::{Barrier, mpsc};
use std::thread;

use perfscope::{ErrorKind, Mode, Unwinding, Watch};

/// The line of its write, which is the last instruction of that line.
#[inline(never)]
fn write(value: &AtomicU64, times: u64) -> u32 {
    for count in 0..times {
        value.store(count, Relaxed);
    }
    line!() - 2
}

fn named(name: &str) -> thread::Builder {
    thread::Builder::new().name(name.into())
}

#[test]
fn writes_from_three_threads_are_counted_by_thread_line_and_stack() {
    alone!();
    static TOTAL: AtomicU64 = AtomicU64::new(0);
    let (go, wait) = mpsc::channel();
    let earlier = named("earlier").spawn(move || write(&TOTAL, wait.recv().unwrap()));
    let watch = Watch::writes(&TOTAL).start().unwrap();
    go.send(600).unwrap();
    let later = named("later").spawn(|| write(&TOTAL, 400));
    let line = write(&TOTAL, 1);
    black_box(TOTAL.load(Relaxed));
    for thread in [earlier, later] {
        thread.unwrap().join().unwrap();
    }
    let hits = watch.stop();

    assert_eq!((hits.total(), hits.obstacle()), (Some(1001), None));
    let sources = hits.sources();
    let counts = Vec::from_iter(sources.iter().map(|source| source.hits));
    assert_eq!(counts.iter().sum::<u64>() + hits.lost(), 1001);
    if hits.lost() > 0 {
        return eprintln!("skipped in part: too little locked memory for every stack:\n{hits}");
    }
    assert_eq!(counts, [600, 400, 1]);
    assert_eq!([&sources[0].comm, &sources[1].comm], ["earlier", "later"]);
    for source in &sources {
        assert!(
            source.location.file.as_ref().unwrap().ends_with("watch.rs"),
            "{hits}"
        );
        assert_eq!(source.location.line, Some(line), "{hits}");
    }
    assert!(
        hits.to_string().contains(&format!("watch.rs:{line} ")),
        "{hits}"
    );
    assert!(
        format!("{hits:#}").contains("writes_from_three_threads"),
        "{hits:#}"
    );
}

#[test]
fn a_hit_is_on_the_line_of_the_access_and_not_the_next() {
    alone!();
    let mut value = 0_u64;
    let pointer = black_box(&mut value);
    let watch = Watch::writes(pointer).start().unwrap();
    *pointer = 1;
    let line = black_box(line!() - 1);
    assert_eq!(watch.stop().sources()[0].location.line, Some(line));
}

#[test]
#[cfg(target_env = "gnu")]
fn a_write_by_the_c_library_is_its_callers() {
    alone!();
    let mut buffer = [0_u8; 8];
    let watch = Watch::writes(buffer.as_ptr()).start().unwrap();
    buffer.copy_from_slice(black_box(&[1; 8]));
    let line = line!() - 1;
    let hits = watch.stop();
    assert_eq!(hits.sources()[0].location.line, Some(line), "{hits:#}");
}

#[test]
fn reads_count_only_if_asked_for() {
    alone!();
    let value = AtomicU64::new(0);
    let watches = [Watch::writes(&value), Watch::accesses(&value)].map(|w| w.start().unwrap());
    write(&value, 2);
    (0..5).for_each(|_| _ = black_box(black_box(&value).load(Relaxed)));
    assert_eq!(
        watches.map(|watch| watch.stop().total()),
        [Some(2), Some(7)]
    );
}

#[test]
fn a_wide_or_misaligned_value_is_covered_exactly() {
    #[repr(align(8))]
    struct Bytes([AtomicU8; 48]);

    alone!();
    let bytes = Bytes([const { AtomicU8::new(0) }; 48]);
    for (first, length) in [(8, 32), (1, 15), (7, 2), (3, 1)] {
        let watch = Watch::writes(&bytes.0[first])
            .bytes(length)
            .start()
            .unwrap();
        bytes.0.iter().for_each(|byte| byte.store(1, Relaxed));
        assert_eq!(watch.stop().total(), Some(length as u64), "{first}");
    }
}

#[test]
fn what_cannot_be_watched_is_refused_with_the_cause() {
    let too_wide = Watch::writes(&[0_u64; 17]).start().unwrap_err();
    assert_eq!(too_wide.kind(), ErrorKind::Exhausted);
    assert!(too_wide.cause().contains("136 bytes"), "{too_wide}");
    let no_stack = Unwinding::Tables {
        stack_bytes: u32::MAX,
    };
    for builder in [
        Watch::writes(&()),
        Watch::writes(&0_u8).bytes(usize::MAX),
        Watch::writes(&0_u8).unwinding(no_stack),
    ] {
        assert!(builder.start().is_err());
    }
}

#[test]
fn slots_run_out_and_come_back() {
    alone!();
    let values = [0_u64; 17];
    let watches = Vec::from_iter(values.iter().map(|value| Watch::writes(value).start()));
    let error = watches[16].as_ref().unwrap_err();
    assert!(error.cause().contains("slots"), "{error}");
    drop(watches);
    assert_eq!(
        Watch::writes(&values[0]).start().unwrap().stop().total(),
        Some(0)
    );
}

#[test]
fn a_flood_keeps_its_total_and_states_its_losses() {
    alone!();
    let value = AtomicU64::new(0);
    let deep = Unwinding::Tables {
        stack_bytes: 63 << 10,
    };
    let watch = Watch::writes(&value).unwinding(deep).start().unwrap();
    write(&value, 20_000);
    let hits = watch.stop();
    assert_eq!(hits.total(), Some(20_000));
    assert_eq!(hits.sources()[0].hits + hits.lost(), 20_000);
    assert_eq!(hits.to_string().contains("lost"), hits.lost() > 0);
}

/// A share of 40 descriptors is too few for each of 16 threads to have one on every CPU.
#[test]
fn a_new_thread_is_counted_even_when_descriptors_are_few() {
    alone!();
    perfscope_tests::limit(160, 64 << 10);
    let (value, end) = (AtomicU64::new(0), Barrier::new(15));
    let hits = thread::scope(|scope| {
        (0..14).for_each(|_| _ = scope.spawn(|| end.wait()));
        let watch = Watch::writes(&value).start();
        scope.spawn(|| write(&value, 10)).join().unwrap();
        end.wait();
        watch.map(Watch::stop)
    });
    assert_eq!(hits.unwrap().total(), Some(10));
}

#[test]
fn switched_off_there_is_no_total() {
    alone!();
    perfscope::set_mode(Mode::Off);
    let hits = Watch::writes(&0_u8).start().unwrap().stop();
    assert_eq!(hits.total(), None);
    assert!(hits.to_string().contains("switched off"), "{hits}");
}
