//! Plain functions that return a future are measured as that future.

use std::future::{Ready, ready};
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
