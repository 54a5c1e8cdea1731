//! `dwellbench engine`

use std::path::PathBuf;

use dwellbench_engine::{Server, ServerOptions};

use crate::error::{Error, Exit, Result};
use crate::interrupt::Interrupt;
use crate::scenario::Shards;
use crate::target::null;
use crate::{listen, machine, runtime};

/// Decoding and routing a row takes about this fraction of the work of shaping it.
const CORES_PER_NETWORK_THREAD: usize = 4;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Where to listen; port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:50051")]
    listen: String,
    /// Threads that share the devices of a namespace [default: one per core]
    #[arg(long, value_name = "N")]
    shards: Option<Shards>,
    /// Keep every namespace in this folder, and ack rows only once they are there
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// Acknowledge every batch and keep nothing: the server behind `--target null`
    #[arg(long, hide = true)]
    discard: bool,
    /// Exit when standard input closes, so as never to outlive the parent process
    #[arg(long, hide = true)]
    exit_with_stdin: bool,
}

impl Args {
    pub fn execute(self) -> Result<Exit> {
        if self.exit_with_stdin {
            listen::exit_with_stdin();
        }
        runtime::on_threads(machine::cores().div_ceil(CORES_PER_NETWORK_THREAD), self.serve())?;
        Ok(Exit::Pass)
    }

    async fn serve(self) -> Result<()> {
        // Recovery comes first: until it is done the engine is not ready, and Ctrl-C just ends it.
        let options = ServerOptions { shards: self.shards.map_or(machine::cores(), Shards::get) };
        let server = Server::open(&options, self.data_dir.as_deref()).map_err(Error::input)?;
        let shutdown = Interrupt::listen()?.raised();
        let listener = listen::bind(&self.listen).await?;
        if self.discard {
            return null::serve(listener, shutdown).await;
        }
        server.serve(listener, shutdown).await.map_err(Error::inconclusive)
    }
}
