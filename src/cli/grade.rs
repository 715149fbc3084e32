//! `warren grade`: judges a class's hand-ins again, and prints the table.

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;

use super::lesson::read_lesson;
use super::run::read_at_most;
use crate::classroom::{Gradebook, MAX_WORK_BYTES, Mark};

#[derive(clap::Args)]
pub struct Args {
    /// The assignment: its file, its link, or a file that holds its link
    assignment: String,
    /// The students' hand-ins
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// Also write the table to this file, for a spreadsheet
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
}

/// Exits 1 if any file was left out.
pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let mut book = Gradebook::new(read_lesson(&args.assignment)?);
    for path in &args.files {
        let name = path.display().to_string();
        match read_at_most(path, MAX_WORK_BYTES, "a hand-in") {
            Ok(text) => book.add(&name, text.as_bytes()),
            Err(error) => book.reject(&name, &error.to_string()),
        }
    }
    print_table(&book);
    for rejection in book.rejected() {
        eprintln!("Not graded: {rejection}");
    }
    if let Some(path) = &args.csv {
        fs::write(path, book.csv()).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(ExitCode::from(u8::from(!book.rejected().is_empty())))
}

fn print_table(book: &Gradebook) {
    let total = book.exercises().len();
    let numbers: String = (1..=total).map(|number| format!("{number:>4}")).collect();
    // Names come last, where their width on a terminal cannot bend the columns.
    println!("{numbers}    score  student");
    for student in book.students() {
        let cell = |mark: &Mark| match mark {
            Mark::Right => "   +",
            Mark::Wrong => "   x",
            Mark::Seen => "   s",
            Mark::Blank => "   .",
        };
        let cells: String = student.marks.iter().map(cell).collect();
        let score = format!("{}/{total}", student.score());
        println!("{cells}{score:>9}  {}", student.name);
    }
    println!("\n+ right   x wrong   s saw the solution   . blank\n");
    for (column, exercise) in book.exercises().iter().enumerate() {
        let (solved, students) = (book.solved_by(column), book.students().len());
        println!(
            "{:>4}  {}: {solved} of {students} right",
            column + 1,
            exercise.id
        );
        for (answer, count) in book.wrong_answers(column) {
            println!("        {count} tried {answer}");
        }
    }
}
