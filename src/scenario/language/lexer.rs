//! Cuts one line into words, lists, tables and `name=value` pairs.

use std::ops::Range;

use foldhash::HashSet;

use super::limits;
use super::mistake::{Parsed, Slip, cite};
use super::value::{Table, Value};

/// One piece of a line.
#[derive(Clone, Debug)]
pub(super) struct Item {
    /// What stands before `=`.
    pub name: Option<String>,
    pub term: Term,
    pub span: Range<usize>,
}

#[derive(Clone, Debug)]
pub(super) enum Term {
    Word(String),
    Quoted(String),
    List(Vec<Item>),
    Table(Vec<Item>),
}

impl Term {
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Word(text) | Self::Quoted(text) => Some(text),
            Self::List(_) | Self::Table(_) => None,
        }
    }
}

impl Item {
    /// The text of an unquoted word that stands alone: only these can be keywords.
    pub fn bare(&self) -> Option<&str> {
        match (&self.name, &self.term) {
            (None, Term::Word(word)) => Some(word),
            _ => None,
        }
    }

    /// What a complaint calls it.
    pub fn word(&self) -> &str {
        self.name.as_deref().or(self.term.text()).unwrap_or("this")
    }

    pub fn value(&self) -> Parsed<Value> {
        Ok(match &self.term {
            Term::Word(word) => Value::from_word(word),
            Term::Quoted(text) => Value::Text(text.clone()),
            Term::List(items) => Value::List(items.iter().map(Item::value).collect::<Parsed<_>>()?),
            Term::Table(items) => Value::Table(table(items)?),
        })
    }
}

/// `items` must all be pairs.
pub(super) fn table(items: &[Item]) -> Parsed<Table> {
    let mut seen = HashSet::default();
    let mut table = Table::default();
    for item in items {
        let Some(name) = &item.name else {
            return Err(Slip::new(
                &item.span,
                "this has no name",
                "Write a table as {name=value name=value}.",
            ));
        };
        if !seen.insert(name.as_str()) {
            return Err(given_twice(name, &item.span));
        }
        let names_something = [
            "dead-letter-exchange",
            "dead-letter-routing-key",
            "alternate-exchange",
        ]
        .contains(&name.trim_start_matches("x-"));
        let value = match item.term.text() {
            // A key such as `2s` or `404` is no number.
            Some(text) if names_something => Value::Text(text.to_owned()),
            _ => item.value()?,
        };
        table.0.push((short(name, &item.span)?, value));
    }
    Ok(table)
}

pub(super) fn given_twice(name: &str, span: &Range<usize>) -> Slip {
    Slip::new(
        span,
        format!("{} is given twice", cite(name)),
        "Keep one of them.",
    )
}

/// `text`, if AMQP can carry it as a name.
pub(super) fn short(text: &str, span: &Range<usize>) -> Parsed<String> {
    if text.len() > limits::NAME_BYTES {
        let message = format!(
            "this is {} bytes long, and AMQP allows {}",
            text.len(),
            limits::NAME_BYTES
        );
        return Err(Slip::new(span, message, "Shorten it."));
    }
    Ok(text.to_owned())
}

/// Why `c` cannot stand outside quotes, if it only looks like something the language uses.
pub(super) fn lookalike(c: char) -> Option<(&'static str, &'static str)> {
    match c {
        '“' | '”' | '„' | '‘' | '’' | '＂' | '«' | '»' | '「' | '」' => Some((
            "a curly quote, as word processors and blogs make them",
            "Use straight quotes: \"like this\".",
        )),
        '＝' | '：' | '＃' | '＊' | '。' | '．' | '，' | '【' | '】' | '［' | '］' | '｛'
        | '｝' => Some((
            "full-width punctuation",
            "Type its ASCII form, or put the text in \"quotes\" if you mean it.",
        )),
        '–' | '—' | '‑' | '−' => Some((
            "a typographic dash",
            "Type a plain -, or put the text in \"quotes\" if you mean it.",
        )),
        '…' => Some(("an ellipsis character", "Type three dots.")),
        '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}' | '\u{feff}' | '\u{ad}' => {
            Some((
                "an invisible character",
                "Delete it, or put the text in \"quotes\" if you mean it.",
            ))
        }
        _ if c.is_control() => Some(("a control character", "Save the file as plain UTF-8 text.")),
        _ => None,
    }
}

pub(super) fn ends_word(c: char) -> bool {
    c.is_whitespace() || matches!(c, '"' | '=' | '[' | ']' | '{' | '}')
}

pub(super) fn items(line: &str) -> Parsed<Vec<Item>> {
    Lexer {
        line,
        at: 0,
        items_read: 0,
    }
    .items(None, 0)
}

struct Lexer<'a> {
    line: &'a str,
    at: usize,
    items_read: usize,
}

