//! The grammar of an event list. It knows no event names and reads no file.
//!
//! ```text
//! list  = item {"," item} [","]
//! item  = event | [word] "{" event {"," event} [","] "}" [":" modifiers]
//!       | "@" word [":" modifiers] | "ratio(" word "," event "," event ")" [":" modifiers]
//! event = head [":" modifiers] | head "/" [term {"," term}] "/" [modifiers]
//! head  = word [":" word] | "mem:" number ["/" number] [":" access]
//! term  = word ["=" value]
//! ```

use super::fault::{Fault, Parsed};
use super::modifiers::Modifiers;
use super::spelling::{excerpt, number, same_name};
use crate::Error;

pub(super) enum Item<'a> {
    Event(Spec<'a>),
    Group(Vec<Spec<'a>>, Modifiers),
    Preset(&'a str, Modifiers),
    Ratio(&'a str, Box<[Spec<'a>; 2]>, Modifiers),
}

/// One event as it was written.
pub(super) struct Spec<'a> {
    pub text: &'a str,
    pub head: Head<'a>,
    /// What stands between slashes, if there are any.
    pub terms: Option<Vec<Term<'a>>>,
    pub modifiers: Modifiers,
}

#[derive(Clone, Copy)]
pub(super) enum Head<'a> {
    Name(&'a str),
    /// A tracepoint, `type:config`, or a name and its modifiers: only the names can tell.
    Pair(&'a str, &'a str),
    Breakpoint {
        address: u64,
        length: Option<u64>,
        access: &'a str,
    },
}

#[derive(Clone, Copy)]
pub(super) struct Term<'a> {
    pub name: &'a str,
    pub value: Option<&'a str>,
}

pub(super) fn parse(text: &str) -> Parsed<'_, Vec<Item<'_>>> {
    let mut cursor = Cursor { rest: text };
    let mut items = vec![cursor.item()?];
    while cursor.eat(',') && !cursor.at_end() {
        items.push(cursor.item()?);
    }
    if cursor.at_end() {
        Ok(items)
    } else {
        Err(cursor.expected("`,`"))
    }
}

pub(super) fn is_word_character(character: char) -> bool {
    character.is_ascii_alphanumeric()
        || matches!(character, '_' | '-' | '.' | '*' | '?' | '[' | ']' | '!')
}

/// What is left to read. Spaces may stand between any two tokens.
struct Cursor<'a> {
    rest: &'a str,
}

impl<'a> Cursor<'a> {
    fn item(&mut self) -> Parsed<'a, Item<'a>> {
        if self.eat('@') {
            return Ok(Item::Preset(self.word("a preset")?, self.suffix()?));
        }
        let start = self.rest;
        let word = self.take(is_word_character);
        if self.eat('{') {
            self.group()
        } else if same_name(word, "ratio") && self.eat('(') {
            self.ratio()
        } else {
            self.rest = start;
            self.event().map(Item::Event)
        }
    }

    fn group(&mut self) -> Parsed<'a, Item<'a>> {
        let mut members = vec![self.event()?];
        while self.eat(',') && !self.sees('}') {
            members.push(self.event()?);
        }
        self.require('}')?;
        Ok(Item::Group(members, self.suffix()?))
    }

    fn ratio(&mut self) -> Parsed<'a, Item<'a>> {
        let name = self.value()?;
        self.require(',')?;
        let numerator = self.event()?;
        self.require(',')?;
        let denominator = self.event()?;
        self.require(')')?;
        Ok(Item::Ratio(
            name,
            Box::new([numerator, denominator]),
            self.suffix()?,
        ))
    }

    fn event(&mut self) -> Parsed<'a, Spec<'a>> {
        let start = self.rest.trim_start();
        let head = self.head()?;
        let terms = if self.eat('/') {
            Some(self.terms()?)
        } else {
            None
        };
        // A slash takes the place of the colon, and a breakpoint's access kind may.
        let has_modifiers =
            terms.is_some() || self.eat(':') || matches!(head, Head::Breakpoint { .. });
        let modifiers = if has_modifiers {
            self.modifiers()?
        } else {
            Modifiers::default()
        };
        let text = start[..start.len() - self.rest.len()].trim_end();
        Ok(Spec {
            text,
            head,
            terms,
            modifiers,
        })
    }

