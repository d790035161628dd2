//! Futures, polled by hand so that every interleaving is known.

use std::cell::Cell;
use std::future::poll_fn;
use std::marker::PhantomPinned;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};
use std::thread;
use std::time::Duration;

use perfscope::{Counters, ProfileFuture, profile, report, scope};
use perfscope_tests::*;

use crate::faults;

fn poll<F: Future + ?Sized>(future: Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

async fn suspend() {
    let mut has_suspended = false;
    poll_fn(|_| {
        if std::mem::replace(&mut has_suspended, true) {
            Poll::Ready(())
        } else {
            Poll::Pending
        }
    })
    .await;
}

/// Touches `pages` in each of `polls` polls.
async fn steps(polls: usize, pages: usize) {
    touch(pages);
    for _ in 1..polls {
        suspend().await;
        touch(pages);
    }
}

#[test]
fn interleaved_tasks_keep_their_own_counts() {
    warm_up();
    let (mut small, mut large) = (
        pin!(steps(3, 1).profile("small task")),
        pin!(steps(3, 100).profile("large task")),
    );
    for round in 1..=3 {
        assert!(report().region("small task").is_none());
        assert_eq!(
            [
                poll(small.as_mut()).is_ready(),
                poll(large.as_mut()).is_ready()
            ],
            [round == 3; 2]
        );
        touch(7);
        thread::sleep(Duration::from_millis(20));
    }
    assert_eq!(
        [faults("small task"), faults("large task")],
        [(1, 3, 3), (1, 300, 300)]
    );
    let report = report();
    let small = report.region("small task").unwrap();
    assert_eq!((small.polls(), small.quantile("faults", 0.5)), (3, Some(3)));
    assert!(small.suspended() >= Duration::from_millis(39));
    assert!(small.total("task-clock").unwrap() < 10_000_000);
}

#[test]
fn quiet_polls_add_up_too() {
    for polls in 1..=100 {
        let mut future = pin!(
            async {
                for _ in 1..polls {
                    suspend().await;
                }
            }
            .profile_with("quiet polls", &events("minor-faults"))
        );
        while poll(future.as_mut()).is_pending() {}
    }
    let report = report();
    let region = report.region("quiet polls").unwrap();
    assert_eq!((region.calls(), region.polls()), (100, 5050));
    assert!(region.total("minor-faults").unwrap() < 20);
}

#[test]
fn a_future_is_one_call_across_threads() {
    let mut future = Box::pin(steps(4, 5).profile_with("traveller", &events("minor-faults")));
    for _ in 0..4 {
        thread::scope(|threads| _ = threads.spawn(|| (warm_up(), poll(future.as_mut()))));
    }
    assert_eq!(faults("traveller"), (1, 20, 20));
    assert_eq!(
        report().region("traveller").unwrap().total("minor-faults"),
        Some(20)
    );
}

#[test]
fn nested_and_joined_futures_form_a_tree() {
    #[profile]
    async fn joiner() {
        touch(1);
        let (mut left, mut right) = (pin!(left()), pin!(steps(2, 100).profile("right")));
        poll_fn(|_| {
            if poll(left.as_mut()).is_ready() & poll(right.as_mut()).is_ready() {
                Poll::Ready(())
            } else {
                Poll::Pending
            }
        })
        .await;
    }
    #[profile]
    async fn left() {
        steps(2, 10).profile("below left").await;
    }
    warm_up();
    let mut future = pin!(joiner());
    while poll(future.as_mut()).is_pending() {}
    assert_eq!(
        [faults("joiner"), faults("left"), faults("right")],
        [(1, 221, 1), (1, 20, 0), (1, 200, 200)]
    );
    assert_eq!(shape(&report(), "joiner"), "joiner(left(below left) right)");
}

#[test]
fn a_dropped_or_panicking_future_is_one_call_and_an_unpolled_one_none() {
    warm_up();
    let mut future = Box::pin(steps(9, 2).profile("cancelled inner").profile("cancelled"));
    assert!(poll(future.as_mut()).is_pending() && poll(future.as_mut()).is_pending());
    drop(future);
    drop(steps(1, 1).profile("never polled"));
    let mut panics = Box::pin(
        async {
            suspend().await;
            std::panic::resume_unwind(Box::new(()))
        }
        .profile("panics"),
    );
    assert!(poll(panics.as_mut()).is_pending());
    assert!(
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(move || poll(panics.as_mut())))
            .is_err()
    );

    assert_eq!(
        [faults("cancelled"), faults("cancelled inner")],
        [(1, 4, 0), (1, 4, 4)]
    );
    let report = report();
    assert_eq!(shape(&report, "cancelled"), "cancelled(cancelled inner)");
    assert_eq!(
        ["cancelled", "panics"].map(|name| report.region(name).unwrap().polls()),
        [2, 2]
    );
    assert!(report.region("never polled").is_none());
}

