//! `warren data`: checks and repairs a data folder.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};

use super::serve::DataDir;
use crate::engine::{DataReport, check_data, repair_data};
use crate::server::Folder;
use crate::store::{Disk, FileName};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Read all of a stopped broker's folder and report damage (exit 1 if there is any)
    Check {
        #[command(flatten)]
        data: DataDir,
    },
    /// Copy what is intact to a new folder, and say what was lost; the old one is left as it is
    Repair {
        #[command(flatten)]
        data: DataDir,
        /// The folder to write, which must be new or empty
        #[arg(long, value_name = "DIR")]
        into: PathBuf,
    },
}

pub fn run(command: &Command) -> anyhow::Result<ExitCode> {
    let (Command::Check { data } | Command::Repair { data, .. }) = command;
    let path = data.path()?;
    let mut folder = open_existing(&path)?;
    let context = || format!("in {}", path.display());
    let Command::Repair { into, .. } = command else {
        let report = check_data(&mut folder).with_context(context)?;
        print(&report, "A repair would make up");
        if report.problems.is_empty() {
            return Ok(ExitCode::SUCCESS);
        }
        println!("`warren data repair --into NEW_DIR` copies what is intact to a new folder.");
        return Ok(ExitCode::FAILURE);
    };
    let occupied = into
        .read_dir()
        .is_ok_and(|mut files| files.next().is_some());
    ensure!(
        !occupied,
        "{} is not empty: a repair writes a new folder",
        into.display()
    );
    let report = repair_data(&mut folder, &mut Folder::open(into)?)
        .with_context(|| format!("cannot repair {} into {}", path.display(), into.display()))?;
    print(&report, "Made up");
    println!(
        "Written to {}. Start the broker with that as its --data-dir.",
        into.display()
    );
    Ok(ExitCode::SUCCESS)
}

fn open_existing(path: &Path) -> anyhow::Result<Folder> {
    ensure!(path.is_dir(), "there is no folder {}", path.display());
    let mut folder = Folder::open(path)?;
    let is_data =
        |(file, _): &(FileName, u64)| matches!(file, FileName::Checkpoint | FileName::Segment(_));
    ensure!(
        folder.list()?.iter().any(is_data),
        "{} holds no data of Warren's",
        path.display()
    );
    Ok(folder)
}

fn print(report: &DataReport, made_up: &str) {
    for problem in &report.problems {
        println!("{problem}");
    }
    for queue in report.queues.iter().filter(|queue| queue.lost > 0) {
        println!(
            "Queue {:?} in vhost {:?}: {} lost, {} intact",
            queue.name, queue.vhost, queue.lost, queue.intact
        );
    }
    if report.changes_lost {
        println!(
            "Some records of changes are unreadable. What they published or declared may be missing \
             without being counted here, and what they acked or deleted may be back."
        );
    }
    for stand_in in &report.stand_ins {
        println!("{made_up}: {stand_in}");
    }
    let (intact, lost) = report.queues.iter().fold((0, 0), |(intact, lost), queue| {
        (intact + queue.intact, lost + queue.lost)
    });
    let verdict = if report.problems.is_empty() {
        "No damage"
    } else {
        "Damaged"
    };
    println!(
        "{verdict}. Queues: {}. Messages: {intact} intact, {lost} lost.",
        report.queues.len()
    );
}
