//! A lesson file: a chapter of the course, or a teacher's assignment.

use std::collections::BTreeSet;
use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::course::course_exercise;
use super::drills::{Level, drill};
use super::exercise::Exercise;
use super::fields::{Field, LessonError, read_fields};
use super::judge::Work;
use super::work::student_key;
use crate::analysis::link::{self, LinkError};

/// The version of the lesson format, which every lesson states on its first line.
pub(super) const LESSON_FORMAT: u32 = 1;
/// The longest lesson, in bytes.
pub const MAX_LESSON_BYTES: usize = 1 << 20;
/// The most exercises in one lesson, drills included.
pub const MAX_EXERCISES: usize = 200;

/// A titled list of exercises: its own, the course's, and drills.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lesson {
    /// A digest of what the lesson says, whatever its layout and capitals. Hand-ins name their
    /// assignment by it.
    pub(super) id: String,
    /// A few words.
    pub title: String,
    /// An introduction; may be empty.
    pub text: String,
    items: Vec<Item>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Item {
    Own(Arc<Exercise>),
    Borrowed(Arc<Exercise>),
    Drill {
        level: Level,
        seed: u64,
        is_personal: bool,
    },
}

impl Lesson {
    /// Reads a lesson and tries each of its own exercises: the solution must pass, and the
    /// untouched start and the wrong answers must fail.
    pub fn open(text: &str) -> Result<Self, LessonError> {
        let lesson = Self::read(text)?;
        let mut work = Work::default();
        for exercise in lesson.own_exercises() {
            exercise.check(&mut work).map_err(|message| LessonError {
                line: exercise.line,
                message: format!("exercise {}: {message}", exercise.id),
            })?;
        }
        Ok(lesson)
    }

    /// Reads a lesson without running anything.
    pub fn read(text: &str) -> Result<Self, LessonError> {
        let first_line = |message: String| LessonError { line: 1, message };
        if text.len() > MAX_LESSON_BYTES {
            let limit = MAX_LESSON_BYTES >> 20;
            return Err(first_line(format!(
                "a lesson may be up to {limit} MiB long"
            )));
        }
        let fields = read_fields(text)?;
        let Some((format, rest)) = fields.split_first().filter(|(it, _)| it.name == "format")
        else {
            return Err(first_line(format!(
                "a lesson starts with `format: {LESSON_FORMAT}`"
            )));
        };
        if format.value.parse() != Ok(LESSON_FORMAT) {
            let stated = format.value.split_whitespace().next().unwrap_or_default();
            return Err(format.error(format!(
                "this lesson has format {stated}, and this Warren reads format {LESSON_FORMAT}"
            )));
        }
        let mut lesson = Self {
            id: fingerprint(&fields),
            title: String::new(),
            text: String::new(),
            items: Vec::new(),
        };
        let (header, items) = rest.split_at(rest.iter().position(is_item).unwrap_or(rest.len()));
        for field in header {
            match field.name.as_str() {
                "title" if lesson.title.is_empty() => lesson.title = field.prose(),
                "text" if lesson.text.is_empty() => lesson.text = field.prose(),
                _ => return Err(misplaced(field)),
            }
        }
        let mut ids = BTreeSet::new();
        for group in items.chunk_by(|_, next| !is_item(next)) {
            for item in read_items(&group[0], &group[1..])? {
                if let Item::Own(exercise) | Item::Borrowed(exercise) = &item
                    && !ids.insert(exercise.id.clone())
                {
                    return Err(group[0].error(format!("{} is in this lesson twice", exercise.id)));
                }
                if lesson.items.len() == MAX_EXERCISES {
                    return Err(too_many(&group[0]));
                }
                lesson.items.push(item);
            }
        }
        if lesson.title.is_empty() || lesson.items.is_empty() {
            return Err(format.error("a lesson needs a `title:` and at least one exercise"));
        }
        Ok(lesson)
    }

    /// The exercises that are written in this lesson itself.
    pub fn own_exercises(&self) -> impl Iterator<Item = &Arc<Exercise>> {
        self.items.iter().filter_map(|item| match item {
            Item::Own(exercise) => Some(exercise),
            _ => None,
        })
    }

    /// Whether any exercise depends on the student's name.
    pub fn is_personal(&self) -> bool {
        let is_personal = |item: &Item| {
            matches!(
                item,
                Item::Drill {
                    is_personal: true,
                    ..
                }
            )
        };
        self.items.iter().any(is_personal)
    }

