//! The course's table of contents, and the way through its exercises and drills.

use std::sync::Arc;

use warren::classroom::{
    Exercise, Lesson, Level, MAX_WORK_BYTES, Mark, Record, course, course_exercises, drill,
};
use yew::prelude::*;

use super::HOME;
use super::exercise::{ExerciseView, Way};
use super::files::{self, Picked};
use super::parts::{badge, button, entry, inline, link, random_seed};
use super::progress::Store;
use crate::browser::download;

fn address(exercise: &Exercise, on_tour: bool) -> String {
    let path = if on_tour { "tour" } else { "exercise" };
    format!("{HOME}/{path}/{}", exercise.id)
}

fn sequence(on_tour: bool) -> Vec<&'static Arc<Exercise>> {
    course_exercises()
        .filter(|it| it.is_on_tour || !on_tour)
        .collect()
}

pub fn home(store: &Store) -> Html {
    let is_over = |exercise: &Exercise| store.record(&exercise.id).is_over(exercise);
    let (tour, all) = (sequence(true), sequence(false));
    let next =
        |exercises: &[&'static Arc<Exercise>]| exercises.iter().copied().find(|it| !is_over(it));
    let start = match (next(&tour), next(&all)) {
        (Some(first), _) if first == tour[0] => {
            link("button primary", "Start the tour", &address(first, true))
        }
        (Some(later), _) => link(
            "button primary",
            "Go on with the tour",
            &address(later, true),
        ),
        (None, Some(later)) => link(
            "button primary",
            "Go on with the course",
            &address(later, false),
        ),
        (None, None) => html! { <p>{ "You have been through the whole course." }</p> },
    };
    let export = {
        let store = store.clone();
        Callback::from(move |_| {
            download(
                "warren-progress.json",
                "application/json",
                &store.progress().write(),
            )
        })
    };
    let import = {
        let store = store.clone();
        Callback::from(move |files: Vec<Picked>| {
            files
                .iter()
                .for_each(|(name, bytes)| store.import(name, bytes))
        })
    };
    let drill_link = |level: Level| {
        let solved = store.progress().drills_solved[level as usize - 1];
        html! {
            <li>
                <a href={format!("{HOME}/drill/{}/{}/0", level as u8, random_seed())}>
                    <span class="class-badge">{ level as u8 }</span>
                    <span>{ inline(level.topic()) }</span>
                    <small class="muted">{ format!("{solved} solved") }</small>
                </a>
            </li>
        }
    };
    html! {
        <div class="class-page">
            <header class="class-heading">
                <div class="stack">
                    <h1>{ "Learn how messages find their way" }</h1>
                    <p class="muted">{ format!("{} short exercises on a real broker that runs in this page. No account needed.", all.len()) }</p>
                </div>
                { link("button", "For teachers", "#/classroom/teach") }
            </header>
            <div class="class-columns">
                <section class="card stack class-tour">
                    <span class="eyebrow">{ "First visit" }</span>
                    <h2>{ "The ten-minute tour" }</h2>
                    <ol class="class-list">{ for tour.iter().map(|it| entry(it, store.record(&it.id).mark, address(it, true))) }</ol>
                    <div class="row">{ start }</div>
                </section>
                <section class="card stack">
                    <span class="eyebrow">{ "Practice" }</span>
                    <h2>{ "Endless topic drills" }</h2>
                    <ol class="class-list">{ for Level::ALL.map(drill_link) }</ol>
                    <p class="muted class-foot">{ "Your progress is kept in this browser. Export it to go on elsewhere." }</p>
                    <div class="row">
                        { button("", "Export progress", export) }
                        { files::picker("Import progress", false, MAX_WORK_BYTES, import) }
                    </div>
                </section>
            </div>
            <div class="class-columns">{ for course().iter().enumerate().map(|(index, it)| chapter(store, index + 1, it)) }</div>
        </div>
    }
}

fn chapter(store: &Store, number: usize, lesson: &Lesson) -> Html {
    let marks: Vec<_> = lesson
        .own_exercises()
        .map(|it| (it, store.record(&it.id).mark))
        .collect();
    let solved = marks
        .iter()
        .filter(|(_, mark)| *mark == Mark::Right)
        .count();
    html! {
        <section class="card stack">
            <span class="eyebrow">{ format!("Chapter {number} · {solved} of {} right", marks.len()) }</span>
            <h2>{ &lesson.title }</h2>
            <p class="muted">{ inline(&lesson.text) }</p>
            <ol class="class-list">{ for marks.iter().map(|(it, mark)| entry(it, *mark, address(it, false))) }</ol>
        </section>
    }
}

pub fn exercise(store: &Store, id: &str, on_tour: bool) -> Option<Html> {
    let exercises = sequence(on_tour);
    let at = exercises.iter().position(|it| it.id == id)?;
    let chapter = course()
        .iter()
        .find(|chapter| chapter.own_exercises().any(|it| it.id == id))?;
    let (title, siblings) = if on_tour {
        ("The tour", exercises.clone())
    } else {
        (chapter.title.as_str(), chapter.own_exercises().collect())
    };
    let steps = siblings.iter().map(|it| {
        step(
            it,
            store.record(&it.id).mark,
            address(it, on_tour),
            it.id == id,
        )
    });
    let way = Way {
        back: link("", &format!("← {title}"), HOME),
        steps: steps.collect(),
        next: match exercises.get(at + 1) {
            Some(next) => ("Next", address(next, on_tour)),
            None => ("See the whole course", HOME.into()),
        },
    };
    let (record, on_record) = (store.record(id), store.on_record(id.into()));
    Some(
        html! { <ExerciseView key={id} exercise={exercises[at].clone()} {record} {on_record} {way} /> },
    )
}

/// One of the dots that show where an exercise stands among its neighbours.
pub fn step(exercise: &Exercise, mark: Mark, href: String, is_current: bool) -> Html {
    html! {
        <a {href} aria-label={format!("{}: {}", exercise.title, mark.word())} aria-current={is_current.then_some("step")}>{ badge(mark) }</a>
    }
}

pub fn drill_round(store: &Store, level: Level, seed: u64, round: u64) -> Html {
    let index = level as usize - 1;
    let solved = store.progress().drills_solved[index];
    let store = store.clone();
    let on_record = Callback::from(move |record: Record| {
        if record.mark == Mark::Right {
            store.change(&|progress| {
                progress.drills_solved[index] = progress.drills_solved[index].saturating_add(1)
            });
        }
    });
    let next = format!(
        "{HOME}/drill/{}/{seed}/{}",
        level as u8,
        round.wrapping_add(1)
    );
    let key = next.clone();
    let way = Way {
        back: link("", &format!("← Level {} drills", level as u8), HOME),
        steps: html! { <span class="muted">{ format!("{solved} solved") }</span> },
        next: ("Next", next),
    };
    let exercise = Arc::new(drill(level, seed, round));
    html! { <ExerciseView {key} {exercise} record={Record::default()} {on_record} {way} /> }
}
