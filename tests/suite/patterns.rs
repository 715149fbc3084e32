//! `warren match` and `warren equiv`.

use crate::command::warren;

#[test]
fn match_explains_each_word() {
    let run = warren(["match", "*.orange.#", "quick.orange"]);
    assert_eq!(run.code, 0);
    assert_eq!(
        run.stdout,
        "* takes \"quick\"\n\"orange\" is the same in the key\n# takes no word\n\"*.orange.#\" matches \"quick.orange\"\n"
    );
}

#[test]
fn match_names_the_deciding_word() {
    for (pattern, key, reason) in [
        ("*.orange", "-a.brown", "word 2 of the key is \"brown\""),
        ("*", "", "\"*\" needs a word"),
        ("a", "a.", "word 2 of the key, \"\", is left over"),
    ] {
        let run = warren(["match", pattern, key]);
        assert_eq!(run.code, 1);
        assert!(run.stdout.contains(reason), "{}", run.stdout);
    }
}

#[test]
fn equiv_ends_with_a_differing_key_as_json() {
    assert_eq!(warren(["equiv", "#.*.#", "*.#"]).code, 0);
    for (a, b, key) in [("#", "*.#", r#""""#), ("兔\".*", "兔\".#", r#""兔\"""#)] {
        let run = warren(["equiv", a, b]);
        assert_eq!((run.code, run.stdout.lines().last()), (1, Some(key)));
    }
}

#[test]
fn an_overlong_pattern_is_refused() {
    let run = warren(["equiv", &"a".repeat(256), "a"]);
    assert_eq!(run.code, 2);
    assert!(run.stderr.contains("up to 255 bytes"));
}
