//! The `#[profile]` attribute. Use it through the `perfscope` crate.
//!
//! This crate is syntax only: it knows no event names, and all that it generates is a call site
//! and one call into `perfscope::__private`.

#![forbid(unsafe_code)]

mod arguments;
mod async_fn;
mod clippy;
mod crate_path;
mod exits;
mod fragments;
mod function;
mod item;
mod parameters;
mod paths;
mod results;
mod returned_closure;
mod returned_future;

use proc_macro::TokenStream;

/// Measures every call of a function, or of each function in an `impl` block or a trait.
///
/// | Argument | Meaning |
/// |---|---|
/// | `cycles`, `cache_misses`, … | an event, checked by the compiler |
/// | `"instructions:u"` | events in perf's syntax |
/// | `name = "request"` | the region's name, in place of `module::Type::function` |
/// | `crate = path` | where `perfscope` is, if it is reached through another crate |
///
/// With no event, the default events are counted.
///
/// # Futures
///
/// An `async fn` is counted only while it is polled, and is one call when it ends or is dropped.
/// So is the future that a plain function returns as `impl Future`, or boxes on its way out with
/// `Box::pin(..)` or `.boxed()`, as `async-trait` does. What such a function does before it
/// returns the future counts towards its caller.
///
/// Where a wrapper could change a type, the future is left as it is, and only the making of it is
/// measured:
///
/// - It was boxed elsewhere, or the signature names its type.
/// - It is an `impl Future`, and one of several results may or may not be a recursive call, as
///   `next.get()` in a `fn get`.
/// - It is an `impl Future`, the function is recursive or `#[track_caller]`, and it calls a macro
///   that could hide a `return`: any but the usual ones that assert, format and log.
///
/// A call is not counted if it returns a boxed future from inside a macro.
///
/// # Size
///
/// An `async fn`'s future grows by a constant, and by one copy of its parameters, for which the
/// compiler keeps room even after they have moved. That multiplies where futures are passed down
/// as parameters: each layer triples the size, where it would double. Written this way, a layer
/// grows by the constant alone:
///
/// ```text
/// #[profile]
/// fn layer(inner: impl Future<Output = u8>) -> impl Future<Output = u8> {
///     async move { inner.await + 1 }
/// }
/// ```
///
/// # Blocks
///
/// On an `impl` block or a trait, the attribute applies to each function with a body. It passes
/// over `const fn`s, functions that a macro call in the block generates, and functions with a
/// `#[profile]` of their own.
#[proc_macro_attribute]
pub fn profile(arguments: TokenStream, item: TokenStream) -> TokenStream {
    match item::expand(arguments.into(), item.clone().into()) {
        Ok(expanded) => expanded.into(),
        // The item stays, so that its users add no errors of their own.
        Err(error) => TokenStream::from_iter([error.into_compile_error().into(), item]),
    }
}
