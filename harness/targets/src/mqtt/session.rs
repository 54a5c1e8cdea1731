//! One connection to a broker. It is not made again, since whoever uses it knows what was lost.

use dwellbench_target::{Error, Result};
use rumqttc::{
    AsyncClient, ConnectReturnCode, ConnectionError, Event, MqttOptions, Outgoing, Packet,
};
use rumqttc::{TlsConfiguration, Transport};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::task::JoinSet;

use super::iot_hub::Policy;
use crate::file::lanes::Failure;
use crate::file::place::Place;
use crate::file::spec::{Secret, Side};
use crate::tls;

/// The protocol's own limit.
const MAX_PACKET_BYTES: usize = (1 << 28) - 1;
/// So many messages of one connection may wait for their acks.
pub const IN_FLIGHT: u16 = 100;

pub struct Broker {
    place: Place,
    sign_in: SignIn,
}

enum SignIn {
    Anonymous,
    User(String, String),
    IotHub(Box<Policy>),
}

pub struct Session {
    pub client: AsyncClient,
    events: UnboundedReceiver<Result<Event, Failure>>,
    _running: JoinSet<()>,
}

impl Broker {
    pub fn new(
        place: &Place,
        user: Option<&str>,
        password: Option<&Secret>,
        side: &Side,
    ) -> Result<Self> {
        let password = password.map(|secret| secret.reveal(side)).transpose()?.unwrap_or_default();
        let sign_in =
            user.map_or(SignIn::Anonymous, |user| SignIn::User(user.to_owned(), password));
        Ok(Self { place: place.clone(), sign_in })
    }

    pub fn iot_hub(place: &Place, password: Option<&Secret>, side: &Side) -> Result<Self> {
        let secret = password.map(|secret| secret.reveal(side)).transpose()?.unwrap_or_default();
        let policy = Policy::new(&secret).map_err(Error::input)?;
        Ok(Self { place: place.clone(), sign_in: SignIn::IotHub(Box::new(policy)) })
    }

    pub async fn connect(&self, client_id: &str) -> Result<Session, Failure> {
        let (host, port) = self.place.host_and_port([1883, 8883]);
        let mut options = MqttOptions::new(client_id, (host.as_str(), port));
        options.set_max_packet_size(MAX_PACKET_BYTES, MAX_PACKET_BYTES).set_inflight(IN_FLIGHT);
        options.set_max_request_batch(IN_FLIGHT.into());
        let credentials = match &self.sign_in {
            SignIn::Anonymous => None,
            SignIn::User(user, password) => Some((user.clone(), password.clone())),
            SignIn::IotHub(policy) => Some(policy.sign_in(&host, client_id)),
        };
        if let Some((user, password)) = credentials {
            options.set_credentials(user, password);
        }
        if self.place.tls {
            options.set_transport(Transport::Tls(TlsConfiguration::Rustls(tls::CLIENT.clone())));
        }
        let (client, mut connection) =
            AsyncClient::builder(options).capacity(IN_FLIGHT.into()).build();
        connection.network_options.set_tcp_nodelay(true);
        let ((tell, events), mut running) = (unbounded_channel(), JoinSet::new());
        let who = format!("the broker at {}, to the client {client_id}", self.place.authority);
        running.spawn(async move {
            loop {
                match connection.poll().await {
                    Ok(Event::Incoming(Packet::PingResp) | Event::Outgoing(Outgoing::PingReq)) => {}
                    Ok(event) => drop(tell.send(Ok(event))),
                    Err(error) => return drop(tell.send(Err(failure(&who, &error)))),
                }
            }
        });
        let mut session = Session { client, events, _running: running };
        while !matches!(session.next().await?, Event::Incoming(Packet::ConnAck(_))) {}
        Ok(session)
    }
}

impl Session {
    pub async fn next(&mut self) -> Result<Event, Failure> {
        self.events
            .recv()
            .await
            .unwrap_or_else(|| Err(Failure::Lost("the connection has ended".into())))
    }
}

fn failure(who: &str, error: &ConnectionError) -> Failure {
    match error {
        ConnectionError::ConnectionRefused(code)
            if *code != ConnectReturnCode::ServiceUnavailable =>
        {
            Failure::Refused(format!("{who}: the sign-in was refused ({code:?})"))
        }
        other => {
            let cause = format!("{who}: {}", dwellbench_engine::client::root_cause(other));
            tls::refusal(&cause).map_or(Failure::Lost(cause), Failure::Refused)
        }
    }
}
