//! What to count: names to `perf_event_attr` and back.
