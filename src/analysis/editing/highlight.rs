//! Cuts a text into the pieces that an editor colours, going by what the parser found.

use crate::scenario::{Mistake, Scenario};

/// What a piece of a line is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shade {
    Plain,
    Keyword,
    Quoted,
    Comment,
    Mistake,
}

/// A run of one shade. Only a mistake can be empty: it marks where something is missing.
pub type Piece<'a> = (Shade, &'a str);

/// The pieces of each line of `text`, whose lines end in `\n`.
pub fn highlight<'a>(
    text: &'a str,
    scenario: &Scenario,
    mistakes: &[Mistake],
) -> Vec<Vec<Piece<'a>>> {
    let mut statements = scenario.statements.iter().peekable();
    let mut offset = 0;
    let pieces = |line: &'a str| {
        let (start, end) = (offset, offset + line.len());
        offset = end + 1;
        let statement = statements.next_if(|statement| statement.span.end <= end);
        if let Some(mistake) = mistakes
            .iter()
            .find(|mistake| (start..=end).contains(&mistake.span.start))
        {
            let (from, to) = (
                mistake.span.start - start,
                mistake.span.end.min(end) - start,
            );
            return vec![
                (Shade::Plain, &line[..from]),
                (Shade::Mistake, &line[from..to]),
                (Shade::Plain, &line[to..]),
            ];
        }
        let Some(statement) = statement else {
            return vec![(
                if line.trim_start().starts_with("//") {
                    Shade::Comment
                } else {
                    Shade::Plain
                },
                line,
            )];
        };
        let (code, comment) = line.split_at(statement.span.end - start);
        let action = statement.action.to_string();
        let mut pieces = code_pieces(code, action.split(' ').next().unwrap_or_default());
        pieces.push((Shade::Comment, comment));
        pieces.retain(|(_, piece)| !piece.is_empty());
        pieces
    };
    text.split('\n').map(pieces).collect()
}

fn code_pieces<'a>(mut code: &'a str, mut keyword: &str) -> Vec<Piece<'a>> {
    let mut pieces = Vec::new();
    let (whole, mut plain_from) = (code, 0);
    while let Some(first) = code.chars().next() {
        let mut is_escaped = false;
        let closes = |c| {
            let was_escaped = is_escaped;
            is_escaped = c == '\\' && !was_escaped;
            c == '"' && !was_escaped
        };
        let length = match first {
            '"' => code[1..].find(closes).map_or(code.len(), |at| at + 2),
            _ if first.is_whitespace() => first.len_utf8(),
            _ => code
                .find(|c: char| c == '"' || c.is_whitespace())
                .unwrap_or(code.len()),
        };
        let (word, rest) = code.split_at(length);
        if first == '"' || word.eq_ignore_ascii_case(keyword) {
            pieces.push((Shade::Plain, &whole[plain_from..whole.len() - code.len()]));
            pieces.push((
                if first == '"' {
                    Shade::Quoted
                } else {
                    Shade::Keyword
                },
                word,
            ));
            plain_from = whole.len() - rest.len();
            keyword = if first == '"' { keyword } else { "" };
        }
        code = rest;
    }
    pieces.push((Shade::Plain, &whole[plain_from..]));
    pieces
}
