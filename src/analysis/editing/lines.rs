//! Where a line goes in a text, and how lines are rewritten without touching what is around them.

use std::ops::Range;

use super::{Draft, Edited, Part, needs};
use crate::analysis::node::declared;
use crate::scenario::{Action, DEFAULT_VHOST, Statement};

impl Draft {
    /// Writes a new line among its like at the top, but below the declarations that it needs.
    pub(super) fn insert(&self, vhost: &str, action: Action) -> Edited {
        let mut new = Statement {
            vhost: vhost.to_owned(),
            ..Statement::new(action)
        };
        let statements = self
            .scenario
            .statements
            .iter()
            .filter(|statement| !statement.pinned);
        let set_up = statements.take_while(|statement| stage(statement) <= PRODUCERS);
        let before_traffic =
            set_up.take_while(|it| stage(it) < PRODUCERS || stage(&new) == PRODUCERS);
        let like = before_traffic.filter(|it| stage(it) <= stage(&new)).last();
        let needed = self.last_needed(&new);
        let made_vhost = self
            .scenario
            .statements
            .iter()
            .find(|it| matches!(&it.action, Action::Vhost { name } if name == vhost));
        let after = like
            .into_iter()
            .chain(needed)
            .chain(made_vhost)
            .max_by_key(|it| it.span.end);
        if let Some(needed) = needed.filter(|it| it.pinned) {
            (new.pinned, new.at_ms) = (true, needed.at_ms);
        }
        let at = match (after, self.scenario.statements.first()) {
            (Some(after), _) => self.line_around(after).end,
            (None, Some(first)) => self.line_around(first).start,
            (None, None) => self.text.len(),
        };
        let (head, tail) = self.text.split_at(at);
        let ending = if self.text.contains("\r\n") {
            "\r\n"
        } else {
            "\n"
        };
        let gap = if head.is_empty() || head.ends_with(['\n', '\r', '\u{feff}']) {
            ""
        } else {
            ending
        };
        let line = new.text_in(self.scenario.vhost_at(at));
        Edited {
            text: format!("{head}{gap}{line}{ending}{tail}"),
            part: declared(&new).map(Part::Node),
        }
    }

    /// The lowest of the lines that declare what `statement` needs.
    fn last_needed(&self, statement: &Statement) -> Option<&Statement> {
        let others = needs(statement)
            .into_iter()
            .filter(|node| Some(node) != declared(statement).as_ref());
        others
            .filter_map(|node| self.declaration_of(&node))
            .max_by_key(|it| it.span.end)
    }

    /// The text, with a client that now uses something declared further down moved below that.
    pub(super) fn declare_before_use(&self, part: Option<&Part>) -> String {
        let user = part.and_then(|part| self.declaration(part));
        let late = user.and_then(|user| {
            let needed = self.last_needed(user)?;
            (needed.span.start > user.span.start && !user.pinned).then_some((user, needed))
        });
        let Some((user, needed)) = late else {
            return self.text.clone();
        };
        // The declaration moves up, not the client down: lines in between may speak of the client.
        let (to, from) = (self.line_around(user).start, self.line_around(needed));
        let moved = Statement {
            pinned: false,
            ..needed.clone()
        }
        .text_in(self.scenario.vhost_at(to));
        let comment = &self.text[needed.span.end..from.end];
        let ending = if comment.ends_with(['\n', '\r']) {
            ""
        } else {
            "\n"
        };
        [
            &self.text[..to],
            &moved,
            comment,
            ending,
            &self.text[to..from.start],
            &self.text[from.end..],
        ]
        .concat()
    }

    /// The bytes of a statement's whole line, with its ending.
    fn line_around(&self, statement: &Statement) -> Range<usize> {
        let start = self.text[..statement.span.start]
            .trim_end_matches([' ', '\t'])
            .len();
        let rest = &self.text[statement.span.end..];
        let length = match rest.find(['\n', '\r']) {
            Some(at) if rest[at..].starts_with("\r\n") => at + 2,
            Some(at) => at + 1,
            None => rest.len(),
        };
        start..statement.span.end + length
    }

    /// The text after `change` has seen every statement. It returns whether to keep each.
    pub(super) fn rewrite(&self, change: &mut dyn FnMut(&mut Statement) -> bool) -> String {
        let mut text = String::with_capacity(self.text.len());
        let mut copied = 0;
        let mut vhost = DEFAULT_VHOST;
        for old in &self.scenario.statements {
            let mut new = old.clone();
            if !change(&mut new) {
                let line = self.line_around(old);
                let comment = self.text[old.span.end..line.end].trim_start();
                let cut = if comment.is_empty() {
                    line
                } else {
                    old.span.start..line.end - comment.len()
                };
                text += &self.text[copied..cut.start];
                copied = cut.end;
            } else if new != *old {
                text += &self.text[copied..old.span.start];
                text += &new.text_in(vhost);
                copied = old.span.end;
            }
            if let Action::Vhost { name } = &old.action {
                vhost = name;
            }
        }
        text + &self.text[copied..]
    }
}

const PRODUCERS: u8 = 5;

/// The order in which a scenario is usually set up. Whatever acts comes after all of it.
fn stage(statement: &Statement) -> u8 {
    match statement.action {
        Action::Vhost { .. }
        | Action::User { .. }
        | Action::Permissions { .. }
        | Action::Policy(_)
        | Action::Client(_)
        | Action::Seed(_)
        | Action::Disk { .. }
        | Action::Note(_)
        | Action::Place { .. }
        | Action::OnlySimulated => 0,
        Action::Exchange(_) => 1,
        Action::Queue(_) => 2,
        Action::Bind(_) => 3,
        Action::Consumer(_) => 4,
        Action::Producer(_) => PRODUCERS,
        _ => PRODUCERS + 1,
    }
}
