//! The picture on the page, as a file that stands alone.

use wasm_bindgen::JsValue;
use web_sys::{Element, XmlSerializer};

use crate::browser::{document, window};

const STYLES: &str = include_str!("../../styles/picture.css");

/// The whole picture, however it is panned, in the theme now showing.
pub fn export() -> Option<String> {
    standalone(&document().query_selector("svg.picture").ok()??).ok()
}

fn standalone(picture: &Element) -> Result<String, JsValue> {
    let copy = Element::from(JsValue::from(picture.clone_node_with_deep(true)?));
    copy.set_attribute(
        "viewBox",
        &picture.get_attribute("data-bounds").unwrap_or_default(),
    )?;
    copy.set_attribute("role", "img")?;
    if let Some(scene) = copy.first_element_child() {
        scene.remove_attribute("transform")?;
    }
    let sheet = document().create_element_ns(picture.namespace_uri().as_deref(), "style")?;
    let styles = format!("{STYLES}.handle{{display:none}}.picture{{background:var(--paper)}}");
    sheet.set_text_content(Some(&resolve_tokens(&styles, picture)?));
    copy.append_child(&sheet)?;
    XmlSerializer::new()?.serialize_to_string(&copy)
}

/// Writes out each design token, which a file on its own could not look up.
fn resolve_tokens(styles: &str, picture: &Element) -> Result<String, JsValue> {
    let computed = window().get_computed_style(picture)?.ok_or(JsValue::NULL)?;
    let is_dark = crate::browser::is_dark();
    let mut pieces = styles.split("var(");
    let mut resolved = pieces.next().unwrap_or_default().to_owned();
    for (name, rest) in pieces.filter_map(|piece| piece.split_once(')')) {
        let value = computed.get_property_value(name)?;
        let themes = value
            .strip_prefix("light-dark(")
            .and_then(|pair| pair.trim_end_matches(')').split_once(','));
        match themes {
            Some((light, dark)) => resolved += if is_dark { dark } else { light },
            None if value.is_empty() => resolved += &format!("var({name})"),
            None => resolved += &value,
        }
        resolved += rest;
    }
    Ok(resolved)
}
