//! Every attr and every list has a name that parses back to it.

use std::cell::Cell;

use perf_event_open_sys::bindings::perf_event_attr;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::fields;
use crate::fixture::{Fixture, one};

/// Mostly values that mean something, so that every kind of name is reached.
fn field() -> impl Strategy<Value = u64> {
    prop_oneof![
        6 => Just(0),
        6 => 0..12u64,
        4 => prop::sample::select(&[31, 0x3c, 0xc0, 0x1cd, 0x400, 0x8000, 0x10000, 0x10102][..]),
        2 => (prop::sample::select(&[4u64, 8, 10, 77][..]), 0..11u64).prop_map(|(pmu, low)| pmu << 32 | low),
        1 => any::<u64>(),
    ]
}

fn attr() -> impl Strategy<Value = perf_event_attr> {
    let rare = || prop_oneof![4 => Just(0), 1 => field()];
    let kind = prop_oneof![8 => 0..11u32, 1 => Just(17), 1 => any::<u32>()];
    let flags = prop_oneof![Just(0), 0..1024u64];
    (kind, field(), [rare(), rare(), rare()], rare(), flags).prop_map(
        |(kind, config, more, bp_type, flags)| {
            let mut attr = perf_event_attr {
                type_: kind,
                config,
                bp_type: bp_type as u32,
                ..Default::default()
            };
            [attr.config1, attr.config2, attr.config3] = more;
            if kind == 5 && bp_type == 0 {
                (attr.config, attr.config2, attr.bp_type) =
                    (0, 1 << (config % 4), (config % 8) as u32);
            }
            let bit = |index: u32| flags >> index & 1;
            attr.set_exclude_user(bit(0));
            attr.set_exclude_kernel(bit(1));
            attr.set_exclude_hv(bit(2));
            attr.set_exclude_idle(bit(3));
            attr.set_exclude_host(bit(4));
            attr.set_exclude_guest(bit(5));
            attr.set_pinned(bit(6));
            attr.set_exclusive(bit(7));
            attr.set_precise_ip(flags >> 8);
            attr
        },
    )
}

/// Pieces of the grammar in any order.
fn text() -> impl Strategy<Value = String> {
    const PIECES: &str = "cs cycles slots topdown-retiring mem-loads r1a8 4:1 mem:8 cpu/ cpu_core/ \
        sched:* @ipc ratio(a, name='é' cpu=1 ldlat=3 config1=1 , , , { } ) / / : :u :w D W p é";
    let piece = prop::sample::select(Vec::from_iter(PIECES.split(' ')));
    prop::collection::vec(piece, 1..6).prop_map(|pieces| pieces.concat())
}

fn runner() -> TestRunner {
    TestRunner::new(Config {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })
}

#[test]
fn any_text_is_refused_or_prints_as_the_same_list() {
    for fixture in [Fixture::intel(), Fixture::hybrid()] {
        let (machine, lists) = (fixture.machine(), Cell::new(0));
        let check = |text: String| {
            if let Ok(events) = machine.parse(&text) {
                prop_assert_eq!(machine.parse(&events.to_string()), Ok(events));
                lists.set(lists.get() + 1);
            }
            Ok(())
        };
        runner().run(&text(), check).unwrap();
        assert!(lists.get() > 100, "only {lists:?} parsed");
    }
}

#[test]
fn a_name_parses_back_to_the_same_fields() {
    for fixture in [
        Fixture::empty(),
        Fixture::intel(),
        Fixture::hybrid(),
        Fixture::amd(),
        Fixture::big_little(),
    ] {
        let machine = fixture.machine();
        let check = |attr: perf_event_attr| {
            let event = machine.event(&attr);
            // A top-down event brings `slots` along.
            let parsed = machine
                .parse(&event.to_string())
                .unwrap()
                .iter()
                .next()
                .unwrap()
                .clone();
            prop_assert_eq!(fields(&parsed.attr()), fields(&attr), "{}", event);
            prop_assert_eq!(parsed, event);
            Ok(())
        };
        runner().run(&attr(), check).unwrap();
    }
}

#[test]
fn how_an_event_is_sampled_is_no_part_of_its_name() {
    let mut attr = one(&Fixture::empty().machine(), "cpu-clock:u").attr();
    attr.sample_freq = 999;
    attr.set_freq(1);
    attr.set_inherit(1);
    assert_eq!(
        perfscope::Event::from_attr(&attr).to_string(),
        "cpu-clock:u"
    );
}
