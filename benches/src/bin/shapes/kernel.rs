//! Shapes in which the kernel does most of the work, beside the bare system calls.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::mpsc::channel;
use std::{ptr, thread};

use perfscope::{Counters, Events, Group, Process};
use perfscope_benches::{process_cpu_time, repeat};

use crate::{FUNCTION, Shapes, function};

pub fn add(shapes: &mut Shapes) {
    add_container(shapes);
    if let Err(why) = Bare::open(THIS_THREAD) {
        return println!("No rows for perf events: {why}");
    }
    add_events(shapes);
    add_threads(shapes);
}

fn events(list: &str) -> Events {
    list.parse().expect("generic events")
}

fn add_events(shapes: &mut Shapes) {
    const READ: &str = "one bare read()";
    const READS: &str = "two bare read()s";
    const OPENS: &str = "two bare events on each thread";
    let [one, two] = [(); 2].map(|()| Bare::opened(THIS_THREAD));
    shapes.reference(READ, repeat(move || one.read()));
    shapes.reference(READS, repeat(move || (two.read(), two.read())));

    let guard = |list: Events| repeat(move || drop(Counters::start_with(&list)));
    let six =
        "minor-faults,major-faults,alignment-faults,emulation-faults,page-faults:u,minor-faults:u";
    shapes.shape(
        "six more software events",
        &[FUNCTION, READS],
        guard(events(six)),
    );
    shapes.shape(
        "an event that needs read()",
        &[READS],
        guard(events("cpu-clock")),
    );
    if let Ok(group) = Group::open(&events("page-faults,context-switches")) {
        shapes.shape(
            "Group::read of two software events",
            &[READ],
            repeat(move || group.read()),
        );
    }

    let list = events("task-clock,page-faults");
    let count = repeat(move || Process::start(&list).map(Process::stop));
    shapes.shape("Process::start and stop", &[OPENS], count);
    shapes.reference(OPENS, repeat(count_every_thread));
}

fn count_every_thread() -> u64 {
    let threads = fs::read_dir("/proc/self/task").expect("Linux").flatten();
    let ids = threads.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let open: Vec<_> = ids.flat_map(|id| [id; 2]).flat_map(Bare::open).collect();
    open.iter().map(Bare::read).sum()
}

fn add_threads(shapes: &mut Shapes) {
    const EMPTY: &str = "an empty thread";
    const MAPPING: &str = "a thread that opens and maps a bare event";
    let spawn = |work: fn()| repeat(move || thread::spawn(work).join());
    shapes.reference(EMPTY, spawn(|| ()));
    shapes.reference(MAPPING, spawn(|| Bare::opened(THIS_THREAD).map_and_unmap()));
    shapes.shape(
        "a thread with one region",
        &[MAPPING, EMPTY],
        spawn(function),
    );

    const SWITCH: &str = "a switch and back";
    const COUNTED: &str = "a switch and back, and a bare read()";
    shapes.reference(SWITCH, |calls| after_each_switch(calls, || || ()));
    shapes.reference(COUNTED, |calls| {
        after_each_switch(calls, || {
            let event = Bare::opened(THIS_THREAD);
            move || _ = event.read()
        });
    });
    shapes.shape("a region after each switch", &[COUNTED, SWITCH], |calls| {
        after_each_switch(calls, || function);
    });
}

/// Has a new thread wait for another on the same CPU before each call, as a server's workers wait.
fn after_each_switch<W: FnMut()>(calls: u64, prepare: fn() -> W) {
    let [(mut asked, mut ask), (mut answered, mut answer)] =
        [(); 2].map(|()| io::pipe().expect("a pipe"));
    thread::scope(|threads| {
        threads.spawn(move || {
            stay_on_this_cpu();
            threads.spawn(move || {
                while asked.read_exact(&mut [0]).is_ok() && answer.write_all(&[0]).is_ok() {}
            });
            let mut work = prepare();
            for _ in 0..calls {
                ask.write_all(&[0]).expect("the other thread lives");
                answered.read_exact(&mut [0]).expect("it answers");
                work();
            }
            // The process's clock lags a running thread by up to a tick, until that reads it.
            process_cpu_time();
        });
    });
}

