//! Finds the expressions whose values a function returns.

use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, Item, Stmt, parse_quote};

use crate::paths::is_one_of;

/// Macros that stand in a result's place and have no value.
pub(crate) const PANICS: &[&str] = &["panic", "todo", "unimplemented", "unreachable"];

/// Calls `visit` on each expression whose value the function returns.
pub(crate) fn for_each_result(body: &mut Block, visit: impl FnMut(&mut Expr)) {
    let mut results = Results(visit);
    results.visit_block_mut(body);
    results.of_block(body);
}

struct Results<F>(F);

impl<F: FnMut(&mut Expr)> Results<F> {
    fn of_block(&mut self, block: &mut Block) {
        let Some(last) = block.stmts.last_mut() else {
            return;
        };
        if let Stmt::Macro(call) = last
            && call.semi_token.is_none()
        {
            *last = Stmt::Expr(parse_quote!(#call), None);
        }
        if let Stmt::Expr(tail, None) = last {
            self.of(tail);
        }
    }

    fn of(&mut self, expression: &mut Expr) {
        match expression {
            Expr::Block(inner) if inner.label.is_none() => self.of_block(&mut inner.block),
            Expr::Unsafe(inner) => self.of_block(&mut inner.block),
            Expr::If(choice) => {
                self.of_block(&mut choice.then_branch);
                if let Some((_, otherwise)) = &mut choice.else_branch {
                    self.of(otherwise);
                }
            }
            Expr::Match(choice) => {
                for arm in &mut choice.arms {
                    self.of(&mut arm.body);
                }
            }
            Expr::Return(_) => {}
            Expr::Macro(call) if is_one_of(&call.mac.path, PANICS) => {}
            _ => (self.0)(expression),
        }
    }
}

impl<F: FnMut(&mut Expr)> VisitMut for Results<F> {
    fn visit_expr_mut(&mut self, expression: &mut Expr) {
        // A `return` in one of these is its own.
        if matches!(expression, Expr::Async(_) | Expr::Closure(_)) {
            return;
        }
        visit_mut::visit_expr_mut(self, expression);
        if let Expr::Return(exit) = expression
            && let Some(value) = &mut exit.expr
        {
            self.of(value);
        }
    }

    fn visit_item_mut(&mut self, _: &mut Item) {}
}
