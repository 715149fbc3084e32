//! What a learner has done: progress kept in the browser, and the hand-in made from it.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::exercise::{Exercise, MAX_ANSWER_BYTES};
use super::lesson::Lesson;

const VERSION: u32 = 1;
const PROGRESS: &str = "warren-progress";
const HAND_IN: &str = "warren-hand-in";

/// The longest progress file or hand-in, in bytes.
pub const MAX_WORK_BYTES: usize = 16 << 20;
/// The most answers kept for one exercise: the first few, and the latest.
const MAX_ATTEMPTS: usize = 6;
/// The longest name of a student, in characters.
pub const MAX_NAME_CHARS: usize = 100;

/// How an exercise stands, from worst to best.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mark {
    /// Not answered.
    #[default]
    Blank,
    /// Not solved yet, or a prediction that missed.
    Wrong,
    /// The solution was shown first, so there is no credit.
    Seen,
    /// Solved.
    Right,
}

impl Mark {
    /// The mark in a word, as tables show it.
    pub fn word(self) -> &'static str {
        match self {
            Self::Blank => "blank",
            Self::Wrong => "wrong",
            Self::Seen => "seen",
            Self::Right => "right",
        }
    }
}

/// What was done on one exercise. It holds no verdict: whoever reads it judges it again.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attempts {
    /// The answers that were checked before the exercise was over, oldest first.
    pub answers: Vec<String>,
    /// Whether the solution was shown before the exercise was over.
    pub saw_solution: bool,
}

impl Attempts {
    /// Refuses what [`Record::answered`] never keeps.
    fn check(&self) -> Result<(), String> {
        let is_too_long = |answer: &String| answer.len() > MAX_ANSWER_BYTES;
        if self.answers.len() > MAX_ATTEMPTS || self.answers.iter().any(is_too_long) {
            let kibibytes = MAX_ANSWER_BYTES >> 10;
            return Err(format!(
                "damaged: an exercise has up to {MAX_ATTEMPTS} answers, of up to {kibibytes} KiB each"
            ));
        }
        Ok(())
    }
}

/// One exercise in a learner's own browser.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    /// What goes into a hand-in.
    pub attempts: Attempts,
    /// For the learner's eyes only.
    pub mark: Mark,
    /// What the answer field last held.
    pub draft: Option<String>,
}

impl Record {
    /// Whether the mark is final. Later answers are practice.
    pub fn is_over(&self, exercise: &Exercise) -> bool {
        self.mark > Mark::Wrong || (self.mark == Mark::Wrong && exercise.task.is_commitment())
    }

    /// Notes that `answer` was checked.
    pub fn answered(&mut self, exercise: &Exercise, answer: &str, passed: bool) {
        if self.is_over(exercise) || answer.len() > MAX_ANSWER_BYTES {
            return;
        }
        let answers = &mut self.attempts.answers;
        if !answers.iter().any(|earlier| earlier == answer) {
            answers.truncate(MAX_ATTEMPTS - 1);
            answers.push(answer.into());
        }
        self.mark = if passed { Mark::Right } else { Mark::Wrong };
    }

    /// Notes that the solution was shown.
    pub fn saw_solution(&mut self, exercise: &Exercise) {
        if !self.is_over(exercise) {
            self.attempts.saw_solution = true;
            self.mark = Mark::Seen;
        }
    }
}

/// Everything that one browser remembers of the classroom.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    format: String,
    version: u32,
    /// The name last used for an assignment.
    pub student: String,
    /// By an exercise's id in the course, or by [`Progress::assignment_key`].
    pub records: BTreeMap<String, Record>,
    /// Drills solved for practice, by level.
    pub drills_solved: [u32; 3],
}

impl Default for Progress {
    fn default() -> Self {
        Self {
            format: PROGRESS.into(),
            version: VERSION,
            student: String::new(),
            records: BTreeMap::new(),
            drills_solved: [0; 3],
        }
    }
}

impl Progress {
    /// Reads what [`write`](Self::write) wrote.
    pub fn read(bytes: &[u8]) -> Result<Self, String> {
        let progress: Self = read_versioned(bytes, PROGRESS, "progress file")?;
        let mut records = progress.records.values();
        records.try_for_each(|record| record.attempts.check())?;
        Ok(progress)
    }

