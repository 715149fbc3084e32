//! Edits an assignment's text on behalf of the page's controls, leaving the rest as it was typed.

use std::ops::Range;

use super::drills::Level;
use super::fields::{Field, read_fields};
use super::lesson::{LESSON_FORMAT, is_item, used_ids};

/// One exercise of each kind, for a teacher to start from.
pub const TEMPLATES: &str = include_str!("lessons/templates.lesson");

/// The assignment that the manual's 90-minute plan follows.
pub const FIRST_CLASS: &str = include_str!("lessons/class.lesson");

/// The text of an assignment that is being written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Draft(pub String);

/// An `exercise:`, `use:` or `drills:` field, with all that belongs to it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part {
    /// Which of the three it is.
    pub name: String,
    /// What follows the colon.
    pub value: String,
    lines: Range<usize>,
}

impl Default for Draft {
    fn default() -> Self {
        Self(format!("format: {LESSON_FORMAT}\ntitle: My assignment\n"))
    }
}

impl Draft {
    fn fields(&self) -> Vec<Field> {
        read_fields(&self.0).unwrap_or_default()
    }

    /// Its exercises and drills, in order; none while the text cannot be read.
    pub fn parts(&self) -> Vec<Part> {
        let fields = self.fields();
        let groups = fields.chunk_by(|_, next| !is_item(next));
        groups
            .filter(|group| is_item(&group[0]))
            .map(Part::of)
            .collect()
    }

    /// The fields before the first of its parts.
    fn header(&self) -> impl Iterator<Item = Field> {
        self.fields()
            .into_iter()
            .take_while(|field| !is_item(field))
    }

    /// The assignment's title.
    pub fn title(&self) -> String {
        let title = self.header().find(|field| field.name == "title");
        title.map(|field| field.prose()).unwrap_or_default()
    }

    /// Replaces the title.
    pub fn set_title(&mut self, title: &str) {
        let named = |name| self.header().find(|field| field.name == name);
        let lines = match (named("title"), named("format")) {
            (Some(old), _) => old.line - 1..old.last_line,
            (None, Some(format)) => format.last_line..format.last_line,
            (None, None) => return,
        };
        let title = title.replace(char::is_control, " ");
        self.replace(lines, &format!("title: {title}\n"));
    }

    /// The ids of the course's exercises that it uses.
    pub fn used(&self) -> Vec<String> {
        self.parts()
            .iter()
            .flat_map(Part::used)
            .map(String::from)
            .collect()
    }

    /// Adds or removes one of the course's exercises.
    pub fn set_used(&mut self, id: &str, is_used: bool) {
        match self
            .parts()
            .iter()
            .find(|part| part.used().any(|it| it == id))
        {
            None if is_used => self.append(&format!("use: {id}\n")),
            Some(part) if !is_used => {
                let rest: String = part
                    .used()
                    .filter(|&it| it != id)
                    .map(|it| format!("use: {it}\n"))
                    .collect();
                self.replace(part.lines.clone(), &rest);
            }
            _ => {}
        }
    }

    /// Adds drills, the same for everyone or each student's own.
    pub fn add_drills(&mut self, count: usize, level: Level, seed: u64, is_personal: bool) {
        let personal = if is_personal { " personal" } else { "" };
        self.append(&format!(
            "drills: count={count} level={} seed={seed}{personal}\n",
            level as u8
        ));
    }

    /// Adds a copy of one of the [`TEMPLATES`], under a name that is not taken.
    pub fn add_template(&mut self, id: &str) {
        let templates = Self(TEMPLATES.into());
        let Some(part) = templates.parts().into_iter().find(|part| part.value == id) else {
            return;
        };
        let parts = self.parts();
        let mut names = (1..).map(|number: usize| format!("{id}-{number}"));
        let name = names
            .find(|name| parts.iter().all(|part| part.value != *name))
            .unwrap_or_default();
        let body = templates.lines(part.lines.start + 1..part.lines.end);
        self.append(&format!("\nexercise: {name}\n{body}"));
    }

    /// Removes one of its [`parts`](Self::parts).
    pub fn remove(&mut self, part: &Part) {
        self.replace(part.lines.clone(), "");
    }

    fn lines(&self, range: Range<usize>) -> String {
        let lines = self.0.lines().take(range.end).skip(range.start);
        lines.flat_map(|line| [line, "\n"]).collect()
    }

    fn replace(&mut self, lines: Range<usize>, text: &str) {
        self.0 = self.lines(0..lines.start) + text + &self.lines(lines.end..usize::MAX);
    }

    fn append(&mut self, text: &str) {
        self.replace(usize::MAX..usize::MAX, text);
    }
}

impl Part {
    fn of(fields: &[Field]) -> Self {
        let (head, last) = (&fields[0], &fields[fields.len() - 1]);
        Self {
            name: head.name.clone(),
            value: head.value.clone(),
            lines: head.line - 1..last.last_line,
        }
    }

    /// The ids in a `use:` field; none in any other.
    pub fn used(&self) -> impl Iterator<Item = &str> {
        used_ids(&self.value).filter(|_| self.name == "use")
    }
}
