//! Adds the measurement to one function.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote};
use syn::{Attribute, Block, Expr, Signature, Stmt};

use crate::arguments::Arguments;
use crate::fragments::mentions;
use crate::{async_fn, clippy, returned_future};

pub(crate) fn instrument(
    arguments: &Arguments,
    attributes: &[Attribute],
    signature: &mut Signature,
    body: &mut Block,
) {
    if clippy::must_see_unchanged(signature, body) {
        return;
    }
    let runtime = arguments.runtime();
    let site = arguments.site();

    if signature.asyncness.is_some() {
        async_fn::wrap(
            signature,
            body,
            |future| quote!(#runtime::profiled(#site, #future)),
        );
        return;
    }

    // A function may return a future in several places, which are all one site.
    let (shared, guard) = (hygienic("site"), hygienic("_guard"));
    let returns_future = returned_future::wrap(
        signature,
        body,
        attributes
            .iter()
            .any(|attribute| mentions(attribute.to_token_stream(), "track_caller")),
        &|future| quote!(#runtime::profiled(#shared, #future)),
        // A future from elsewhere cannot always be wrapped, but it is still a call.
        &|result| quote!({ let #guard = #runtime::enter(#shared); #result }),
    );
    if returns_future {
        prepend(body, quote!(let #shared = #site;));
    } else {
        prepend(body, quote!(let #guard = #runtime::enter(#site);));
    }
}

/// A local variable that the user's code can neither see nor shadow.
pub(crate) fn hygienic(name: &str) -> Ident {
    // Hygiene does not keep a constant of the same name from being read as a pattern.
    Ident::new(&format!("{name}_of_perfscope"), Span::mixed_site())
}

/// Tokens as a statement, without the cost of parsing them.
pub(crate) fn verbatim(tokens: TokenStream) -> Stmt {
    Stmt::Expr(Expr::Verbatim(tokens), None)
}

/// Makes this the first statement to run. Leading items stay ahead of it, as lints want them to.
fn prepend(body: &mut Block, statement: TokenStream) {
    let is_item = |statement: &&Stmt| matches!(statement, Stmt::Item(_));
    let items = body.stmts.iter().take_while(is_item).count();
    body.stmts.insert(items, verbatim(statement));
}