    /// The text to store or export.
    pub fn write(&self) -> String {
        write_json(self)
    }

    /// Adds imported progress. Where both have a record of an exercise, the better mark stays.
    pub fn merge(&mut self, other: Self) {
        for (key, theirs) in other.records {
            let ours = self.records.entry(key).or_default();
            if theirs.mark > ours.mark || *ours == Record::default() {
                *ours = theirs;
            }
        }
        for (ours, theirs) in self.drills_solved.iter_mut().zip(other.drills_solved) {
            *ours = theirs.max(*ours);
        }
        if self.student.is_empty() {
            self.student = other.student;
        }
    }

    /// Where the present student's record of an assigned exercise is kept. Students who share a
    /// computer keep their work apart.
    pub fn assignment_key(&self, assignment: &Lesson, exercise: &Exercise) -> String {
        let student = student_key(&self.student);
        format!("{}/{student}/{}", assignment.id, exercise.id)
    }

    /// The present student's work on `assignment`.
    pub fn hand_in(&self, assignment: &Lesson, now_ms: u64) -> HandIn {
        let mut exercises = BTreeMap::new();
        for exercise in assignment.exercises(&self.student) {
            if let Some(record) = self
                .records
                .get(&self.assignment_key(assignment, &exercise))
            {
                exercises.insert(exercise.id.clone(), record.attempts.clone());
            }
        }
        HandIn {
            format: HAND_IN.into(),
            version: VERSION,
            assignment: assignment.id.clone(),
            title: assignment.title.clone(),
            student: self.student.clone(),
            made_at_ms: now_ms,
            exercises,
        }
    }
}

/// One student's answers to one assignment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HandIn {
    format: String,
    version: u32,
    /// The assignment's [`Lesson::id`].
    pub(super) assignment: String,
    /// The assignment's title, to tell a teacher where a stray file belongs.
    pub(super) title: String,
    /// As the student typed it.
    pub student: String,
    /// Milliseconds since 1970 on the student's clock.
    pub made_at_ms: u64,
    /// By exercise id.
    pub exercises: BTreeMap<String, Attempts>,
}

impl HandIn {
    /// Reads what [`write`](Self::write) wrote.
    pub fn read(bytes: &[u8]) -> Result<Self, String> {
        let hand_in: Self = read_versioned(bytes, HAND_IN, "hand-in")?;
        if hand_in.student.trim().is_empty() || hand_in.student.chars().count() > MAX_NAME_CHARS {
            return Err(format!(
                "damaged: a student's name has 1 to {MAX_NAME_CHARS} characters"
            ));
        }
        hand_in.exercises.values().try_for_each(Attempts::check)?;
        Ok(hand_in)
    }

    /// The text of the file.
    pub fn write(&self) -> String {
        write_json(self)
    }
}

/// A name without the differences of case and spacing that retyping it brings.
pub(super) fn student_key(name: &str) -> String {
    let words: Vec<_> = name.split_whitespace().collect();
    words.join(" ").to_lowercase()
}

fn write_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("every key is a string") + "\n"
}

fn read_versioned<T: DeserializeOwned>(
    bytes: &[u8],
    format: &str,
    noun: &str,
) -> Result<T, String> {
    #[derive(Deserialize)]
    struct Header {
        format: Option<String>,
        version: Option<u32>,
    }

    if bytes.len() > MAX_WORK_BYTES {
        return Err(format!(
            "too large: a {noun} may be up to {} MiB",
            MAX_WORK_BYTES >> 20
        ));
    }
    let text = str::from_utf8(bytes)
        .map_err(|_| format!("not UTF-8 text, so not a {noun} as Warren saved it"))?;
    let text = text.trim_start_matches('\u{feff}');
    let damaged = |error| format!("damaged, or not a {noun}: {error}");
    let header: Header = serde_json::from_str(text).map_err(damaged)?;
    match (header.format.as_deref(), header.version) {
        (Some(found), Some(VERSION)) if found == format => {
            serde_json::from_str(text).map_err(damaged)
        }
        (Some(found), Some(version)) if found == format => Err(format!(
            "a {noun} of format version {version}; this Warren reads version {VERSION}"
        )),
        (Some(PROGRESS), _) if format != PROGRESS => {
            Err(format!("exported progress, not a {noun}"))
        }
        _ => Err(format!("not a {noun}")),
    }
}
