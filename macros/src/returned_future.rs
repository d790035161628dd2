//! Finds the futures that a plain function returns, since they are where its work is done.

use proc_macro2::TokenStream;
use syn::visit_mut::{self, VisitMut};
use syn::{
    Block, Expr, GenericArgument, Item, Path, PathArguments, ReturnType, Stmt, Type,
    TypeParamBound, parse_quote,
};

/// Macros that stand in a result's place and have no value.
const PANICS: &[&str] = &["panic", "todo", "unimplemented", "unreachable"];

/// Passes each future that the function returns through `wrapper`, if the return type is sure to
/// allow that, and any other result of such a function through `otherwise`. Tells whether it did.
pub(crate) fn wrap(
    output: &ReturnType,
    body: &mut Block,
    wrapper: impl Fn(&Expr) -> TokenStream,
    otherwise: impl Fn(&Expr) -> TokenStream,
) -> bool {
    let ReturnType::Type(_, ty) = output else {
        return false;
    };
    let opaque = matches!(bare(ty), Type::ImplTrait(ty) if is_only_a_future(&ty.bounds));

    let mut wrappable = false;
    for_each_result(body, |result| {
        wrappable |= match boxed(result) {
            _ if opaque => true,
            // An async block's type has no name, so a signature that lets one out has erased it,
            // even behind an alias such as `Self::Future`.
            Some(Expr::Async(_)) => true,
            Some(_) => is_boxed_future(ty),
            None => false,
        };
    });
    if wrappable {
        for_each_result(body, |result| match boxed(result) {
            _ if opaque => *result = Expr::Verbatim(wrapper(result)),
            Some(future) => *future = Expr::Verbatim(wrapper(future)),
            None => *result = Expr::Verbatim(otherwise(result)),
        });
    }
    wrappable
}

/// The `future` in `Box::pin(future)`, `future.boxed()` or `future.boxed_local()`.
fn boxed(expression: &mut Expr) -> Option<&mut Expr> {
    match expression {
        Expr::Call(call) => match &*call.func {
            Expr::Path(function) if ends_with(&function.path, &["Box", "pin"]) => {
                call.args.first_mut()
            }
            _ => None,
        },
        Expr::MethodCall(call) if call.method == "boxed" || call.method == "boxed_local" => {
            Some(&mut call.receiver)
        }
        _ => None,
    }
}

/// Whether the type is `Pin<Box<dyn Future>>` or one of its usual aliases.
fn is_boxed_future(ty: &Type) -> bool {
    let pointee = argument_of("Pin", ty).and_then(|pointer| argument_of("Box", pointer));
    match (bare(ty), pointee) {
        (_, Some(Type::TraitObject(object))) => is_only_a_future(&object.bounds),
        (Type::Path(ty), _) => is_one_of(&ty.path, &["BoxFuture", "LocalBoxFuture"]),
        _ => false,
    }
}

/// Whether the bounds ask for a future, and for nothing that a wrapper would not pass on.
fn is_only_a_future<'a>(bounds: impl IntoIterator<Item = &'a TypeParamBound>) -> bool {
    let mut traits = bounds
        .into_iter()
        .filter_map(|bound| match bound {
            TypeParamBound::Trait(bound) => Some(&bound.path),
            _ => None,
        })
        .filter(|path| !is_one_of(path, &["Send", "Sync", "Unpin"]));
    // The `Output` tells the standard trait from others of its name.
    let is_future = |path: &Path| {
        is_one_of(path, &["Future"])
            && arguments(path).all(|argument| {
                matches!(argument, GenericArgument::AssocType(ty) if ty.ident == "Output")
            })
    };
    traits.next().is_some_and(is_future) && traits.next().is_none()
}

/// The `T` in `outer<T>`.
fn argument_of<'a>(outer: &str, ty: &'a Type) -> Option<&'a Type> {
    match bare(ty) {
        Type::Path(ty) if is_one_of(&ty.path, &[outer]) => match arguments(&ty.path).next()? {
            GenericArgument::Type(argument) => Some(bare(argument)),
            _ => None,
        },
        _ => None,
    }
}

fn arguments(path: &Path) -> impl Iterator<Item = &GenericArgument> {
    let last = path.segments.last().and_then(|last| match &last.arguments {
        PathArguments::AngleBracketed(list) => Some(&list.args),
        _ => None,
    });
    last.into_iter().flatten()
}

fn bare(ty: &Type) -> &Type {
    match ty {
        Type::Group(ty) => bare(&ty.elem),
        Type::Paren(ty) => bare(&ty.elem),
        _ => ty,
    }
}

fn is_one_of(path: &Path, names: &[&str]) -> bool {
    names.iter().any(|name| ends_with(path, &[name]))
}

fn ends_with(path: &Path, end: &[&str]) -> bool {
    let mut segments = path.segments.iter().rev();
    (end.iter().rev()).all(|name| segments.next().is_some_and(|segment| segment.ident == name))
}

/// Calls `visit` on each expression whose value the function returns.
fn for_each_result(body: &mut Block, visit: impl FnMut(&mut Expr)) {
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
