//! The frame around every view: which one the address asks for, the navigation and the theme.

use yew::prelude::*;

use crate::browser::{document, is_dark, is_embedded, storage, use_fragment};
use crate::classroom::Classroom;
use crate::icons::{self, icon_button};

const THEME_KEY: &str = "warren.theme.v1";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Route {
    Playground,
    Classroom,
    Live,
}

impl Route {
    /// A view owns every fragment that starts with its name, and reads the rest itself.
    fn of(fragment: &str) -> Self {
        match fragment.trim_start_matches('/').split(['/', '=']).next() {
            Some("classroom" | "a") => Self::Classroom,
            Some("live") => Self::Live,
            _ => Self::Playground,
        }
    }
}

#[component]
pub fn Shell() -> Html {
    let route = Route::of(&use_fragment());
    use_effect_with((), |()| {
        if let Some(theme) = storage().and_then(|storage| storage.get_item(THEME_KEY).ok()?) {
            apply_theme(&theme);
        }
    });
    let view = match route {
        Route::Playground => html! { <crate::workshop::PlaygroundPage /> },
        Route::Classroom => html! { <Classroom /> },
        Route::Live => html! { <crate::live::Live /> },
    };
    let link = |to: Route, href: &'static str, name: &'static str| {
        html! { <a {href} aria-current={(to == route).then_some("page")}>{ name }</a> }
    };
    html! {
        <>
            if !is_embedded() {
                <header class="masthead">
                    <span class="brand">
                        { Html::from_html_unchecked(include_str!("../icon.svg").into()) }
                        { "Warren" }
                    </span>
                    <nav aria-label="Views">
                        { link(Route::Playground, "#/", "Playground") }
                        { link(Route::Classroom, "#/classroom", "Classroom") }
                        { link(Route::Live, "#/live", "Live") }
                    </nav>
                    { icon_button(icons::THEME, "Switch between light and dark", Callback::from(|_| switch_theme())) }
                </header>
            }
            <main>{ view }</main>
        </>
    }
}

fn apply_theme(theme: &str) {
    if let Some(root) = document().document_element() {
        root.set_attribute("data-theme", theme).ok();
    }
}

fn switch_theme() {
    let theme = if is_dark() { "light" } else { "dark" };
    apply_theme(theme);
    if let Some(storage) = storage() {
        storage.set_item(THEME_KEY, theme).ok();
    }
}
