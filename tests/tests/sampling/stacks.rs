//! Stacks, symbols and lines in this very program.

use std::time::{Duration, Instant};

use perfscope::Unwinding;
use perfscope_tests::{Child, thread_cpu_time};

use crate::support::*;

#[test]
fn a_stack_has_every_caller() {
    require_sampling!();
    let profile = profile_of(clock(), || recurse(29, &|| spin(50)));
    for stack in stacks_in(&profile, "support::spin") {
        assert_eq!(frames_named(&stack, "::recurse"), 30, "{stack:#?}");
        assert_eq!(frames_named(&stack, "::a_stack_has_every_caller"), 1);
        assert!(!stack.cut, "{stack:#?}");
    }
    let table = profile.table("symbol").unwrap();
    let caller = table
        .rows()
        .iter()
        .find(|row| row.cells[0].ends_with("::recurse"))
        .unwrap();
    assert!(
        caller.exclusive < 0.1 && (0.9..=1.0).contains(&caller.inclusive.unwrap()),
        "{table}"
    );
}

#[test]
fn a_stack_deeper_than_the_copy_is_marked() {
    require_sampling!();
    let builder = clock().unwinding(Unwinding::Tables { stack_bytes: 1024 });
    let profile = profile_of(builder, || recurse(200, &|| spin(30)));
    assert!(profile.to_string().contains("Cut stacks: "), "{profile}");
    for stack in stacks_in(&profile, "support::spin") {
        assert!(
            stack.cut && stack.frames[0].label().ends_with("::recurse"),
            "{stack:#?}"
        );
    }
}

#[test]
fn with_no_unwinding_there_is_one_frame_and_no_inclusive_share() {
    require_sampling!();
    let profile = profile_of(clock().unwinding(Unwinding::None), || spin(30));
    assert!(
        profile
            .stacks()
            .all(|stack| stack.frames.iter().filter(|frame| !frame.inlined).count() == 1)
    );
    assert_eq!(profile.table("sym").unwrap().rows()[0].inclusive, None);
}

const CALL_LINE: u32 = line!() + 4;

#[inline(always)]
fn inlined_caller() {
    spin(30);
    std::hint::black_box(());
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "needs line tables")]
fn inlined_functions_and_lines_are_shown() {
    require_sampling!();
    let profile = profile_of(clock(), || {
        inlined_caller();
        std::hint::black_box(());
    });
    for stack in stacks_in(&profile, "support::spin") {
        let frame = stack
            .frames
            .iter()
            .find(|frame| frame.label().ends_with("inlined_caller"))
            .unwrap();
        assert!(
            frame.inlined && frame.file.as_ref().unwrap().ends_with("sampling/stacks.rs"),
            "{frame:?}"
        );
        assert_eq!(frame.line, Some(CALL_LINE));
    }
    let lines = profile.table("srcline").unwrap();
    assert!(
        lines
            .rows()
            .iter()
            .any(|row| row.cells[0] == format!("stacks.rs:{CALL_LINE}")),
        "{lines}"
    );
}

#[inline(never)]
fn read_the_clock() {
    let start = thread_cpu_time();
    while thread_cpu_time() - start < Duration::from_millis(100) {
        for _ in 0..1000 {
            std::hint::black_box(Instant::now());
        }
    }
}

#[test]
fn stacks_lead_out_of_the_vdso() {
    require_sampling!();
    let profile = profile_of(clock(), read_the_clock);
    let in_vdso: Vec<_> = profile
        .stacks()
        .filter(|stack| &*stack.frames.last().unwrap().dso == "[vdso]")
        .collect();
    assert!(!in_vdso.is_empty(), "{profile}");
    for stack in in_vdso {
        assert!(
            frames_named(&stack, "::read_the_clock") == 1 && !stack.cut,
            "{stack:#?}"
        );
    }
}

#[test]
fn code_that_was_moved_to_anonymous_memory_keeps_its_names() {
    require_sampling!();
    let child = Child::of(|| {
        // SAFETY: two pages of this program's code are replaced, in one step, by an exact copy.
        unsafe {
            let page = libc::sysconf(libc::_SC_PAGESIZE) as usize;
            let code = (spin as *mut libc::c_void).map_addr(|address| address / page * page);
            let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
            let copy = libc::mmap(
                std::ptr::null_mut(),
                2 * page,
                libc::PROT_WRITE,
                flags,
                -1,
                0,
            );
            copy.copy_from(code, 2 * page);
            assert_eq!(
                libc::mprotect(copy, 2 * page, libc::PROT_READ | libc::PROT_EXEC),
                0
            );
            assert_eq!(
                libc::mremap(
                    copy,
                    2 * page,
                    2 * page,
                    libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED,
                    code
                ),
                code
            );
        }
        let profile = profile_of(clock(), || recurse(2, &|| spin(30)));
        assert!(
            stacks_in(&profile, "support::spin")
                .iter()
                .all(|stack| frames_named(stack, "::recurse") == 3)
        );
    });
    child.run(&[]);
}
