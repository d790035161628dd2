//! A process has one timeline at a time, so each test has a process.

mod trace;

use std::io::Read;
use std::os::fd::AsRawFd;
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};
use std::{fs, thread};

use perfscope::{ErrorKind, ProfileFuture, Timeline, scope};
use perfscope_tests::{Child, in_fork, touch, warm_up};

use self::trace::Slice;

fn record(work: impl FnOnce()) -> Vec<Slice> {
    let file = tempfile::NamedTempFile::new().unwrap();
    let timeline = Timeline::start(&file).unwrap();
    work();
    let calls = timeline.stop().unwrap();
    let (slices, _) = trace::read(&fs::read(&file).unwrap());
    assert_eq!((calls.written, calls.dropped), (slices.len() as u64, 0));
    slices
}

fn call(name: &str, times: usize) {
    for _ in 0..times {
        scope!(name);
    }
}

#[test]
fn each_call_is_on_its_thread_with_its_counters() {
    Child::of(|| {
        call("before", 1);
        let work = || {
            warm_up();
            for pages in [3, 0, 8] {
                scope!("touch");
                (0..pages).for_each(|_| touch(1));
            }
            crate::HOSTILE.into_iter().for_each(|name| call(name, 1));
        };
        let worker = thread::Builder::new().name("worker".into());
        let slices = record(|| worker.spawn(work).unwrap().join().unwrap());

        let report = perfscope::report();
        let region = report.region("touch").unwrap();
        let touches = Vec::from_iter(slices.iter().filter(|slice| slice.name == "touch"));
        let faults = touches
            .iter()
            .map(|slice| slice.counts[region.reading("faults").name()]);
        assert_eq!(Vec::from_iter(faults), [3, 0, 8]);
        let sum = |of: fn(&Slice) -> u64| Some(touches.iter().map(|slice| of(slice)).sum());
        assert_eq!(sum(|slice| slice.end - slice.begin), region.total("wall"));
        assert_eq!(
            sum(|slice| slice.counts["task-clock"]),
            region.total("task-clock")
        );
        assert!(slices.iter().all(|slice| slice.track == "worker"));
        assert!(
            slices
                .iter()
                .rev()
                .zip(crate::HOSTILE.iter().rev())
                .all(|(slice, name)| slice.name == *name)
        );
    })
    .run(&[]);
}

#[test]
fn calls_nest_as_they_were_made_across_many_blocks_of_the_file() {
    Child::of(|| {
        let slices = record(|| {
            scope!("a");
            for round in 0..5000 {
                scope!("ab");
                call("abc", round % 20);
                scope!("abd");
                call("abde", 2);
            }
        });
        assert_eq!(slices.len(), 1 + 5000 * 4 + 250 * 190);
        for Slice { name, parent, .. } in &slices {
            assert_eq!(parent.as_deref().unwrap_or(""), &name[..name.len() - 1]);
        }
    })
    .run(&[]);
}

#[test]
fn futures_that_overlap_have_lanes_of_their_own() {
    Child::of(|| {
        let twice = || {
            let mut polls = [Poll::Pending, Poll::Ready(())].into_iter();
            std::future::poll_fn(move |_| polls.next().unwrap()).profile("request")
        };
        let slices = record(|| {
            let (mut first, mut second) = (pin!(twice()), pin!(twice()));
            for _ in 0..2 {
                for future in [first.as_mut(), second.as_mut()] {
                    let _ = future.poll(&mut Context::from_waker(Waker::noop()));
                }
            }
        });
        assert!(slices.len() == 2 && slices[1].begin < slices[0].end);
        for slice in slices {
            assert_eq!((&*slice.track, slice.parent), ("request", None));
            assert_eq!(
                slice.counts["polled"] + slice.counts["suspended"],
                slice.end - slice.begin
            );
        }
    })
    .run(&[]);
}

