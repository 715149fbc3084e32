//! `warren grade`: judges a class's hand-ins again, and prints the table.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, bail};

use super::lesson::open;
use super::output::print_lines;
use crate::classroom::{Gradebook, MAX_WORK_BYTES, Mark};
use crate::server::text_file::read_at_most;

#[derive(clap::Args)]
pub struct Args {
    /// The assignment: its file, its link, or a file that holds its link
    assignment: String,
    /// The students' hand-ins, or folders that hold them
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// Also write the table to this file, for a spreadsheet
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
}

/// Exits 1 if any file was left out.
pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    // With its name forgotten, `--csv` would take the first hand-in's and overwrite that.
    if let Some(path) = &args.csv
        && path
            .extension()
            .is_some_and(|it| it == "json" || it == "lesson")
    {
        bail!(
            "--csv takes the table's name, such as grades.csv, and not {}",
            path.display()
        );
    }
    let mut book = Gradebook::new(open(&args.assignment)?.0);
    for path in args.files.iter().flat_map(|path| files_at(path)) {
        let name = path.display().to_string();
        match read_at_most(&path, MAX_WORK_BYTES, "a hand-in") {
            Ok(text) => book.add(&name, text.as_bytes()),
            Err(error) => book.reject(&name, &error.to_string()),
        }
    }
    print_lines(table(&book))?;
    for rejection in book.rejected() {
        eprintln!("Not graded: {rejection}");
    }
    if let Some(path) = &args.csv {
        fs::write(path, book.csv()).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(ExitCode::from(u8::from(!book.rejected().is_empty())))
}

/// A folder's files, without hidden ones, or else the path itself.
fn files_at(path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(path) else {
        return vec![path.into()];
    };
    let is_shown = |entry: &fs::DirEntry| !entry.file_name().as_encoded_bytes().starts_with(b".");
    let mut files: Vec<_> = entries
        .flatten()
        .filter(is_shown)
        .map(|it| it.path())
        .collect();
    files.sort();
    files
}

fn table(book: &Gradebook) -> Vec<String> {
    let total = book.exercises().len();
    let numbers: String = (1..=total).map(|number| format!("{number:>4}")).collect();
    // Names come last, where their width on a terminal cannot bend the columns.
    let mut lines = vec![format!("{numbers}    score  student")];
    for student in book.students() {
        let cell = |mark: &Mark| match mark {
            Mark::Right => "   +",
            Mark::Wrong => "   x",
            Mark::Seen => "   s",
            Mark::Blank => "   .",
        };
        let cells: String = student.marks.iter().map(cell).collect();
        let score = format!("{}/{total}", student.score());
        lines.push(format!("{cells}{score:>9}  {}", student.name));
    }
    lines.extend(["", "+ right   x wrong   s saw the solution   . blank", ""].map(String::from));
    for (column, exercise) in book.exercises().iter().enumerate() {
        let (solved, students) = (book.solved_by(column), book.students().len());
        let (number, id) = (column + 1, &exercise.id);
        lines.push(format!("{number:>4}  {id}: {solved} of {students} right"));
        for (answer, count) in book.wrong_answers(column) {
            lines.push(format!("        {count} tried {answer}"));
        }
    }
    lines
}