impl Lexer<'_> {
    fn peek(&self) -> Option<char> {
        self.line[self.at..].chars().next()
    }

    /// Inside brackets, commas separate as spaces do.
    fn skip_space(&mut self, depth: usize) {
        while let Some(c) = self
            .peek()
            .filter(|c| c.is_whitespace() || (depth > 0 && *c == ','))
        {
            self.at += c.len_utf8();
        }
        if self.line[self.at..].starts_with("//") {
            self.at = self.line.len();
        }
    }

    fn items(&mut self, closer: Option<char>, depth: usize) -> Parsed<Vec<Item>> {
        let opener = self.at.saturating_sub(1)..self.at;
        if depth > limits::NESTING {
            let message = format!("lists and tables nest more than {} deep", limits::NESTING);
            return Err(Slip::new(&opener, message, "Flatten them."));
        }
        let mut items = Vec::new();
        loop {
            self.skip_space(depth);
            match (self.peek(), closer) {
                (None, None) => return Ok(items),
                (None, Some(closer)) => {
                    return Err(Slip::new(
                        &opener,
                        "this bracket is never closed",
                        format!("Add {closer} on the same line."),
                    ));
                }
                (next, _) if next == closer => {
                    self.at += 1;
                    return Ok(items);
                }
                _ => items.push(self.item(depth)?),
            }
        }
    }

    fn item(&mut self, depth: usize) -> Parsed<Item> {
        let start = self.at;
        let term = self.term(depth)?;
        let end = self.at;
        self.items_read += 1;
        if self.items_read > limits::LINE_ITEMS {
            let message = format!("a line may hold {} words at most", limits::LINE_ITEMS);
            return Err(Slip::new(&(start..end), message, "Split it."));
        }
        self.skip_space(0);
        let (Some('='), Some(name)) = (self.peek(), term.text()) else {
            return Ok(Item {
                name: None,
                term,
                span: start..end,
            });
        };
        self.at += 1;
        let span = start..self.at;
        self.skip_space(0);
        if self.peek().is_none() {
            return Err(Slip::new(
                &span,
                format!("{} has no value", cite(name)),
                "Write name=value; empty text is \"\".",
            ));
        }
        let value = self.term(depth)?;
        Ok(Item {
            name: Some(name.to_owned()),
            term: value,
            span: start..self.at,
        })
    }

    fn term(&mut self, depth: usize) -> Parsed<Term> {
        let start = self.at;
        let first = self.peek().unwrap_or(' ');
        if !ends_word(first) && first != '\'' {
            return self.word(depth);
        }
        self.at += first.len_utf8();
        let span = start..self.at;
        match first {
            '"' => self.quoted(),
            '{' => self.items(Some('}'), depth + 1).map(Term::Table),
            '[' => {
                let items = self.items(Some(']'), depth + 1)?;
                match items.iter().find(|item| item.name.is_some()) {
                    Some(pair) => Err(Slip::new(
                        &pair.span,
                        "a list holds no names",
                        "A table does: {name=value}.",
                    )),
                    None => Ok(Term::List(items)),
                }
            }
            '\'' => Err(Slip::new(
                &span,
                "single quotes do not quote",
                "Use double quotes: \"like this\".",
            )),
            _ => Err(Slip::new(
                &span,
                format!("`{first}` is not expected here"),
                "Put text that holds it in \"quotes\".",
            )),
        }
    }

    fn word(&mut self, depth: usize) -> Parsed<Term> {
        let start = self.at;
        while let Some(c) = self
            .peek()
            .filter(|c| !ends_word(*c) && (depth == 0 || *c != ','))
        {
            let span = self.at..self.at + c.len_utf8();
            if let Some((what, suggestion)) = lookalike(c) {
                return Err(Slip::new(
                    &span,
                    format!("`{}` is {what}", c.escape_debug()),
                    suggestion,
                ));
            }
            self.at = span.end;
        }
        if self.at == start {
            return Err(Slip::new(
                &(start..start + 1),
                "a value is missing before this comma",
                "Empty text is \"\".",
            ));
        }
        Ok(Term::Word(self.line[start..self.at].to_owned()))
    }

    fn quoted(&mut self) -> Parsed<Term> {
        let start = self.at - 1;
        let mut text = String::new();
        while let Some(c) = self.peek() {
            self.at += c.len_utf8();
            match c {
                '"' => return Ok(Term::Quoted(text)),
                '\\' => text.push(self.escape()),
                _ => text.push(c),
            }
        }
        let suggestion = if text.contains(['“', '”']) {
            "A curly quote does not close it: use a straight \"."
        } else {
            "Add \" on the same line."
        };
        Err(Slip::new(
            &(start..self.at),
            "this quote is never closed",
            suggestion,
        ))
    }

    /// A backslash before anything else stands for itself, as regular expressions need.
    fn escape(&mut self) -> char {
        let rest = &self.line[self.at..];
        let unicode = || {
            let digits = rest.strip_prefix("u{")?;
            let length = digits.bytes().take(7).position(|byte| byte == b'}')?;
            Some((
                char::from_u32(u32::from_str_radix(&digits[..length], 16).ok()?)?,
                length + 3,
            ))
        };
        let (c, length) = match self.peek() {
            Some('n') => ('\n', 1),
            Some('r') => ('\r', 1),
            Some('t') => ('\t', 1),
            Some(c @ ('"' | '\\')) => (c, 1),
            _ => unicode().unwrap_or(('\\', 0)),
        };
        self.at += length;
        c
    }
}
