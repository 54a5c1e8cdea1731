//! How a device signs in to Azure IoT Hub, with a shared access signature.

use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::utf8_percent_encode;
use ring::hmac;

use crate::file::pattern::IN_URL;

pub const TOPIC: &str = "devices/$device_id/messages/events/";
/// The hub closes a connection whose signature has expired, and the next one gets a new signature.
const VALIDITY: Duration = Duration::from_hours(1);

/// A shared access policy that may connect as any device.
pub struct Policy {
    name: String,
    key: hmac::Key,
}

impl Policy {
    pub fn new(connection_string: &str) -> Result<Self, &'static str> {
        let part = |name: &str| {
            connection_string
                .split(';')
                .find_map(|part| part.trim().strip_prefix(name)?.strip_prefix('='))
        };
        let key = part("SharedAccessKey").and_then(|key| STANDARD.decode(key).ok());
        let (name, key) = part("SharedAccessKeyName").zip(key).ok_or(
            "with the preset iot-hub, the variable of `password` holds a policy's connection \
             string: HostName=...;SharedAccessKeyName=...;SharedAccessKey=...",
        )?;
        Ok(Self { name: name.to_owned(), key: hmac::Key::new(hmac::HMAC_SHA256, &key) })
    }

    /// Returns the user name and the password.
    pub fn sign_in(&self, host: &str, device: &str) -> (String, String) {
        let encoded = |text: &str| utf8_percent_encode(text, IN_URL).to_string();
        let resource = encoded(&format!("{host}/devices/{device}"));
        let expiry = (SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default() + VALIDITY).as_secs();
        let signature = hmac::sign(&self.key, format!("{resource}\n{expiry}").as_bytes());
        let (signature, policy) = (encoded(&STANDARD.encode(signature)), encoded(&self.name));
        (
            format!("{host}/{device}/?api-version=2021-04-12"),
            format!("SharedAccessSignature sr={resource}&sig={signature}&se={expiry}&skn={policy}"),
        )
    }
}