#[test]
fn a_guard_held_across_an_await_counts_only_its_futures_polls() {
    #[profile]
    async fn holder() -> Option<u64> {
        touch(1);
        scope!("held scope");
        let guard = Counters::start();
        steps(3, 10).await;
        guard.stop().get("page-faults")
    }
    warm_up();
    let mut future = pin!(holder());
    let counted = loop {
        if let Poll::Ready(counted) = poll(future.as_mut()) {
            break counted;
        }
        scope!("bystander");
        touch(100);
    };
    assert_eq!(counted, Some(30));
    assert_eq!(
        [faults("holder"), faults("held scope"), faults("bystander")],
        [(1, 31, 1), (1, 30, 0), (2, 200, 200)]
    );
    let report = report();
    assert_eq!(
        [shape(&report, "holder"), shape(&report, "bystander")],
        ["holder(held scope(guard))", "bystander"]
    );
}

#[test]
#[cfg(feature = "async")]
fn tokio_tasks_on_several_workers_add_up() {
    #[profile]
    async fn tokio_request(pages: usize) {
        for _ in 0..4 {
            touch(pages);
            tokio::task::yield_now().await;
        }
    }
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(3)
        .on_thread_start(warm_up)
        .build()
        .unwrap();
    let tasks: Vec<_> = (1..=50)
        .map(|pages| runtime.spawn(tokio_request(pages)))
        .collect();
    tasks
        .into_iter()
        .for_each(|task| runtime.block_on(task).unwrap());
    let (calls, total, _) = faults("tokio_request");
    // The executor allocates a little when a task yields.
    assert!(
        calls == 50 && (5100..5120).contains(&total),
        "{calls} calls, {total} faults"
    );
}

#[test]
fn a_cancelled_future_is_recorded_where_it_ran() {
    warm_up();
    let mut victims = [1, 2]
        .map(|_| Box::pin(steps(2, 1000).profile("handler")))
        .into_iter()
        .map(|mut victim| {
            assert!(poll(victim.as_mut()).is_pending());
            victim
        });
    for name in ["supervisor", "handler"] {
        let victim = victims.next();
        scope!(name);
        drop(victim);
    }
    assert_eq!(
        [faults("handler"), faults("supervisor")],
        [(3, 2000, 2000), (1, 0, 0)]
    );
    assert_eq!(shape(&report(), "supervisor"), "supervisor");
}

#[test]
fn a_future_with_an_unmeasured_poll_has_no_total() {
    let child = Child::of(|| {
        let mut future = pin!(steps(3, 10).profile("interrupted"));
        for mode in [
            perfscope::Mode::On,
            perfscope::Mode::Off,
            perfscope::Mode::On,
        ] {
            perfscope::set_mode(mode);
            _ = poll(future.as_mut());
        }
        assert_eq!(
            report().region("interrupted").unwrap().total("faults"),
            None
        );
    });
    child.run(&[]);
}

#[test]
fn a_future_is_dropped_where_it_was_pinned() {
    struct Anchored<'a>(&'a Cell<[usize; 2]>, PhantomPinned);
    impl Future for Anchored<'_> {
        type Output = ();
        fn poll(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<()> {
            self.0.set([std::ptr::from_ref(&*self).addr(), 0]);
            Poll::Pending
        }
    }
    impl Drop for Anchored<'_> {
        fn drop(&mut self) {
            self.0
                .set([self.0.get()[0], std::ptr::from_ref(self).addr()]);
        }
    }
    let places = Cell::default();
    _ = poll(Box::pin(Anchored(&places, PhantomPinned).profile("anchored")).as_mut());
    let [polled, dropped] = places.get();
    assert!(polled != 0 && polled == dropped);

    let mut unpinned = std::future::ready(7).profile("unpinned");
    assert_eq!(poll(Pin::new(&mut unpinned)), Poll::Ready(7));
}
