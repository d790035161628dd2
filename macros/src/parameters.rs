//! Moves a function's body into a block or closure, and its parameters along with it.

use std::mem;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Attribute, Block, FnArg, Pat, PatType, ReceiverKind, Signature, Type, parse_quote};

use crate::fragments::mentions;
use crate::function::hygienic;

/// The body, as the statements of an `async move` block or a `move` closure.
pub(crate) fn moved_with(signature: &mut Signature, body: &Block) -> TokenStream {
    let body = body.to_token_stream();
    let parameters = move_parameters(signature, &body);
    // A match arm drops its temporaries before the parameters go, as a function's body does.
    quote!(#parameters match () { () => #body })
}

/// Statements that make a `move` block or closure own every parameter, and drop them last to first.
///
/// Left alone, the block would take only what it uses, and drop that in order of first use.
/// Naming the parameters backwards sets this order and takes no room in the future. From the first
/// parameter for which that will not do, they become local variables, which are dropped earlier.
fn move_parameters(signature: &mut Signature, body: &TokenStream) -> TokenStream {
    let mut captured = Vec::new();
    let mut rebound = Vec::new();
    for (position, parameter) in signature.inputs.iter_mut().enumerate() {
        match parameter {
            FnArg::Receiver(receiver) => {
                if !matches!(receiver.kind, ReceiverKind::Reference(..)) {
                    let name = receiver.self_token;
                    captured.push(quote!(let _ = &#name;));
                }
            }
            FnArg::Typed(parameter) if matches!(*parameter.ty, Type::Reference(_)) => {}
            FnArg::Typed(parameter) => match capture(parameter, body) {
                Some(statement) if rebound.is_empty() => captured.push(statement),
                _ => rebound.push(rebind(parameter, position)),
            },
        }
    }
    captured.into_iter().rev().chain(rebound).collect()
}

/// Names the parameter, unless it is a pattern or that would hide a warning that it is unused.
fn capture(parameter: &PatType, body: &TokenStream) -> Option<TokenStream> {
    let name = plain_name(&parameter.pat)?;
    let conditions = named(&parameter.attrs, &["cfg"]);
    mentions(body.clone(), &name.to_string()).then(|| quote!(#(#conditions)* let _ = &#name;))
}

/// Moves the parameter's pattern, with its lint levels, from the signature to a `let`.
fn rebind(parameter: &mut PatType, position: usize) -> TokenStream {
    let conditions: Vec<_> = named(&parameter.attrs, &["cfg"]).cloned().collect();
    let levels: Vec<_> = named(&parameter.attrs, &["allow", "expect"])
        .cloned()
        .collect();
    parameter.attrs.retain(|a| !a.path().is_ident("expect"));

    let whole = hygienic(&format!("argument_{position}"));
    let name = plain_name(&parameter.pat).unwrap_or(&whole).clone();
    let pattern = mem::replace(&mut *parameter.pat, parse_quote!(#name));
    // What the pattern leaves behind is dropped right after what it binds.
    quote! {
        #(#conditions)*
        #[allow(clippy::used_underscore_binding)]
        let mut #whole = #name;
        #(#conditions)*
        #(#levels)*
        #[allow(clippy::no_effect_underscore_binding)]
        let #pattern = #whole;
    }
}

fn plain_name(pattern: &Pat) -> Option<&syn::Ident> {
    match pattern {
        Pat::Ident(name) if name.by_ref.is_none() && name.subpat.is_none() => Some(&name.ident),
        _ => None,
    }
}

fn named<'a>(attributes: &'a [Attribute], names: &[&str]) -> impl Iterator<Item = &'a Attribute> {
    let is_named = |a: &&Attribute| names.iter().any(|name| a.path().is_ident(name));
    attributes.iter().filter(is_named)
}
