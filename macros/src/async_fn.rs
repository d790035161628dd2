//! Moves the body of an `async fn` into a future of its own, and keeps its meaning.
//!
//! The signature stays `async`, for rustdoc and for other attributes that look at it.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Block, ReturnType, Signature, Type};

use crate::function::{hygienic, verbatim};
use crate::{parameters, returned_closure};

/// Replaces the body with `wrapper(async move { body }).await`.
pub(crate) fn wrap(
    signature: &mut Signature,
    body: &mut Block,
    wrapper: impl FnOnce(TokenStream) -> TokenStream,
) {
    returned_closure::keep_signature(&signature.output, body);
    let moved = parameters::moved_with(signature, body);

    // An async block has no declared type, which `?` and coercions in the body need. Returning
    // what this closure never gives, from both the function and the block, makes the two types one
    // even where `impl Trait` hides it.
    let (nothing, mut output) = (hygienic("nothing"), hygienic("output"));
    if let ReturnType::Type(_, ty) = &signature.output {
        // A type error's "inferred here" then points at the declared type.
        output.set_span(output.span().located_at(ty.span()));
    }
    let never_returns =
        matches!(&signature.output, ReturnType::Type(_, ty) if matches!(**ty, Type::Never(_)));
    let declare_output =
        (!never_returns).then(|| quote!(let #nothing = || ::core::option::Option::None;));
    let tie_output = (!never_returns).then(|| {
        quote! {
            if let ::core::option::Option::Some(#output) = #nothing() {
                return #output;
            }
        }
    });
    let inner = quote!(#tie_output #moved);
    // With the body's span, the block is linted as the user's code, and errors point at it.
    let future = wrapper(quote_spanned!(body.brace_token.span=> async move { #inner }));
    body.stmts = vec![verbatim(quote! {
        #declare_output
        #tie_output
        #[allow(clippy::async_yields_async)]
        #future.await
    })];
}
