use std::fs;

use perfscope::{Group, Source};

/// Whether `perf_event_open` works for this process.
pub fn has_perf() -> bool {
    let group = Group::open(&crate::events("page-faults"));
    group.is_ok_and(|group| group.read().reading("page-faults").source() == Some(Source::Perf))
}

/// Whether this process may count in the kernel too.
pub fn may_count_kernel() -> bool {
    Group::open(&crate::events("page-faults:k")).is_ok()
}

/// Whether this is the emulated machine, whose settings tests may change.
pub fn is_disposable() -> bool {
    std::env::var_os("PERFSCOPE_TEST_DISPOSABLE").is_some()
}

/// Whether the kernel is of this release or a later one.
pub fn is_linux_at_least(major: u32, minor: u32) -> bool {
    let release = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap();
    let numbers = release
        .split(['.', '-'])
        .map_while(|n| n.parse::<u32>().ok());
    numbers.ge([major, minor])
}

/// Whether this process is root's.
pub fn is_root() -> bool {
    // SAFETY: takes no arguments.
    unsafe { libc::geteuid() == 0 }
}

/// Becomes a user with no rights, unless it is one already.
pub fn become_ordinary_user() {
    if is_root() {
        become_user(65_534);
    }
}

/// Becomes the user with this id.
pub fn become_user(id: u32) {
    // SAFETY: these take no pointers.
    unsafe {
        assert_eq!(libc::setresuid(id, id, id), 0);
        libc::prctl(libc::PR_SET_DUMPABLE, 1);
    }
}

/// Lowers the limit on descriptors and the one on locked memory.
pub fn limit(descriptors: u64, locked_bytes: u64) {
    for (resource, limit) in [
        (libc::RLIMIT_NOFILE, descriptors),
        (libc::RLIMIT_MEMLOCK, locked_bytes),
    ] {
        let limit = libc::rlimit {
            rlim_cur: limit as _,
            rlim_max: limit as _,
        };
        // SAFETY: reads one `rlimit`.
        assert_eq!(unsafe { libc::setrlimit(resource, &limit) }, 0);
    }
}

/// Has a seccomp filter take `action` on this thread's calls of `perf_event_open`.
pub fn filter_perf_event_open(action: u32) {
    install_filter(
        &[libc::SYS_perf_event_open],
        action,
        libc::SECCOMP_RET_ALLOW,
    );
}

/// Has a seccomp filter kill the process if this thread makes any other system call.
pub fn allow_only(calls: &[libc::c_long]) {
    install_filter(
        calls,
        libc::SECCOMP_RET_ALLOW,
        libc::SECCOMP_RET_KILL_PROCESS,
    );
}

fn install_filter(calls: &[libc::c_long], on_those: u32, on_others: u32) {
    let step = |code: u32, k, jf| libc::sock_filter {
        code: code as u16,
        jt: 0,
        jf,
        k,
    };
    let answer = |action| step(libc::BPF_RET | libc::BPF_K, action, 0);
    let mut steps = vec![step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0)];
    for &call in calls {
        steps.extend([
            step(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, call as u32, 1),
            answer(on_those),
        ]);
    }
    steps.push(answer(on_others));
    let program = libc::sock_fprog {
        len: steps.len() as u16,
        filter: steps.as_mut_ptr(),
    };
    // SAFETY: the kernel copies `program`, which outlives the call.
    unsafe {
        assert_eq!(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
        assert_eq!(
            libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &program),
            0
        );
    }
}

/// How many perf descriptors this process has open.
pub fn perf_descriptors() -> usize {
    let links = fs::read_dir("/proc/self/fd")
        .unwrap()
        .flatten()
        .flat_map(|fd| fs::read_link(fd.path()));
    links
        .filter(|link| link.to_string_lossy().contains("perf_event"))
        .count()
}

/// This process's resident memory, in bytes.
pub fn resident_bytes() -> usize {
    let statm = fs::read_to_string("/proc/self/statm").unwrap();
    statm.split(' ').nth(1).unwrap().parse::<usize>().unwrap() * crate::page_size()
}

/// The CPUs that this thread may run on.
pub fn allowed_cpus() -> Vec<usize> {
    // SAFETY: zeroes are an empty set, which the call fills, and each index is within it.
    unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        assert_eq!(libc::sched_getaffinity(0, size_of_val(&set), &mut set), 0);
        (0..libc::CPU_SETSIZE as usize)
            .filter(|&cpu| libc::CPU_ISSET(cpu, &set))
            .collect()
    }
}

/// Keeps this thread on one of [`allowed_cpus`].
pub fn move_to_cpu(cpu: usize) {
    // SAFETY: zeroes are an empty set, `CPU_SET` checks the index, and the call only reads.
    unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        libc::CPU_SET(cpu, &mut set);
        assert_eq!(libc::sched_setaffinity(0, size_of_val(&set), &set), 0);
    }
}
