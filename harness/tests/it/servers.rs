//! An engine in a process of its own, and a proxy to put before it. Both stay on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::{Child, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use crate::support::Sandbox;

/// `dwellbench engine`, until it is dropped.
pub struct Engine {
    pub process: Child,
    pub address: String,
}

/// `dwellbench agent` is started, reached and ended in the same way.
pub type Agent = Engine;

/// As `--agents` takes them.
pub fn addresses(agents: &[Agent]) -> String {
    agents.iter().map(|agent| agent.address.as_str()).collect::<Vec<_>>().join(",")
}

impl Engine {
    pub fn start(sandbox: &Sandbox) -> Self {
        Self::with(sandbox, "--listen 127.0.0.1:0 --shards 2")
    }

    pub fn with(sandbox: &Sandbox, flags: &str) -> Self {
        Self::serving(sandbox, &format!("engine {flags}"))
    }

    pub fn agent(sandbox: &Sandbox, flags: &str) -> Agent {
        Self::serving(sandbox, &format!("agent --listen 127.0.0.1:0 {flags}"))
    }

    fn serving(sandbox: &Sandbox, arguments: &str) -> Self {
        let mut command = sandbox.command(arguments);
        let mut process = command.stdout(Stdio::piped()).spawn().expect("the engine starts");
        let mut lines = BufReader::new(process.stdout.take().expect("it is piped")).lines();
        let line = lines.next().expect("a line").expect("of text");
        let address = line.strip_prefix("listening on ").expect("the address").to_owned();
        Self { process, address }
    }

    /// The `--target` of a proxy that shows `tamper` whatever is on its way to the engine. When
    /// that returns false, the connection is cut.
    pub fn behind_proxy(
        &self,
        tamper: impl Fn(&mut [u8]) -> bool + Send + Sync + 'static,
    ) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a free port");
        let target = format!("grpc://{}", listener.local_addr().expect("an address"));
        let (address, tamper) = (self.address.clone(), Arc::new(tamper));
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(engine) = TcpStream::connect(&address) else { continue };
                let (client, engine, tamper) = (Arc::new(client), Arc::new(engine), tamper.clone());
                let (from, to) = (engine.clone(), client.clone());
                thread::spawn(move || forward(&from, &to, &|_| true));
                thread::spawn(move || forward(&client, &engine, &*tamper));
            }
        });
        target
    }

    /// Returns the `--target` of a proxy, and its count of the bytes that went to the engine.
    #[cfg_attr(windows, expect(dead_code, reason = "only the tests of faults use it"))]
    pub fn behind_counting_proxy(&self) -> (String, Arc<AtomicUsize>) {
        let passed = Arc::new(AtomicUsize::new(0));
        let counter = Arc::clone(&passed);
        let target = self.behind_proxy(move |bytes| {
            counter.fetch_add(bytes.len(), Ordering::Relaxed);
            true
        });
        (target, passed)
    }

    /// Returns the `--target` of a proxy that turns the status RUNNING into CUNNING.
    pub fn behind_corrupting_proxy(&self) -> String {
        self.behind_proxy(|bytes| {
            while let Some(at) = find(bytes, b"RUNNING") {
                bytes[at] = b'C';
            }
            true
        })
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}

fn forward(mut from: &TcpStream, mut to: &TcpStream, tamper: &dyn Fn(&mut [u8]) -> bool) {
    to.set_nodelay(true).ok();
    let mut buffer = vec![0; 1 << 16];
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        if !tamper(&mut buffer[..length]) || to.write_all(&buffer[..length]).is_err() {
            break;
        }
    }
    from.shutdown(Shutdown::Both).ok();
    to.shutdown(Shutdown::Both).ok();
}

/// Where `needle` first stands in `bytes`.
pub fn find(bytes: &[u8], needle: &[u8]) -> Option<usize> {
    bytes.windows(needle.len()).position(|window| window == needle)
}

#[track_caller]
pub fn wait_until(condition: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_mins(1);
    while !condition() {
        assert!(Instant::now() < deadline, "it never happened");
        thread::sleep(Duration::from_millis(5));
    }
}
