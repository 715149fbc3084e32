//! The visitor's pieces of work, each under a key of its own in the browser's storage. Nothing
//! that is opened replaces one: its first edit makes a new piece.

use warren::analysis::editing::Saved;

use crate::browser::storage;

const PREFIX: &str = "warren.work.";

/// One piece of work, as this tab last read or wrote it.
#[derive(Clone)]
pub struct Work {
    pub id: String,
    pub saved: Saved,
}

pub fn now_ms() -> u64 {
    js_sys::Date::now() as u64
}

pub fn read(id: &str) -> Option<Work> {
    let stored = storage()?.get_item(&format!("{PREFIX}{id}")).ok()??;
    Some(Work {
        id: id.to_owned(),
        saved: Saved::decode(&stored)?,
    })
}

/// The latest first.
pub fn all() -> Vec<Work> {
    let Some(storage) = storage() else {
        return Vec::new();
    };
    let keys = (0..storage.length().unwrap_or(0)).filter_map(|index| storage.key(index).ok()?);
    let mut works: Vec<Work> = keys
        .filter_map(|key| read(key.strip_prefix(PREFIX)?))
        .collect();
    works.sort_by_key(|work| std::cmp::Reverse(work.saved.changed_ms));
    works
}

/// Keeps `text` in place of `work`, or beside it if another tab has changed that since.
/// `None` if the browser would not store it.
pub fn write(work: Option<&Work>, text: String) -> Option<Work> {
    let storage = storage()?;
    let is_ours = |work: &&Work| read(&work.id).is_none_or(|stored| stored.saved == work.saved);
    let is_free = |id: &String| matches!(storage.get_item(&format!("{PREFIX}{id}")), Ok(None));
    let id = match work.filter(is_ours) {
        Some(work) => work.id.clone(),
        None => (now_ms()..)
            .take(100)
            .map(|ms| ms.to_string())
            .find(is_free)?,
    };
    let saved = Saved {
        changed_ms: now_ms(),
        text,
    };
    storage
        .set_item(&format!("{PREFIX}{id}"), &saved.encode())
        .ok()?;
    Some(Work { id, saved })
}

pub fn remove(id: &str) {
    storage().and_then(|storage| storage.remove_item(&format!("{PREFIX}{id}")).ok());
}
