use std::thread;

use perfscope::{Format, Report, report, scope};
use perfscope_tests::{Child, touch, warm_up};

use crate::written;

fn work(name: &str, pages: usize) {
    scope!(name);
    touch(pages);
}

#[test]
fn an_interval_has_only_its_own_calls_and_takes_none_from_others() {
    warm_up();
    work("interval: over", 1);
    [50, 50, 2]
        .into_iter()
        .for_each(|pages| work("interval", pages));
    let earlier = report();
    [2, 4, 9]
        .into_iter()
        .for_each(|pages| work("interval", pages));
    let later = report();

    let stored = |report: &Report| Report::from_json(written(report, Format::Json)).unwrap();
    for interval in [
        later.since(&earlier),
        stored(&later).since(&stored(&earlier)),
    ] {
        assert!(interval.region("interval: over").is_none());
        assert_eq!(interval.elapsed(), later.elapsed() - earlier.elapsed());
        let region = interval.region("interval").unwrap();
        assert_eq!((region.calls(), region.total("page-faults")), (3, Some(15)));
        assert_eq!(region.distribution("page-faults"), [(2, 1), (4, 1), (9, 1)]);
        assert_eq!(
            (region.max("page-faults"), region.slowest().count()),
            (Some(9), 3)
        );
    }
    assert_eq!(report().region("interval").unwrap().calls(), 6);
    assert!(earlier.since(&later).region("interval").is_none());
}

#[test]
fn threads_that_were_folded_together_meanwhile_are_still_subtracted() {
    Child::of(|| {
        let run =
            |threads| (0..threads).for_each(|_| thread::spawn(|| work("job", 1)).join().unwrap());
        run(300);
        let earlier = report();
        run(100);
        assert_eq!(report().since(&earlier).region("job").unwrap().calls(), 100);
    })
    .run(&[]);
}

#[test]
fn after_a_reset_every_call_is_new() {
    Child::of(|| {
        work("job", 1);
        let earlier = report();
        perfscope::reset();
        (0..3).for_each(|_| work("job", 1));
        assert_eq!(report().since(&earlier).region("job").unwrap().calls(), 3);
    })
    .run(&[]);
}
