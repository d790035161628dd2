//! Tells types, traits and functions by their names, which is all that a macro has of them.

use syn::{GenericArgument, Path, PathArguments, Type};

/// The `T` in `Any<T, ..>`.
pub(crate) fn first_argument(path: &Path) -> Option<&Type> {
    match arguments(path).next()? {
        GenericArgument::Type(argument) => Some(bare(argument)),
        _ => None,
    }
}

pub(crate) fn arguments(path: &Path) -> impl Iterator<Item = &GenericArgument> {
    let last = path.segments.last().and_then(|last| match &last.arguments {
        PathArguments::AngleBracketed(list) => Some(&list.args),
        _ => None,
    });
    last.into_iter().flatten()
}

pub(crate) fn bare(ty: &Type) -> &Type {
    match ty {
        Type::Group(ty) => bare(&ty.elem),
        Type::Paren(ty) => bare(&ty.elem),
        _ => ty,
    }
}

pub(crate) fn is_one_of(path: &Path, names: &[&str]) -> bool {
    names.iter().any(|name| ends_with(path, &[name]))
}

pub(crate) fn ends_with(path: &Path, end: &[&str]) -> bool {
    let mut segments = path.segments.iter().rev();
    (end.iter().rev()).all(|name| segments.next().is_some_and(|segment| segment.ident == name))
}
