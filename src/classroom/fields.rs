//! The notation of lesson files: `name: value` lines whose values run on over indented lines, and
//! the lists of names, keys and patterns that both lessons and answers contain.

use std::fmt;

/// What is wrong with a lesson, and where.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LessonError {
    /// Counted from 1.
    pub line: usize,
    /// The cause, and the fix where one is known.
    pub message: String,
}

impl fmt::Display for LessonError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}: {}", self.line, self.message)
    }
}

impl std::error::Error for LessonError {}

#[derive(Clone, Debug)]
pub(super) struct Field {
    pub line: usize,
    /// The last that its value runs on to.
    pub last_line: usize,
    pub name: String,
    /// Trimmed lines, joined by `\n`.
    pub value: String,
}

impl Field {
    pub fn error(&self, message: impl Into<String>) -> LessonError {
        LessonError {
            line: self.line,
            message: message.into(),
        }
    }

    /// The value as paragraphs, one a line.
    pub fn prose(&self) -> String {
        let paragraphs = self.value.split("\n\n");
        let paragraphs: Vec<_> = paragraphs.map(|it| it.replace('\n', " ")).collect();
        paragraphs.join("\n")
    }

    pub fn list(&self) -> Result<Vec<String>, LessonError> {
        read_list(&self.value).map_err(|message| self.error(message))
    }
}

pub(super) fn read_fields(text: &str) -> Result<Vec<Field>, LessonError> {
    let mut fields: Vec<Field> = Vec::new();
    let mut after_blank = false;
    for (index, line) in text.trim_start_matches('\u{feff}').lines().enumerate() {
        let content = line.trim();
        if content.is_empty() {
            after_blank = true;
            continue;
        }
        if line.starts_with("//") {
            continue;
        }
        match fields.last_mut() {
            Some(field) if line.starts_with(char::is_whitespace) => {
                if !field.value.is_empty() {
                    field.value += if after_blank { "\n\n" } else { "\n" };
                }
                field.value += content;
                field.last_line = index + 1;
            }
            _ => {
                let (name, value) = content.split_once([':', '：']).ok_or_else(|| LessonError {
                    line: index + 1,
                    message:
                        "expected `name: value`; to continue the value above, indent this line"
                            .into(),
                })?;
                fields.push(Field {
                    line: index + 1,
                    last_line: index + 1,
                    name: name.trim().to_ascii_lowercase(),
                    value: value.trim().into(),
                });
            }
        }
        after_blank = false;
    }
    Ok(fields)
}

/// The answer that no queue gets a message, or that no key can do what is asked.
pub const NONE: &str = "(none)";

/// Reads items separated by spaces. Double quotes enclose one that is empty or holds a space.
pub fn read_list(text: &str) -> Result<Vec<String>, String> {
    let mut items = Vec::new();
    let mut rest = text.trim();
    if rest.eq_ignore_ascii_case(NONE) {
        return Ok(items);
    }
    while !rest.is_empty() {
        if rest.starts_with(['“', '”', '‘', '’', '„']) {
            return Err(
                "Curly quotes are not quotes here. Type straight ones (\"), or none.".into(),
            );
        }
        let (item, after) = match rest.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"').ok_or("A quote is never closed.")?,
            None => rest.split_once(char::is_whitespace).unwrap_or((rest, "")),
        };
        items.push(item.to_owned());
        rest = after.trim_start();
    }
    Ok(items)
}

/// Writes what [`read_list`] reads.
pub fn write_list(items: &[impl AsRef<str>]) -> String {
    if items.is_empty() {
        return NONE.into();
    }
    let written: Vec<_> = items.iter().map(|item| write_item(item.as_ref())).collect();
    written.join(" ")
}

/// Writes one item of a list.
pub fn write_item(item: &str) -> String {
    if item.is_empty() || item.eq_ignore_ascii_case(NONE) || item.contains(char::is_whitespace) {
        format!("\"{item}\"")
    } else {
        item.into()
    }
}
