//! Line icons, each one path on a 24 by 24 grid.

use yew::prelude::*;

pub const PLAY: &str = "M7 4.5v15l12-7.5z";
pub const PAUSE: &str = "M8 5v14M16 5v14";
pub const STEP: &str = "M6 5.5v13l9-6.5zM18.5 5v14";
pub const NEXT: &str = "M4 6l7 6-7 6zM13 6l7 6-7 6z";
pub const RESTART: &str = "M4.5 12a7.5 7.5 0 1 0 2.6-5.7L4.5 9M4.5 4.5V9H9";
pub const PLUS: &str = "M12 5v14M5 12h14";
pub const MINUS: &str = "M5 12h14";
pub const FIT: &str = "M4 9V4h5M15 4h5v5M20 15v5h-5M9 20H4v-5";
pub const CLOSE: &str = "M6 6l12 12M18 6L6 18";
pub const GRID: &str = "M4 4h6v6H4zM14 4h6v6h-6zM4 14h6v6H4zM14 14h6v6h-6z";
pub const PLUG: &str = "M9 3v5M15 3v5M6 8h12v3a6 6 0 0 1-12 0zM12 17v4";
pub const DOWNLOAD: &str = "M12 4v11M7 11l5 5 5-5M5 20h14";
pub const SLIDERS: &str = "M4 7h16M4 17h16M9 4v6M15 14v6";
pub const THEME: &str = "M12 3a9 9 0 1 0 9 9 7 7 0 0 1-9-9z";

/// A decoration: the control around it carries the name.
pub fn icon(path: &'static str) -> Html {
    html! { <svg class="icon" viewBox="0 0 24 24" aria-hidden="true"><path d={path} /></svg> }
}

/// A button that submits no form.
pub fn button(class: &'static str, label: &str, onclick: Callback<MouseEvent>) -> Html {
    html! { <button type="button" {class} {onclick}>{ label }</button> }
}

/// A button that shows only an icon.
pub fn icon_button(path: &'static str, name: &'static str, onclick: Callback<MouseEvent>) -> Html {
    html! {
        <button type="button" class="quiet" aria-label={name} title={name} {onclick}>{ icon(path) }</button>
    }
}
