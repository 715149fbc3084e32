//! Finds lines that speak of a client, consumer or producer that no line introduces.

use foldhash::HashSet;

use super::limits;
use super::mistake::{Mistake, Slip, cite, suggest};
use super::syntax::*;

pub(super) fn unknown(scenario: &Scenario, text: &str) -> Vec<Mistake> {
    let names = || {
        let introduced = scenario.statements.iter().flat_map(introduced).flatten();
        std::iter::once(YOU).chain(introduced)
    };
    let known: HashSet<&str> = names().collect();
    let mistake = |statement: &Statement| {
        let name = needed(statement).filter(|name| !known.contains(name))?;
        let before = &text[..statement.span.start];
        let offset = before
            .rfind(['\n', '\r', '\u{feff}'])
            .map_or(0, |at| text.ceil_char_boundary(at + 1));
        let line = &text[offset..statement.span.end];
        let start = line
            .find(&format!(" {name}"))
            .map(|at| at + 1)
            .or_else(|| line.find(name));
        let span = start.map_or(statement.span.start - offset..line.len(), |start| {
            start..start + name.len()
        });
        let otherwise =
            "Introduce it with a client, consumer or producer line. A queue `holds` messages.";
        let message = format!("no client, consumer or producer is called {}", cite(name));
        let slip = Slip::new(
            &span,
            message,
            suggest(name, names().take(limits::CLIENTS), otherwise),
        );
        Some(slip.place(statement.line, offset, line))
    };
    scenario
        .statements
        .iter()
        .filter_map(mistake)
        .take(limits::MISTAKES)
        .collect()
}

fn introduced(statement: &Statement) -> [Option<&str>; 2] {
    let who = statement.who.as_ref().map(|who| who.name.as_str());
    match &statement.action {
        Action::Client(Client { name, .. })
        | Action::Consumer(Consumer { name, .. })
        | Action::Producer(Producer { name, .. }) => [who, Some(name)],
        Action::Settle(_) => [None, None],
        _ => [who, None],
    }
}

fn needed(statement: &Statement) -> Option<&str> {
    use Expectation::{Counts, Messages, Refused};
    let of_a_client =
        |(counter, _): &(Counter, Bounds)| !matches!(counter, Counter::Ready | Counter::Consumers);
    match &statement.action {
        Action::Settle(_) => statement.who.as_ref().map(|who| who.name.as_str()),
        Action::Cancel { name }
        | Action::Close(Who { name, .. })
        | Action::Disconnect { name }
        | Action::Freeze { name }
        | Action::Reconnect { name }
        | Action::Expect(Expectation::State { subject: name, .. }) => Some(name),
        Action::Expect(Messages { subject, list, .. }) if *list != List::Holds => Some(subject),
        Action::Expect(Counts { subject, counts }) if counts.iter().any(of_a_client) => {
            subject.as_deref()
        }
        Action::Expect(Refused { subject, .. }) => subject.as_deref(),
        _ => None,
    }
}
