//! Finds the functions that one attribute applies to.

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::visit_mut::VisitMut;
use syn::{Attribute, Block, Error, ImplItem, Item, Meta, Result, Signature, TraitItem};

use crate::arguments::Arguments;
use crate::fragments::{KeepGrouping, mentions};
use crate::function;

pub(crate) fn expand(arguments: TokenStream, item: TokenStream) -> Result<TokenStream> {
    let arguments: Arguments = syn::parse2(arguments)?;
    let mut item: Item = syn::parse2(item)?;
    KeepGrouping.visit_item_mut(&mut item);

    match (&mut item, &arguments.name) {
        (Item::Fn(f), _) => {
            check_measurable(&f.attrs, &f.sig)?;
            function::instrument(&arguments, &f.attrs, &mut f.sig, &mut f.block);
        }
        (Item::Impl(_) | Item::Trait(_), Some(name)) => {
            let message = "a name belongs to one function; put it on that function's `#[profile]`";
            return Err(Error::new(name.span(), message));
        }
        (Item::Impl(block), None) => {
            for member in &mut block.items {
                if let ImplItem::Fn(f) = member {
                    instrument_member(&arguments, &f.attrs, &mut f.sig, &mut f.block);
                }
            }
        }
        (Item::Trait(block), None) => {
            for member in &mut block.items {
                if let TraitItem::Fn(f) = member
                    && let Some(body) = &mut f.default
                {
                    instrument_member(&arguments, &f.attrs, &mut f.sig, body);
                }
            }
        }
        _ => {
            return Err(Error::new(
                proc_macro2::Span::call_site(),
                "`#[profile]` goes on a function with a body, an `impl` block or a trait",
            ));
        }
    }
    Ok(item.into_token_stream())
}

fn instrument_member(
    arguments: &Arguments,
    attributes: &[Attribute],
    signature: &mut Signature,
    body: &mut Block,
) {
    if check_measurable(attributes, signature).is_ok() && !attributes.iter().any(is_profile) {
        function::instrument(arguments, attributes, signature, body);
    }
}

fn check_measurable(attributes: &[Attribute], signature: &Signature) -> Result<()> {
    if let Some(constness) = signature.constness {
        let message = "a `const fn` cannot be profiled: counters do not exist at compile time";
        return Err(Error::new(constness.span, message));
    }
    if let Some(naked) = attributes.iter().find(|a| wraps(a, "unsafe", "naked")) {
        let message = "a naked function cannot be profiled: it may hold only assembly";
        return Err(Error::new_spanned(naked, message));
    }
    Ok(())
}

fn is_profile(attribute: &Attribute) -> bool {
    let name = attribute.path().segments.last();
    name.is_some_and(|name| name.ident == "profile") || wraps(attribute, "cfg_attr", "profile")
}

/// Whether the attribute is `#[outer(.. inner ..)]`.
fn wraps(attribute: &Attribute, outer: &str, inner: &str) -> bool {
    matches!(&attribute.meta, Meta::List(list)
        if list.path.is_ident(outer) && mentions(list.tokens.clone(), inner))
}
