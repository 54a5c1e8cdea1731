//! Who may ask: no other site in the user's browser, and with a token nobody without it.

use std::net::IpAddr;

use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, header};
use base64::prelude::{BASE64_STANDARD, Engine};
use dwellbench_engine::Token;

pub struct Guard {
    /// The host name that the server was told to listen on, if it was given one.
    name: Option<String>,
    token: Option<Token>,
}

impl Guard {
    /// `address` is as the user typed it.
    pub fn new(address: &str, token: Option<Token>) -> Self {
        Self { name: address.parse::<Authority>().ok().map(|it| it.host().to_owned()), token }
    }

    /// Returns why a request with these headers is refused, if it is.
    pub(super) fn refusal(&self, headers: &HeaderMap) -> Option<(StatusCode, &'static str)> {
        let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
        let host = text(header::HOST).unwrap_or_default();
        if !self.is_own(host) {
            let why = "This server answers only to its address, to localhost and to the name \
                       that it was told to listen on.";
            return Some((StatusCode::FORBIDDEN, why));
        }
        if text(header::ORIGIN).is_some_and(|origin| origin.strip_prefix("http://") != Some(host)) {
            return Some((StatusCode::FORBIDDEN, "This server answers only its own pages."));
        }
        let presented = text(header::AUTHORIZATION).and_then(as_bearer).unwrap_or_default();
        let is_right = self.token.as_ref()?.is_in(&presented);
        let why = "Give the token as the password, with any user name.";
        (!is_right).then_some((StatusCode::UNAUTHORIZED, why))
    }

    /// Another site can point a name of its own at this machine, but it cannot own an address.
    fn is_own(&self, host: &str) -> bool {
        host.parse::<Authority>().is_ok_and(|authority| {
            let host = authority.host();
            let mut names = self.name.as_deref().into_iter().chain(["localhost"]);
            host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
                || names.any(|name| name.eq_ignore_ascii_case(host))
        })
    }
}

/// A browser presents the token as the password of HTTP's basic scheme.
fn as_bearer(authorization: &str) -> Option<String> {
    let Some(encoded) = authorization.strip_prefix("Basic ") else {
        return Some(authorization.to_owned());
    };
    let pair = String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()?;
    Some(format!("Bearer {}", pair.split_once(':')?.1))
}
