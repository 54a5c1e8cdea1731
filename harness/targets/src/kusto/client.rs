//! Makes requests to one database.

use std::sync::Arc;
use std::time::Duration;

use dwellbench_engine::client;
use dwellbench_target::{Error, Object, Result, TargetError};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use ureq::tls::{PemItem, RootCerts, TlsConfig, parse_pem};

pub use super::request::Parameter;
use super::token::{COMMAND_VARIABLE, Token, VARIABLE};
use super::{Url, reply, request};

/// Some ten million changes.
const MAX_REPLY_BYTES: u64 = 1 << 30;
/// Of a throttled request. The pauses double, unless Kusto names one.
const ATTEMPTS: u32 = 6;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Client {
    agent: ureq::Agent,
    origin: Arc<str>,
    database: Arc<str>,
    token: Option<Arc<Token>>,
    timeout: Duration,
    /// Rows go in by commands, and not by the streaming API.
    pub inline: bool,
}

pub struct Reply {
    pub status: u16,
    retry_after: Option<Duration>,
    body: Vec<u8>,
}

impl Reply {
    /// Says whether a command or an ingestion worked. `advice` is added to a refusal.
    pub fn outcome(self, advice: Option<&str>) -> Result<(), TargetError> {
        match (self.body().and_then(|body| reply::outcome(&body)), advice) {
            (Err(TargetError::Refused(why)), Some(advice)) => {
                Err(TargetError::Refused(format!("{why}\n{advice}.")))
            }
            (outcome, _) => outcome,
        }
    }

    pub fn body(self) -> Result<Vec<u8>, TargetError> {
        match self.status {
            200 => Ok(self.body),
            401 => Err(TargetError::Refused(format!(
                "Kusto wants a valid token, from {VARIABLE} or {COMMAND_VARIABLE}"
            ))),
            status => Err(reply::failure(status, &self.body)),
        }
    }
}

impl Client {
    pub fn new(url: &Url, timeout: Duration) -> Result<Self> {
        let token = Token::from_environment().map_err(Error::Input)?.map(Arc::new);
        let is_near = client::is_loopback(url.authority.host());
        if token.is_some() && !url.tls && !is_near {
            return Err(Error::input("the token would travel in the clear; write kusto://"));
        }
        let certificate = |item| match item {
            Ok(PemItem::Certificate(certificate)) => Some(certificate),
            _ => None,
        };
        let own =
            client::trusted().map(|pem| parse_pem(pem).filter_map(certificate).collect::<Vec<_>>());
        #[allow(
            deprecated,
            reason = "gRPC uses ring too, and a second library would lengthen the build"
        )]
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(rustls::crypto::ring::default_provider().into())
            .root_certs(own.map_or(RootCerts::WebPki, |own| RootCerts::new_with_certs(&own)));
        let config = ureq::Agent::config_builder()
            .tls_config(tls.build())
            .proxy(ureq::Proxy::try_from_env().filter(|_| !is_near))
            .http_status_as_error(false)
            .max_redirects(0)
            .max_idle_connections_per_host(super::ingest::CONCURRENT_REQUESTS)
            .timeout_global(Some(timeout));
        let origin = format!("{}://{}", if url.tls { "https" } else { "http" }, url.authority);
        let (agent, database) = (config.build().into(), url.database.as_str().into());
        Ok(Self { agent, origin: origin.into(), database, token, timeout, inline: url.inline })
    }

    pub async fn query(&self, text: &str) -> Result<Vec<Object>, TargetError> {
        self.query_with(text, &[]).await
    }

    /// Runs a query that can use these parameters by name.
    pub async fn query_with(
        &self,
        text: &str,
        parameters: &[(&str, Parameter)],
    ) -> Result<Vec<Object>, TargetError> {
        let body = request::query(&self.database, text, parameters, self.timeout);
        reply::rows(&self.post("/v2/rest/query", body).await?.body()?)
    }

    pub async fn command(&self, text: &str) -> Result<(), TargetError> {
        let reply = self.send_command(text).await?;
        let advice = "A run that deploys its own tables needs the role Database Admin";
        let advice = (reply.status == 403).then_some(advice);
        reply.outcome(advice)
    }

    pub async fn send_command(&self, text: &str) -> Result<Reply, TargetError> {
        self.post("/v1/rest/mgmt", request::command(&self.database, text, self.timeout)).await
    }

    pub async fn stream(
        &self,
        table: &str,
        mapping: Option<&str>,
        lines: &[u8],
    ) -> Result<Reply, TargetError> {
        let part = |text| utf8_percent_encode(text, NON_ALPHANUMERIC);
        let mapping =
            mapping.map(|name| format!("&mappingName={}", part(name))).unwrap_or_default();
        let (database, table) = (part(&self.database), part(table));
        let path = format!("/v1/rest/ingest/{database}/{table}?streamFormat=Json{mapping}");
        self.post(&path, lines.into()).await
    }

    /// A throttled request did nothing, so it is repeated here, where no other is repeated with it.
    async fn post(&self, path: &str, body: Vec<u8>) -> Result<Reply, TargetError> {
        let (request, mut attempt) = (Arc::new((format!("{}{path}", self.origin), body)), 0);
        loop {
            let (client, request) = (self.clone(), Arc::clone(&request));
            let sending =
                tokio::task::spawn_blocking(move || client.authorized(&request.0, &request.1));
            let reply = sending.await.map_err(|cause| TargetError::Lost(cause.to_string()))??;
            attempt += 1;
            if reply.status != 429 || attempt == ATTEMPTS {
                return Ok(reply);
            }
            let pause = reply.retry_after.unwrap_or(FIRST_PAUSE * (1 << (attempt - 1)));
            tokio::time::sleep(pause.min(LONGEST_PAUSE)).await;
        }
    }

    /// A token lasts about an hour, and a run may last longer.
    fn authorized(&self, url: &str, body: &[u8]) -> Result<Reply, TargetError> {
        let Some(token) = &self.token else { return self.exchange(url, body, None) };
        let secret = token.secret();
        let reply = self.exchange(url, body, Some(&secret))?;
        if reply.status == 401 && token.renew(&secret).map_err(TargetError::Refused)? {
            return self.exchange(url, body, Some(&token.secret()));
        }
        Ok(reply)
    }

    fn exchange(&self, url: &str, body: &[u8], secret: Option<&str>) -> Result<Reply, TargetError> {
        let lost = |cause| TargetError::Lost(format!("{}: {cause}", self.origin));
        let mut request = self
            .agent
            .post(url)
            .header("accept", "application/json")
            .header("content-type", "application/json; charset=utf-8")
            .header("x-ms-app", "dwellbench");
        if let Some(secret) = secret {
            request = request.header("authorization", format!("Bearer {secret}"));
        }
        let mut response = request.send(body).map_err(lost)?;
        let seconds = response.headers().get("retry-after").and_then(|it| it.to_str().ok());
        let retry_after = seconds.and_then(|text| text.parse().ok()).map(Duration::from_secs);
        let body = response.body_mut().with_config().limit(MAX_REPLY_BYTES).read_to_vec();
        Ok(Reply { status: response.status().as_u16(), retry_after, body: body.map_err(lost)? })
    }
}
