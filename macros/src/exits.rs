//! What syntax can tell of the ways out of a function.

use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, Item, Macro, Signature};

use crate::fragments::mentions;
use crate::paths::is_one_of;
use crate::results::{PANICS, for_each_result};

/// Macros of the standard library and of loggers, which have no `return` of their own.
const FAMILIAR: &str = "assert assert_eq assert_ne debug_assert debug_assert_eq debug_assert_ne \
    cfg dbg eprint eprintln format matches print println vec write writeln \
    trace debug info warn error";

#[derive(Default)]
pub(crate) struct Exits {
    /// Those in plain sight.
    pub results: usize,
    /// Whether some result is a call of the function itself.
    pub recurses: bool,
    /// Whether some result may or may not be, as `next.get()` in a `fn get`.
    pub may_recurse: bool,
    pub has_macro: bool,
    pub has_unfamiliar_macro: bool,
}

impl Exits {
    pub(crate) fn of(signature: &Signature, body: &mut Block) -> Self {
        let mut survey = Survey {
            signature,
            self_calls: 0,
            exits: Self::default(),
        };
        survey.visit_block_mut(body);

        let mut exits = survey.exits;
        let (mut returned_self_calls, mut namesakes) = (0, 0);
        for_each_result(body, |result| {
            exits.results += 1;
            returned_self_calls += usize::from(is_self_call(signature, result));
            namesakes += usize::from(is_namesake(signature, result));
        });
        // Recursion needs another way out, to end by.
        let can_end = exits.results > 1 || exits.has_unfamiliar_macro;
        exits.recurses = can_end && returned_self_calls > 0;
        exits.may_recurse =
            exits.results > 1 && namesakes.max(survey.self_calls) > returned_self_calls;
        exits
    }

    /// Whether this result is the function's own, from a deeper call.
    pub(crate) fn is_recursion(&self, signature: &Signature, result: &Expr) -> bool {
        self.recurses && is_self_call(signature, result)
    }
}

/// Whether this is `name(..)`, `Self::name(..)` or `self.name(..)`.
fn is_self_call(signature: &Signature, expression: &Expr) -> bool {
    is_namesake(signature, expression)
        && match expression {
            Expr::MethodCall(call) => {
                matches!(&*call.receiver, Expr::Path(receiver) if receiver.path.is_ident("self"))
            }
            Expr::Call(call) => matches!(&*call.func, Expr::Path(function)
            if match function.path.segments.len() {
                1 => signature.receiver().is_none(),
                _ => function.path.segments[0].ident == "Self",
            }),
            _ => false,
        }
}

/// Whether this calls anything of the function's name.
fn is_namesake(signature: &Signature, expression: &Expr) -> bool {
    match expression {
        Expr::MethodCall(call) => call.method == signature.ident,
        Expr::Call(call) => matches!(&*call.func, Expr::Path(function)
            if is_one_of(&function.path, &[&signature.ident.to_string()])),
        _ => false,
    }
}

struct Survey<'a> {
    signature: &'a Signature,
    self_calls: usize,
    exits: Exits,
}

impl VisitMut for Survey<'_> {
    fn visit_expr_mut(&mut self, expression: &mut Expr) {
        // A `return` in one of these is its own.
        if !matches!(expression, Expr::Async(_) | Expr::Closure(_)) {
            self.self_calls += usize::from(is_self_call(self.signature, expression));
            visit_mut::visit_expr_mut(self, expression);
        }
    }

    fn visit_macro_mut(&mut self, call: &mut Macro) {
        let mut familiar = FAMILIAR.split(' ').chain(PANICS.iter().copied());
        self.exits.has_macro = true;
        self.exits.has_unfamiliar_macro |= mentions(call.tokens.clone(), "return")
            || !familiar.any(|name| is_one_of(&call.path, &[name]));
    }

    fn visit_item_mut(&mut self, _: &mut Item) {}
}
