//! A cursor over one line's items: positional words from the front, then options by name.

use std::collections::VecDeque;
use std::ops::{Range, RangeInclusive};

use super::lexer::{self, Item, Term, given_twice, short};
use super::mistake::{Parsed, Slip, cite, suggest};
use super::syntax::Keyword;
use super::value::{Table, Value, parse_duration};

pub(super) struct Line {
    items: VecDeque<Item>,
    /// From the first item to the last.
    pub span: Range<usize>,
    /// The last item taken from the front.
    pub last: Range<usize>,
    /// How the statement is written, shown when a part is missing or left over.
    pub usage: &'static str,
    /// The keywords and options asked for so far: what a left-over word may be a slip for.
    offered: Vec<&'static str>,
}

/// Keywords ignore case, and `_` is as good as `-`, as client libraries spell them.
pub(super) fn is_keyword(word: &str, keyword: &str) -> bool {
    let normal = |byte: u8| {
        if byte == b'_' {
            b'-'
        } else {
            byte.to_ascii_lowercase()
        }
    };
    word.len() == keyword.len() && word.bytes().map(normal).eq(keyword.bytes())
}

impl Line {
    /// `None` for a line of only space or a comment.
    pub fn new(text: &str) -> Parsed<Option<Self>> {
        let items = lexer::items(text)?;
        let (Some(first), Some(last)) = (items.first(), items.last()) else {
            return Ok(None);
        };
        let span = first.span.start..last.span.end;
        Ok(Some(Self {
            last: span.start..span.start,
            span,
            items: items.into(),
            usage: "",
            offered: Vec::new(),
        }))
    }

    pub fn peek(&self, ahead: usize) -> Option<&Item> {
        self.items.get(ahead)
    }

    pub fn next(&mut self) -> Option<Item> {
        let item = self.items.pop_front()?;
        self.last = item.span.clone();
        Some(item)
    }

    pub fn next_if(&mut self, wanted: impl Fn(&Item) -> bool) -> Option<Item> {
        if self.peek(0).is_some_and(wanted) {
            self.next()
        } else {
            None
        }
    }

    /// Takes the next item if it is this keyword.
    pub fn keyword(&mut self, keyword: &'static str) -> bool {
        self.offered.push(keyword);
        let found = self
            .next_if(|item| item.bare().is_some_and(|word| is_keyword(word, keyword)))
            .is_some();
        if found {
            self.offered.clear();
        }
        found
    }

    pub fn one_of<K: Keyword>(&mut self) -> Option<K> {
        K::WORDS
            .iter()
            .find(|(word, _)| self.keyword(word))
            .map(|(_, value)| *value)
    }

    pub fn require(&mut self, keyword: &'static str) -> Parsed<()> {
        if self.keyword(keyword) {
            Ok(())
        } else {
            Err(self.missing(&format!("`{keyword}`")))
        }
    }

    /// The complaint that `what` should come next.
    pub fn missing(&self, what: &str) -> Slip {
        let usage = format!("Write: {}", self.usage);
        match self.peek(0) {
            Some(item) => {
                let suggestion = suggest(
                    item.bare().unwrap_or(""),
                    self.offered.iter().copied(),
                    &usage,
                );
                Slip::new(&item.span, format!("expected {what} here"), suggestion)
            }
            None => Slip::new(
                &(self.span.end..self.span.end),
                format!("{what} is missing"),
                usage,
            ),
        }
    }

    /// The next word or quoted text, unless it is one of the `flags` that may follow instead.
    pub fn optional_text(&mut self, flags: &[&str]) -> Option<String> {
        let is_flag = |word: &str| flags.iter().any(|flag| is_keyword(word, flag));
        let item = self.next_if(|item| {
            item.name.is_none() && item.term.text().is_some() && !item.bare().is_some_and(is_flag)
        })?;
        item.term.text().map(str::to_owned)
    }

    /// The next item if it is quoted text.
    pub fn quoted(&mut self) -> Option<String> {
        let item =
            self.next_if(|item| item.name.is_none() && matches!(item.term, Term::Quoted(_)))?;
        item.term.text().map(str::to_owned)
    }

    pub fn text(&mut self, what: &str) -> Parsed<String> {
        self.optional_text(&[]).ok_or_else(|| self.missing(what))
    }

    pub fn optional_name(&mut self, flags: &[&str]) -> Parsed<Option<String>> {
        self.optional_text(flags)
            .map(|text| short(&text, &self.last))
            .transpose()
    }

    pub fn name(&mut self, what: &str) -> Parsed<String> {
        self.optional_name(&[])?.ok_or_else(|| self.missing(what))
    }

