//! The console's files, which are compiled in.

use axum::{
    Router,
    http::{
        HeaderValue, StatusCode,
        header::{CONTENT_LENGTH, CONTENT_SECURITY_POLICY, CONTENT_TYPE},
    },
    response::Response,
    routing::get,
};

use super::{Routes, refusal::Refusal};

/// Nothing is loaded from outside, no text can become markup, and no other page can frame the buttons.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'";
const SCRIPT: &str = "text/javascript; charset=utf-8";

const FILES: [(&str, &str, &str); 13] = [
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
    ("/console/trace.js", SCRIPT, include_str!("trace.js")),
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

/// A person who has failed to sign in gets a page in place of IBM's JSON.
pub(super) async fn show_refusal(response: Response) -> Response {
    let (mut head, body) = response.into_parts();
    let Some(refusal) = head
        .extensions
        .get::<Refusal>()
        .filter(|_| head.status == StatusCode::UNAUTHORIZED)
    else {
        return Response::from_parts(head, body);
    };
    let page = maud::html! {
        (maud::DOCTYPE)
        html lang="en" {
            meta name="viewport" content="width=device-width, initial-scale=1";
            title { "plexq" }
            h1 { "You are not signed in" }
            p { "The console needs a user's name and password, and " (refusal.text) "." }
            p { a href="" { "Sign in again" } }
        }
    };
    head.headers.insert(
        CONTENT_TYPE,
        HeaderValue::from_static("text/html; charset=utf-8"),
    );
    head.headers
        .insert(CONTENT_SECURITY_POLICY, HeaderValue::from_static(POLICY));
    head.headers.remove(CONTENT_LENGTH);
    Response::from_parts(head, page.into_string().into())
}
