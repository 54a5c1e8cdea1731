//! Target files, as far as they need no server. `integrations/target-files` has the rest.

use std::net::TcpListener;

use serde_json::{Value, json};

use crate::support::Sandbox;

const ROWS: &str = "event_id,device_id,timestamp,status,sensor,value
m1/heat,oven-1,2026-03-04T05:06:07.891234Z, running,heat,20.5
m1/flow,oven-1,2026-03-04T05:06:07.891234Z, running,flow,3
";
const HTTP: &str = "format = 1\n[send]\nurl = 'http://127.0.0.1:9/rows'\n";
const MESSAGE: &str = "[send.message]\nid = '$event_id'\nd = '$device_id'\nt = '$timestamp'\n";

/// Returns the messages that `play` would send for [`ROWS`].
fn previewed(target: &str) -> Vec<Value> {
    let sandbox = Sandbox::with("rows.csv", ROWS);
    sandbox.write("t.toml", target);
    let shown = sandbox.exits(0, "play rows.csv --target t.toml --preview").stdout;
    assert!(!sandbox.path("results").exists());
    shown.lines().skip(1).step_by(2).map(|line| serde_json::from_str(line).expect(line)).collect()
}

#[test]
fn a_message_is_the_users_own() {
    let keys = r#"device_suffix = ""
        time = "epoch_ms"
        statuses = { RUNNING = 1 }
        [send.message]
        meta = { id = "$event_id", ts = "$timestamp", tags = ["$$5", 2.5, true, 'a"b'] }
        device.serial = "$device_id"
        data = { state = "$status", heat = "$value.heat", flow = "$value.flow", rpm = "$value.rpm" }"#;
    let expected = json!({
        "meta": { "id": "m1", "ts": 1_772_600_767_891_i64, "tags": ["$5", 2.5, true, "a\"b"] },
        "device": { "serial": "oven-1" },
        "data": { "state": 1, "heat": 20.5, "flow": 3.0, "rpm": null },
    });
    assert_eq!(previewed(&format!("{HTTP}{keys}")), std::slice::from_ref(&expected));
    let as_windows_saves_it = format!("\u{feff}{HTTP}{keys}").replace('\n', "\r\n");
    assert_eq!(previewed(&as_windows_saves_it), [expected]);
}

#[test]
fn times_are_cut_to_each_unit() {
    for (unit, time) in [
        ("rfc3339", json!("2026-03-04T05:06:07.891234Z")),
        ("rfc3339_ms", json!("2026-03-04T05:06:07.891Z")),
        ("epoch_s", json!(1_772_600_767)),
        ("epoch_us", json!(1_772_600_767_891_234_i64)),
    ] {
        assert_eq!(previewed(&format!("{HTTP}time = '{unit}'\n{MESSAGE}"))[0]["t"], time);
    }
}

#[test]
fn every_starter_can_be_previewed_and_a_preview_connects_to_nothing() {
    for system in ["http", "mqtt", "kafka", "postgres", "kusto"] {
        let sandbox = Sandbox::new();
        let said = sandbox.exits(0, &format!("init --target {system}")).stdout;
        let (_, next) = said.split_once("Next: dwellbench").unwrap();
        assert_eq!(sandbox.exits(0, next).stdout.lines().count(), 10, "{system}");
        sandbox.exits(2, &format!("init --target {system}")).complains(&["it exists"]);
    }
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("[send]\nurl = 'http://{}'", server.local_addr().unwrap());
    let sandbox = Sandbox::with("t.toml", url);
    sandbox
        .exits(0, "capacity factory --target t.toml --preview")
        .says(&["POST http://127.0.0.1:"]);
    server.set_nonblocking(true).unwrap();
    assert!(server.accept().is_err());
    sandbox.exits(2, "run factory --preview").complains(&["--target FILE.toml"]);
}

#[test]
fn a_mistake_in_the_file_is_named_and_no_secret_is_shown() {
    let read = "[read.changes]\nurl = 'http://127.0.0.1:9/changes'\n";
    let mqtt = "[send]\nurl = 'mqtt://127.0.0.1:9'\n";
    for (target, cause) in [
        (HTTP.replace("= 1", "= 2"), "has format 2"),
        ("[fleet]\ndevices = 3".to_owned(), "no target file"),
        (HTTP.replace("http:", "amqp:"), "begins with one of"),
        (HTTP.replace(":9", ":port"), "HOST:PORT"),
        (HTTP.replace("//", "//me:hunter2@"), "holds no secret"),
        (format!("{HTTP}headers.Authorization = 'hunter2'"), "holds no secret"),
        (format!("{mqtt}topic = 't'\nuser = 'me'\npassword = 'hunter2'"), "holds no secret"),
        (format!("{HTTP}headers.X-Key.env = 'NEVER_SET_ANYWHERE'"), "NEVER_SET_ANYWHERE"),
        (format!("{HTTP}rows_per_requests = 2"), "line 4: unknown field"),
        (format!("{HTTP}qos = 1"), "`qos` has no meaning"),
        (format!("{HTTP}statuses = {{ IDLE = 'off', FAULT = 'OFF' }}"), "two statuses"),
        (format!("{HTTP}{MESSAGE}s = '$state'"), "\"$state\" is not one of"),
        (format!("{HTTP}{MESSAGE}s = 'is $status'"), "stands alone"),
        (format!("{HTTP}[send.message]\ns = '$status'"), "no \"$device_id\""),
        (format!("{HTTP}{MESSAGE}{read}"), "no \"$status\""),
        (
            format!("{HTTP}{}{read}", MESSAGE.replace("$event_id", "$status")),
            "--dedup-key timestamp",
        ),
        (format!("{HTTP}{read}columns.device = 'd'"), "not one of device_id, changed_at"),
        (format!("{HTTP}[read.changes]\ntopic = 'out'"), "kafka:// or mqtt://"),
        (format!("{HTTP}[read.changes]\ncommand = 'cat a | sort'"), "no shell"),
        (
            format!(
                "{HTTP}[read.changes]\nurl = 'postgres://me@127.0.0.1:9/d'\nquery = \"select * from t where d like '%$run'\""
            ),
            "cannot stand inside quotes",
        ),
        (format!("{HTTP}[visible]\ngroup = 'g'"), "consumer group of Kafka"),
        (format!("{HTTP}[processes]\nnames = ['no-such-program']"), "no process on this machine"),
        (format!("{mqtt}topic = 'a/$deviceid'"), "$device_id and $gateway can"),
        (mqtt.to_owned(), "name the `topic`"),
    ] {
        let refused = Sandbox::with("t.toml", &target).exits(2, "run clean --target t.toml");
        refused.complains(&[cause]);
        assert!(!refused.stderr.contains("hunter2"), "{target}");
    }
}

#[test]
fn a_server_that_is_not_there_is_named() {
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let routes = [("http://", ""), ("mqtt://", "topic = 't'"), ("postgres://me@", "table = 't'")];
    let started = routes.map(|(scheme, keys)| {
        let sandbox = Sandbox::with("t.toml", format!("[send]\nurl = '{scheme}{address}'\n{keys}"));
        (sandbox.start("run clean --target t.toml"), sandbox)
    });
    for (process, _sandbox) in started {
        crate::support::Finished::from(process).with(3).complains(&[&address, "refused"]);
    }
}
