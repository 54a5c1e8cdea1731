//! What every serving command does before it serves.

use std::{io, process, thread};

use tokio::net::TcpListener;

use crate::error::{Error, Result};
use crate::output;

/// How a server says that it is ready. The address follows.
pub const READY: &str = "listening on ";

/// Listens on `address` and says so. A port alone, or `:PORT`, means loopback.
pub async fn bind(address: &str) -> Result<TcpListener> {
    let address = match address.trim_start_matches(':').parse::<u16>() {
        Ok(port) if !address.starts_with("::") => format!("127.0.0.1:{port}"),
        _ => address.to_owned(),
    };
    let refused = |cause| {
        Error::Input(format!(
            "cannot listen on {address}: {cause}; give --listen HOST:PORT, where port 0 picks a \
             free one"
        ))
    };
    let listener = TcpListener::bind(&address).await.map_err(refused)?;
    output::print(format_args!("{READY}{}", listener.local_addr().map_err(refused)?));
    Ok(listener)
}

/// Ends this process when its standard input closes, as it does however its parent dies.
pub fn exit_with_stdin() {
    thread::spawn(|| {
        io::copy(&mut io::stdin(), &mut io::sink()).ok();
        process::exit(0);
    });
}
