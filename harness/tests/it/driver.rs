//! What `run`, `play` and `capacity` do when one method of an engine is slow or broken.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::middleware::{self, Next};
use dwellbench_engine::{DEFAULT_MAX_DEVICES, Embedded, Listener};
use http_body_util::Limited;
use tokio::runtime::Runtime;
use tonic::Status;

use crate::support::Sandbox;

const FLEET: &str = "[fleet]\ndevices = 10\nduration = '2h'\n[noise.flaps]\n";

pub enum Mishap {
    Delay(Duration),
    /// The reply breaks off after its first few messages.
    Cut,
    Refusal,
}

/// Serves an engine on loopback, and returns the flags that aim a command at it. `mishap` is told
/// how often `method` was called before.
pub fn serve(
    method: &'static str,
    mishap: fn(usize) -> Option<Mishap>,
) -> (String, Embedded, Runtime) {
    let (runtime, calls) = (Runtime::new().expect("a runtime"), Arc::new(AtomicUsize::new(0)));
    let intercept = middleware::from_fn(move |request: Request, next: Next| {
        let before =
            request.uri().path().ends_with(method).then(|| calls.fetch_add(1, Ordering::Relaxed));
        async move {
            match before.and_then(mishap) {
                Some(Mishap::Refusal) => return Status::internal("it is broken").into_http(),
                Some(Mishap::Cut) => {
                    return next.run(request).await.map(|body| Body::new(Limited::new(body, 200)));
                }
                Some(Mishap::Delay(time)) => tokio::time::sleep(time).await,
                None => {}
            }
            next.run(request).await
        }
    });
    let engine = Embedded::new(1, DEFAULT_MAX_DEVICES);
    let routes = engine.routes().into_axum_router().layer(intercept).into();
    let socket = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).expect("a port");
    let flags = format!("--out out --target {}", socket.local_addr().expect("an address"));
    runtime.spawn(Listener::from(socket).serve(routes, &[], std::future::pending()));
    (flags, engine, runtime)
}

#[test]
fn a_run_drops_its_namespace_although_the_last_figures_come_too_late() {
    let late = |calls| (calls >= 2).then_some(Mishap::Delay(Duration::from_mins(1)));
    let (flags, engine, runtime) = serve("/Stats", late);
    Sandbox::new().exits(0, &format!("run clean --devices 3 --duration 1h {flags}"));
    assert!(runtime.block_on(engine.stats()).is_empty());

    let (flags, _, _runtime) = serve("/DropNamespace", |_| Some(Mishap::Refusal));
    let done = Sandbox::new().exits(0, &format!("run clean --devices 3 --duration 1h {flags}"));
    done.complains(&["the namespace run-", "could not be dropped"]);
}

#[test]
fn play_checks_the_other_layers_when_the_feed_breaks() {
    let broken = |calls| Some(if calls == 0 { Mishap::Cut } else { Mishap::Refusal });
    let (sandbox, (flags, _, _runtime)) = (Sandbox::new(), serve("/Subscribe", broken));
    sandbox.exits(0, "generate factory --devices 12 --duration 2h --out rows.csv");
    let play = format!("play rows.csv {flags}");
    sandbox.exits(3, &play).says(&["not checked: feed\n", "the feed broke off"]);
    let narrowed = sandbox.exits(0, &format!("{play} --layers dedup,changes"));
    narrowed.says(&["follows its rules in dedup, changes"]);
    sandbox.exits(2, "play rows.csv --layers chnages").complains(&["changes"]);
}

#[test]
fn capacity_checks_the_dashboard_and_passes_no_rate_while_a_tile_is_too_slow() {
    let slow = |_| Some(Mishap::Delay(Duration::from_millis(600)));
    let (sandbox, (flags, _, _runtime)) = (Sandbox::new(), serve("Views/Read", slow));
    let dashboard = "[dashboard]\ntiles = ['current', 'changes']\ntimeout = '1m'";
    sandbox.write("s.toml", format!("{FLEET}{dashboard}"));
    let briefly = "--lookback 1h --p99 500ms --trial 100ms --time 8s";
    let done = sandbox.command(&format!("capacity s.toml {briefly} {flags}")).output().unwrap();
    let result = sandbox.json("out/result.json");
    let (search, checked) = (&result["searches"][0], &result["conformance"]["layers"]["dashboard"]);
    assert!(search["trials"][0]["dashboard_p99_us"].as_f64() >= Some(6e5), "{done:?}");
    assert!(search["last_pass"].is_null() && !done.status.success(), "{search}");
    assert!(checked["devices"].as_u64() > Some(0) && checked["differences"] == 0, "{checked}");
}

#[test]
fn the_generator_is_not_said_to_set_the_pace_of_a_consumer_that_is_behind_or_dead() {
    let (sandbox, remark) = (Sandbox::with("s.toml", FLEET), "the generator set the pace");
    assert!(sandbox.exits(0, "run s.toml --out out").stdout.contains(remark));
    sandbox.write("s.toml", format!("{FLEET}[pipeline.batching]"));
    let (flags, _, _runtime) = serve("/Visible", |_| Some(Mishap::Delay(Duration::from_secs(3))));
    assert!(!sandbox.exits(0, &format!("run s.toml {flags}")).stdout.contains(remark));
    assert!(!sandbox.exits(3, &format!("run s.toml {flags} --timeout 1s")).stdout.contains(remark));
}
