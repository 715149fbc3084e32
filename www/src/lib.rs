//! Warren's page. It feeds the broker time and actions, and draws what the broker reports.

pub mod browser;

pub mod classroom;

pub mod explain;

pub mod gallery;

pub mod icons;

pub mod live;

pub mod picture;

pub mod player;

pub mod playground;

pub mod shell;

pub mod theatre;

pub mod workshop;

#[wasm_bindgen::prelude::wasm_bindgen(start)]
fn start() {
    yew::Renderer::<shell::Shell>::new().render();
}
