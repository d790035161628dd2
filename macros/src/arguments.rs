//! The attribute's arguments, and the call site that they describe.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::parse::{Parse, ParseStream};
use syn::{Error, Ident, LitStr, Path, Result, Token};

use crate::crate_path;

/// What stands between the parentheses of `#[profile(..)]`.
#[derive(Default)]
pub(crate) struct Arguments {
    pub(crate) name: Option<LitStr>,
    crate_path: Option<Path>,
    events: Vec<Event>,
}

enum Event {
    Identifier(Ident),
    Syntax(LitStr),
}

impl Arguments {
    /// The path of the module that generated code calls.
    pub(crate) fn runtime(&self) -> TokenStream {
        let root = self
            .crate_path
            .as_ref()
            .map_or_else(crate_path::of_dependency, Path::to_token_stream);
        quote!(#root::__private)
    }

    /// An expression for a `&'static Site`. Its items are in a block of their own, out of the
    /// user's scope.
    pub(crate) fn site(&self) -> TokenStream {
        let runtime = self.runtime();
        let events = self.events.iter().map(|event| match event {
            Event::Identifier(event) => quote!(#runtime::events::#event),
            Event::Syntax(events) => quote!(#events),
        });
        let events = quote!(&[#(#events),*]);
        let (marker, constructor) = match &self.name {
            Some(name) => (None, quote!(named(#name, #events))),
            // Only a type's name tells the type and trait that a function belongs to.
            None => (
                Some(quote! { struct Here; }),
                quote!(function(::core::any::type_name::<Here>, #events)),
            ),
        };
        quote!({
            #marker
            static SITE: #runtime::Site<'static> = #runtime::Site::#constructor;
            &SITE
        })
    }

    fn parse_one(&mut self, input: ParseStream) -> Result<()> {
        if let Some(key) = input.parse::<Option<Token![crate]>>()? {
            input.parse::<Token![=]>()?;
            if input.peek(LitStr) {
                return Err(input.error("expected a path without quotes: `crate = my::perfscope`"));
            }
            let path = input.call(Path::parse_mod_style)?;
            set_once(&mut self.crate_path, path, &key)
        } else if input.peek(Ident) && input.peek2(Token![=]) {
            let key: Ident = input.parse()?;
            if key != "name" {
                let message = format!("unknown argument `{key}`; expected `name` or `crate`");
                return Err(Error::new(key.span(), message));
            }
            input.parse::<Token![=]>()?;
            set_once(&mut self.name, parse_text(input, "name")?, &key)
        } else {
            self.events.push(input.parse()?);
            Ok(())
        }
    }
}

impl Parse for Arguments {
    fn parse(input: ParseStream) -> Result<Self> {
        let mut arguments = Self::default();
        while !input.is_empty() {
            arguments.parse_one(input)?;
            if !input.is_empty() {
                input.parse::<Token![,]>()?;
            }
        }
        Ok(arguments)
    }
}

impl Parse for Event {
    fn parse(input: ParseStream) -> Result<Self> {
        if input.peek(LitStr) {
            return parse_text(input, "event").map(Self::Syntax);
        }
        let span = input.span();
        let event = input.parse::<Option<Ident>>()?;
        let goes_on = input.peek(Token![-])
            || input.peek(Token![:])
            || input.peek(Token![/])
            || input.peek(Token![.]);
        event
            .filter(|_| !goes_on)
            .map(Self::Identifier)
            .ok_or_else(|| {
                Error::new(
                    span,
                    "expected an event: an identifier such as `cache_misses`, \
                 or perf's syntax in quotes such as `\"cache-misses:u\"`",
                )
            })
    }
}

fn parse_text(input: ParseStream, what: &str) -> Result<LitStr> {
    let text: LitStr = input.parse()?;
    if text.value().trim().is_empty() {
        return Err(Error::new(text.span(), format!("the {what} is empty")));
    }
    Ok(text)
}

fn set_once<T>(slot: &mut Option<T>, value: T, key: &impl ToTokens) -> Result<()> {
    match slot.replace(value) {
        None => Ok(()),
        Some(_) => {
            let message = format!("`{}` is given twice", key.to_token_stream());
            Err(Error::new_spanned(key, message))
        }
    }
}
