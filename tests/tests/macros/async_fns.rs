//! `async fn`s keep their types, their order of dropping and their size.

use std::cell::{Cell, RefCell};
use std::error::Error;
use std::fmt::Display;
use std::hint::black_box;
use std::panic::catch_unwind;
use std::rc::Rc;

use perfscope::profile;

use crate::{assert_calls, finish, pause, poll_once};

#[test]
fn the_declared_type_guides_the_body() {
    #[profile]
    async fn describe(text: &str) -> Result<Box<dyn Display>, Box<dyn Error>> {
        if text.is_empty() {
            return Ok(Box::new("nothing"));
        }
        Ok(Box::new(text.parse::<u8>()?))
    }
    #[profile]
    async fn either(number: bool) -> Box<dyn Display> {
        if number { Box::new(1) } else { Box::new("one") }
    }
    #[profile]
    async fn digits(text: &str) -> Result<impl Iterator<Item = u8>, Box<dyn Error>> {
        Ok(0..text.parse::<u8>()?)
    }
    #[profile]
    async fn first_two(items: &[u8; 2]) -> &[u8] {
        items
    }
    #[profile]
    async fn give_up() -> ! {
        std::panic::resume_unwind(Box::new(()))
    }
    assert_eq!(finish(describe("")).unwrap().to_string(), "nothing");
    assert!(finish(describe("x")).is_err());
    assert_eq!(finish(either(false)).to_string(), "one");
    assert_eq!(finish(digits("3")).unwrap().count(), 3);
    assert_eq!(finish(first_two(&[1, 2])), [1, 2]);
    assert!(catch_unwind(|| finish(give_up())).is_err());
    assert_calls(&[
        ("describe", 2),
        ("either", 1),
        ("digits", 1),
        ("give_up", 1),
    ]);
}

#[test]
fn parameters_of_every_form_are_usable() {
    #[profile]
    async fn combine(
        mut total: u8,
        (a, mut b): (u8, u8),
        &c: &u8,
        #[cfg(any())] absent: Missing,
        #[expect(unused_variables)] unused: u8,
        suffix: String,
    ) -> String {
        b += 1;
        total += a + b + c;
        format!("{total}{suffix}")
    }
    assert_eq!(finish(combine(1, (2, 3), &4, 0, "!".into())), "11!");
    assert_calls(&[("combine", 1)]);
}

#[test]
fn a_send_future_stays_send() {
    // Neither the parameter is `Sync`, nor the output `Send`.
    #[profile]
    async fn share(cell: Cell<u8>) -> Rc<u8> {
        pause().await;
        Rc::new(cell.get())
    }
    fn sent<F: Send>(future: F) -> F {
        future
    }
    assert_eq!(*finish(sent(share(Cell::new(3)))), 3);
}

struct Noisy<'a>(char, &'a RefCell<String>);

impl Drop for Noisy<'_> {
    fn drop(&mut self) {
        self.1.borrow_mut().push(self.0);
    }
}

/// Defines the same items twice, in a module `plain` and in a module `profiled`.
macro_rules! twins {
    ($($item:item)*) => {
        mod plain {
            use super::*;
            $($item)*
        }
        mod profiled {
            use super::*;
            $(#[profile] $item)*
        }
    };
}

twins! {
    pub async fn drops<'a>(
        a: Noisy<'a>,
        b: Noisy<'a>,
        c: Noisy<'a>,
        _: Noisy<'a>,
        (e, _): (Noisy<'a>, Noisy<'a>),
        _g: Noisy<'a>,
        h: Noisy<'a>,
    ) -> bool {
        let _local = Noisy('l', a.1);
        if b.0 == 'B' {
            drop(b);
        }
        pause().await;
        Noisy('t', c.1).0 == e.0.max(h.0)
    }

    pub fn drops_early<'a>(
        a: Noisy<'a>,
        b: Noisy<'a>,
        _: Noisy<'a>,
        d: Noisy<'a>,
    ) -> impl Future<Output = ()> {
        let _local = Noisy('l', a.1);
        assert_ne!(a.0, d.0);
        if b.0 == 'B' {
            drop(b);
        }
        pause()
    }

    pub async fn around(inner: impl Future<Output = ()>) {
        inner.await
    }
    #[allow(clippy::manual_async_fn)]
    pub fn around_by_block(inner: impl Future<Output = ()>) -> impl Future<Output = ()> {
        async move {
            inner.await;
            black_box(());
        }
    }

    pub async fn layer_1(buffer: [u8; 4096]) {
        pause().await;
        black_box(&buffer);
    }
    pub async fn layer_2() {
        layer_1([0; 4096]).await
    }
    pub async fn layer_3() {
        layer_2().await
    }
    pub async fn layer_4() {
        layer_3().await
    }
}

