//! The attribute on `impl` blocks and traits.

use perfscope::profile;

use crate::{assert_calls, finish};

struct Stack<T>(Vec<T>);

#[profile(page_faults)]
impl<T> Stack<T> {
    const EMPTY: Self = Self::empty();

    const fn empty() -> Self {
        Self(Vec::new())
    }

    fn push(mut self, item: T) -> Self {
        self.0.push(item);
        self
    }

    async fn pop(&mut self) -> Option<T> {
        self.0.pop()
    }

    #[profile(name = "the depth")]
    fn depth(&self) -> usize {
        self.0.len()
    }

    #[cfg_attr(test, perfscope::profile(name = "the top"))]
    fn top(&self) -> Option<&T> {
        self.0.last()
    }

    #[cfg(any())]
    fn configured_out() -> Missing {}
}

#[test]
fn an_impl_block_covers_its_functions_once() {
    let mut stack = Stack::EMPTY.push(1).push(2);
    assert_eq!(finish(stack.pop()), Some(2));
    assert_eq!((stack.depth(), stack.top()), (1, Some(&1)));
    assert_eq!(Stack::empty().push("text").0, ["text"]);
    assert_calls(&[
        ("blocks::Stack::push", 3),
        ("Stack::pop", 1),
        ("Stack::empty", 0),
        ("the depth", 1),
        ("Stack::depth", 0),
        ("the top", 1),
        ("Stack::top", 0),
    ]);
}

#[profile]
trait Shape {
    fn sides(&self) -> u8;

    fn corners(&self) -> u8 {
        self.sides()
    }
}

struct Square;
struct Triangle;

#[profile]
impl Shape for Square {
    fn sides(&self) -> u8 {
        4
    }
}

impl Shape for Triangle {
    #[profile]
    fn sides(&self) -> u8 {
        3
    }
}

#[test]
fn trait_methods_are_named_after_their_type() {
    let shapes: [&dyn Shape; 3] = [&Square, &Square, &Triangle];
    assert_eq!(shapes.map(Shape::corners), [4, 4, 3]);
    assert_calls(&[
        ("blocks::Shape::corners", 3),
        ("blocks::Square::sides", 2),
        ("blocks::Triangle::sides", 1),
    ]);
}
