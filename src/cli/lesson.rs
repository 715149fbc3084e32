//! `warren lesson`: tries out a lesson file, and makes its link or its scenarios.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, anyhow};

use super::run::read_at_most;
use crate::analysis::link;
use crate::classroom::{Lesson, MAX_LESSON_BYTES, assignment_text, course};

#[derive(clap::Args)]
pub struct Args {
    /// A lesson or an assignment, as a file or a link. Without one, the built-in course
    lesson: Option<String>,
    /// Print the link that opens it on the page at this address
    #[arg(long, value_name = "URL", requires = "lesson")]
    link: Option<String>,
    /// Write what its exercises claim into this folder, as scenarios for `warren run --against`
    #[arg(long, value_name = "DIR", conflicts_with = "link")]
    scenarios: Option<PathBuf>,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let lessons = match &args.lesson {
        Some(source) => &[read_lesson(source)?],
        None => course(),
    };
    if let Some((page, source)) = args.link.as_ref().zip(args.lesson.as_ref()) {
        println!("{page}#a={}", link::encode(&read_text(source)?)?);
        return Ok(ExitCode::SUCCESS);
    }
    for lesson in lessons {
        println!("{}", lesson.title);
        for exercise in lesson.exercises("") {
            println!(
                "  {:<28}{:<19}{}",
                exercise.id,
                exercise.task.label(),
                exercise.title
            );
            let Some(folder) = &args.scenarios else {
                continue;
            };
            fs::create_dir_all(folder)?;
            for (index, script) in exercise
                .evidence()
                .map_err(|error| anyhow!(error))?
                .iter()
                .enumerate()
            {
                fs::write(
                    folder.join(format!("{}-{}.warren", exercise.id, index + 1)),
                    script,
                )?;
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Reads and checks the lesson in a file or a link.
pub fn read_lesson(source: &str) -> anyhow::Result<Lesson> {
    let name = if is_link(source) { "the link" } else { source };
    Lesson::open(&read_text(source)?).with_context(|| name.to_owned())
}

fn is_link(source: &str) -> bool {
    source.contains("#a=") && !Path::new(source).exists()
}

fn read_text(source: &str) -> anyhow::Result<String> {
    if is_link(source) {
        return Ok(assignment_text(source)?);
    }
    let text = read_at_most(Path::new(source), MAX_LESSON_BYTES, "a lesson")
        .with_context(|| source.to_owned())?;
    Ok(assignment_text(&text)?)
}
