//! The grammar of `expect`.

use super::lexer::Item;
use super::limits;
use super::line::{self, Line, is_keyword, number, wrong};
use super::mistake::{Parsed, Slip, cite, suggest};
use super::statement::property;
use super::syntax::*;
use super::value::Value;

pub(super) const USAGE: &str = "expect WHO got \"BODY\" ..., expect QUEUE holds \"BODY\" ..., expect QUEUE empty, \
    expect QUEUE ready=N, or expect refused CODE";

pub(super) fn expectation(line: &mut Line) -> Parsed<Expectation> {
    if line.keyword("refused") {
        return refused(line, None);
    }
    if line.keyword("exchange") {
        let name = line.name("an exchange")?;
        let exists = existence(line).ok_or_else(|| line.missing("`exists` or `gone`"))?;
        return Ok(Expectation::Exists {
            exchange: true,
            name,
            exists,
        });
    }
    let Some(subject) = line.optional_name(&[])? else {
        return counts(line, None);
    };
    if let Some(list) = line.one_of() {
        messages(line, subject, list)
    } else if let Some(state) = line.one_of() {
        Ok(Expectation::State { subject, state })
    } else if let Some(exists) = existence(line) {
        Ok(Expectation::Exists {
            exchange: false,
            name: subject,
            exists,
        })
    } else if line.keyword("empty") {
        Ok(Expectation::Counts {
            subject: Some(subject),
            counts: vec![(Counter::Ready, Bounds { min: 0, max: 0 })],
        })
    } else if line.keyword("refused") {
        refused(line, Some(subject))
    } else {
        counts(line, Some(subject))
    }
}

fn existence(line: &mut Line) -> Option<bool> {
    line.keyword("exists")
        .then_some(true)
        .or_else(|| line.keyword("gone").then_some(false))
}

fn refused(line: &mut Line, subject: Option<String>) -> Parsed<Expectation> {
    let code = number(200..=599)(&line.positional("a reply code, such as 406")?)?;
    Ok(Expectation::Refused {
        subject,
        code,
        text: line.quoted(),
        closes: line.one_of(),
    })
}

fn counts(line: &mut Line, subject: Option<String>) -> Parsed<Expectation> {
    let mut counts = Vec::new();
    for &(word, counter) in Counter::WORDS {
        if matches!(counter, Counter::Lost | Counter::Repeated) == subject.is_none() {
            counts.extend(line.option(word, bounds)?.map(|bounds| (counter, bounds)));
        }
    }
    if counts.is_empty() {
        if line.peek(0).is_some_and(|item| item.name.is_some()) {
            line.finish()?;
        }
        return Err(line.missing("what to expect"));
    }
    Ok(Expectation::Counts { subject, counts })
}

fn bounds(item: &Item) -> Parsed<Bounds> {
    let read = |word: &str| {
        let Some((min, max)) = word.split_once("..") else {
            return word.parse().ok().map(|count| Bounds {
                min: count,
                max: count,
            });
        };
        let end = |text: &str, open: u64| {
            if text.is_empty() {
                Some(open)
            } else {
                text.parse().ok()
            }
        };
        Some(Bounds {
            min: end(min, 0)?,
            max: end(max, u64::MAX)?,
        })
        .filter(|bounds| bounds.min <= bounds.max)
    };
    item.term
        .text()
        .and_then(read)
        .ok_or_else(|| wrong(item, "a count", "Write 3, or a range: 3.. or ..3 or 1..3."))
}

fn messages(line: &mut Line, subject: String, list: List) -> Parsed<Expectation> {
    let mut patterns: Vec<Pattern> = Vec::new();
    if line.keyword("nothing") {
        return Ok(Expectation::Messages {
            subject,
            list,
            patterns,
            order: Order::Exact,
        });
    }
    let order = if line.keyword("...") {
        Order::Ending
    } else if line.flag("any-order")? {
        Order::Any
    } else {
        Order::Exact
    };
    loop {
        if let Some(body) = line.quoted() {
            if patterns.len() == limits::LISTED_BODIES {
                let message = format!(
                    "an expectation may list {} bodies at most",
                    limits::LISTED_BODIES
                );
                return Err(Slip::new(
                    &line.last,
                    message,
                    "Count them instead, as in got=5000.",
                ));
            }
            patterns.push(Pattern {
                body,
                ..Pattern::default()
            });
            continue;
        }
        let Some(pattern) = patterns.last_mut() else {
            return Err(line.missing("a \"body\" in quotes, or `nothing`"));
        };
        let Some(item) = line.next() else {
            return Ok(Expectation::Messages {
                subject,
                list,
                patterns,
                order,
            });
        };
        let (name, value) = check(&item)?;
        if pattern.checks.get(name).is_some() {
            return Err(super::lexer::given_twice(name, &item.span));
        }
        pattern.checks.set(name, value);
    }
}

fn check(item: &Item) -> Parsed<(&'static str, Value)> {
    let names = || {
        PROPERTIES
            .into_iter()
            .chain(["exchange", "key", "size", "redelivered", "persistent"])
    };
    let word = item.word();
    Ok(
        match (
            names().find(|name| is_keyword(word, name)),
            item.name.is_some(),
        ) {
            (Some("persistent"), false) => ("delivery-mode", Value::Integer(2)),
            (Some("redelivered"), false) => ("redelivered", Value::Bool(true)),
            (Some("redelivered"), true) => ("redelivered", Value::Bool(line::boolean(item)?)),
            (Some(name), true) if name != "persistent" => match item.value()? {
                Value::Void => (name, Value::Void),
                _ => (name, property(name, item)?),
            },
            _ => {
                let otherwise = "Put bodies in \"quotes\"; after one may come redelivered, key=, exchange= or a property.";
                let suggestion = suggest(word, names().filter(|name| *name != word), otherwise);
                return Err(Slip::new(
                    &item.span,
                    format!("{} says nothing about a message", cite(word)),
                    suggestion,
                ));
            }
        },
    )
}
