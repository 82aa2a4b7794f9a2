//! The console's files, which are compiled in.

use axum::{
    Router,
    http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE},
    routing::get,
};

use super::Routes;

/// Nothing is loaded from outside, no text can become markup, and no other page can frame the buttons.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'";
const SCRIPT: &str = "text/javascript; charset=utf-8";

const FILES: [(&str, &str, &str); 12] = [
    ("/", "text/html; charset=utf-8", include_str!("index.html")),
    (
        "/console/style.css",
        "text/css; charset=utf-8",
        include_str!("style.css"),
    ),
    ("/console/main.js", SCRIPT, include_str!("main.js")),
    ("/console/actions.js", SCRIPT, include_str!("actions.js")),
    ("/console/api.js", SCRIPT, include_str!("api.js")),
    ("/console/browser.js", SCRIPT, include_str!("browser.js")),
    ("/console/dom.js", SCRIPT, include_str!("dom.js")),
    ("/console/forms.js", SCRIPT, include_str!("forms.js")),
    ("/console/message.js", SCRIPT, include_str!("message.js")),
    ("/console/overview.js", SCRIPT, include_str!("overview.js")),
    ("/console/table.js", SCRIPT, include_str!("table.js")),
    ("/console/text.js", SCRIPT, include_str!("text.js")),
];

pub(super) fn routes() -> Routes {
    FILES
        .into_iter()
        .fold(Router::new(), |routes, (path, kind, text)| {
            routes.route(
                path,
                get((
                    [(CONTENT_TYPE, kind), (CONTENT_SECURITY_POLICY, POLICY)],
                    text,
                )),
            )
        })
}
