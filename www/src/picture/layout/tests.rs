use super::*;
use crate::gallery::EXAMPLES;
use crate::picture::drawing::{Arrangement, Drawing};
use crate::player::tests::Rig;

fn drawing_of(rig: &Rig, upright: bool) -> Drawing {
    let arrangement = Arrangement {
        pins: rig.stage.pins.clone(),
        upright,
        ..Arrangement::default()
    };
    Drawing::default()
        .redrawn(rig.stage.scene(), &arrangement)
        .unwrap()
}

/// Each thing that lies on another.
fn collisions(drawing: &Drawing) -> Vec<String> {
    let Layout {
        nodes,
        routes,
        heap,
        ..
    } = &drawing.layout;
    let labels = routes
        .iter()
        .enumerate()
        .filter_map(|(edge, route)| Some((Some(edge), route.label?)));
    let legends = routes.iter().flat_map(|route| &route.legend);
    let boxes: Vec<_> = nodes
        .iter()
        .chain([heap])
        .chain(legends)
        .map(|&rect| (None, rect))
        .chain(labels)
        .collect();
    let mut found = Vec::new();
    for (index, (owner, rect)) in boxes.iter().enumerate() {
        found.extend(
            boxes[..index]
                .iter()
                .filter(|(_, other)| other.overlaps(rect.grown(-0.1)))
                .map(|(_, other)| format!("{rect:?} on {other:?}")),
        );
        for (edge, route) in routes.iter().enumerate() {
            if *owner != Some(edge) && route.line.crosses(rect.grown(-1.0)) {
                found.push(format!("{:?} through {rect:?}", drawing.edges[edge].id));
            }
        }
    }
    found
}

#[test]
fn nothing_overlaps_in_any_example() {
    for example in EXAMPLES {
        let mut rig = Rig::new(example.text);
        for _ in 0..5 {
            for upright in [false, true] {
                assert_eq!(
                    collisions(&drawing_of(&rig, upright)),
                    [""; 0],
                    "{}, upright: {upright}",
                    example.name
                );
            }
            rig.advance(if example.name == "flood" { 200 } else { 4000 });
        }
    }
}

#[test]
fn no_route_of_the_retry_example_crosses_another() {
    let Drawing { edges, layout, .. } = drawing_of(
        &Rig::new(crate::gallery::named("retry").unwrap().text),
        false,
    );
    let lines = || edges.iter().map(|edge| &edge.id).zip(&layout.routes);
    for ((one, route), (other, crossed)) in lines().flat_map(|a| lines().map(move |b| (a, b))) {
        let mut pieces = route.line.points.windows(2);
        let meets = pieces.any(|p| crossed.line.crosses(Rect::spanning(p[0], p[1]).grown(1.0)));
        let may_meet = one.from == other.from || (&one.to, one.kind) == (&other.to, other.kind);
        assert!(may_meet || !meets, "{one:?} and {other:?}");
    }
}

#[test]
fn kinds_stand_left_to_right() {
    for example in EXAMPLES.iter().filter(|example| example.name != "vhosts") {
        let rig = Rig::new(example.text);
        let drawing = drawing_of(&rig, false);
        let nodes = || rig.stage.scene().nodes.iter().zip(&drawing.layout.nodes);
        for ((a, left), (b, right)) in nodes().flat_map(|a| nodes().map(move |b| (a, b))) {
            assert!(
                a.id.kind >= b.id.kind || left.right() < right.x,
                "{}: {:?} and {:?}",
                example.name,
                a.id,
                b.id
            );
        }
    }
}

#[test]
fn random_topologies_are_drawn_without_overlap() {
    for seed in 1..=40_u64 {
        let mut state = seed;
        let mut below = |limit: u64| {
            state = state
                .wrapping_mul(6_364_136_223_846_793_005)
                .wrapping_add(1_442_695_040_888_963_407);
            (state >> 33) % limit
        };
        let mut text = String::new();
        for exchange in 0..3 {
            text += &format!(
                "exchange x{exchange} topic\nproducer p{exchange} to x{}\n",
                below(exchange + 1)
            );
        }
        for queue in 0..5 {
            let dead_letters = if below(3) == 0 {
                format!("x-dead-letter-exchange=x{}", below(3))
            } else {
                String::new()
            };
            text += &format!(
                "queue q{queue} {dead_letters}\nconsumer c{queue} on q{}\n",
                below(queue + 1)
            );
        }
        for binding in 0..8 {
            text += &format!(
                "bind q{} to x{} key.{}\n",
                below(5),
                below(3),
                "w".repeat(binding * 2)
            );
        }
        text += &format!("bind exchange x{} to x0 onward.#\n", 1 + below(2));
        assert_eq!(
            collisions(&drawing_of(&Rig::new(&text), false)),
            [""; 0],
            "{text}"
        );
    }
}

#[test]
fn each_vhost_is_framed_once_there_are_two() {
    let frames = |name| {
        drawing_of(&Rig::new(crate::gallery::named(name).unwrap().text), false)
            .layout
            .frames
    };
    assert!(frames("animals").is_empty());
    let [(shop, above), (blog, below)] = &frames("vhosts")[..] else {
        panic!("two frames")
    };
    assert_eq!((&**shop, &**blog), ("shop", "blog"));
    assert!(!above.overlaps(*below));
}

#[test]
fn a_placed_node_stays_where_it_was_put() {
    let rig = Rig::new("queue jobs\nqueue other\nplace queue jobs -400 250");
    assert_eq!(
        drawing_of(&rig, false).layout.nodes[0].center(),
        point(-400.0, 250.0)
    );
}