#[test]
fn parameters_are_dropped_as_without_the_attribute() {
    macro_rules! order {
        ($module:ident, $b:expr, $end:expr) => {{
            let log = RefCell::default();
            let n = |name| Noisy(name, &log);
            let pair = (n('e'), n('f'));
            let _ = $end($module::drops(
                n('a'),
                n($b),
                n('c'),
                n('d'),
                pair,
                n('g'),
                n('h'),
            ));
            log.take()
        }};
    }
    assert_eq!(order!(profiled, 'b', finish), "tlhgefdcba");
    for b in ['b', 'B'] {
        assert_eq!(order!(profiled, b, finish), order!(plain, b, finish));
        assert_eq!(order!(profiled, b, poll_once), order!(plain, b, poll_once));
        assert_eq!(order!(profiled, b, drop), order!(plain, b, drop));
    }
}

#[test]
fn a_receiver_is_dropped_last_and_whole() {
    struct Pair<'a>(Noisy<'a>, #[expect(dead_code)] Noisy<'a>);
    #[profile]
    impl Pair<'_> {
        async fn consume(self, other: Noisy<'_>) -> [char; 2] {
            [self.0.0, other.0]
        }
    }
    let log = RefCell::default();
    let pair = Pair(Noisy('a', &log), Noisy('b', &log));
    assert_eq!(finish(pair.consume(Noisy('c', &log))), ['a', 'c']);
    assert_eq!(log.take(), "cab");
}

#[test]
fn each_layer_adds_a_constant_to_the_size() {
    macro_rules! growth {
        ($($call:tt)*) => {
            size_of_val(&profiled::$($call)*) - size_of_val(&plain::$($call)*)
        };
    }
    let layers = [
        growth!(layer_1([0; 4096])),
        growth!(layer_2()),
        growth!(layer_3()),
        growth!(layer_4()),
    ];
    assert!(layers[0] < 1024, "{layers:?}");
    assert_eq!(layers[3] - layers[2], layers[2] - layers[1], "{layers:?}");
    assert!(layers[3] - layers[2] < 1024, "{layers:?}");
}

#[test]
fn a_future_as_a_parameter_is_held_at_most_once_more() {
    let inner = || plain::layer_1([0; 4096]);
    let extra = size_of_val(&profiled::around(inner())) - size_of_val(&plain::around(inner()));
    assert!(extra < size_of_val(&inner()) + 256, "{extra}");

    let extra = size_of_val(&profiled::around_by_block(inner()))
        - size_of_val(&plain::around_by_block(inner()));
    assert!(extra < 256, "{extra}");
}

#[test]
fn making_a_future_drops_parameters_as_without_the_attribute() {
    for b in ['b', 'B'] {
        let (plain, profiled) = (RefCell::default(), RefCell::default());
        let n = |name| Noisy(name, &plain);
        finish(plain::drops_early(n('a'), n(b), n('c'), n('d')));
        let n = |name| Noisy(name, &profiled);
        finish(profiled::drops_early(n('a'), n(b), n('c'), n('d')));
        assert_eq!(profiled, plain);
    }
}

#[test]
fn a_returned_closure_takes_its_signature_from_the_bound() {
    #[profile]
    async fn longer_by(text: &str) -> impl Fn(&str) -> usize + '_ {
        pause().await;
        move |other| other.len() + text.len()
    }
    #[profile]
    async fn trimmer() -> impl for<'a> Fn(&'a str) -> &'a str + Send {
        |text| text.trim()
    }
    #[profile]
    async fn pair<T: Display + 'static>(
        mut seen: Vec<T>,
    ) -> (impl FnMut(T) -> usize, impl FnOnce(&T) -> Box<dyn Display>) {
        (
            move |item| {
                seen.push(item);
                seen.len()
            },
            |item| Box::new(item.to_string()),
        )
    }
    assert_eq!(finish(longer_by("ab"))("c"), 3);
    assert_eq!(finish(trimmer())(" a "), "a");
    let (mut push, show) = finish(pair(vec![1]));
    assert_eq!((push(2), show(&3).to_string()), (2, "3".into()));
    assert_calls(&[("longer_by", 1), ("trimmer", 1)]);
}
