//! Sampling: recording, decoding, unwinding, symbols and sort keys.
