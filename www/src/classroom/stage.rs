//! The picture beside an exercise: what it runs, and what is marked on it.

use gloo_timers::callback::Interval;
use warren::classroom::{Exercise, Task, Verdict, read_list};
use warren::scenario::{DEFAULT_VHOST, parse};
use yew::prelude::*;

use crate::picture::{Kind, Mark, NodeId, Probe, Selection, Tone};
use crate::player::{PauseOn, use_player};
use crate::theatre::Theatre;

const SLOW: f64 = 0.5;
const WATCH_MS: u32 = 50;

#[derive(Clone, Default, PartialEq)]
pub struct Show {
    script: String,
    /// Checking again plays the same script again.
    take: u32,
    /// Plays slowly, and stops where the exchange decides.
    is_slow: bool,
    is_judged: bool,
    /// While an attack is being put together, the time of its last move. The clock stops there.
    last_move: Option<(u64, u64)>,
    marks: Vec<Mark>,
    probe: Option<Probe>,
}

/// What to show for an answer that is being written, or that has had its `verdict`.
pub fn direct(
    exercise: &Exercise,
    answer: &str,
    verdict: Option<&Verdict>,
    example: Option<&str>,
    take: u32,
) -> Show {
    let items = read_list(answer).unwrap_or_default();
    let mark = |names: &[String], text: &str| {
        let mark = |name: &String| Mark {
            node: NodeId::new(Kind::Queue, DEFAULT_VHOST, name),
            tone: Tone::Info,
            text: text.into(),
        };
        names.iter().map(mark).collect()
    };
    let (marks, key) = match &exercise.task {
        Task::Predict { .. } => (mark(&items, "your pick"), None),
        Task::Key { reach } => (
            mark(reach, "goal"),
            items
                .first()
                .map(String::as_str)
                .filter(|_| verdict.is_none()),
        ),
        _ => (Vec::new(), example),
    };
    let probe = key.and_then(|key| {
        Some(Probe {
            exchange: NodeId::new(
                Kind::Exchange,
                DEFAULT_VHOST,
                &exercise.routes().ok()?.exchange,
            ),
            key: key.into(),
            headers: String::new(),
        })
    });
    let script = verdict.map_or_else(|| exercise.scenario_with(answer), |it| it.script.clone());
    let is_attack = matches!(exercise.task, Task::Break { .. }) && verdict.is_none();
    let last_move = parse(&script)
        .ok()
        .filter(|_| is_attack)
        .and_then(|it| Some((it.statements.last()?.at_ms, it.duration_ms())));
    Show {
        script,
        last_move,
        take,
        is_slow: verdict.is_some_and(|it| {
            !it.passed && (it.witness.is_some() || matches!(exercise.task, Task::Predict { .. }))
        }),
        is_judged: verdict.is_some(),
        marks,
        probe,
    }
}

#[derive(PartialEq, Properties)]
pub struct Props {
    pub show: Show,
    /// If given, a click on a queue calls this instead of opening the inspector.
    pub on_queue: Option<Callback<String>>,
}

#[component]
pub fn Stage(Props { show, on_queue }: &Props) -> Html {
    let player = use_player(&show.script);
    use_effect_with(
        (show.script.clone(), show.take, show.is_slow, show.last_move),
        {
            let player = player.clone();
            move |&(_, _, is_slow, last_move)| {
                player.set_speed(if is_slow { SLOW } else { 1.0 });
                player.set_pause_on(is_slow.then_some(PauseOn::Routing));
                player.seek(last_move.map_or(0, |(start_ms, _)| start_ms));
                player.play();
                let watch = last_move.map(|(_, end_ms)| {
                    Interval::new(WATCH_MS, move || {
                        if player.now_ms() >= end_ms && player.is_settled() {
                            player.pause();
                        }
                    })
                });
                move || drop(watch)
            }
        },
    );
    let on_select = on_queue
        .clone()
        .filter(|_| !show.is_judged)
        .map(|on_queue| {
            Callback::from(move |selection| match selection {
                Some(Selection::Node(node)) if node.kind == Kind::Queue => {
                    on_queue.emit(node.name.to_string())
                }
                _ => {}
            })
        });
    html! {
        <div class={classes!("class-stage", show.is_judged.then_some("class-judged"))}>
            <Theatre {player} inspect={on_select.is_none()} {on_select} marks={show.marks.clone()} probe={show.probe.clone()} time_bar={show.is_judged} />
        </div>
    }
}
