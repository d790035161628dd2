//! Keeps the signature that a closure takes from an `async fn`'s `-> impl Fn(..)`.
//!
//! The compiler does not carry that bound into the async block that the body becomes. But it takes
//! a signature from a `dyn Fn(..)` too, and that is a type which a body can name.

use quote::{ToTokens, quote};
use syn::{Block, Expr, ReturnType, TraitBound, Type, TypeParamBound};

use crate::fragments::mentions;
use crate::function::hygienic;
use crate::paths::{bare, is_one_of};
use crate::results::for_each_result;

pub(crate) fn keep_signature(output: &ReturnType, body: &mut Block) {
    if let ReturnType::Type(_, ty) = output
        && mentions(ty.to_token_stream(), "impl")
    {
        for_each_result(body, |result| find_closures(ty, result));
    }
}

/// Goes down a value and its type together, as far as the compiler would take the bound.
fn find_closures(ty: &Type, value: &mut Expr) {
    match (bare(ty), &mut *value) {
        (Type::ImplTrait(ty), Expr::Closure(_)) => {
            if let Some(bound) = ty.bounds.iter().find_map(as_function) {
                hint(bound, value);
            }
        }
        (Type::Tuple(types), Expr::Tuple(values)) => {
            for (ty, value) in types.elems.iter().zip(&mut values.elems) {
                find_closures(ty, value);
            }
        }
        _ => {}
    }
}

fn as_function(bound: &TypeParamBound) -> Option<&TraitBound> {
    match bound {
        TypeParamBound::Trait(bound) if is_one_of(&bound.path, &["Fn", "FnMut", "FnOnce"]) => {
            Some(bound)
        }
        _ => None,
    }
}

/// Has the closure checked where a pointer to it must become a `dyn` one, and gives it unchanged.
fn hint(bound: &TraitBound, closure: &mut Expr) {
    let (expect, kept) = (hygienic("expect"), hygienic("kept"));
    let (given, keep) = (hygienic("given"), hygienic("keep"));
    *closure = Expr::Verbatim(quote!({
        fn #expect<F>(#given: F, #keep: impl ::core::ops::FnOnce(F)) -> *const F {
            #keep(#given);
            ::core::ptr::null()
        }
        let mut #kept = ::core::option::Option::None;
        let _: *const dyn #bound =
            #expect(#closure, |#given| #kept = ::core::option::Option::Some(#given));
        ::core::option::Option::unwrap(#kept)
    }));
}
