//! Scenarios and definitions as files and links, coming in and going out.

use warren::analysis::definitions::{self, Report, Severity, Target};
use warren::analysis::link;
use warren::analysis::program::{self, Language};
use warren::scenario::{Scenario, limits, parse};
use web_sys::File;

use super::count;
use super::desk::{Desk, Drawer};
use crate::browser::{self, download, page_address};
use crate::picture::Tone;

/// Reads a scenario or a definitions file, whatever its name, and opens it as new work.
pub fn open(desk: &Desk, file: &File) {
    let (desk, name) = (desk.clone(), file.name());
    if file.size() > definitions::MAX_BYTES as f64 {
        return refuse(
            &desk,
            &name,
            format!("it is longer than {} MiB", definitions::MAX_BYTES >> 20),
        );
    }
    let read = file.array_buffer();
    yew::platform::spawn_local(async move {
        match read
            .await
            .map(|buffer| String::from_utf8(js_sys::Uint8Array::new(&buffer).to_vec()))
        {
            Ok(Ok(text)) if definitions::looks_like(&text) || name.ends_with(".json") => {
                open_definitions(&desk, &name, &text)
            }
            Ok(Ok(text)) if text.len() <= limits::TEXT_BYTES => desk.adopt(&text),
            Ok(Ok(_)) => refuse(
                &desk,
                &name,
                format!(
                    "a scenario may be {} MiB long at most",
                    limits::TEXT_BYTES >> 20
                ),
            ),
            Ok(Err(_)) => refuse(&desk, &name, "it is not UTF-8 text. Save it as that".into()),
            Err(_) => refuse(&desk, &name, "the browser could not read it".into()),
        }
    });
}

fn refuse(desk: &Desk, name: &str, reason: String) {
    desk.tell(
        Tone::Bad,
        &format!("{name} was not opened: {reason}."),
        Vec::new(),
    );
}

/// Only the scenario made from it is kept, so its users go no further than this.
fn open_definitions(desk: &Desk, name: &str, text: &str) {
    let Report {
        definitions: found,
        findings,
    } = definitions::read(text, &Target::default());
    let with = |severity| findings.iter().filter(move |it| it.severity == severity);
    let slips: Vec<String> = with(Severity::Unreadable)
        .map(ToString::to_string)
        .collect();
    if !slips.is_empty() && found.vhosts.is_empty() {
        return desk.tell(Tone::Bad, &format!("{name} was not opened."), slips);
    }
    desk.adopt(&definitions::to_scenario(&found, &findings));
    let left_out = with(Severity::LeftOut).filter(|it| !it.personal).count();
    let mut text = format!(
        "Opened {name}: {}, {} and {}.",
        count(found.exchanges.len(), "exchange"),
        count(found.queues.len(), "queue"),
        count(found.bindings.len(), "binding")
    );
    if left_out > 0 {
        text += &format!(
            " Left out {}, listed under Warnings.",
            count(left_out, "part")
        );
        desk.change(|state| state.drawer = Some(Drawer::Warnings));
    }
    if !found.users.is_empty() || findings.iter().any(|it| it.personal) {
        text += " Its users and passwords were not kept.";
    }
    if !slips.is_empty() {
        text += " A broker would refuse the file as it stands:";
    }
    if desk.state().notice.is_none() {
        desk.tell(
            if left_out + slips.len() > 0 {
                Tone::Warn
            } else {
                Tone::Good
            },
            &text,
            slips,
        );
    }
}

pub fn save(desk: &Desk) {
    download("scenario.warren", "text/plain", &desk.document());
}

fn whole_scenario(desk: &Desk) -> Option<Scenario> {
    let parsed = parse(&desk.document());
    if let Err(mistakes) = &parsed {
        desk.reveal(mistakes.first().map_or(1, |mistake| mistake.line));
        desk.tell(
            Tone::Bad,
            "Put the text's mistakes right first.",
            Vec::new(),
        );
    }
    parsed.ok()
}

pub fn export_definitions(desk: &Desk) {
    if let Some(scenario) = whole_scenario(desk) {
        download(
            "definitions.json",
            "application/json",
            &definitions::write(&definitions::from_scenario(&scenario), None),
        );
    }
}

pub fn export_program(desk: &Desk, language: Language) {
    if let Some(scenario) = whole_scenario(desk) {
        let program = program::export(&scenario, language);
        download(program.file_name, "text/plain", &program.code);
        if !program.left_out.is_empty() {
            desk.tell(
                Tone::Warn,
                "A client cannot do everything in this scenario. The program leaves out:",
                program.left_out,
            );
        }
    }
}

/// The address that replays the scenario as it now stands.
pub fn link(desk: &Desk) -> Result<String, String> {
    let document = desk.document();
    if definitions::looks_like(&document) {
        return Err("The text is JSON, which may hold passwords. Open it as a file, and share the scenario that it becomes.".into());
    }
    let packed = link::encode(&document).map_err(|error| error.to_string())?;
    Ok(format!("{}#s={packed}", page_address()))
}

/// Puts `text` on the clipboard, where the browser allows that, and then says so.
pub fn copy(desk: &Desk, text: &str, done: &'static str) {
    let desk = desk.clone();
    const REFUSED: &str = "The browser does not let this page copy. \
        Select the text under Share, and copy it yourself.";
    let done = move |is_copied| match is_copied {
        true => desk.tell(Tone::Good, done, Vec::new()),
        false => desk.tell(Tone::Info, REFUSED, Vec::new()),
    };
    browser::copy(text, done.into());
}
