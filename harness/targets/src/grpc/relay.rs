//! A TCP relay on loopback whose connections can be cut, and whose server can move.

use std::io;

use dwellbench_engine::client::Peer;
use tokio::io::copy_bidirectional_with_sizes;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;

/// About a default batch.
const BUFFER_BYTES: usize = 256 << 10;

/// Passes connections on to a server, until it is dropped.
#[derive(Debug)]
pub struct Relay {
    /// Where clients connect.
    pub peer: Peer,
    far_end: watch::Sender<Option<Peer>>,
    _accepting: JoinSet<()>,
}

impl Relay {
    pub async fn start(server: &Peer) -> io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let peer = listener.local_addr()?.to_string().parse().map_err(io::Error::other)?;
        let (far_end, watched) = watch::channel(Some(server.clone()));
        let mut accepting = JoinSet::new();
        accepting.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(pass_on(client, watched.clone()));
            }
        });
        Ok(Self { peer, far_end, _accepting: accepting })
    }

    /// Closes every connection. New ones go to `server` or, without one, are closed too.
    pub fn lead_to(&self, server: Option<&Peer>) {
        self.far_end.send_replace(server.cloned());
    }
}

async fn pass_on(
    mut client: TcpStream,
    mut far_end: watch::Receiver<Option<Peer>>,
) -> io::Result<()> {
    let Some(peer) = far_end.borrow_and_update().clone() else { return Ok(()) };
    let mut server = TcpStream::connect(peer.address()).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    tokio::select! {
        _ = copy_bidirectional_with_sizes(&mut client, &mut server, BUFFER_BYTES, BUFFER_BYTES) => {}
        _ = far_end.changed() => {}
    }
    Ok(())
}
