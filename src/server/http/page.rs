//! The playground's files, built into the binary.

use axum::http::{Method, Uri, header};
use axum::response::{Html, IntoResponse, Response};

use super::Error;

#[derive(rust_embed::Embed)]
#[folder = "dist/"]
#[allow_missing = true]
struct Dist;

const INDEX: &str = "index.html";

const WITHOUT_PAGE: &str = r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<title>Warren</title>
<main>
<h1>Warren is running, but was built without its page</h1>
<p>The broker and the management API at <a href="api/overview">api/overview</a> work as usual.</p>
<p>To get the playground and the Live view, run <code>make release</code> in Warren's source folder
and start <code>target/release/warren</code>, or use the binary from a release archive.</p>
</main>
</html>
"#;

pub(super) async fn serve(method: Method, uri: Uri) -> Result<Response, Error> {
    let path = match uri.path().trim_start_matches('/') {
        _ if ![Method::GET, Method::HEAD].contains(&method) => return Err(Error::not_found()),
        "" => INDEX,
        path => path,
    };
    let Some(file) = Dist::get(path) else {
        let notice = (path == INDEX).then(|| Html(WITHOUT_PAGE).into_response());
        return notice.ok_or_else(Error::not_found);
    };
    // Trunk puts a hash of the content in these files' names.
    let is_hashed = [".wasm", ".css"].iter().any(|end| path.ends_with(end));
    let keeping = if is_hashed {
        "max-age=31536000"
    } else {
        "no-cache"
    };
    let headers = [
        (header::CONTENT_TYPE, file.metadata.mimetype()),
        (header::CACHE_CONTROL, keeping),
    ];
    Ok((headers, file.data).into_response())
}
