//! Errors, in the body that IBM's REST API gives them.

use std::fmt::Display;

use axum::{
    Extension, Json,
    body::to_bytes,
    http::{
        HeaderValue, StatusCode,
        header::{CACHE_CONTROL, CONTENT_LENGTH, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS},
    },
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};

use crate::{
    client::{AdminError, CallError, CommitError},
    delivery::LeaseError,
    model::reason::Reason,
};

#[derive(Clone, Debug)]
pub(super) struct Refusal {
    pub status: StatusCode,
    /// IBM's id for the condition, where one is known.
    id: Option<&'static str>,
    pub reason: Option<Reason>,
    pub text: String,
}

impl Refusal {
    pub fn new(status: StatusCode, text: impl Display) -> Self {
        Self {
            status,
            id: None,
            reason: None,
            text: text.to_string(),
        }
    }

    pub fn bad(text: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, text)
    }

    pub fn known_as(self, id: &'static str) -> Self {
        Self {
            id: Some(id),
            ..self
        }
    }

    pub fn for_reason(reason: Reason, text: impl Display) -> Self {
        let status = match reason {
            Reason::QueueManagerNameError | Reason::UnknownObjectName => StatusCode::NOT_FOUND,
            Reason::PutInhibited | Reason::GetInhibited => StatusCode::METHOD_NOT_ALLOWED,
            Reason::QueueManagerNotAvailable => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        let id = if reason == Reason::QueueManagerNameError {
            "MQWB0009E"
        } else {
            "MQWB0004E"
        };
        Self {
            reason: Some(reason),
            ..Self::new(status, text).known_as(id)
        }
    }

    fn body(&self) -> Value {
        let id = self
            .id
            .map_or_else(|| format!("PLXQ0{}E", self.status.as_u16()), str::to_owned);
        let action = match self.reason {
            Some(_) => "Handle the reason code as an MQ application would.",
            None if self.status == StatusCode::NOT_IMPLEMENTED => "Get the message another way.",
            None if self.status.is_client_error() => "Correct the request and send it again.",
            None => "Send the request again once the cause has passed.",
        };
        json!({"error": [{
            "type": "rest",
            "msgId": id,
            "message": format!("{id}: {}", self.text),
            "explanation": self.text,
            "action": action,
            "completionCode": if self.reason.is_some() { 2 } else { 0 },
            "reasonCode": self.reason.map_or(0, Reason::code),
        }]})
    }

    /// For a connection that has no request to answer.
    pub fn on_the_wire(&self) -> Vec<u8> {
        let body = self.body().to_string();
        let headers = format!(
            "connection: close\r\ncontent-type: application/json\r\ncontent-length: {}",
            body.len()
        );
        format!("HTTP/1.1 {}\r\n{headers}\r\n\r\n{body}", self.status).into_bytes()
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.status, Extension(self.clone()), Json(self.body())).into_response()
    }
}

impl From<Reason> for Refusal {
    fn from(reason: Reason) -> Self {
        Self::for_reason(reason, reason)
    }
}

impl From<CallError> for Refusal {
    fn from(error: CallError) -> Self {
        Self::for_reason(error.reason(), error)
    }
}

impl From<CommitError> for Refusal {
    fn from(error: CommitError) -> Self {
        Self::for_reason(error.reason(), error)
    }
}

impl From<LeaseError> for Refusal {
    fn from(error: LeaseError) -> Self {
        match error {
            LeaseError::Broken(error) => error.into(),
            LeaseError::Lapsed => Self::bad(error),
        }
    }
}

impl From<AdminError> for Refusal {
    fn from(error: AdminError) -> Self {
        let status = match error {
            AdminError::Unknown { .. } => StatusCode::NOT_FOUND,
            AdminError::Definition(_) => StatusCode::BAD_REQUEST,
            AdminError::Storage(_) => StatusCode::INTERNAL_SERVER_ERROR,
            _ => StatusCode::CONFLICT,
        };
        Self::new(status, error)
    }
}

/// A JSON body, whatever type the client gave it.
pub(super) fn parse_json<T: serde::de::DeserializeOwned>(body: &[u8]) -> Result<T, Refusal> {
    serde_json::from_slice(body)
        .map_err(|error| Refusal::bad(format_args!("the body is not the JSON expected: {error}")))
}

/// Gives the router's own errors the same body, and keeps browsers from running or storing any answer.
pub(super) async fn finish(response: Response) -> Response {
    let (mut head, mut body) = response.into_parts();
    head.headers
        .insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    head.headers
        .insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    let json = HeaderValue::from_static("application/json");
    // One that a handler has made is in the form that it chose.
    if head.status.as_u16() >= 400
        && head.extensions.get::<Refusal>().is_none()
        && head.headers.get(CONTENT_TYPE) != Some(&json)
    {
        let said = to_bytes(body, usize::MAX).await.unwrap_or_default();
        let text = match head.status {
            StatusCode::NOT_FOUND => "nothing is served at this path".into(),
            StatusCode::METHOD_NOT_ALLOWED => "this path does not take this method".into(),
            _ => String::from_utf8_lossy(&said),
        };
        let refusal = Refusal::new(head.status, text);
        body = refusal.body().to_string().into();
        head.extensions.insert(refusal);
        head.headers.insert(CONTENT_TYPE, json);
        head.headers.remove(CONTENT_LENGTH);
    }
    Response::from_parts(head, body)
}
