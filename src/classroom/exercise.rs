//! One exercise, and how it is read from the fields of a lesson.

use super::fields::{Field, LessonError};

/// The longest answer, in bytes.
pub(super) const MAX_ANSWER_BYTES: usize = 8 << 10;

/// The longest exercise, in bytes. Judging compares its lists with each other.
const MAX_EXERCISE_BYTES: usize = 32 << 10;

/// The most tests, choices or wrong answers in one exercise. Judging runs each of them.
const MAX_CASES: usize = 8;

/// The picture of a pattern or golf exercise that brings none of its own.
const BARE_TOPOLOGY: &str = "exchange events topic\nqueue inbox";

/// A question on a running scenario. In its prose, a line is a paragraph and backticks mark code.
///
/// Answers are text, in the notation of `solution`: a list of queues, of patterns or of one key,
/// scenario statements, or a choice's label.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Exercise {
    /// Names the exercise in links, progress and hand-ins.
    pub id: String,
    /// A few words.
    pub title: String,
    /// The question.
    pub text: String,
    /// The lesson to draw, shown once the exercise is over.
    pub why: String,
    /// Whether it is on the path for a first visit.
    pub is_on_tour: bool,
    /// The statements that come before the answer, which the learner cannot change.
    pub scenario: String,
    /// What is asked.
    pub task: Task,
    /// What the answer field holds at first.
    pub start: String,
    /// One right answer. Others are judged by what they do, not by their likeness to it.
    pub solution: String,
    /// Revealed one at a time.
    pub hints: Vec<String>,
    /// Typical wrong answers.
    pub mistakes: Vec<Mistake>,
    pub(super) line: usize,
}

/// What an exercise asks for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Task {
    /// Name the queues that a message will reach.
    Predict {
        /// The `publish` statement.
        send: String,
    },
    /// Write patterns that match the same keys as the solution's.
    Pattern {
        /// Keys that are judged while the learner types.
        examples: Vec<String>,
    },
    /// Find a key that reaches exactly these queues, or say that none does.
    Key {
        /// The queues to reach.
        reach: Vec<String>,
    },
    /// Sort keys with no more patterns than the solution has.
    Golf {
        /// Keys that must match.
        accept: Vec<String>,
        /// Keys that must not.
        refuse: Vec<String>,
    },
    /// Edit statements until every test passes.
    Build {
        /// Each runs on a fresh broker, after the answer.
        tests: Vec<String>,
    },
    /// Play moves against a system until the damage is done.
    Break {
        /// The statements that the learner may use, in any order and any number of times.
        moves: Vec<String>,
        /// Runs after the moves, and expects the damage.
        goal: String,
    },
    /// Commit to an outcome, then run the scenario to see.
    Choose {
        /// Statements that run once the learner has chosen.
        experiment: String,
        /// The expectations of exactly one hold.
        choices: Vec<Choice>,
        /// The statement to call myth or fact, if those are the choices.
        claim: Option<String>,
    },
}

/// One possible outcome of an experiment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Choice {
    /// What the learner picks.
    pub label: String,
    /// Expectations that hold if this is the outcome.
    pub check: String,
}

/// A wrong answer, and what to tell a learner whose answer goes wrong in the same way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mistake {
    /// The wrong answer.
    pub answer: String,
    /// May be empty.
    pub reply: String,
}

impl Task {
    /// The kind of exercise, as a learner reads it.
    pub fn label(&self) -> &'static str {
        match self {
            Self::Predict { .. } | Self::Choose { claim: None, .. } => "Predict",
            Self::Pattern { .. } => "Write the pattern",
            Self::Key { .. } => "Find the key",
            Self::Golf { .. } => "Golf",
            Self::Build { .. } => "Repair or build",
            Self::Break { .. } => "Break it",
            Self::Choose { .. } => "Myth or fact",
        }
    }

    /// The keys that a pattern or golf exercise lists.
    pub(super) fn keys(&self) -> impl Iterator<Item = &String> {
        let lists: [&[String]; 2] = match self {
            Self::Pattern { examples } => [examples, &[]],
            Self::Golf { accept, refuse } => [accept, refuse],
            _ => [&[], &[]],
        };
        lists.into_iter().flatten()
    }

    /// Whether only the first answer counts, because checking it shows the right one.
    pub fn is_commitment(&self) -> bool {
        matches!(self, Self::Predict { .. } | Self::Choose { .. })
    }
}

