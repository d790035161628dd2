//! The syntax, and the messages for what is wrong with it.

use std::sync::atomic::AtomicU32;

use perfscope::{ErrorKind, Event, Events};

use crate::fixture::{Fixture, one, refusal};
use crate::{fields, names};

#[test]
fn every_spelling_prints_as_the_canonical_name() {
    let fixture = Fixture::intel();
    for (spec, name) in [
        ("cpu-cycles", "cycles"),
        ("CPU_Cycles:u", "cycles:u"),
        ("\u{feff} cs,\r\n", "context-switches"),
        ("llc-loads", "LLC-loads"),
        ("l1d_miss_write", "L1-dcache-store-misses"),
        ("LLC-load-store", "LLC-loads"),
        ("LLC-miss-refs", "LLC-load-misses"),
        ("Duration-Time", "duration_time"),
        ("branch-misses", "branch-misses"),
        ("branch-miss", "branch-load-misses"),
        ("1:2:k", "page-faults:k"),
        ("1:99", "1:0x63"),
        ("cycles:ukh", "cycles"),
        ("cycles:DpuHp", "cycles:uHppD"),
        (
            "cycles/name=foo,period=10,config1=3/u",
            "cycles/config1=0x3/u",
        ),
        (
            "task-clock/cpu=2-3, cpu=0/",
            "task-clock/cpu=0,cpu=2,cpu=3/",
        ),
        ("R01A8:u", "r1a8:u"),
        ("mem:0x601040:w", "mem:0x601040:w"),
        ("mem:0x601040/4:wr:u", "mem:0x601040:rw:u"),
        ("MEM:4096/8", "mem:0x1000/8:rw"),
        ("mem:0x1000:k", "mem:0x1000:rw:k"),
        ("mem:0x1000:W", "mem:0x1000:rw"),
        ("cpu/config=1,r2,r0x1a8/", "r1a8"),
        ("mem:0x1000/2:w/name=total/u", "mem:0x1000/2:w:u"),
        ("Syscalls:SYS-ENTER-WRITE:u", "syscalls:sys_enter_write:u"),
        ("2:31", "sched:sched_switch"),
        ("cpu/event=0xcd,umask=1,ldlat=3/pp", "mem-loads:pp"),
        (
            "cpu/mem-loads,ldlat=30/",
            "cpu/event=0xcd,umask=0x1,config1=0x1e/",
        ),
        ("rc0", "cpu/instructions/"),
        ("9:2", "power/energy-pkg/"),
        ("imc/cas_count_read/", "uncore_imc/cas_count_read/"),
    ] {
        assert_eq!(one(&fixture.machine(), spec).to_string(), name);
    }
}

#[test]
fn aliases_are_equal_and_labels_tell_events_apart() {
    let event = |spec: &str| spec.parse::<Event>().unwrap();
    assert_eq!(event("faults"), event("PAGE_FAULTS"));
    assert_ne!(event("faults"), event("faults:u"));
    assert_ne!(event("faults"), event("faults/name=a/"));
    assert_eq!(event("faults/name='a, b/c'/").label(), Some("a, b/c"));
}

#[test]
fn a_group_hands_down_its_modifiers() {
    let parse = |spec: &str| spec.parse::<Events>().unwrap();
    assert_eq!(
        names(&parse("g{ cs:kp , faults, }:upD")),
        ["context-switches:ukppD", "page-faults:up"]
    );
    assert_eq!(
        parse("{cs,faults}:W,ratio(a b,cs,cs):k").to_string(),
        "{context-switches,page-faults}:W,ratio('a b',context-switches:k,context-switches:k)"
    );
    assert_eq!(
        parse("cs").join(&parse("{cycles,cs}")),
        parse("cs,{cycles,cs}")
    );
    assert_eq!(
        fields(&"cs:u".parse::<Event>().unwrap().attr()).flags,
        ["exclude_kernel", "exclude_hv"]
    );
}