#[test]
fn a_stuck_writer_costs_spans_but_never_holds_up_the_host() {
    const CALLS: usize = 1_200_000;
    Child::of(|| {
        let (mut reader, writer) = std::io::pipe().unwrap();
        let timeline =
            Timeline::start_with_limit(format!("/proc/self/fd/{}", writer.as_raw_fd()), 1 << 20)
                .unwrap();
        drop(writer);
        // Nobody reads the pipe until all calls are made.
        call("unheard", CALLS);
        let reading = thread::spawn(move || {
            let mut bytes = Vec::new();
            reader.read_to_end(&mut bytes).unwrap();
            bytes
        });
        let calls = timeline.stop().unwrap();
        let bytes = reading.join().unwrap();

        let (slices, marks) = trace::read(&bytes);
        assert!(bytes.len() < 1_100_000 && calls.dropped > 0);
        assert_eq!(
            (calls.written, calls.written + calls.dropped),
            (slices.len() as u64, CALLS as u64)
        );
        assert_eq!(
            marks.last(),
            Some(&format!("{} calls dropped so far", calls.dropped))
        );
        assert_eq!(
            perfscope::report().region("unheard").unwrap().calls(),
            CALLS as u64
        );
    })
    .run(&[]);
}

#[test]
fn an_idle_threads_calls_reach_the_file_unasked() {
    Child::of(|| {
        let file = tempfile::NamedTempFile::new().unwrap();
        let _timeline = Timeline::start(&file).unwrap();
        call("idle", 3);
        let deadline = Instant::now() + Duration::from_secs(90);
        while trace::read(&fs::read(&file).unwrap()).0.len() < 3 {
            assert!(Instant::now() < deadline);
            thread::sleep(Duration::from_millis(50));
        }
    })
    .run(&[]);
}

#[test]
fn failures_are_told_and_leave_room_for_the_next() {
    Child::of(|| {
        let folder = tempfile::tempdir().unwrap();
        let error = Timeline::start(folder.path().join("missing/t.pftrace")).unwrap_err();
        assert!(
            error.to_string().contains("t.pftrace: No such file"),
            "{error}"
        );

        let full = Timeline::start("/dev/full").unwrap();
        assert_eq!(
            Timeline::start(folder.path().join("t")).unwrap_err().kind(),
            ErrorKind::Exhausted
        );
        call("lost", 10);
        full.flush();
        assert!(
            full.stop()
                .unwrap_err()
                .to_string()
                .contains("No space left")
        );
        assert_eq!(record(|| call("next", 2)).len(), 2);
    })
    .run(&[]);
}

#[test]
fn a_forked_child_leaves_its_parents_timeline_alone() {
    Child::of(|| {
        let slices = record(|| {
            call("parent", 1);
            in_fork(|| {
                call("child", 1000);
                assert_eq!(record(|| call("child", 5)).len(), 5);
            });
        });
        assert_eq!(
            Vec::from_iter(slices.iter().map(|slice| &slice.name)),
            ["parent"]
        );
    })
    .run(&[]);
}

#[test]
fn the_environment_can_ask_for_one() {
    let child = Child::of(|| call("unchanged program", 4));
    let folder = tempfile::tempdir().unwrap();
    let id = child
        .run(&[(
            "PERFSCOPE_OUT",
            folder.path().join("%p.pftrace").to_str().unwrap(),
        )])
        .id;
    let (slices, _) = trace::read(&fs::read(folder.path().join(format!("{id}.pftrace"))).unwrap());
    assert_eq!(slices.len(), 4);
}

#[test]
fn a_file_in_use_and_a_pipe_with_no_reader_are_refused() {
    Child::of(|| {
        let folder = tempfile::tempdir().unwrap();
        let (path, pipe) = (folder.path().join("t"), folder.path().join("pipe"));
        let _timeline = Timeline::start(&path).unwrap();
        let name = std::ffi::CString::new(pipe.to_str().unwrap()).unwrap();
        // SAFETY: reads a string that ends in a NUL.
        assert_eq!(unsafe { libc::mkfifo(name.as_ptr(), 0o600) }, 0);
        in_fork(|| {
            assert!(
                Timeline::start(&path)
                    .unwrap_err()
                    .to_string()
                    .contains("put %p")
            );
            assert_eq!(Timeline::start(&pipe).unwrap_err().kind(), ErrorKind::Io);
        });
    })
    .run(&[]);
}
