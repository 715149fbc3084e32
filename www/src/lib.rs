//! Warren's page. It feeds the broker time and actions, and draws what the broker reports.

pub mod browser;

pub mod gallery;

pub mod icons;

pub mod picture;

pub mod shell;

#[wasm_bindgen::prelude::wasm_bindgen(start)]
fn start() {
    yew::Renderer::<shell::Shell>::new().render();
}
