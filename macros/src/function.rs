//! Adds the measurement to one function.

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;
use syn::token::Brace;
use syn::{Block, Expr, Signature, Stmt};

use crate::arguments::Arguments;
use crate::{async_fn, returned_future};

pub(crate) fn instrument(arguments: &Arguments, signature: &mut Signature, body: &mut Block) {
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

    // Clippy wants these two written in one exact way, unless a macro wrote the body.
    if signature.ident == "clone" || signature.ident == "partial_cmp" {
        body.brace_token = Brace::default();
    }

    // A function may return a future in several places, which are all one site.
    let (shared, guard) = (hygienic("site"), hygienic("_guard"));
    let returns_future = returned_future::wrap(
        &signature.output,
        body,
        |future| quote!(#runtime::profiled(#shared, #future)),
        // A box from elsewhere cannot be opened, but it is still a call.
        |result| quote!({ let #guard = #runtime::enter(#shared); #result }),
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
