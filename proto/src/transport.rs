//! HTTP/2 settings for both ends. The defaults suit small messages; a batch is large.

use tonic::transport::{Endpoint, Server};

/// Fixed, and large enough for some twenty default batches, so that a sender never waits on it.
const STREAM_WINDOW_BYTES: u32 = 8 << 20;
/// Twice a stream's, so that one stalled stream leaves room for the others.
const CONNECTION_WINDOW_BYTES: u32 = 2 * STREAM_WINDOW_BYTES;
/// A default batch fits in one frame.
const FRAME_BYTES: u32 = 1 << 20;

/// Tunes a client's endpoint.
pub fn client(endpoint: Endpoint) -> Endpoint {
    endpoint
        .tcp_nodelay(true)
        .initial_stream_window_size(STREAM_WINDOW_BYTES)
        .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
}

/// A tuned server. Set `TCP_NODELAY` on the connections that it is handed.
pub fn server() -> Server {
    Server::builder()
        .initial_stream_window_size(STREAM_WINDOW_BYTES)
        .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
        .max_frame_size(FRAME_BYTES)
}
