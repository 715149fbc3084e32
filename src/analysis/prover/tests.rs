use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::engine::topic::matches;

fn any_matches(set: &[&str], key: &str) -> bool {
    set.iter().any(|pattern| matches(pattern, key))
}

/// Every key of up to five words over the patterns' words and one more, fewest words first.
fn short_keys() -> Vec<String> {
    const WORDS: [&str; 4] = ["a", "b", "", "other"];
    let mut keys = vec![String::new()];
    let mut longest = WORDS.map(String::from).to_vec();
    for _ in 0..5 {
        keys.extend(longest.iter().cloned());
        longest = longest
            .iter()
            .flat_map(|key| WORDS.map(|word| format!("{key}.{word}")))
            .collect();
    }
    keys
}

fn pattern_set() -> impl Strategy<Value = Vec<String>> {
    let word = prop::sample::select(&["a", "b", "", "*", "*", "#", "#"][..]);
    let pattern = prop::collection::vec(word, 0..5).prop_map(|words| words.join("."));
    prop::collection::vec(pattern, 0..4)
}

fn borrowed(set: &[String]) -> Vec<&str> {
    set.iter().map(String::as_str).collect()
}

fn agrees_with_brute_force(found: Option<&str>, wanted: impl Fn(&str) -> bool) {
    let shortest = short_keys().into_iter().find(|key| wanted(key));
    assert!(found.is_none_or(&wanted), "{found:?} is no witness");
    let short_length = found.map(|key| words(key).count()).filter(|&n| n <= 5);
    assert_eq!(short_length, shortest.map(|key| words(&key).count()));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 300,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn differences_agree_with_brute_force(first in pattern_set(), second in pattern_set()) {
        let (first, second) = (borrowed(&first), borrowed(&second));
        let found = difference(&first, &second, &mut 0).unwrap();
        if let Some(found) = &found {
            assert_eq!(any_matches(&first, &found.key), found.in_first);
        }
        agrees_with_brute_force(found.as_ref().map(|found| found.key.as_str()), |key| {
            any_matches(&first, key) != any_matches(&second, key)
        });
    }

    #[test]
    fn found_keys_agree_with_brute_force(a in pattern_set(), b in pattern_set(), not in pattern_set()) {
        let (a, b, not) = (borrowed(&a), borrowed(&b), borrowed(&not));
        agrees_with_brute_force(find_key(&[&a, &b], &not, &mut 0).unwrap().as_deref(), |key| {
            any_matches(&a, key) && any_matches(&b, key) && !any_matches(&not, key)
        });
    }
}

fn differing_key(first: &[&str], second: &[&str]) -> Option<String> {
    difference(first, second, &mut 0)
        .unwrap()
        .map(|found| found.key)
}

#[test]
fn the_empty_key_has_no_words() {
    assert_eq!(differing_key(&["#"], &["*.#"]).as_deref(), Some(""));
    assert_eq!(differing_key(&["#"], &["", "#.*"]), None);
    // They would differ on a key of one empty word, but no such key can be written.
    assert_eq!(differing_key(&["#."], &["*.#."]), None);
}

#[test]
fn a_set_can_cover_what_none_of_its_patterns_does() {
    assert_eq!(covers(&["a", "a.*.#"], "a.#"), Ok(true));
    assert_eq!(covers(&["a.*.#"], "a.#"), Ok(false));
}

#[test]
fn only_keys_that_fit_in_a_frame_count() {
    let long = "w".repeat(252);
    let (three, more) = (format!("{long}.*.*"), format!("{long}.*.*.#"));
    assert_eq!(
        differing_key(&[&three], &[&more]),
        Some(format!("{long}..."))
    );
    let (three, more) = (format!("ww{three}"), format!("ww{more}"));
    assert_eq!(differing_key(&[&three], &[&more]), None);
}

#[test]
fn long_runs_of_wildcards_are_proved() {
    assert_eq!(differing_key(&[&["#"; 128].join(".")], &["#"]), None);
    let stars = ["*"; 100].join(".");
    let (first, second) = (format!("#.a.{stars}"), format!("#.#.a.{stars}"));
    assert_eq!(differing_key(&[&first], &[&second]), None);
}

#[test]
fn work_is_capped() {
    let many = ["#.a"; 30].join(".");
    let window = format!("#.a.{}.b", ["*"; 40].join("."));
    assert_eq!(covers(&[&window, "#.a"], &many), Err(TooComplex));
}
