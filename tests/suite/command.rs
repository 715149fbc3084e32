//! Runs the `warren` binary to its end.

use std::ffi::OsStr;
use std::process::Command;

pub struct Finished {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

pub fn warren(args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Finished {
    let output = Command::new(env!("CARGO_BIN_EXE_warren"))
        .args(args)
        .output()
        .unwrap();
    Finished {
        code: output.status.code().expect("no signal ends it"),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}
