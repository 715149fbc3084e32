//! Reads the files that a visitor picks or drops.

use wasm_bindgen::JsCast;
use web_sys::{File, FileList, HtmlInputElement};
use yew::prelude::*;

/// A file's name and its bytes, of which there are none if it could not be read.
pub type Picked = (String, Vec<u8>);

/// Reads no more of each file than it takes to tell that it is longer than `limit`.
pub fn read(files: Option<FileList>, limit: usize, done: Callback<Vec<Picked>>) {
    let files: Vec<File> = files
        .iter()
        .flat_map(|list| (0..list.length()).filter_map(|at| list.get(at)))
        .collect();
    // All reads start at once: a class has hundreds of files.
    let start = |file: &File| {
        Some(
            file.slice_with_i32_and_i32(0, limit as i32 + 1)
                .ok()?
                .array_buffer(),
        )
    };
    let reads: Vec<_> = files.iter().map(start).collect();
    yew::platform::spawn_local(async move {
        let mut picked = Vec::new();
        for (file, read) in files.iter().zip(reads) {
            let mut bytes = Vec::new();
            if let Some(read) = read
                && let Ok(buffer) = read.await
            {
                bytes = js_sys::Uint8Array::new(&buffer).to_vec();
            }
            picked.push((file.name(), bytes));
        }
        done.emit(picked);
    });
}

pub fn picker(
    label: &'static str,
    multiple: bool,
    limit: usize,
    done: Callback<Vec<Picked>>,
) -> Html {
    let onchange = move |event: Event| {
        if let Some(input) = event
            .target()
            .map(JsCast::unchecked_into::<HtmlInputElement>)
        {
            read(input.files(), limit, done.clone());
            // So that picking the same file again is a change.
            input.set_value("");
        }
    };
    html! {
        <label class="button class-picker">
            { label }
            <input type="file" class="visually-hidden" {multiple} {onchange} />
        </label>
    }
}
