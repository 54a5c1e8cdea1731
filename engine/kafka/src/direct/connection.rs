//! A plaintext connection to one broker, on which each request waits for its answer.

use std::io;
use std::time::Duration;

use bytes::{BufMut, Bytes};
use kafka_protocol::messages::{RequestHeader, ResponseHeader};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, Request};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::client::CLIENT_ID;
use crate::error::{Error, Result};

/// A broker may take so long over a request, as with Java's producer.
pub const REQUEST_TIMEOUT_MS: u16 = 30_000;
const ANSWER_TIMEOUT: Duration = Duration::from_millis(REQUEST_TIMEOUT_MS as u64 + 1000);
/// A broker that is there takes a connection sooner.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// The answers that are asked for here have less than a kilobyte.
const MAX_ANSWER_BYTES: u32 = 1 << 16;

pub struct Connection {
    stream: TcpStream,
    /// `HOST:PORT`
    broker: String,
}

impl Connection {
    pub async fn open((host, port): (String, u16)) -> Result<Self> {
        let broker = format!("{host}:{port}");
        let connecting = async {
            let stream = timeout(CONNECT_TIMEOUT, TcpStream::connect((host, port))).await??;
            stream.set_nodelay(true).map(|()| stream)
        };
        let stream = connecting.await.map_err(|error| lost(&broker, &error))?;
        Ok(Self { stream, broker })
    }

    /// After an error the connection must not be used again, since the answer may still come.
    pub async fn ask<R: Request>(&mut self, request: &R, version: i16) -> Result<R::Response> {
        let asking = async {
            let frame = frame(request, version)?;
            let mut answer = timeout(ANSWER_TIMEOUT, exchange(&mut self.stream, frame)).await??;
            ResponseHeader::decode(&mut answer, R::Response::header_version(version))
                .and_then(|_| R::Response::decode(&mut answer, version))
                .map_err(io::Error::other)
        };
        asking.await.map_err(|error| lost(&self.broker, &error))
    }
}

/// Returns the request behind its length and its header.
fn frame<R: Request>(request: &R, version: i16) -> io::Result<Vec<u8>> {
    let header = RequestHeader::default()
        .with_request_api_key(R::KEY)
        .with_request_api_version(version)
        .with_client_id(Some(CLIENT_ID.into()));
    let header_version = R::header_version(version);
    let length = header.compute_size(header_version).map_err(io::Error::other)?
        + request.compute_size(version).map_err(io::Error::other)?;
    let mut frame = Vec::with_capacity(4 + length);
    frame.put_i32(length.try_into().map_err(io::Error::other)?);
    header.encode(&mut frame, header_version).map_err(io::Error::other)?;
    request.encode(&mut frame, version).map_err(io::Error::other)?;
    Ok(frame)
}

async fn exchange(stream: &mut TcpStream, frame: Vec<u8>) -> io::Result<Bytes> {
    stream.write_all(&frame).await?;
    drop(frame);
    let length = stream.read_u32().await?;
    if length > MAX_ANSWER_BYTES {
        return Err(io::Error::other("its answer is not one of Kafka's"));
    }
    let mut answer = vec![0; length as usize];
    stream.read_exact(&mut answer).await?;
    Ok(answer.into())
}

fn lost(broker: &str, error: &io::Error) -> Error {
    Error::unavailable(format!("Kafka: the broker at {broker}: {error}"))
}
