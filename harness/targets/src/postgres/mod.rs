//! PostgreSQL's protocol as a way into a pipeline, by COPY, and as a way out, by a query.

use std::num::NonZeroUsize;
use std::pin::pin;
use std::time::Duration;

use bytes::Bytes;
use dwellbench_engine::client::root_cause;
use dwellbench_files::Field;
use dwellbench_target::{Error, Object, Result, SendLimits, TargetError, async_trait};
use futures::SinkExt;
use serde_json::Value;
use tokio::sync::Mutex;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Config, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::file::lanes::{Failure, Lanes, Layout, Server};
use crate::file::place::Place;
use crate::file::source::{Asked, Fetch};
use crate::file::spec::{Secret, Send, Side};
use crate::file::{Message, pattern};
use crate::tls;

const CONNECTIONS: usize = 1;
const ROWS_PER_COPY: usize = 10_000;
/// Each COPY is a commit.
const SEND_LIMITS: SendLimits = SendLimits::new(Duration::from_millis(10), 1 << 16);
/// The classes of SQLSTATE that may pass: connection, rollback, resources and an operator's doing.
const PASSING: [&str; 4] = ["08", "40", "53", "57"];

pub struct Database {
    config: Config,
    shown: String,
}

impl Database {
    pub fn new(
        place: &Place,
        user: Option<&str>,
        password: Option<&Secret>,
        side: &Side,
    ) -> Result<Self> {
        let unreadable = |error| Error::Input(format!("{}: {}", place.text, root_cause(&error)));
        let mut config: Config = place.text.parse().map_err(unreadable)?;
        config.application_name("dwellbench");
        if let Some(user) = user {
            config.user(user);
        }
        if let Some(password) = password {
            config.password(password.reveal(side)?);
        }
        Ok(Self { config, shown: format!("the database at {}", place.authority) })
    }

    async fn connect(&self) -> Result<Client, Failure> {
        let tls = MakeRustlsConnect::new(tls::CLIENT.as_ref().clone());
        let (client, connection) =
            self.config.connect(tls).await.map_err(|it| self.failure(&it))?;
        // It ends when the client is dropped.
        tokio::spawn(connection);
        Ok(client)
    }

    fn failure(&self, error: &tokio_postgres::Error) -> Failure {
        let Some(said) = error.as_db_error() else {
            let cause = format!("{}: {}", self.shown, root_cause(error));
            return tls::refusal(&cause).map_or(Failure::Lost(cause), Failure::Refused);
        };
        let place = said.where_().map(|place| format!(" ({place})")).unwrap_or_default();
        let cause = format!("{}: {}{place}", self.shown, said.message());
        let may_pass = PASSING.iter().any(|class| said.code().code().starts_with(class));
        if may_pass { Failure::Lost(cause) } else { Failure::Refused(cause) }
    }
}

pub struct Inlet {
    database: Database,
    copy: String,
}

/// The keys of the message are the columns.
pub fn route(send: &Send, side: &Side) -> Result<Lanes<Inlet>> {
    let quoted = |name: &str| format!("\"{}\"", name.replace('"', "\"\""));
    let table: Vec<_> = send.table.iter().flat_map(|name| name.split('.')).map(quoted).collect();
    let columns: Vec<_> = match &send.message {
        Some(message) => message.keys().map(|key| quoted(key)).collect(),
        None => Field::ALL.map(|field| quoted(&field.to_string())).into(),
    };
    let copy = format!("COPY {} ({}) FROM STDIN (FORMAT csv)", table.join("."), columns.join(", "));
    let database = Database::new(&send.url, send.user.as_deref(), send.password.as_ref(), side)?;
    let layout = Layout {
        connections: send.connections.map_or(CONNECTIONS, NonZeroUsize::get),
        per: None,
        together: send.rows_per_request.map_or(ROWS_PER_COPY, NonZeroUsize::get),
        limits: SEND_LIMITS,
    };
    Ok(Lanes::new(Inlet { database, copy }, layout))
}

impl Server for Inlet {
    type Connection = (Client, Statement);

    async fn connect(&self, _: Option<&Message<'_>>) -> Result<Self::Connection, Failure> {
        let client = self.database.connect().await?;
        let copy = client.prepare(&self.copy).await.map_err(|it| self.database.failure(&it))?;
        Ok((client, copy))
    }

    async fn deliver(
        &self,
        (client, copy): &mut Self::Connection,
        messages: &[Message<'_>],
    ) -> Result<(), Failure> {
        let lines: String = messages.iter().map(|message| csv_line(message.json)).collect();
        let copying = async {
            let mut sink = pin!(client.copy_in(&*copy).await?);
            sink.send(Bytes::from(lines)).await?;
            sink.finish().await
        };
        copying.await.map(drop).map_err(|it| self.database.failure(&it))
    }
}

/// Every cell but a null is quoted, which is how COPY tells an empty text from none.
fn csv_line(json: &[u8]) -> String {
    let row: Object = serde_json::from_slice(json).expect("the encoder writes objects");
    let quoted = |text: &str| format!("\"{}\"", text.replace('"', "\"\""));
    let cell = |value: &Value| match value {
        Value::Null => String::new(),
        Value::String(text) => quoted(text),
        other => quoted(&other.to_string()),
    };
    row.values().map(cell).collect::<Vec<_>>().join(",") + "\n"
}

/// A query whose rows come back as JSON Lines, so that no type of column needs code here.
pub struct Query {
    database: Database,
    sql: String,
    /// The placeholders that are bound, in order.
    names: Vec<String>,
    idle: Mutex<Option<Client>>,
}

impl Query {
    pub fn new(database: Database, text: &str) -> Self {
        let (mut names, mut text) = (Vec::new(), text.trim().trim_end_matches(';').to_owned());
        for name in Asked::NAMES {
            text = text.replace(&format!("'${name}'"), &format!("${name}"));
        }
        let bound = pattern::filled(&text, |name| {
            Asked::NAMES.contains(&name).then(|| {
                names.push(name.to_owned());
                let cast = if name == "now" { "timestamptz" } else { "text" };
                format!("(${}::{cast})", names.len())
            })
        });
        let sql = format!(
            "SELECT row_to_json(dwellbench_row)::text FROM (\n{bound}\n) AS dwellbench_row"
        );
        Self { database, sql, names, idle: Mutex::default() }
    }
}

#[async_trait]
impl Fetch for Query {
    async fn fetch(&self, asked: &Asked) -> Result<Bytes, TargetError> {
        let idle = self.idle.lock().await.take();
        let client = match idle {
            Some(client) => client,
            None => self.database.connect().await?,
        };
        let values: Vec<_> = self.names.iter().filter_map(|name| asked.text_of(name)).collect();
        let bound: Vec<_> =
            values.iter().map(|it| (it as &(dyn ToSql + Sync), Type::TEXT)).collect();
        let rows = client.query_typed(&self.sql, &bound).await;
        let rows = rows.map_err(|it| self.database.failure(&it))?;
        *self.idle.lock().await = Some(client);
        Ok(rows.iter().flat_map(|row| [row.get(0), "\n"]).collect::<String>().into())
    }
}
