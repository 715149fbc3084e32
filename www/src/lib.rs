//! Warren's page. It feeds the broker time and actions, and draws what the broker reports.

mod browser;
mod classroom;
mod explain;
mod gallery;
mod icons;
mod live;
mod picture;
mod player;
mod playground;
mod shell;
mod theatre;
mod workshop;

#[wasm_bindgen::prelude::wasm_bindgen(start)]
fn start() {
    yew::Renderer::<shell::Shell>::new().render();
}