/// An exercise's fields, taken one by one so that any left over can be reported.
struct Unread<'a> {
    head: &'a Field,
    fields: Vec<&'a Field>,
    asked_for: Vec<&'static str>,
}

impl<'a> Unread<'a> {
    fn all(&mut self, name: &'static str) -> Vec<&'a Field> {
        self.asked_for.push(name);
        let named = |field: &mut &Field| field.name == name;
        self.fields.extract_if(.., named).collect()
    }

    fn optional(&mut self, name: &'static str) -> Result<Option<&'a Field>, LessonError> {
        match self.all(name)[..] {
            [_, again, ..] => Err(again.error(format!("`{name}:` is given twice"))),
            [field] => Ok(Some(field)),
            [] => Ok(None),
        }
    }

    fn required(&mut self, name: &'static str) -> Result<&'a Field, LessonError> {
        let field = self.optional(name)?.filter(|field| !field.value.is_empty());
        field.ok_or_else(|| self.lacks(name))
    }

    fn value(&mut self, name: &'static str) -> Result<String, LessonError> {
        Ok(self.required(name)?.value.clone())
    }

    fn lacks(&self, name: &str) -> LessonError {
        let id = &self.head.value;
        self.head.error(format!("exercise {id} needs `{name}:`"))
    }

    /// Each `first` field, with the `second` field that follows it directly, if one does.
    fn pairs(
        &mut self,
        first: &'static str,
        second: &'static str,
    ) -> Vec<(&'a Field, Option<&'a Field>)> {
        let mut pairs: Vec<(&Field, Option<&Field>)> = Vec::new();
        let mut is_open = false;
        self.asked_for.extend([first, second]);
        self.fields.retain(|&field| {
            let was_open = std::mem::replace(&mut is_open, field.name == first);
            match pairs.last_mut() {
                Some(pair) if was_open && field.name == second => pair.1 = Some(field),
                _ if is_open => pairs.push((field, None)),
                _ => return true,
            }
            false
        });
        pairs
    }

    fn finish(self) -> Result<(), LessonError> {
        let Some(field) = self.fields.first() else {
            return Ok(());
        };
        Err(field.error(format!(
            "`{}:` has no place here; this kind of exercise takes, each pair in order: {}",
            field.name,
            self.asked_for.join(", ")
        )))
    }
}

impl Exercise {
    /// Reads the `exercise:` field `head` and the `fields` under it.
    pub(super) fn read(head: &Field, fields: &[Field]) -> Result<Self, LessonError> {
        let is_id = |c: char| c.is_alphanumeric() || c == '-' || c == '_';
        if head.value.is_empty() || !head.value.chars().all(is_id) {
            return Err(head.error("an exercise is named by letters, digits and hyphens"));
        }
        let bytes: usize = fields.iter().map(|it| it.name.len() + it.value.len()).sum();
        if head.value.len() + bytes > MAX_EXERCISE_BYTES {
            let limit = MAX_EXERCISE_BYTES >> 10;
            return Err(head.error(format!("an exercise may be up to {limit} KiB long")));
        }
        for name in ["test", "choice", "wrong"] {
            if let Some(field) = fields.iter().filter(|it| it.name == name).nth(MAX_CASES) {
                return Err(field.error(format!(
                    "an exercise may have up to {MAX_CASES} `{name}:` fields"
                )));
            }
        }
        let mut unread = Unread {
            head,
            fields: fields.iter().collect(),
            asked_for: Vec::new(),
        };
        let mistakes = unread.pairs("wrong", "reply").into_iter();
        let mistakes = mistakes.map(|(wrong, reply)| Mistake {
            answer: wrong.value.clone(),
            reply: reply.map(Field::prose).unwrap_or_default(),
        });
        let mistakes = mistakes.collect();
        let task = read_task(&mut unread)?;
        let scenario = match (unread.optional("scenario")?, &task) {
            (Some(field), _) => field.value.as_str(),
            (None, Task::Pattern { .. } | Task::Golf { .. }) => BARE_TOPOLOGY,
            (None, Task::Build { .. }) => "",
            (None, _) => return Err(unread.lacks("scenario")),
        };
        let start = unread.optional("start")?.map(|field| field.value.clone());
        let exercise = Self {
            id: head.value.clone(),
            title: unread.required("title")?.prose(),
            text: unread.required("text")?.prose(),
            why: unread
                .optional("why")?
                .map(Field::prose)
                .unwrap_or_default(),
            is_on_tour: unread
                .optional("tour")?
                .is_some_and(|it| it.value.eq_ignore_ascii_case("yes")),
            scenario: scenario.into(),
            task,
            start: start.unwrap_or_default(),
            solution: unread.value("solution")?,
            hints: unread.all("hint").into_iter().map(Field::prose).collect(),
            mistakes,
            line: head.line,
        };
        unread.finish()?;
        Ok(exercise)
    }
}

fn read_task(unread: &mut Unread) -> Result<Task, LessonError> {
    let kind = unread.required("kind")?;
    Ok(match kind.value.to_ascii_lowercase().as_str() {
        "predict" => Task::Predict {
            send: unread.value("send")?,
        },
        "pattern" => Task::Pattern {
            examples: unread.required("examples")?.list()?,
        },
        "key" => Task::Key {
            reach: unread.required("reach")?.list()?,
        },
        "golf" => Task::Golf {
            accept: unread.required("accept")?.list()?,
            refuse: unread.required("refuse")?.list()?,
        },
        "build" | "repair" => {
            let tests = unread.all("test");
            if tests.is_empty() {
                return Err(unread.lacks("test"));
            }
            let tests = tests.iter().map(|test| test.value.clone()).collect();
            Task::Build { tests }
        }
        "break" => Task::Break {
            moves: statements(&unread.value("moves")?),
            goal: unread.value("goal")?,
        },
        "choose" => Task::Choose {
            experiment: unread.value("experiment")?,
            choices: read_choices(unread)?,
            claim: None,
        },
        "myth" => {
            let mut choice = |label: &str, name| {
                let label = label.into();
                unread.value(name).map(|check| Choice { label, check })
            };
            Task::Choose {
                choices: vec![choice("Myth", "myth")?, choice("Fact", "fact")?],
                experiment: unread.value("experiment")?,
                claim: Some(unread.required("claim")?.prose()),
            }
        }
        _ => {
            return Err(kind.error(
                "the kinds are predict, pattern, key, golf, build, break, choose and myth",
            ));
        }
    })
}

fn read_choices(unread: &mut Unread) -> Result<Vec<Choice>, LessonError> {
    let pairs = unread.pairs("choice", "check");
    if pairs.len() < 2 {
        return Err(unread
            .head
            .error("this kind needs two or more `choice:` fields"));
    }
    let read = |(choice, check): (&Field, Option<&Field>)| {
        let check = check.ok_or_else(|| choice.error("a `check:` must follow each `choice:`"))?;
        Ok(Choice {
            label: choice.prose(),
            check: check.value.clone(),
        })
    };
    pairs.into_iter().map(read).collect()
}

/// The lines of `text` that say something, trimmed.
pub(super) fn statements(text: &str) -> Vec<String> {
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    lines.map(String::from).collect()
}
