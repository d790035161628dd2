//! Draining several rings in time order.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::sys::sampling::Ring;

/// Takes records in the order that [`drain`] gives them.
pub(super) trait Consumer {
    fn time(&self, record: &[u8]) -> Option<u64>;
    fn consume(&mut self, record: &[u8]);
}

/// Consumes every record that was written before the call, and returns however fast more come.
///
/// A sample can depend on a record in another CPU's ring, such as that of the library it is in.
/// That was written first, so it is within a second look at the rings if the sample is in the first.
pub(super) fn drain(mut rings: Vec<&mut Ring>, consumer: &mut impl Consumer) {
    let mut due: Vec<usize> = rings.iter().map(|ring| ring.unread()).collect();
    let mut total_due: usize = due.iter().sum();
    if total_due == 0 {
        return;
    }
    let mut visible: Vec<usize> = rings.iter().map(|ring| ring.unread()).collect();

    let mut oldest = BinaryHeap::new();
    for (index, ring) in rings
        .iter_mut()
        .enumerate()
        .filter(|(index, _)| visible[*index] > 0)
    {
        oldest.extend(
            ring.peek()
                .map(|record| Reverse((consumer.time(record), index))),
        );
    }
    while total_due > 0
        && let Some(Reverse((_, index))) = oldest.pop()
    {
        let ring = &mut rings[index];
        if let Some(record) = ring.peek() {
            consumer.consume(record);
        }
        let size = ring.pop();
        let settled = size.min(due[index]);
        due[index] -= settled;
        total_due -= settled;
        visible[index] = visible[index].saturating_sub(size);
        if visible[index] > 0 {
            oldest.extend(
                ring.peek()
                    .map(|record| Reverse((consumer.time(record), index))),
            );
        }
    }
}
