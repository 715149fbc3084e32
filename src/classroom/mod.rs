//! The classroom: lessons, drills, judging by engine and proof, hand-ins and grading.
//!
//! `docs/teaching.md` describes the lesson format.

mod course;
mod draft;
mod drills;
mod exercise;
mod fields;
mod grading;
mod judge;
mod lesson;
mod work;

pub use course::{course, course_exercise, course_exercises};
pub use draft::{Draft, FIRST_CLASS, Part, TEMPLATES};
pub use drills::{Level, drill};
pub use exercise::{Choice, Exercise, Mistake, Task};
pub use fields::{LessonError, NONE, read_list, write_item, write_list};
pub use grading::{Gradebook, Student};
pub use judge::{Check, Example, Routes, Verdict, Witness};
pub use lesson::{Lesson, MAX_EXERCISES, MAX_LESSON_BYTES, assignment_text};
pub use work::{Attempts, HandIn, MAX_NAME_CHARS, MAX_WORK_BYTES, Mark, Progress, Record};
