//! Judges a class's hand-ins again, and tabulates them.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::exercise::Exercise;
use super::lesson::Lesson;
use super::work::{Attempts, HandIn, Mark, student_key};

/// How many of an exercise's wrong answers a report lists.
const WRONG_ANSWERS_SHOWN: usize = 3;

/// Collects the hand-ins for one assignment, judging each as it arrives.
#[derive(Clone, Debug)]
pub struct Gradebook {
    assignment: Lesson,
    columns: Vec<Arc<Exercise>>,
    /// By [`student_key`].
    students: BTreeMap<String, Student>,
    rejected: Vec<String>,
    /// A class gives the same few answers many times, so each is judged once.
    verdicts: BTreeMap<(usize, String), bool>,
}

/// One row of the table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Student {
    /// As typed, on one line.
    pub name: String,
    /// One for each of [`Gradebook::exercises`].
    pub marks: Vec<Mark>,
    wrong_answers: Vec<Vec<String>>,
    file: String,
    made_at_ms: u64,
}

impl Student {
    /// The number of exercises solved.
    pub fn score(&self) -> usize {
        self.marks
            .iter()
            .filter(|&&mark| mark == Mark::Right)
            .count()
    }
}

impl Gradebook {
    /// An empty table.
    pub fn new(assignment: Lesson) -> Self {
        Self {
            columns: assignment.exercises(""),
            assignment,
            students: BTreeMap::new(),
            rejected: Vec::new(),
            verdicts: BTreeMap::new(),
        }
    }

    /// Grades one file, or notes in [`rejected`](Self::rejected) why it cannot be.
    pub fn add(&mut self, file: &str, bytes: &[u8]) {
        match HandIn::read(bytes) {
            Err(reason) => self.reject(file, &reason),
            Ok(hand_in) if hand_in.assignment != self.assignment.id => {
                let reason = if hand_in.title == self.assignment.title {
                    "made for another version of this assignment".into()
                } else {
                    format!(
                        "made for another assignment, \"{}\"",
                        one_line(&hand_in.title)
                    )
                };
                self.reject(file, &reason);
            }
            Ok(hand_in) => {
                let mut student = self.grade(file, &hand_in);
                let key = student_key(&hand_in.student);
                if let Some(mut other) = self.students.remove(&key) {
                    if other.made_at_ms >= student.made_at_ms {
                        std::mem::swap(&mut student, &mut other);
                    }
                    let reason = format!(
                        "repeated: only the latest hand-in of {} is graded, which is {}",
                        student.name, student.file
                    );
                    self.reject(&other.file, &reason);
                }
                self.students.insert(key, student);
            }
        }
    }

    /// Notes a file that was left out.
    pub fn reject(&mut self, file: &str, reason: &str) {
        self.rejected.push(one_line(&format!("{file}: {reason}")));
    }

    fn grade(&mut self, file: &str, hand_in: &HandIn) -> Student {
        let exercises = self.assignment.exercises(&hand_in.student);
        let untouched = Attempts::default();
        let graded = exercises.iter().enumerate().map(|(column, exercise)| {
            let attempts = hand_in.exercises.get(&exercise.id).unwrap_or(&untouched);
            self.mark(column, exercise, attempts)
        });
        let (marks, wrong_answers) = graded.unzip();
        Student {
            name: one_line(&hand_in.student),
            marks,
            wrong_answers,
            file: file.into(),
            made_at_ms: hand_in.made_at_ms,
        }
    }

    fn mark(
        &mut self,
        column: usize,
        exercise: &Exercise,
        attempts: &Attempts,
    ) -> (Mark, Vec<String>) {
        // Answers to a drill of the student's own say nothing about the class.
        let is_shared = *self.columns[column] == *exercise;
        let counted = if exercise.task.is_commitment() {
            1
        } else {
            usize::MAX
        };
        let (mut mark, mut wrong_answers) = (Mark::Blank, Vec::new());
        for answer in attempts.answers.iter().take(counted) {
            let judge = || exercise.judge(answer).is_ok_and(|verdict| verdict.passed);
            let passed = if is_shared {
                *self
                    .verdicts
                    .entry((column, answer.clone()))
                    .or_insert_with(judge)
            } else {
                judge()
            };
            if passed {
                mark = Mark::Right;
                break;
            }
            mark = Mark::Wrong;
            let answer = one_line(&exercise.summarise(answer));
            if is_shared && !wrong_answers.contains(&answer) {
                wrong_answers.push(answer);
            }
        }
        (
            if attempts.saw_solution {
                Mark::Seen
            } else {
                mark
            },
            wrong_answers,
        )
    }

    /// The table's columns. A personal drill stands for each student's own.
    pub fn exercises(&self) -> &[Arc<Exercise>] {
        &self.columns
    }

    /// The table's rows, by name.
    pub fn students(&self) -> impl ExactSizeIterator<Item = &Student> {
        self.students.values()
    }

    /// Each file that was left out, with the reason.
    pub fn rejected(&self) -> &[String] {
        &self.rejected
    }

    /// How many students solved the exercise in `column`.
    pub fn solved_by(&self, column: usize) -> usize {
        self.students()
            .filter(|it| it.marks[column] == Mark::Right)
            .count()
    }

    /// The commonest wrong answers in `column`, each with the number of students who tried it,
    /// whether or not they went on to solve the exercise.
    pub fn wrong_answers(&self, column: usize) -> Vec<(&str, usize)> {
        let mut counts = BTreeMap::new();
        for answer in self.students().flat_map(|it| &it.wrong_answers[column]) {
            *counts.entry(answer.as_str()).or_insert(0) += 1;
        }
        let mut commonest: Vec<(&str, usize)> = Vec::new();
        for (answer, count) in counts {
            let rank = commonest.partition_point(|&(_, other)| other >= count);
            commonest.insert(rank, (answer, count));
            commonest.truncate(WRONG_ANSWERS_SHOWN);
        }
        commonest
    }

    /// The table as CSV. The byte-order mark is what makes Excel read it as UTF-8.
    pub fn csv(&self) -> String {
        let mut table = csv::WriterBuilder::new()
            .terminator(csv::Terminator::CRLF)
            // Where cells end at semicolons, a bare name could start a second one, with a formula.
            .quote_style(csv::QuoteStyle::Always)
            .from_writer(Vec::from("\u{feff}"));
        let mut write = |row: Vec<String>| table.write_record(row).expect("rows are equally long");
        let ids = self.columns.iter().map(|exercise| text_cell(&exercise.id));
        write(
            ["student", "score", "out of"]
                .map(String::from)
                .into_iter()
                .chain(ids)
                .collect(),
        );
        for student in self.students() {
            let mut row = vec![text_cell(&student.name)];
            row.extend([student.score(), self.columns.len()].map(|count| count.to_string()));
            row.extend(student.marks.iter().map(|mark| mark.word().into()));
            write(row);
        }
        let bytes = table.into_inner().expect("memory can be written to");
        String::from_utf8(bytes).expect("every cell is text")
    }
}

/// A spreadsheet takes a cell for a formula or a number by its first character, even inside quotes;
/// an apostrophe before it keeps it text.
fn text_cell(text: &str) -> String {
    let is_number = text.starts_with(|c: char| c.is_ascii_digit())
        && text
            .chars()
            .all(|c| c.is_ascii_digit() || ".,:/-+eE% ".contains(c));
    let is_formula = text.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    let guard = if is_formula || is_number { "'" } else { "" };
    format!("{guard}{text}")
}

/// Students' text reaches a terminal, where control characters are commands.
fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ").trim().into()
}
