use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::scenario::parse;

const SHOP: &str = "\
// The shop
exchange orders topic   // all of them
queue eu x-dead-letter-exchange=orders
bind eu to orders eu.#  // Europe
consumer clerk on eu manual

publish orders eu.fr \"wine\"
clerk: ack // by hand
expect clerk got \"wine\"
";

fn node(role: Role, name: &str) -> Node {
    Node {
        role,
        vhost: "/".into(),
        name: name.into(),
    }
}

fn fill(text: &str, part: &Part, label: &str, value: &str) -> Result<String, String> {
    let draft = Draft::new(text);
    let mut form = Form::of(&draft, part).unwrap();
    form.fields
        .iter_mut()
        .find(|field| field.label == label)
        .unwrap()
        .value = value.into();
    Ok(draft.replace(part, form.action()?)?.text)
}

#[test]
fn a_topology_is_built_from_nothing_in_an_order_that_runs() {
    let mut text = "// mine".to_owned();
    for role in [Role::Producer, Role::Consumer, Role::Exchange] {
        text = Draft::new(&text).add(role, None).text;
    }
    let exchange = node(Role::Exchange, "X1");
    text = Draft::new(&text)
        .connect(&node(Role::Producer, "P1"), &exchange)
        .unwrap()
        .text;
    text = Draft::new(&text)
        .connect(&exchange, &node(Role::Queue, "Q1"))
        .unwrap()
        .text;
    assert_eq!(
        text,
        "// mine\nexchange X1 topic\nqueue Q1\nbind Q1 to X1 #\nconsumer C1 on Q1 takes=1s\n\
         producer P1 to X1 key \"message {n}\" every=2s\n"
    );
}

#[test]
fn a_new_name_reaches_every_line_and_comments_stay() {
    let renamed = fill(
        SHOP,
        &Part::Node(node(Role::Exchange, "orders")),
        "Name",
        "订单",
    );
    assert_eq!(renamed.unwrap(), SHOP.replace("orders", "订单"));
    let renamed = fill(
        SHOP,
        &Part::Node(node(Role::Consumer, "clerk")),
        "Name",
        "ann",
    );
    assert_eq!(renamed.unwrap(), SHOP.replace("clerk", "ann"));
}

#[test]
fn adding_a_consumer_below_more_mistakes_than_are_read_comes_to_an_end() {
    let prose = "not a statement\n".repeat(100);
    assert_eq!(
        Draft::new(&prose).add(Role::Consumer, None).text,
        prose + "queue Q1\n"
    );
}

#[test]
fn a_name_in_use_is_refused() {
    let renamed = fill(
        "queue a\nqueue b\n",
        &Part::Node(node(Role::Queue, "a")),
        "Name",
        "b",
    );
    assert_eq!(renamed.unwrap_err(), "The name b is taken.");
}

#[test]
fn deleting_takes_the_dependent_lines_and_leaves_their_comments() {
    assert_eq!(
        Draft::new(SHOP)
            .remove(&Part::Node(node(Role::Queue, "eu")))
            .text,
        "// The shop\nexchange orders topic   // all of them\n// Europe\n\npublish orders eu.fr \"wine\"\n// by hand\n"
    );
}

#[test]
fn a_queue_connected_to_a_queue_dead_letters_into_it() {
    let edited = Draft::new("queue a\r\nqueue b\r\n")
        .connect(&node(Role::Queue, "a"), &node(Role::Queue, "b"));
    assert_eq!(
        edited.unwrap().text,
        "queue a x-dead-letter-exchange=\"\" x-dead-letter-routing-key=b\r\nqueue b\r\n"
    );
}

#[test]
fn a_declaration_moves_above_the_consumer_that_now_needs_it() {
    let draft = Draft::new("queue a\nconsumer c on a\nqueue b // late");
    let edited = draft.connect(&node(Role::Queue, "b"), &node(Role::Consumer, "c"));
    assert_eq!(
        edited.unwrap().text,
        "queue a\nqueue b // late\nconsumer c on b\n"
    );
}

#[test]
fn edits_stay_in_their_vhost() {
    let text = "queue a\nvhost shop\nqueue a\nget a\n";
    let in_shop = Node {
        vhost: "shop".into(),
        ..node(Role::Queue, "a")
    };
    assert_eq!(
        fill(text, &Part::Node(in_shop), "Name", "b").unwrap(),
        "queue a\nvhost shop\nqueue b\nget b\n"
    );
    let added = Draft::new(text).add(Role::Queue, None).text;
    assert_eq!(
        added,
        "queue a\nvhost shop\nqueue a\nin / queue Q1\nget a\n"
    );
}

