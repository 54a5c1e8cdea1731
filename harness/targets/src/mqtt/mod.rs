//! MQTT 3.1.1 as a way into a pipeline, and as a way out.

mod iot_hub;
mod session;

use std::num::NonZeroUsize;

use dwellbench_target::{Error, Result, SendLimits, TargetError, unique_name};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use rumqttc::{Event, Outgoing, Packet, PublishOptions, QoS, SubscribeReasonCode};

use crate::file::lanes::{Failure, Lanes, Layout, Server};
use crate::file::source::{Following, Sink};
use crate::file::spec::{ConnectionPer, Send, Side};
use crate::file::{Message, pattern};
pub use session::Broker;
use session::{IN_FLIGHT, Session};

/// What a device's id may not bring into a topic, where it would be another level or a wildcard.
const IN_TOPIC: &AsciiSet = &CONTROLS.add(b'/').add(b'+').add(b'#').add(b'$').add(b'%');

pub struct Inlet {
    broker: Broker,
    send: Send,
    qos: QoS,
}

pub fn route(send: &Send, side: &Side) -> Result<Lanes<Inlet>> {
    let broker = match send.preset {
        Some(_) => Broker::iot_hub(&send.url, send.password.as_ref(), side)?,
        None => Broker::new(&send.url, send.user.as_deref(), send.password.as_ref(), side)?,
    };
    let qos = if send.qos == Some(0) { QoS::AtMostOnce } else { QoS::AtLeastOnce };
    let layout = Layout {
        connections: send.connections.map_or(1, NonZeroUsize::get),
        per: connection_per(send),
        together: IN_FLIGHT.into(),
        limits: SendLimits::default(),
    };
    Ok(Lanes::new(Inlet { broker, send: send.clone(), qos }, layout))
}

pub fn connection_per(send: &Send) -> Option<ConnectionPer> {
    send.preset.map(|_| ConnectionPer::Device).or(send.connection_per)
}

pub fn topic_of(send: &Send, message: &Message<'_>) -> String {
    pattern::filled(send.topic().unwrap_or(iot_hub::TOPIC), |name| match name {
        "device_id" => Some(utf8_percent_encode(message.device, IN_TOPIC).to_string()),
        "gateway" => Some(format!("gateway-{}", message.gateway.unwrap_or(0))),
        _ => None,
    })
}

/// MQTT 3.1.1 obliges a broker to take no more than 23 characters.
fn client_id() -> String {
    unique_name("dwell")
}

impl Server for Inlet {
    /// A hub knows only its devices, so there is nobody to greet it as.
    type Connection = Option<Session>;

    async fn connect(&self, first: Option<&Message<'_>>) -> Result<Self::Connection, Failure> {
        let id = match (first, connection_per(&self.send)) {
            (Some(message), Some(ConnectionPer::Device)) => message.device.to_owned(),
            (None, _) if self.send.preset.is_some() => return Ok(None),
            _ => client_id(),
        };
        self.broker.connect(&id).await.map(Some)
    }

    /// At level 0 nothing is acked, and a message counts as delivered once it is written.
    async fn deliver(
        &self,
        connection: &mut Self::Connection,
        messages: &[Message<'_>],
    ) -> Result<(), Failure> {
        let session = connection.as_mut().expect("it was made for a message");
        let mut waiting = messages.len();
        for message in messages {
            let (topic, options) = (topic_of(&self.send, message), PublishOptions::new(self.qos));
            // If the connection has ended, its events say why.
            session.client.publish(topic, message.json.to_vec(), options).await.ok();
        }
        while waiting > 0 {
            waiting -= usize::from(match session.next().await? {
                Event::Outgoing(Outgoing::Publish(_)) => self.qos == QoS::AtMostOnce,
                event => matches!(event, Event::Incoming(Packet::PubAck(_))),
            });
        }
        Ok(())
    }
}

/// Subscribes, and then hands each message to `sink`. Results that are published while the
/// subscriber is away are lost, so a cut ends the following.
pub async fn follow(broker: &Broker, filter: &str, mut sink: Sink) -> Result<Following> {
    let subscribing = async {
        let mut session = broker.connect(&client_id()).await?;
        let invalid = |_| Failure::Refused(format!("{filter:?} is not a topic filter"));
        session.client.subscribe(filter, QoS::AtLeastOnce).await.map_err(invalid)?;
        loop {
            if let Event::Incoming(Packet::SubAck(ack)) = session.next().await? {
                let is_refused = ack.return_codes.contains(&SubscribeReasonCode::Failure);
                let refusal =
                    Failure::Refused(format!("the broker refused a subscription to {filter}"));
                return if is_refused { Err(refusal) } else { Ok(session) };
            }
        }
    };
    let mut session = subscribing.await.map_err(|it| Error::unavailable(TargetError::from(it)))?;
    Ok(Box::pin(async move {
        loop {
            match session.next().await {
                Ok(Event::Incoming(Packet::Publish(message))) => sink(&message.payload),
                Ok(_) => {}
                Err(failure) => return TargetError::from(failure).to_string(),
            }
        }
    }))
}
