//! Plain functions that return a future are measured as that future.

use std::future::{Ready, ready};
use std::panic::Location;
use std::pin::Pin;

use async_trait::async_trait;
use perfscope::profile;

use crate::{assert_calls, finish, pause};

type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// Asserts that the call ends with the future, and not with the function that made it.
#[track_caller]
fn assert_measured_as_future(name: &str, future: impl Future<Output = u8>, output: u8) {
    let before = perfscope::report().region(name).map_or(0, |r| r.calls());
    assert_eq!(finish(future), output);
    assert_calls(&[(name, before + 1)]);
}

macro_rules! ensure {
    ($condition:expr) => {
        if !$condition {
            return ready(0);
        }
    };
}

#[test]
fn impl_future() {
    #[profile]
    fn with_a_block(n: u8) -> impl Future<Output = u8> + Send {
        let doubled = n * 2;
        async move {
            pause().await;
            doubled
        }
    }
    #[profile]
    fn delegating(n: u8) -> impl Future<Output = u8> + Unpin {
        match n {
            0 => return ready(1),
            1 => unreachable!(),
            _ => {}
        }
        #[expect(clippy::needless_return, reason = "this one is not the function's")]
        let closure = || return n;
        ready(closure())
    }
    assert_measured_as_future("with_a_block", with_a_block(2), 4);
    assert_measured_as_future("delegating", delegating(0), 1);
    assert_measured_as_future("delegating", delegating(2), 2);
}

#[test]
fn a_macro_may_return() {
    #[profile]
    fn checked(n: u8) -> impl Future<Output = u8> {
        ensure!(n < 10);
        ready(n)
    }
    struct Counter(u8);
    #[profile]
    impl Counter {
        fn bump(&mut self, (by, _): (u8, u8)) -> impl Future<Output = u8> {
            assert!(by > 0);
            let count = &mut self.0;
            async move {
                *count += by;
                *count
            }
        }
    }
    assert_measured_as_future("checked", checked(1), 1);
    assert_measured_as_future("checked", checked(10), 0);
    assert_measured_as_future("Counter::bump", Counter(1).bump((2, 0)), 3);
}

#[test]
fn a_result_may_be_a_recursive_call() {
    #[profile]
    fn descend(n: u8) -> impl Future<Output = u8> {
        assert!(n < 10);
        if n > 0 {
            return descend(n - 1);
        }
        ready(1)
    }
    let future = descend(3);
    assert_calls(&[("descend", 3)]);
    assert_measured_as_future("descend", future, 1);
}

#[test]
fn a_call_of_the_same_name_may_be_no_recursion() {
    struct Inner;
    impl Inner {
        fn fetch(&self) -> Ready<u8> {
            ready(1)
        }
    }
    struct Outer(Inner);
    #[profile]
    impl Outer {
        fn fetch(&self, n: u8) -> impl Future<Output = u8> {
            ensure!(n > 0);
            self.0.fetch()
        }
    }
    assert_measured_as_future("Outer::fetch", Outer(Inner).fetch(1), 1);
}

#[test]
fn results_that_syntax_cannot_tell_apart_are_left_alone() {
    struct List(Option<Box<List>>);
    #[profile]
    impl List {
        fn last(&self) -> impl Future<Output = u8> + use<> {
            match &self.0 {
                Some(next) => next.last(),
                None => ready(1),
            }
        }
    }
    #[profile]
    fn by_a_variable(n: u8) -> impl Future<Output = u8> {
        if n == 0 {
            return ready(2);
        }
        let deeper = by_a_variable(n - 1);
        std::convert::identity(deeper)
    }
    #[profile]
    fn ended_by_a_macro(n: u8) -> impl Future<Output = u8> {
        ensure!(n > 0);
        ended_by_a_macro(n - 1)
    }
    let list = List(Some(Box::new(List(None))));
    assert_eq!(finish(list.last()), 1);
    assert_eq!(finish(by_a_variable(1)), 2);
    assert_eq!(finish(ended_by_a_macro(1)), 0);
    assert_calls(&[
        ("List::last", 2),
        ("by_a_variable", 2),
        ("ended_by_a_macro", 2),
    ]);
}

#[test]
#[deny(warnings)]
fn a_result_may_diverge() {
    #[profile]
    fn by_a_loop(mut n: u8) -> impl Future<Output = u8> {
        loop {
            n += 1;
            if n > 2 {
                return ready(n);
            }
        }
    }
    #[profile]
    fn or_exit(go_on: bool) -> impl Future<Output = u8> {
        if go_on {
            ready(1)
        } else {
            std::process::exit(1)
        }
    }
    #[profile]
    fn boxed_in_a_loop(mut n: u8) -> BoxFuture<'static, u8> {
        loop {
            n += 1;
            if n > 2 {
                return Box::pin(ready(n));
            }
        }
    }
    assert_measured_as_future("by_a_loop", by_a_loop(0), 3);
    assert_measured_as_future("or_exit", or_exit(true), 1);
    assert_eq!(finish(boxed_in_a_loop(0)), 3);
    assert_calls(&[("boxed_in_a_loop", 1)]);
}

