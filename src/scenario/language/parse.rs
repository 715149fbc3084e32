//! From text to statements: lines, their prefixes, and the clock and vhost that run down the file.

use super::lexer::{Term, short};
use super::line::{self, Line};
use super::mistake::{Mistake, Parsed, Slip};
use super::syntax::{Action, DEFAULT_VHOST, Scenario, Statement, Who};
use super::{limits, names, statement};

const SHORTEN: &str = "Split it, or repeat with times=.";

/// Parses a scenario, or gives its mistakes in the order of the text.
pub fn parse(text: &str) -> Result<Scenario, Vec<Mistake>> {
    let (scenario, mistakes) = parse_partly(text);
    if mistakes.is_empty() {
        Ok(scenario)
    } else {
        Err(mistakes)
    }
}

/// Parses the lines that can be parsed, for an editor that draws while its user types.
pub fn parse_partly(text: &str) -> (Scenario, Vec<Mistake>) {
    let (scenario, mut mistakes) = parse_lines(text);
    // A broken line may be the one that introduces a name.
    if mistakes.is_empty() {
        mistakes = names::unknown(&scenario, text);
    }
    (scenario, mistakes)
}

/// Parses one line that will join a running scenario, so its names are not checked.
pub fn parse_statement(text: &str) -> Result<Statement, Mistake> {
    let (mut scenario, mistakes) = parse_lines(text);
    match (mistakes.into_iter().next(), scenario.statements.pop()) {
        (Some(mistake), _) => Err(mistake),
        (None, Some(statement)) if scenario.statements.is_empty() => Ok(statement),
        _ => Err(Slip::new(
            &(0..0),
            "this is not one statement",
            "Write exactly one line.",
        )
        .place(1, 0, text)),
    }
}

fn parse_lines(text: &str) -> (Scenario, Vec<Mistake>) {
    let mut scenario = Scenario::default();
    let mut mistakes = Vec::new();
    if text.len() > limits::TEXT_BYTES {
        let message = format!(
            "a scenario may be {} MiB long at most",
            limits::TEXT_BYTES >> 20
        );
        return (
            scenario,
            vec![Slip::new(&(0..0), message, SHORTEN).place(1, 0, text)],
        );
    }
    let mut context = Context {
        clock_ms: 0,
        vhost: DEFAULT_VHOST.to_owned(),
    };
    let mut offset = text.len() - text.trim_start_matches('\u{feff}').len();
    let mut number = 0;
    while offset < text.len() && mistakes.len() < limits::MISTAKES {
        number += 1;
        let rest = &text[offset..];
        let line = &rest[..rest.find(['\n', '\r']).unwrap_or(rest.len())];
        match context.statement(line) {
            Ok(None) => {}
            Ok(Some(found)) if scenario.statements.len() == limits::STATEMENTS => {
                let message = format!(
                    "a scenario may have {} statements at most",
                    limits::STATEMENTS
                );
                mistakes.push(Slip::new(&found.span, message, SHORTEN).place(number, offset, line));
                break;
            }
            Ok(Some(found)) => {
                let span = offset + found.span.start..offset + found.span.end;
                scenario.statements.push(Statement {
                    line: number,
                    span,
                    ..found
                });
            }
            Err(slip) => mistakes.push(slip.place(number, offset, line)),
        }
        offset += line.len()
            + if rest[line.len()..].starts_with("\r\n") {
                2
            } else {
                1
            };
    }
    (scenario, mistakes)
}

struct Context {
    clock_ms: u64,
    vhost: String,
}

impl Context {
    fn statement(&mut self, text: &str) -> Parsed<Option<Statement>> {
        if text.trim_start().starts_with('#') {
            let start = text.len() - text.trim_start().len();
            return Err(Slip::new(
                &(start..text.len()),
                "a line cannot start with #",
                line::COMMENTS,
            ));
        }
        let Some(mut line) = Line::new(text)? else {
            return Ok(None);
        };
        line.usage = "[at TIME] [in VHOST] [WHO:] STATEMENT";
        let at_ms = if line.keyword("at") {
            Some(line::duration(&line.positional("a time")?)?)
        } else {
            None
        };
        let vhost = if line.keyword("in") {
            line.name("a vhost")?
        } else {
            self.vhost.clone()
        };
        let start = line.peek(0).map_or(0, |item| item.span.start);
        let who = prefix(&mut line)?;
        let who_span = start..line.last.end;
        let action = statement::action(&mut line)?;
        line.finish()?;
        if who.is_some() && !action.is_by_a_client() {
            return Err(Slip::new(
                &who_span,
                "this statement is not something a client does",
                "Remove the name before it.",
            ));
        }
        let statement = Statement {
            line: 0,
            span: line.span.clone(),
            at_ms: at_ms.unwrap_or(self.clock_ms),
            pinned: at_ms.is_some(),
            vhost,
            who,
            action,
        };
        match &statement.action {
            Action::Wait { .. } if statement.pinned => {
                return Err(Slip::new(
                    &line.span,
                    "`at` and `wait` do not go together",
                    "Use one of them.",
                ));
            }
            Action::Wait { ms } if self.clock_ms + ms > limits::TIME_MS => {
                return Err(Slip::new(
                    &line.span,
                    "the waits add up to more than 100 years",
                    "Wait less.",
                ));
            }
            Action::Wait { ms } => self.clock_ms += ms,
            Action::Vhost { name } => self.vhost.clone_from(name),
            _ => {}
        }
        Ok(Some(statement))
    }
}

fn prefix(line: &mut Line) -> Parsed<Option<Who>> {
    let bare = |ahead: usize| line.peek(ahead).and_then(|item| item.bare());
    let colon_follows =
        bare(1).is_some_and(|word| word == ":" || (word.starts_with('/') && word.ends_with(':')));
    let ends_in_colon = bare(0).is_some_and(|word| word.ends_with(':'));
    if !ends_in_colon && !colon_follows {
        return Ok(None);
    }
    let who = who(line, ":")?;
    line.next_if(|item| item.bare() == Some(":"));
    Ok(Some(who))
}

/// `app`, `app/2`, `"my app"` or `"my app"/2`, with `suffix` cut off its end.
pub(super) fn who(line: &mut Line, suffix: &str) -> Parsed<Who> {
    let item = line.positional("a client's name")?;
    let cut = |word: &str| word.strip_suffix(suffix).unwrap_or(word).to_owned();
    let (name, channel) = match &item.term {
        Term::Word(word) => match word.split_once('/') {
            Some((name, channel)) => (name.to_owned(), Some(cut(channel))),
            None => (cut(word), None),
        },
        _ => {
            let channel =
                line.next_if(|item| item.bare().is_some_and(|word| word.starts_with('/')));
            (
                line::text(&item)?,
                channel.and_then(|item| item.bare().map(|word| cut(&word[1..]))),
            )
        }
    };
    if name.is_empty() || channel.as_deref() == Some("") {
        return Err(Slip::new(
            &item.span,
            "a name is missing",
            "Write CLIENT or CLIENT/CHANNEL.",
        ));
    }
    Ok(Who {
        name: short(&name, &item.span)?,
        channel,
    })
}
