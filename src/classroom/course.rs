//! The built-in course.

use std::sync::{Arc, LazyLock};

use super::exercise::Exercise;
use super::lesson::Lesson;

const CHAPTERS: [&str; 10] = [
    include_str!("lessons/01-words-and-wildcards.lesson"),
    include_str!("lessons/02-pattern-corners.lesson"),
    include_str!("lessons/03-many-bindings.lesson"),
    include_str!("lessons/04-the-model.lesson"),
    include_str!("lessons/05-exchanges.lesson"),
    include_str!("lessons/06-work-queues.lesson"),
    include_str!("lessons/07-acknowledgements.lesson"),
    include_str!("lessons/08-time-to-live.lesson"),
    include_str!("lessons/09-dead-letters.lesson"),
    include_str!("lessons/10-keeping-messages.lesson"),
];

static COURSE: LazyLock<[Lesson; CHAPTERS.len()]> =
    LazyLock::new(|| CHAPTERS.map(|text| Lesson::read(text).expect("the course is tested")));

/// The chapters of the course, in order.
pub fn course() -> &'static [Lesson] {
    &*COURSE
}

/// The exercises of all chapters, in order.
pub fn course_exercises() -> impl Iterator<Item = &'static Arc<Exercise>> {
    course().iter().flat_map(Lesson::own_exercises)
}

/// The course's exercise with this id.
pub fn course_exercise(id: &str) -> Option<&'static Arc<Exercise>> {
    course_exercises().find(|exercise| exercise.id == id)
}
