//! `warren lesson`: tries out a lesson file, and makes its link or its scenarios.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;

use super::output::print_lines;
use crate::analysis::link;
use crate::classroom::{Exercise, Lesson, MAX_LESSON_BYTES, assignment_text, course};
use crate::server::text_file::read_at_most;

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
    let opened = args.lesson.as_deref().map(open).transpose()?;
    if let Some((page, (_, text))) = args.link.as_ref().zip(opened.as_ref()) {
        // An address copied from the browser names one of the page's views.
        let page = page.split('#').next().unwrap_or_default();
        print_lines([format!("{page}#a={}", link::encode(text)?)])?;
        return Ok(ExitCode::SUCCESS);
    }
    let lessons = match opened {
        Some((lesson, _)) => &[lesson],
        None => course(),
    };
    let mut lines = Vec::new();
    for lesson in lessons {
        lines.push(lesson.title.clone());
        for exercise in lesson.exercises("") {
            let (id, kind, title) = (&exercise.id, exercise.task.label(), &exercise.title);
            lines.push(format!("  {id:<27} {kind:<19}{title}"));
            if let Some(folder) = &args.scenarios {
                write_scenarios(&exercise, folder)
                    .with_context(|| format!("cannot write {id} into {}", folder.display()))?;
            }
        }
    }
    print_lines(lines)?;
    Ok(ExitCode::SUCCESS)
}

fn write_scenarios(exercise: &Exercise, folder: &Path) -> anyhow::Result<()> {
    fs::create_dir_all(folder)?;
    let scripts = exercise.evidence().map_err(anyhow::Error::msg)?;
    for (number, script) in (1..).zip(scripts) {
        fs::write(
            folder.join(format!("{}-{number}.warren", exercise.id)),
            script,
        )?;
    }
    Ok(())
}

/// Reads and tries out the lesson in a file or a link, and gives its text too.
pub fn open(source: &str) -> anyhow::Result<(Lesson, String)> {
    let is_link = source.contains("#a=") && !Path::new(source).exists();
    let read = || {
        let text = match is_link {
            true => assignment_text(source)?,
            false => assignment_text(&read_at_most(
                Path::new(source),
                MAX_LESSON_BYTES,
                "a lesson",
            )?)?,
        };
        anyhow::Ok((Lesson::open(&text)?, text))
    };
    read().with_context(|| if is_link { "the link" } else { source }.to_owned())
}
