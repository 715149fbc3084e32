//! The course, drills, lesson files, hand-ins and grading.

mod course;
mod grading;
mod judging;
mod reading;

const ASSIGNMENT: &str = include_str!("../../fixtures/classroom/week-1.lesson");
const HAND_IN: &str = include_str!("../../fixtures/classroom/hand-in-1.json");
const PROGRESS: &str = include_str!("../../fixtures/classroom/progress-1.json");