    /// The exercises that `student` gets. Their number, order and ids are the same for everyone.
    pub fn exercises(&self, student: &str) -> Vec<Arc<Exercise>> {
        let personal_seed = digest(student_key(student).as_bytes());
        let exercise = |(index, item): (usize, &Item)| match *item {
            Item::Own(ref exercise) | Item::Borrowed(ref exercise) => Arc::clone(exercise),
            Item::Drill {
                level,
                seed,
                is_personal,
            } => {
                let seed = if is_personal {
                    seed ^ personal_seed
                } else {
                    seed
                };
                let mut exercise = drill(level, seed, index as u64);
                // The dot keeps it apart from any id that a lesson can give.
                exercise.id = format!("drill.{}", index + 1);
                Arc::new(exercise)
            }
        };
        self.items.iter().enumerate().map(exercise).collect()
    }
}

/// The text of the assignment that `source` links to, or else `source` itself with plain line ends.
pub fn assignment_text(source: &str) -> Result<String, LinkError> {
    match source.split_once("#a=") {
        Some((page, rest)) if !page.trim().contains(char::is_whitespace) => {
            // After a slash comes the place within the assignment.
            link::decode(rest.split('/').next().unwrap_or_default())
        }
        _ => Ok(source.replace("\r\n", "\n").replace('\r', "\n")),
    }
}

pub(super) fn is_item(field: &Field) -> bool {
    matches!(field.name.as_str(), "exercise" | "use" | "drills")
}

fn read_items(head: &Field, fields: &[Field]) -> Result<Vec<Item>, LessonError> {
    if head.name == "exercise" {
        return Ok(vec![Item::Own(Arc::new(Exercise::read(head, fields)?))]);
    }
    if let Some(field) = fields.first() {
        return Err(misplaced(field));
    }
    if head.name == "drills" {
        return read_drills(head);
    }
    let borrow = |id| {
        let exercise = course_exercise(id);
        let exercise =
            exercise.ok_or_else(|| head.error(format!("the course has no exercise {id}")))?;
        Ok(Item::Borrowed(Arc::clone(exercise)))
    };
    used_ids(&head.value).map(borrow).collect()
}

pub(super) fn used_ids(list: &str) -> impl Iterator<Item = &str> {
    list.split(|c: char| c == ',' || c.is_whitespace())
        .filter(|id| !id.is_empty())
}

fn read_drills(field: &Field) -> Result<Vec<Item>, LessonError> {
    let usage = || {
        field.error("write drills as `count=5 level=2 seed=7`, with a level of 1 to 3; add `personal` to give each student their own")
    };
    let (mut count, mut level, mut seed, mut is_personal) = (None, None, 0, false);
    for setting in field.value.to_ascii_lowercase().split_whitespace() {
        let (name, number) = setting.split_once('=').unwrap_or((setting, ""));
        match (name, number.parse::<u64>()) {
            ("count", Ok(number @ 1..)) => count = Some(number),
            ("level", Ok(number)) => level = Level::numbered(number),
            ("seed", Ok(number)) => seed = number,
            ("personal", _) if number.is_empty() => is_personal = true,
            _ => return Err(usage()),
        }
    }
    let (count, level) = count.zip(level).ok_or_else(usage)?;
    if count > MAX_EXERCISES as u64 {
        return Err(too_many(field));
    }
    Ok(vec![
        Item::Drill {
            level,
            seed,
            is_personal
        };
        count as usize
    ])
}

fn too_many(field: &Field) -> LessonError {
    field.error(format!("a lesson may have up to {MAX_EXERCISES} exercises"))
}

fn misplaced(field: &Field) -> LessonError {
    field.error(format!(
        "`{}:` has no place here; a lesson has one `title:` and one `text:`, then `exercise:`, `use:` and `drills:`",
        field.name
    ))
}

fn fingerprint(fields: &[Field]) -> String {
    let mut content = String::new();
    for Field { name, value, .. } in fields {
        for word in [name.as_str()].into_iter().chain(value.split_whitespace()) {
            content.extend([word, " "]);
        }
        content.push('\n');
    }
    format!("{:016x}", digest(content.to_ascii_lowercase().as_bytes()))
}

fn digest(bytes: &[u8]) -> u64 {
    let digest = Sha256::digest(bytes);
    u64::from_be_bytes(*digest.first_chunk().expect("a digest is 32 bytes"))
}
