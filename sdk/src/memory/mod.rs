//! Watchpoints and cache-line contention.
