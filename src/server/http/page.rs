//! The playground's files, built into the binary.

use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::response::{Html, IntoResponse, Response};
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;

use super::{Error, guard};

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
<p>To get the playground and the Live view, run <code>make install</code> in Warren's source folder
and start Warren again, or use the binary from a release archive.</p>
</main>
</html>
"#;

pub(super) async fn serve(method: Method, uri: Uri, asked: HeaderMap) -> Result<Response, Error> {
    let path = match uri.path().trim_start_matches('/') {
        _ if ![Method::GET, Method::HEAD].contains(&method) => return Err(Error::not_found()),
        "" => INDEX,
        path => path,
    };
    let Some(file) = Dist::get(path) else {
        let notice = (path == INDEX).then(|| Html(WITHOUT_PAGE).into_response());
        return notice.ok_or_else(Error::not_found);
    };
    let tag = format!("\"{}\"", STANDARD.encode(file.metadata.sha256_hash()));
    let headers = [
        (header::CONTENT_TYPE, file.metadata.mimetype()),
        (header::CACHE_CONTROL, "no-cache"),
        (header::ETAG, &tag),
    ];
    // A proxy that compresses puts `W/` in front.
    if guard::header(&asked, "if-none-match").is_some_and(|known| known.contains(&tag)) {
        return Ok((StatusCode::NOT_MODIFIED, headers).into_response());
    }
    Ok((headers, file.data).into_response())
}
