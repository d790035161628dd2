//! Plain functions of every shape.

use std::fmt::Display;
use std::num::ParseIntError;
use std::panic::{Location, catch_unwind};

use perfscope::profile;

use crate::assert_calls;

#[test]
fn generic_instances_are_one_region() {
    #[profile]
    fn show<'a, T, const N: usize>(items: &'a [T; N], end: impl Display) -> impl Display + 'a
    where
        T: Display,
    {
        format!("{}{end}", items[N - 1])
    }
    assert_eq!(show(&[1, 2], '!').to_string(), "2!");
    assert_eq!(show(&["a"], 7).to_string(), "a7");
    assert_calls(&[("generic_instances_are_one_region::show", 2)]);
}

#[test]
fn every_way_out_is_a_call() {
    #[profile]
    fn halve(text: &str) -> Result<u32, ParseIntError> {
        let number: u32 = text.parse()?;
        if number == 0 {
            return Ok(0);
        }
        Ok(number / 2)
    }
    #[profile]
    fn never_returns() -> ! {
        std::panic::resume_unwind(Box::new(()))
    }
    assert!(halve("x").is_err());
    assert_eq!([halve("0"), halve("8")], [Ok(0), Ok(4)]);
    assert!(catch_unwind(|| never_returns()).is_err());
    assert_calls(&[("halve", 3), ("never_returns", 1)]);
}

#[test]
fn qualifiers_and_attributes_keep_their_meaning() {
    #[profile]
    unsafe extern "C" fn load(pointer: *const u8) -> u8 {
        // SAFETY: the caller passes a valid pointer.
        unsafe { *pointer }
    }
    #[profile]
    #[track_caller]
    fn callers_line() -> u32 {
        Location::caller().line()
    }
    #[deny(unused_variables)]
    #[profile]
    fn r#try(ignored: u8) {
        #![allow(unused_variables)]
    }
    let load: unsafe extern "C" fn(*const u8) -> u8 = load;
    // SAFETY: a reference is a valid pointer.
    assert_eq!(unsafe { load(&7) }, 7);
    assert_eq!(callers_line(), line!());
    r#try(0);
    assert_calls(&[("load", 1), ("callers_line", 1), ("try", 1)]);
}

#[test]
fn mutable_borrows_and_patterns_pass_through() {
    #[profile]
    fn pick(items: &mut [u8], (row, _): (usize, ()), [column]: [usize; 1]) -> &mut u8 {
        &mut items[row + column]
    }
    let mut items = [0; 3];
    *pick(&mut items, (1, ()), [1]) = 5;
    assert_eq!(items, [0, 0, 5]);
    assert_calls(&[("pick", 1)]);
}

#[test]
fn the_users_names_are_their_own() {
    struct Here(u8);
    static SITE: u8 = 2;
    #[profile]
    fn add_up(_guard: u8, site: u8) -> u8 {
        Here(1).0 + SITE + _guard + site
    }
    assert_eq!(add_up(3, 4), 10);
    assert_calls(&[("add_up", 1)]);
}

#[test]
fn fragments_of_a_macro_keep_their_grouping() {
    macro_rules! define {
        ($label:literal, $event:ident, $sum:expr, $object:ty, $body:block) => {
            #[profile(name = $label, $event)]
            fn doubled(_: &$object) -> [i32; 3] {
                [$sum * 2, $sum.pow(2), vec![-$sum][0]]
            }
            #[profile]
            fn from_a_block() -> u8 $body
        };
    }
    define!(
        "twice the sum",
        page_faults,
        1_i32 + 2,
        dyn Display + Send,
        { 9 }
    );
    assert_eq!(doubled(&0), [6, 9, -3]);
    assert_eq!(from_a_block(), 9);
    assert_calls(&[("twice the sum", 1), ("from_a_block", 1)]);
}

#[test]
#[cfg(target_os = "linux")]
fn both_forms_of_event_reach_the_report() {
    #[profile(minor_faults, "major-faults")]
    fn with_two_events() {}
    with_two_events();
    let report = perfscope::report();
    let region = report.region("with_two_events").unwrap();
    assert!(region.total("minor-faults").is_some(), "{report}");
    assert!(region.total("major-faults").is_some(), "{report}");
}

#[test]
fn a_re_exported_crate_is_named_by_its_path() {
    mod facade {
        pub use perfscope as inner;
    }
    #[facade::inner::profile(crate = facade::inner, page_faults)]
    fn through_a_facade() {}
    through_a_facade();
    assert_calls(&[("through_a_facade", 1)]);
}
