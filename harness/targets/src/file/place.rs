//! A URL in a target file: which system it names, and where that is.

use hyper::http::uri::Authority;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum System {
    Http,
    Mqtt,
    Kafka,
    Postgres,
    Kusto,
}

/// Each with its system and whether it always means TLS.
const SCHEMES: [(&str, System, bool); 9] = [
    ("http", System::Http, false),
    ("https", System::Http, true),
    ("mqtt", System::Mqtt, false),
    ("mqtts", System::Mqtt, true),
    ("kafka", System::Kafka, false),
    ("postgres", System::Postgres, false),
    ("postgresql", System::Postgres, false),
    ("kusto", System::Kusto, true),
    ("kusto+http", System::Kusto, false),
];

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Place {
    pub text: String,
    pub system: System,
    pub tls: bool,
    /// What stands between the scheme and the path.
    pub authority: String,
    /// The path and the query.
    pub rest: String,
}

impl TryFrom<String> for Place {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let text = text.trim().to_owned();
        let (scheme, after) = text.split_once("://").unwrap_or_default();
        let known = SCHEMES.iter().find(|(known, ..)| known.eq_ignore_ascii_case(scheme));
        let Some(&(_, system, tls)) = known else {
            let schemes = SCHEMES.map(|(scheme, ..)| format!("{scheme}://"));
            return Err(format!("a URL begins with one of {}", schemes.join(", ")));
        };
        let (authority, rest) = after.split_at(after.find(['/', '?']).unwrap_or(after.len()));
        let user = authority.rsplit_once('@').map(|(user, _)| user);
        if user.is_some_and(|user| user.contains(':')) || rest.contains("password=") {
            return Err(
                "a target file holds no secret; name a variable in `password` or `headers`".into(),
            );
        }
        if user.is_some() && system != System::Postgres {
            return Err("give the user in `user` or `headers`, and not in the URL".into());
        }
        let is_host = |host: &str| {
            host.parse::<Authority>().is_ok_and(|it| {
                !it.host().is_empty() && (it.port().is_some() || it.as_str().ends_with(it.host()))
            })
        };
        if !authority.split(',').all(is_host) {
            return Err(format!("write {scheme}://HOST:PORT"));
        }
        Ok(Self { system, tls, authority: authority.to_owned(), rest: rest.to_owned(), text })
    }
}

impl From<Place> for String {
    fn from(place: Place) -> Self {
        place.text
    }
}

impl Place {
    /// Returns the path without its first slash, unless it is empty.
    pub fn path(&self) -> Option<&str> {
        self.rest.strip_prefix('/').filter(|path| !path.is_empty())
    }

    /// The usual ports are those without TLS and with it.
    pub fn host_and_port(&self, usual: [u16; 2]) -> (String, u16) {
        let authority = self.authority.parse::<Authority>().ok();
        let host = authority.as_ref().map_or("", Authority::host).trim_matches(['[', ']']);
        let port = authority.as_ref().and_then(Authority::port_u16);
        (host.to_owned(), port.unwrap_or(usual[usize::from(self.tls)]))
    }

    pub fn is_same_server(&self, other: &Self) -> bool {
        (self.system, self.tls, &self.authority) == (other.system, other.tls, &other.authority)
    }
}