#[test]
fn an_untouched_form_says_what_its_line_said() {
    for line in [
        "exchange x \"x-odd\" durable internal alternate-exchange=gone note=\"5\"",
        "queue q exclusive server-named x-message-ttl=1.5s x-dead-letter-exchange=\"\" x-list=[1 {a=\"b c\"}]",
        "consumer c on q prefetch=2 takes=1s exclusive rejects=\"bad\" fails=5% replies=\"re {body}\" x-priority=1",
        "consumer c on q auto-ack",
        "producer p to \"\" [a \"b c\" 007] \"n {n}\" size=9 mandatory headers={a=1} persistent every=1s times=3 confirms resends",
        "producer p to x",
    ] {
        let draft = Draft::new(line);
        let part = Part::Node(draft.nodes().next().unwrap());
        let action = Form::of(&draft, &part).unwrap().action().unwrap();
        assert_eq!(action, draft.declaration(&part).unwrap().action, "{line}");
    }
}

#[test]
fn a_field_cannot_spill_into_the_rest_of_the_line() {
    let queue = Part::Node(node(Role::Queue, "q"));
    for typed in ["5 durable", "5] durable b=[", "5 // five", "a\nqueue r"] {
        let expected = format!("queue q x-max-length={}", crate::scenario::quote(typed));
        assert_eq!(
            fill("queue q", &queue, "Max length", typed).unwrap(),
            expected
        );
    }
}

#[test]
fn a_wrong_value_gets_the_language_s_own_message() {
    let error = fill(
        SHOP,
        &Part::Node(node(Role::Consumer, "clerk")),
        "Each takes",
        "soon",
    );
    assert!(error.unwrap_err().starts_with("`soon` is not a duration"));
}

#[test]
fn a_burst_of_typing_is_undone_as_one_step() {
    let mut history = History::new("a".into());
    history.change("ab".into(), Some(0));
    history.change("abc".into(), Some(300));
    history.change("abc!".into(), None);
    history.undo();
    assert_eq!(history.text(), "abc");
    history.undo();
    assert_eq!((history.text(), history.can_undo()), ("a", false));
    history.redo();
    history.change("abd".into(), Some(400));
    assert!(!history.can_redo());
    history.undo();
    assert_eq!(history.text(), "abc");
}

#[test]
fn work_saved_in_version_1_still_opens_and_a_newer_version_is_left_alone() {
    let stored = "warren-work 1 1700000000000\n// Shop\nqueue a\n";
    let saved = Saved::decode(stored).unwrap();
    assert_eq!(
        (saved.title().as_str(), saved.text.as_str()),
        ("Shop", "// Shop\nqueue a\n")
    );
    assert_eq!(saved.encode(), stored);
    assert_eq!(Saved::decode("warren-work 2 1\nqueue a"), None);
}

#[test]
fn lines_are_shaded_as_the_parser_read_them() {
    use Shade::*;
    let text = "ann: publish 订单 publish \"a \\\" // b\" // c\nqueue q durabel\nbind q";
    let (scenario, mistakes) = parse_partly(text);
    assert_eq!(
        highlight(text, &scenario, &mistakes),
        [
            vec![
                (Plain, "ann: "),
                (Keyword, "publish"),
                (Plain, " 订单 publish "),
                (Quoted, "\"a \\\" // b\""),
                (Comment, " // c")
            ],
            vec![(Plain, "queue q "), (Mistake, "durabel"), (Plain, "")],
            vec![(Plain, "bind q"), (Mistake, ""), (Plain, "")],
        ]
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 100, ..Default::default() })]

    #[test]
    fn the_pieces_of_any_text_add_up_to_it(text in "((queue|note|//|[ \t\n\r\"\\\\=é“]|q| q) ?){0,12}") {
        let (scenario, mistakes) = parse_partly(&text);
        let lines = highlight(&text, &scenario, &mistakes).into_iter();
        let lines: Vec<String> = lines.map(|pieces| pieces.into_iter().map(|(_, piece)| piece).collect()).collect();
        prop_assert_eq!(lines.join("\n"), text.as_str());
    }

    #[test]
    fn any_run_of_edits_leaves_a_text_that_parses_with_all_its_comments(
        steps in prop::collection::vec((0..7usize, any::<[prop::sample::Index; 2]>(), "\\PC{0,4}"), 1..15),
    ) {
        let mut text = SHOP.to_owned();
        for (step, [first, second], name) in steps {
            let draft = Draft::new(&text);
            let nodes: Vec<_> = draft.nodes().chain([node(Role::Exchange, "amq.topic")]).collect();
            let (first, second) = (first.get(&nodes), second.get(&nodes));
            let part = Part::Node(first.clone());
            let edited = match step {
                0..4 => Ok(draft.add([Role::Producer, Role::Exchange, Role::Queue, Role::Consumer][step], Some(first)).text),
                4 => draft.connect(first, second).map(|edited| edited.text),
                5 if draft.declaration(&part).is_some() => fill(&text, &part, "Name", &name),
                _ => Ok(draft.remove(&part).text),
            };
            text = edited.unwrap_or(text);
            prop_assert!(parse(&text).is_ok(), "{text}");
            for comment in ["// The shop", "// all of them", "// Europe", "// by hand"] {
                prop_assert!(text.contains(comment), "{text}");
            }
        }
    }
}