fn stay_on_this_cpu() {
    // SAFETY: takes no arguments.
    perfscope_benches::stay_on(unsafe { libc::sched_getcpu() } as usize);
}

fn add_container(shapes: &mut Shapes) {
    const USAGE: &str = "two getrusage";
    shapes.reference(USAGE, repeat(|| (usage(), usage())));
    for (name, one_in, against) in [
        ("in a container", 1, USAGE),
        ("in a container, one in 100", 100, FUNCTION),
    ] {
        let turn = in_a_container(move |calls| {
            perfscope::read_one_in(one_in);
            repeat(function)(calls);
            perfscope::read_one_in(1);
        });
        shapes.shape(name, &[against], turn);
    }
}

fn usage() -> libc::rusage {
    // SAFETY: zeroes are a valid `rusage`, and the call writes one.
    unsafe {
        let mut usage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_THREAD, &mut usage);
        usage
    }
}

/// Takes turns on a thread that may not call `perf_event_open`.
fn in_a_container(mut turn: impl FnMut(u64) + Send + 'static) -> impl FnMut(u64) {
    let ((ask, asked), (answer, answered)) = (channel(), channel());
    thread::spawn(move || {
        perfscope_tests::filter_perf_event_open(libc::SECCOMP_RET_ERRNO | libc::EPERM as u32);
        asked
            .iter()
            .inspect(|&calls| turn(calls))
            .try_for_each(|_| answer.send(()))
    });
    move |calls| {
        ask.send(calls).expect("the thread lives");
        answered.recv().expect("it answers");
    }
}

const THIS_THREAD: libc::pid_t = 0;

/// A thread's `page-faults:u`, with no library around it.
struct Bare(File);

impl Bare {
    fn open(thread: libc::pid_t) -> io::Result<Self> {
        /// The first version of `perf_event_attr`, on a little-endian machine.
        #[repr(C)]
        struct Attr {
            kind: u32,
            size: u32,
            words: [u64; 7],
        }
        const SOFTWARE: u32 = 1;
        const PAGE_FAULTS: u64 = 2;
        const EXCLUDE_KERNEL: u64 = 1 << 5;
        let attr = Attr {
            kind: SOFTWARE,
            size: size_of::<Attr>() as u32,
            words: [PAGE_FAULTS, 0, 0, 0, EXCLUDE_KERNEL, 0, 0],
        };
        // SAFETY: the kernel reads as much of `attr` as its `size` says.
        match unsafe {
            libc::syscall(
                libc::SYS_perf_event_open,
                &raw const attr,
                thread,
                -1,
                -1,
                0_usize,
            )
        } {
            -1 => Err(io::Error::last_os_error()),
            // SAFETY: a new descriptor, which nothing else owns.
            fd => Ok(Self(unsafe { File::from_raw_fd(fd as i32) })),
        }
    }

    fn opened(thread: libc::pid_t) -> Self {
        Self::open(thread).expect("it opened before")
    }

    fn read(&self) -> u64 {
        let mut count = [0; 8];
        (&self.0)
            .read_exact(&mut count)
            .expect("an open event reads");
        u64::from_ne_bytes(count)
    }

    fn map_and_unmap(&self) {
        // SAFETY: a new mapping at an address of the kernel's choice, to which no reference is made.
        unsafe {
            let (bytes, fd) = (
                2 * libc::sysconf(libc::_SC_PAGESIZE) as usize,
                self.0.as_raw_fd(),
            );
            let pages = libc::mmap(
                ptr::null_mut(),
                bytes,
                libc::PROT_READ,
                libc::MAP_SHARED,
                fd,
                0,
            );
            assert_ne!(pages, libc::MAP_FAILED);
            libc::munmap(pages, bytes);
        }
    }
}