#[test]
fn an_error_points_at_the_spot_and_suggests_a_cure() {
    let fixture = Fixture::intel();
    for (spec, message) in [
        ("cycels", "unknown event `cycels`; try `cycles`"),
        (
            "cs,cache-mises:u",
            "unknown event `cache-mises` at column 4 of `cs,cache-mises:u`; try `cache-misses`",
        ),
        (
            "cycles:U",
            "unknown modifier `U` at column 8 of `cycles:U`; use letters of `pukhIGHDeWPSb`, whose case matters",
        ),
        (
            "{cycles",
            "expected `}` but found the end at column 8 of `{cycles`",
        ),
        (
            "cycles u",
            "expected `,` but found `u` at column 8 of `cycles u`",
        ),
        (
            "cs,\u{1b}[2J",
            "expected an event but found `\\u{1b}` at column 4 of `cs,\\u{1b}[2J`",
        ),
        (
            "cpu/umsk=1/",
            "unknown cpu term `umsk` at column 5 of `cpu/umsk=1/`; try `umask`",
        ),
        (
            "cpu/event=0x100/",
            "`event` is at most 0xff, not 0x100 at column 5 of `cpu/event=0x100/`",
        ),
        (
            "sched:sched_swich",
            "unknown tracepoint `sched:sched_swich`; try `sched:sched_switch`",
        ),
        ("r0x1a8", "a raw event has no `0x`; try `r1a8`"),
        (
            "cpu/cycles/",
            "cpu has no event of its own named `cycles` at column 5 of `cpu/cycles/`; write `cycles` with no PMU before it",
        ),
        (
            "UNC_M_CAS_COUNT.RD",
            "`UNC_M_CAS_COUNT.RD` is counted by the uncore for a whole socket, and cannot follow a thread; use `perf stat -a`",
        ),
        (
            "@cash",
            "unknown preset `@cash` at column 2 of `@cash`; try `@cache`",
        ),
    ] {
        assert_eq!(refusal(&fixture.machine(), spec), message);
    }
    for spec in [
        "",
        ",",
        "cs,,cs",
        "{}",
        "{{cs}}",
        "cs::u",
        "cs:uu",
        "{cs:pp}:pp",
        "mem:",
        "mem:1:ww",
        "cs/name=/",
        "cs:u:k",
        "cs:u:",
        "read",
        "LLC-load-misses-load",
        "mem:1::u",
        "mem:1:R",
        "user_time/cpu=0/",
        "cs:u/name=a/",
        "{cs}:",
        "cs/cpu=0-9999/",
        "99999999999:1",
        "iTLB-stores",
        "sched:[",
        "ratio(a,sched:*,cs)",
    ] {
        assert_eq!(
            fixture.machine().parse(spec).expect_err(spec).kind(),
            ErrorKind::InvalidInput,
            "{spec}"
        );
    }
}

#[test]
fn a_list_past_a_limit_is_refused_in_a_short_message() {
    assert_eq!("cs,".repeat(4096).parse::<Events>().unwrap().len(), 4096);
    for (spec, part) in [
        ("cs,".repeat(4097), "limit of 4096 events"),
        ("x".repeat(65537), "limit is 65536"),
        ("x".repeat(65536), "unknown event"),
    ] {
        let message = spec.parse::<Events>().unwrap_err().to_string();
        assert!(message.contains(part) && message.len() < 300, "{message}");
    }
    assert!(
        "cs,cs"
            .parse::<Event>()
            .unwrap_err()
            .cause()
            .contains("2 events")
    );
}

#[test]
fn a_typed_breakpoint_takes_the_length_of_its_value() {
    static VALUE: AtomicU32 = AtomicU32::new(0);
    assert_eq!(
        Event::writes(&VALUE).unwrap().to_string(),
        format!("mem:{:p}:w", &VALUE)
    );
    assert_eq!(
        Event::accesses(0x1002 as *const u16).unwrap().to_string(),
        "mem:0x1002/2:rw"
    );
    assert!(
        Event::writes(0x1002 as *const u32)
            .unwrap_err()
            .cause()
            .contains("not aligned")
    );
    assert!(
        Event::writes(&[0u8; 3])
            .unwrap_err()
            .cause()
            .contains("not 3")
    );
}
