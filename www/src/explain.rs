//! A match, spelled out word by word or header by header.

use warren::engine::Match;
use warren::engine::headers::HeadersExplanation;
use warren::engine::topic::{self, Explanation};
use warren::scenario::narrate;
use yew::prelude::*;

/// What each word of `pattern` took from `key`, or where they parted.
pub fn word_match(pattern: &str, key: &str) -> Html {
    words(&topic::explain(pattern, key), pattern, key)
}

/// The engine's reason why a binding with this key does or does not take a message with `key`.
pub fn binding_match(why: &Match, binding_key: &str, key: &str) -> Html {
    match why {
        Match::Topic(explanation) => words(explanation, binding_key, key),
        Match::Headers(explanation) => headers(explanation),
        Match::Direct { equal: true } => conclusion(true, "the two keys are the same"),
        Match::Direct { equal: false } => {
            conclusion(false, &format!("the key is “{key}”, not “{binding_key}”"))
        }
        Match::Fanout => conclusion(true, "a fanout exchange ignores the key"),
    }
}

fn conclusion(matched: bool, reason: &str) -> Html {
    html! {
        <p class={classes!("note", if matched { "good" } else { "bad" })}>
            <strong>{ if matched { "Matches: " } else { "No match: " } }</strong>{ format!("{reason}.") }
        </p>
    }
}

/// Each pair is a column: what the binding asks for, over what the message has.
fn columns(heads: [&'static str; 2], pairs: &[(String, String, Option<bool>)]) -> Html {
    let column = |(wanted, found, fate): &(String, String, Option<bool>)| {
        let (class, sign) = match fate {
            Some(true) => ("good", "✓"),
            Some(false) => ("bad", "✗"),
            None => ("", "·"),
        };
        html! { <li {class}><b>{ wanted }</b><span>{ found }</span><i>{ sign }</i></li> }
    };
    html! {
        <ol class="pairs">
            <li class="heads"><span>{ heads[0] }</span><span>{ heads[1] }</span></li>
            { for pairs.iter().map(column) }
        </ol>
    }
}

fn words(explanation: &Explanation, pattern: &str, key: &str) -> Html {
    fn shown(text: &str) -> Vec<&str> {
        topic::words(text)
            .map(|word| if word.is_empty() { "(empty)" } else { word })
            .collect()
    }
    let reason = explanation.miss.map_or_else(
        || "every word is accounted for".to_owned(),
        |miss| narrate::miss(miss, pattern, key),
    );
    let (pattern, key) = (shown(pattern), shown(key));
    let took = |word: usize| match explanation
        .taken
        .get(word)
        .and_then(|range| key.get(range.clone()))
    {
        Some([]) | None => "(no word)".to_owned(),
        Some(words) => words.join("."),
    };
    let satisfied = explanation.taken.len();
    let mut pairs: Vec<_> = (0..satisfied)
        .map(|word| (pattern[word].to_owned(), took(word), Some(true)))
        .collect();
    let rest_of_key = &key[explanation.taken.last().map_or(0, |range| range.end)..];
    for rest in 0..(pattern.len() - satisfied).max(rest_of_key.len()) {
        let or_gap = |word: Option<&&str>| word.map_or("—", |word| word).to_owned();
        pairs.push((
            or_gap(pattern.get(satisfied + rest)),
            or_gap(rest_of_key.get(rest)),
            (rest == 0).then_some(false),
        ));
    }
    html! { <div class="stack">{ columns(["pattern", "key"], &pairs) }{ conclusion(explanation.matched(), &reason) }</div> }
}

fn headers(explanation: &HeadersExplanation) -> Html {
    let pairs: Vec<_> = explanation
        .checks
        .iter()
        .map(|check| {
            let found = match &check.found {
                _ if check.satisfied.is_none() => "(ignored)".to_owned(),
                Some(value) => value.to_string(),
                None => "(absent)".to_owned(),
            };
            (
                format!("{}={}", check.name, check.wanted),
                found,
                check.satisfied,
            )
        })
        .collect();
    let rule = if explanation.any {
        "any one of these headers is enough"
    } else {
        "all of these headers are needed"
    };
    html! { <div class="stack">{ columns(["wanted", "sent"], &pairs) }{ conclusion(explanation.matched, rule) }</div> }
}
