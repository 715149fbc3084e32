//! The few things that every view asks of the browser.

use gloo_events::EventListener;
use gloo_timers::callback::Timeout;
use wasm_bindgen::{JsCast, JsValue, UnwrapThrowExt};
use web_sys::{Blob, BlobPropertyBag, Document, Event, HtmlAnchorElement, Storage, Url, Window};
use yew::prelude::*;

pub fn window() -> Window {
    web_sys::window().expect_throw("the page runs in a window")
}

pub fn document() -> Document {
    window().document().expect_throw("a window has a document")
}

/// Local storage, unless the browser withholds it, as it may in a frame.
pub fn storage() -> Option<Storage> {
    window().local_storage().ok().flatten()
}

pub fn media_matches(query: &str) -> bool {
    matches!(window().match_media(query), Ok(Some(list)) if list.matches())
}

/// Whether the dark theme is showing, by the visitor's choice or their system's.
pub fn is_dark() -> bool {
    let root = document().document_element();
    match root.and_then(|root| root.get_attribute("data-theme")) {
        Some(theme) => theme == "dark",
        None => media_matches("(prefers-color-scheme: dark)"),
    }
}

/// The address's fragment, without its `#`.
pub fn fragment() -> String {
    let hash = window().location().hash().unwrap_or_default();
    hash.trim_start_matches('#').to_owned()
}

/// Whether the address asks for the bare picture, with `?embed`.
pub fn is_embedded() -> bool {
    let query = window().location().search().unwrap_or_default();
    query
        .split(['?', '&'])
        .any(|pair| pair.split('=').next() == Some("embed"))
}

/// The address's fragment; the component renders again when it changes.
#[hook]
pub fn use_fragment() -> String {
    let update = use_force_update();
    use_effect_with((), move |()| {
        let listener = EventListener::new(&window(), "hashchange", move |_| update.force_update());
        move || drop(listener)
    });
    fragment()
}

/// Gives the focus to the first element that `selector` finds, be it HTML or SVG.
pub fn focus(selector: &str) {
    if let Ok(Some(element)) = document().query_selector(selector) {
        element.unchecked_ref::<web_sys::HtmlElement>().focus().ok();
    }
}

/// The value of the input, select or text area that an event came from.
pub fn value_of(event: &Event) -> String {
    event
        .target()
        .and_then(|target| js_sys::Reflect::get(&target, &"value".into()).ok())
        .and_then(|value| value.as_string())
        .unwrap_or_default()
}

/// Offers `text` to the visitor as a file.
pub fn download(file_name: &str, media_type: &str, text: &str) {
    let offer = || -> Result<(), JsValue> {
        let options = BlobPropertyBag::new();
        options.set_type(media_type);
        let parts = js_sys::Array::of1(&text.into());
        let blob = Blob::new_with_str_sequence_and_options(&parts, &options)?;
        let url = Url::create_object_url_with_blob(&blob)?;
        let anchor: HtmlAnchorElement = document().create_element("a")?.unchecked_into();
        anchor.set_href(&url);
        anchor.set_download(file_name);
        anchor.click();
        // Some browsers read the blob only after the click has returned.
        Timeout::new(60_000, move || drop(Url::revoke_object_url(&url))).forget();
        Ok(())
    };
    offer().expect_throw("a text can be made into a file");
}

/// This page's address, without its query and fragment.
pub fn page_address() -> String {
    let address = window().location().href().unwrap_or_default();
    address.split(['?', '#']).next().unwrap_or_default().into()
}

/// Puts `text` on the clipboard, and tells `done` whether the browser allowed that.
pub fn copy(text: &str, done: Callback<bool>) {
    let written = window()
        .is_secure_context()
        .then(|| window().navigator().clipboard().write_text(text));
    yew::platform::spawn_local(async move {
        done.emit(match written {
            Some(written) => written.await.is_ok(),
            None => false,
        });
    });
}
