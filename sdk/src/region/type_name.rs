//! What the type name of an item inside a function tells of that function.

/// `module::Type::function`, from the type name of an item inside it.
pub(super) fn function_name(item: &str) -> String {
    let mut segments = Vec::new();
    for segment in split_outside_brackets(item, "::") {
        let name = match type_and_trait(segment) {
            // The module of the `impl` stands for that of the type.
            Some((own_type, _))
                if !segments.is_empty() && own_type.starts_with(char::is_alphabetic) =>
            {
                split_outside_brackets(own_type, "::")
                    .pop()
                    .unwrap_or(own_type)
            }
            Some((own_type, _)) => own_type,
            None if segment.starts_with('{') => continue,
            None => segment,
        };
        segments.push(without_generics(name));
    }
    segments.pop();
    segments.join("::").replace("r#", "")
}

/// The trait whose method that function is.
pub(super) fn implemented_trait(item: &str) -> Option<String> {
    let segments = split_outside_brackets(item, "::");
    let (_, implemented) = segments.into_iter().rev().find_map(type_and_trait)?;
    split_outside_brackets(implemented?, "::")
        .pop()
        .map(str::to_owned)
}

/// Those of `<Type as Trait>`, `<impl Trait for Type>` or `<impl Type>`.
fn type_and_trait(segment: &str) -> Option<(&str, Option<&str>)> {
    let inside = segment.strip_prefix('<')?.strip_suffix('>')?;
    let mut pieces = match inside.strip_prefix("impl ") {
        Some(rest) => split_outside_brackets(rest, " for ")
            .into_iter()
            .rev()
            .collect(),
        None => split_outside_brackets(inside, " as "),
    }
    .into_iter();
    Some((pieces.next()?, pieces.next()))
}

fn without_generics(name: &str) -> String {
    outside_brackets(name).map(|(_, c)| c).collect()
}

fn split_outside_brackets<'a>(text: &'a str, separator: &str) -> Vec<&'a str> {
    let (mut pieces, mut start) = (Vec::new(), 0);
    for (at, _) in outside_brackets(text) {
        if at >= start && text[at..].starts_with(separator) {
            pieces.push(&text[start..at]);
            start = at + separator.len();
        }
    }
    pieces.push(&text[start..]);
    pieces
}

fn outside_brackets(text: &str) -> impl Iterator<Item = (usize, char)> {
    let mut depth = 0_usize;
    text.char_indices().filter(move |&(at, c)| {
        let closes = c == '>' && !text[..at].ends_with('-');
        depth = (depth + usize::from(c == '<')).saturating_sub(closes.into());
        depth == 0 && !closes
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn type_names_become_paths_and_traits() {
        for (item, name, implemented) in [
            ("m::f::Here", "m::f", None),
            ("m::f::{{closure}}::Here", "m::f", None),
            ("m::T<_, fn() -> u8>::f::Here", "m::T::f", None),
            (
                "<m::T<a::B> as n::Tr<u8>>::f::Here",
                "m::T::f",
                Some("Tr<u8>"),
            ),
            ("m::<impl n::Tr for u8>::f::Here", "m::u8::f", Some("Tr")),
            ("m::<impl n::T<_>>::r#try::Here", "m::T::try", None),
            ("<&[m::T] as n::Tr>::f::Here", "&[m::T]::f", Some("Tr")),
        ] {
            assert_eq!(super::function_name(item), name);
            assert_eq!(super::implemented_trait(item).as_deref(), implemented);
        }
    }
}