    fn head(&mut self) -> Parsed<'a, Head<'a>> {
        let first = self.word("an event")?;
        if !self.eat(':') {
            return Ok(Head::Name(first));
        }
        if same_name(first, "mem") {
            return self.breakpoint();
        }
        match self.take(is_word_character) {
            "" if self.sees(':') || self.sees('/') => Err(self.expected("a modifier")),
            "" => Ok(Head::Name(first)),
            second => Ok(Head::Pair(first, second)),
        }
    }

    fn breakpoint(&mut self) -> Parsed<'a, Head<'a>> {
        let address = self.number("an address")?;
        let before_slash = self.rest;
        let length = if self.eat('/')
            && self
                .rest
                .trim_start()
                .starts_with(|c: char| c.is_ascii_digit())
        {
            Some(self.number("a length")?)
        } else {
            self.rest = before_slash;
            None
        };
        let access = if self.eat(':') {
            if self.sees(':') {
                return Err(self.expected("`r`, `w` or `x`"));
            }
            self.take(|c| "rwx".contains(c))
        } else {
            ""
        };
        Ok(Head::Breakpoint {
            address,
            length,
            access,
        })
    }

    fn terms(&mut self) -> Parsed<'a, Vec<Term<'a>>> {
        let mut terms = Vec::new();
        while !self.eat('/') {
            let name = self.word("a term or `/`")?;
            let value = if self.eat('=') {
                Some(self.value()?)
            } else {
                None
            };
            terms.push(Term { name, value });
            if !self.eat(',') && !self.sees('/') {
                return Err(self.expected("`,` or `/`"));
            }
        }
        Ok(terms)
    }

    fn value(&mut self) -> Parsed<'a, &'a str> {
        let quoted = self.eat('\'');
        let value = if quoted {
            self.take(|c| c != '\'' && !c.is_control())
        } else {
            self.take(|c| !",/{}()'=".contains(c) && !c.is_control())
        };
        if value.is_empty() {
            return Err(self.expected("a value"));
        }
        if quoted {
            self.require('\'')?;
        }
        Ok(value.trim_end())
    }

    fn suffix(&mut self) -> Parsed<'a, Modifiers> {
        if self.eat(':') {
            Modifiers::parse(self.word("a modifier")?)
        } else {
            Ok(Modifiers::default())
        }
    }

    fn modifiers(&mut self) -> Parsed<'a, Modifiers> {
        Modifiers::parse(self.take(is_word_character))
    }

    fn number(&mut self, what: &str) -> Parsed<'a, u64> {
        let word = self.word(what)?;
        number(word).ok_or_else(|| {
            Error::invalid(format!("expected {what}, not `{}`", excerpt(word)))
                .with_cure("write a 64-bit number, in decimal or after `0x`")
                .at(word)
        })
    }

    fn word(&mut self, what: &str) -> Parsed<'a, &'a str> {
        match self.take(is_word_character) {
            "" => Err(self.expected(what)),
            word => Ok(word),
        }
    }

    fn take(&mut self, belongs: impl Fn(char) -> bool) -> &'a str {
        let text = self.rest.trim_start();
        let (taken, rest) = text.split_at(text.find(|c| !belongs(c)).unwrap_or(text.len()));
        self.rest = rest;
        taken
    }

    fn require(&mut self, token: char) -> Parsed<'a, ()> {
        if self.eat(token) {
            Ok(())
        } else {
            Err(self.expected(&format!("`{token}`")))
        }
    }

    fn eat(&mut self, token: char) -> bool {
        let rest = self.rest.trim_start().strip_prefix(token);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    fn sees(&self, token: char) -> bool {
        self.rest.trim_start().starts_with(token)
    }

    fn at_end(&self) -> bool {
        self.rest.trim_start().is_empty()
    }

    fn expected(&self, what: &str) -> Fault<'a> {
        let at = self.rest.trim_start();
        let found = match at.chars().next() {
            Some(next) => format!("`{}`", excerpt(&at[..next.len_utf8()])),
            None => "the end".into(),
        };
        Error::invalid(format!("expected {what} but found {found}")).at(at)
    }
}
