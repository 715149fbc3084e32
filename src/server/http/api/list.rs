//! Sorting, filtering, paging and choosing columns, for every listing.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use axum::http::StatusCode;
use fancy_regex::{BytesMode, RegexBuilder};
use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

use super::{Answer, Ask, Error, json};

const USUAL_PAGE_SIZE: usize = 100;
const MAX_PAGE_SIZE: usize = 500;

/// Makes each row's JSON as it is written, so that a long list is never in memory as a tree.
struct Rows<'a, T> {
    rows: &'a [T],
    show: &'a dyn Fn(&T) -> Value,
}

impl<T> Serialize for Rows<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.rows.iter().map(self.show))
    }
}

#[derive(Serialize)]
#[serde(bound = "")]
struct Page<'a, T> {
    items: Rows<'a, T>,
    item_count: usize,
    filtered_count: usize,
    total_count: usize,
    page: usize,
    page_size: usize,
    page_count: usize,
}

impl Ask {
    pub fn show(&self, value: Value) -> Answer {
        Ok(json(&self.columns()(value)))
    }

    /// `name` gives what the `name` option searches.
    pub fn list<T>(
        &self,
        mut rows: Vec<T>,
        name: impl Fn(&T) -> String,
        show: impl Fn(&T) -> Value,
    ) -> Answer {
        let (total_count, paging) = (rows.len(), self.paging()?);
        if let Some(wanted) = self.option("name").filter(|_| paging.is_some()) {
            let literal = fancy_regex::escape(wanted);
            let pattern = if self.flag("use_regex") {
                wanted
            } else {
                &literal
            };
            let regex = RegexBuilder::new(pattern)
                .bytes_mode(BytesMode::Ascii)
                .case_insensitive(true)
                .backtrack_limit(1000)
                .build()
                .map_err(Error::bad_request)?;
            rows.retain(|row| regex.is_match(name(row).as_bytes()).unwrap_or(false));
        }
        if let Some(path) = self.option("sort") {
            let key = |row: &T| path.split('.').fold(&show(row), |at, key| &at[key]).clone();
            let mut keyed: Vec<_> = rows.into_iter().map(|row| (key(&row), row)).collect();
            keyed.sort_by(|left, right| compare(&left.0, &right.0));
            rows = keyed.into_iter().map(|(_, row)| row).collect();
        }
        if self.flag("sort_reverse") {
            rows.reverse();
        }
        let columns = self.columns();
        let show = &|row: &T| columns(show(row));
        let Some((page, page_size)) = paging else {
            return Ok(json(&Rows { rows: &rows, show }));
        };
        let Some(shown) = rows
            .chunks(page_size)
            .nth(page - 1)
            .or((page == 1).then_some(&[]))
        else {
            let reason = format!(
                "Page out of range, page: {page} page size: {page_size}, len: {}",
                rows.len()
            );
            return Err(Error::new(
                StatusCode::BAD_REQUEST,
                "page_out_of_range",
                reason,
            ));
        };
        Ok(json(&Page {
            items: Rows { rows: shown, show },
            item_count: shown.len(),
            filtered_count: rows.len(),
            total_count,
            page,
            page_size,
            page_count: rows.len().div_ceil(page_size),
        }))
    }

    fn paging(&self) -> Result<Option<(usize, usize)>, Error> {
        let Some(page) = self.option("page") else {
            return Ok(None);
        };
        let size = self
            .option("page_size")
            .map_or(Ok(USUAL_PAGE_SIZE), str::parse);
        match (page.parse(), size) {
            (Ok(page @ 1..), Ok(size @ 1..=MAX_PAGE_SIZE)) => Ok(Some((page, size))),
            _ => Err(Error::new(
                StatusCode::BAD_REQUEST,
                "invalid_pagination_parameters",
                format!("pages count from 1, and hold 1 to {MAX_PAGE_SIZE} items"),
            )),
        }
    }

    /// Cuts a row down to the columns that are asked for.
    fn columns(&self) -> impl Fn(Value) -> Value {
        let paths: Option<BTreeSet<_>> = self.option("columns").map(|it| it.split(',').collect());
        move |row| match &paths {
            Some(paths) => pick(row, "", paths),
            None => row,
        }
    }
}

/// Keeps the keys that dotted paths lead to. `above` is the path so far, with its dot.
fn pick(value: Value, above: &str, paths: &BTreeSet<&str>) -> Value {
    let keep = |(key, value): (String, Value)| {
        let path = format!("{above}{key}");
        if paths.contains(&*path) {
            return Some((key, value));
        }
        let path = path + ".";
        let leads_below = paths.range(&*path..).next()?.starts_with(&path);
        leads_below.then(|| (key, pick(value, &path, paths)))
    };
    match value {
        Value::Object(fields) => fields
            .into_iter()
            .filter_map(keep)
            .collect::<Map<_, _>>()
            .into(),
        Value::Array(values) => values
            .into_iter()
            .map(|value| pick(value, above, paths))
            .collect(),
        plain => plain,
    }
}

fn compare(left: &Value, right: &Value) -> Ordering {
    let number = |value: &Value| value.as_f64().unwrap_or_default();
    (left.as_str().cmp(&right.as_str()))
        .then(left.as_bool().cmp(&right.as_bool()))
        .then(number(left).total_cmp(&number(right)))
}
