//! Care for the user's tokens on their way through the macro.

use proc_macro2::{TokenStream, TokenTree};
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Type, parse_quote};

/// Keeps `$e * 2` meaning `(1 + 1) * 2` in a function that `macro_rules!` generated.
///
/// The compiler ignores the invisible delimiters of a fragment once a procedural macro has
/// handled them. Without them, syn prints real parentheses wherever precedence needs some.
pub(crate) struct KeepGrouping;

impl VisitMut for KeepGrouping {
    fn visit_expr_mut(&mut self, expression: &mut Expr) {
        visit_mut::visit_expr_mut(self, expression);
        if let Expr::Group(group) = expression
            && group.attrs.is_empty()
        {
            *expression = std::mem::replace(&mut group.expr, Expr::PLACEHOLDER);
        }
    }

    fn visit_type_mut(&mut self, ty: &mut Type) {
        visit_mut::visit_type_mut(self, ty);
        if let Type::Group(group) = ty {
            let inner = &group.elem;
            *ty = match &**inner {
                Type::TraitObject(sum) if sum.bounds.len() > 1 => parse_quote!((#inner)),
                Type::ImplTrait(sum) if sum.bounds.len() > 1 => parse_quote!((#inner)),
                _ => return,
            };
        }
    }
}

/// Whether the identifier occurs among the tokens, or as `{identifier}` in a format string.
pub(crate) fn mentions(tokens: TokenStream, identifier: &str) -> bool {
    let identifier = identifier.trim_start_matches("r#");
    tokens.into_iter().any(|token| match token {
        TokenTree::Group(group) => mentions(group.stream(), identifier),
        TokenTree::Ident(name) => name.to_string().trim_start_matches("r#") == identifier,
        TokenTree::Literal(text) => {
            let text = text.to_string();
            let mut placeholders = text.split('{').skip(1);
            placeholders.any(|rest| {
                rest.split(['}', ':', '$', '.'])
                    .any(|word| word == identifier)
            })
        }
        TokenTree::Punct(_) => false,
    })
}