#[test]
fn the_caller_is_still_tracked() {
    #[profile]
    #[track_caller]
    fn asserting(line: u32) -> impl Future<Output = u8> {
        assert_eq!(Location::caller().line(), line);
        ready(1)
    }
    #[profile]
    #[track_caller]
    fn ensuring(line: u32) -> impl Future<Output = u8> {
        ensure!(Location::caller().line() == line);
        ready(1)
    }
    assert_measured_as_future("asserting", asserting(line!()), 1);
    assert_eq!(finish(ensuring(line!())), 1);
    assert_calls(&[("ensuring", 1)]);
}

#[test]
fn boxed_by_a_method() {
    /// As the `futures` crate has it.
    trait FutureExt<'a>: Future + Sized + 'a {
        fn boxed(self) -> BoxFuture<'a, Self::Output>
        where
            Self: Send,
        {
            Box::pin(self)
        }
        fn boxed_local(self) -> LocalBoxFuture<'a, Self::Output> {
            Box::pin(self)
        }
    }
    impl<'a, F: Future + 'a> FutureExt<'a> for F {}
    type LocalBoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + 'a>>;

    #[profile]
    fn shared(n: &u8) -> BoxFuture<'_, u8> {
        async move { *n }.boxed()
    }
    #[profile]
    fn local(n: u8) -> LocalBoxFuture<'static, u8> {
        ready(n).boxed_local()
    }
    assert_measured_as_future("shared", shared(&1), 1);
    assert_measured_as_future("local", local(2), 2);
}

#[test]
fn boxed_futures() {
    #[profile]
    fn countdown(n: u8) -> BoxFuture<'static, u8> {
        if n == 0 {
            return Box::pin(ready(0));
        }
        Box::pin(async move { countdown(n - 1).await + 1 })
    }
    #[profile]
    fn boxed_later() -> Pin<Box<dyn Future<Output = u8>>> {
        let future = async { 3 };
        Box::pin(future)
    }
    type Reply = BoxFuture<'static, u8>;
    #[profile]
    fn behind_an_alias(cached: bool) -> Reply {
        match cached {
            true => Box::pin(ready(1)),
            false => Box::pin(async { 2 }),
        }
    }
    assert_eq!(finish(countdown(3)), 3);
    assert_calls(&[("countdown", 4)]);
    assert_measured_as_future("boxed_later", boxed_later(), 3);
    assert_measured_as_future("behind_an_alias", behind_an_alias(true), 1);
    assert_measured_as_future("behind_an_alias", behind_an_alias(false), 2);
}

#[test]
fn a_box_from_elsewhere_is_still_a_call() {
    #[profile]
    fn forward(inner: Option<BoxFuture<'static, u8>>) -> BoxFuture<'static, u8> {
        if let Some(inner) = inner {
            return inner;
        }
        Box::pin(async { 1 })
    }
    assert_eq!(finish(forward(Some(forward(None)))), 1);
    assert_calls(&[("forward", 2)]);
}

#[test]
fn a_future_whose_type_matters_is_left_alone() {
    #[profile]
    fn concrete() -> Pin<Box<Ready<u8>>> {
        Box::pin(ready(1))
    }
    #[profile]
    fn cloneable() -> impl Future<Output = u8> + Clone {
        ready(2)
    }
    let futures = (concrete(), cloneable().clone());
    assert_calls(&[("concrete", 1), ("cloneable", 1)]);
    assert_eq!((finish(futures.0), finish(futures.1)), (1, 2));
}

#[async_trait]
trait Store: Sync {
    async fn get(&self, key: u8) -> u8;

    #[profile]
    async fn get_first(&self) -> u8 {
        self.get(0).await
    }
}

struct Above;
struct Below;
struct Within;

#[profile]
#[async_trait]
impl Store for Above {
    async fn get(&self, _: u8) -> u8 {
        1
    }
}

#[async_trait]
#[profile]
impl Store for Below {
    async fn get(&self, key: u8) -> u8 {
        key + 2
    }
}

#[async_trait]
impl Store for Within {
    #[profile]
    async fn get(&self, key: u8) -> u8 {
        pause().await;
        key + 3
    }
}

#[test]
fn async_trait_in_either_order() {
    assert_measured_as_future("Above::get", Above.get(0), 1);
    assert_measured_as_future("Below::get", Below.get(0), 2);
    assert_measured_as_future("Within::get", Within.get(0), 3);
    assert_measured_as_future("Store::get_first", Within.get_first(), 3);
}
