//! `kusto://HOST[:PORT]/DATABASE[?NAME=VALUE&...]`, or `kusto+http://` without TLS.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use dwellbench_target::{FieldNames, Options, escaped, unescaped};
use tonic::codegen::http::uri::Authority;

const OPTIONS: [&str; 5] = ["ingest", "table", "mapping", "query", "fields"];

/// It holds no secret, and may be shown and stored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Url {
    pub tls: bool,
    pub authority: Authority,
    pub database: String,
    /// By commands, as the emulator needs it, and not by the streaming API.
    pub inline: bool,
    /// Without one, the run deploys tables of its own.
    pub existing: Option<Existing>,
    options: Options,
}

/// A pipeline that the user has deployed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Existing {
    pub table: String,
    pub mapping: Option<String>,
    /// A file of KQL that gives the changes.
    pub query: Option<PathBuf>,
    pub fields: FieldNames,
}

impl FromStr for Url {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let advice = "write kusto://HOST/DATABASE, or kusto+http://HOST:PORT/DATABASE without TLS";
        let (tls, rest) = match text.split_once("://") {
            Some(("kusto", rest)) => (true, rest),
            Some(("kusto+http", rest)) => (false, rest),
            _ => return Err(advice.to_owned()),
        };
        let (place, options) = rest.split_once('?').unwrap_or((rest, ""));
        let (host, database) = place.trim_end_matches('/').split_once('/').ok_or(advice)?;
        let authority =
            host.parse().ok().filter(|_| !host.contains('@') && !database.contains('/'));
        let options = Options::parse(options, &OPTIONS)?;
        let inline = match options.text("ingest") {
            None | Some("streaming") => false,
            Some("inline") => true,
            Some(_) => return Err("ingest must be streaming or inline".to_owned()),
        };
        let existing = match options.get::<String>("table")? {
            Some(table) if table.is_empty() => return Err("table needs a name".to_owned()),
            Some(table) => Some(Existing {
                table,
                mapping: options.get("mapping")?,
                query: options.get("query")?,
                fields: options.get("fields")?.unwrap_or_default(),
            }),
            None => {
                options.refuse(&OPTIONS[2..], "is for a table of your own; add table=NAME")?;
                None
            }
        };
        let (authority, database) = (authority.ok_or(advice)?, unescaped(database));
        Ok(Self { tls, authority, database, inline, existing, options })
    }
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { authority, database, options, .. } = self;
        let scheme = if self.tls { "kusto" } else { "kusto+http" };
        write!(f, "{scheme}://{authority}/{}{options}", escaped(database))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_reads_back_as_it_is_shown() {
        let url: Url = "kusto://a.example/My Db/?table=Raw%26Co&fields=arrival:".parse().unwrap();
        assert_eq!(url.database, "My Db");
        assert_eq!(url.existing.as_ref().unwrap().table, "Raw&Co");
        assert_eq!(url.to_string().parse(), Ok(url));
    }

    #[test]
    fn a_mistake_is_named() {
        for (text, said) in [
            ("kusto://a.example", "DATABASE"),
            ("kusto://https://a.example/db", "DATABASE"),
            ("kusto://me:secret@a.example/db", "DATABASE"),
            ("kusto://a.example/db?query=q.kql", "add table=NAME"),
            ("kusto://a.example/db?ingest=queued", "streaming or inline"),
            ("kusto://a.example/db?token=secret", "is no option"),
        ] {
            assert!(text.parse::<Url>().unwrap_err().contains(said), "{text}");
        }
    }
}
