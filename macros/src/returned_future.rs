//! Finds the futures that a plain function returns, since they are where its work is done.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Block, Expr, GenericArgument, Path, ReturnType, Signature, Type, TypeParamBound};

use crate::exits::Exits;
use crate::fragments::mentions;
use crate::function::verbatim;
use crate::paths::{arguments, bare, ends_with, first_argument, is_one_of};
use crate::results::for_each_result;
use crate::{clippy, parameters};

/// Gives the measured form of an expression.
type Measure<'a> = &'a dyn Fn(&dyn ToTokens) -> TokenStream;

/// Passes each future that the function returns through `wrapper`, if the return type is sure to
/// allow that, and any other result of such a function through `otherwise`. Tells whether it did.
pub(crate) fn wrap(
    signature: &mut Signature,
    body: &mut Block,
    tracks_caller: bool,
    wrapper: Measure,
    otherwise: Measure,
) -> bool {
    let ReturnType::Type(_, ty) = &signature.output else {
        return false;
    };
    match bare(ty) {
        // Clippy does not lint a `return` of a wrapped value.
        _ if clippy::is_running() => false,
        Type::ImplTrait(ty) if is_only_a_future(&ty.bounds) => {
            wrap_opaque(signature, body, tracks_caller, wrapper, otherwise)
        }
        ty => wrap_boxed(ty, body, wrapper, otherwise),
    }
}

/// All results of an `impl Future` have one type, so each must be wrapped exactly once, or none.
fn wrap_opaque(
    signature: &mut Signature,
    body: &mut Block,
    tracks_caller: bool,
    wrapper: Measure,
    otherwise: Measure,
) -> bool {
    let exits = Exits::of(signature, body);
    if exits.may_recurse {
        return false;
    }
    // Only a closure catches a `return` that a macro hides. But it has no caller to track, and
    // cannot tell a future that is already wrapped.
    if exits.has_macro && !exits.recurses && !tracks_caller {
        let moved = parameters::moved_with(signature, body);
        // This calls it as `FnOnce`, which lets the future borrow through what was captured.
        body.stmts = vec![verbatim(wrapper(&quote! {
            ::core::option::Option::unwrap_or_else(::core::option::Option::None, move || { #moved })
        }))];
        return true;
    }
    if exits.has_unfamiliar_macro {
        return false;
    }
    for_each_result(body, |result| {
        *result = Expr::Verbatim(if exits.is_recursion(signature, result) {
            otherwise(result)
        } else if exits.results > 1 {
            // The second arm keeps the wrapper from being unreachable code if the first diverges.
            wrapper(&quote! {
                match true {
                    true => #result,
                    false => ::core::option::Option::unwrap(::core::option::Option::None),
                }
            })
        } else {
            wrapper(result)
        });
    });
    true
}

fn wrap_boxed(ty: &Type, body: &mut Block, wrapper: Measure, otherwise: Measure) -> bool {
    let mut wrappable = false;
    for_each_result(body, |result| {
        wrappable |= match boxed(result) {
            // An async block's type has no name, so a signature that lets one out has erased it,
            // even behind an alias such as `Self::Future`.
            Some(Expr::Async(_)) => true,
            Some(_) => is_boxed_future(ty),
            None => false,
        };
    });
    if wrappable {
        for_each_result(body, |result| {
            if let Some(future) = boxed(result) {
                *future = Expr::Verbatim(wrapper(future));
            } else if !is_left_by_return(result) {
                *result = Expr::Verbatim(otherwise(result));
            }
        });
    }
    wrappable
}

/// Whether this is a loop whose `return`s already count the call.
fn is_left_by_return(result: &Expr) -> bool {
    matches!(result, Expr::Loop(_)) && mentions(result.to_token_stream(), "return")
}

/// The `future` in `Box::pin(future)`, `future.boxed()` or `future.boxed_local()`.
fn boxed(expression: &mut Expr) -> Option<&mut Expr> {
    match expression {
        Expr::Call(call) => match &*call.func {
            Expr::Path(function) if ends_with(&function.path, &["Box", "pin"]) => {
                call.args.first_mut()
            }
            _ => None,
        },
        Expr::MethodCall(call) if call.method == "boxed" || call.method == "boxed_local" => {
            Some(&mut call.receiver)
        }
        _ => None,
    }
}

/// Whether the type is `Pin<Box<dyn Future>>` or one of its usual aliases.
fn is_boxed_future(ty: &Type) -> bool {
    let pointee = argument_of("Pin", ty).and_then(|pointer| argument_of("Box", pointer));
    match (bare(ty), pointee) {
        (_, Some(Type::TraitObject(object))) => is_only_a_future(&object.bounds),
        (Type::Path(ty), _) => is_one_of(&ty.path, &["BoxFuture", "LocalBoxFuture"]),
        _ => false,
    }
}

/// Whether the bounds ask for a future, and for nothing that a wrapper would not pass on.
fn is_only_a_future<'a>(bounds: impl IntoIterator<Item = &'a TypeParamBound>) -> bool {
    let mut traits = bounds
        .into_iter()
        .filter_map(|bound| match bound {
            TypeParamBound::Trait(bound) => Some(&bound.path),
            _ => None,
        })
        .filter(|path| !is_one_of(path, &["Send", "Sync", "Unpin"]));
    // The `Output` tells the standard trait from others of its name.
    let is_future = |path: &Path| {
        is_one_of(path, &["Future"])
            && arguments(path).all(|argument| {
                matches!(argument, GenericArgument::AssocType(ty) if ty.ident == "Output")
            })
    };
    traits.next().is_some_and(is_future) && traits.next().is_none()
}

/// The `T` in `outer<T>`.
fn argument_of<'a>(outer: &str, ty: &'a Type) -> Option<&'a Type> {
    match bare(ty) {
        Type::Path(ty) if is_one_of(&ty.path, &[outer]) => first_argument(&ty.path),
        _ => None,
    }
}