    /// The next item, which must not be a pair.
    pub fn positional(&mut self, what: &str) -> Parsed<Item> {
        self.next_if(|item| item.name.is_none())
            .ok_or_else(|| self.missing(what))
    }

    fn take(&mut self, name: &'static str, is_it: impl Fn(&Item) -> bool) -> Parsed<Option<Item>> {
        self.offered.push(name);
        let found = self
            .items
            .iter()
            .position(&is_it)
            .and_then(|index| self.items.remove(index));
        match self.items.iter().find(|item| is_it(item)) {
            Some(again) => Err(given_twice(name, &again.span)),
            None => Ok(found),
        }
    }

    /// `name=...`, wherever it stands, read by `read`.
    pub fn option<T>(
        &mut self,
        name: &'static str,
        read: impl Fn(&Item) -> Parsed<T>,
    ) -> Parsed<Option<T>> {
        let item = self.take(name, |item| {
            item.name
                .as_ref()
                .is_some_and(|word| is_keyword(word, name))
        })?;
        item.as_ref().map(read).transpose()
    }

    /// `name`, `name=true` or `name=false`, wherever it stands.
    pub fn flag(&mut self, name: &'static str) -> Parsed<bool> {
        let alone = self.take(name, |item| {
            item.bare().is_some_and(|word| is_keyword(word, name))
        })?;
        Ok(self.option(name, boolean)?.unwrap_or(alone.is_some()))
    }

    /// Takes every remaining pair whose name is `wanted`.
    pub fn arguments(&mut self, wanted: impl Fn(&str) -> bool) -> Parsed<Table> {
        let (pairs, rest): (Vec<_>, Vec<_>) = self
            .items
            .drain(..)
            .partition(|item| item.name.as_deref().is_some_and(&wanted));
        self.items = rest.into();
        lexer::table(&pairs)
    }

    /// Complains of the first item that nothing took.
    pub fn finish(&self) -> Parsed<()> {
        let Some(item) = self.peek(0) else {
            return Ok(());
        };
        let word = item.word();
        let suggestion = if self
            .items
            .iter()
            .any(|item| item.bare().is_some_and(|word| word.starts_with('#')))
        {
            COMMENTS.to_owned()
        } else if item.bare().is_some()
            && self.offered.iter().any(|option| is_keyword(word, option))
        {
            format!("Give it a value: {word}=...")
        } else {
            suggest(
                word,
                self.offered.iter().copied(),
                &format!("Write: {}", self.usage),
            )
        };
        Err(Slip::new(
            &item.span,
            format!("{} is not expected here", cite(word)),
            suggestion,
        ))
    }
}

pub(super) const COMMENTS: &str = "A comment starts with //, because # is a wildcard.";

pub(super) fn wrong(item: &Item, wanted: &str, suggestion: impl Into<String>) -> Slip {
    Slip::new(
        &item.span,
        format!(
            "{} is not {wanted}",
            item.term.text().map_or("this".to_owned(), cite)
        ),
        suggestion,
    )
}

pub(super) fn boolean(item: &Item) -> Parsed<bool> {
    match item.value()? {
        Value::Bool(value) => Ok(value),
        _ => Err(wrong(
            item,
            "true or false",
            "Write the option alone to turn it on.",
        )),
    }
}

pub(super) fn text(item: &Item) -> Parsed<String> {
    item.term
        .text()
        .map(str::to_owned)
        .ok_or_else(|| wrong(item, "text", "Put it in \"quotes\"."))
}

pub(super) fn name(item: &Item) -> Parsed<String> {
    short(&text(item)?, &item.span)
}

/// One name, or a list of them.
pub(super) fn names(item: &Item) -> Parsed<Vec<String>> {
    match &item.term {
        Term::List(items) => items.iter().map(name).collect(),
        _ => Ok(vec![name(item)?]),
    }
}

pub(super) fn duration(item: &Item) -> Parsed<u64> {
    let word = item.term.text().unwrap_or("");
    let suggestion = "Write whole milliseconds, up to 100 years, with a unit and no space: 250ms, 1.5s, 30m, 2h or 1d.";
    parse_duration(word)
        .or((word == "0").then_some(0))
        .ok_or_else(|| wrong(item, "a duration", suggestion))
}

pub(super) fn number<T>(range: RangeInclusive<T>) -> impl Fn(&Item) -> Parsed<T>
where
    T: std::str::FromStr + PartialOrd + std::fmt::Display,
{
    move |item| {
        let number = item
            .term
            .text()
            .and_then(|word| word.parse().ok())
            .filter(|number| range.contains(number));
        let suggestion = || {
            format!(
                "Write a whole number from {} to {}.",
                range.start(),
                range.end()
            )
        };
        number.ok_or_else(|| wrong(item, "a number that fits here", suggestion()))
    }
}
