//! Hopping and session windows, through `query` and in `run`.

use dwellbench_proto::pb::{self, engine_client::EngineClient};

use crate::servers::Engine;
use crate::support::{Sandbox, named};

const PLANT: &str = "[fleet]\ndevices = 15\nduration = '3h'\n\
    [[group]]\nname = 'oven'\ninterval = '20s'\nsensors.temperature.level = 50\n\
    [noise.resends]\n[noise.outages]\n[noise.clocks]\n[pipeline.windows]\n";

#[test]
fn the_windows_of_a_few_values_are_those_worked_out_by_hand() {
    let sandbox = Sandbox::new();
    let engine = Engine::start(&sandbox);
    let rows = [(0, 1.0), (30, 3.0), (60, 8.0), (240, 4.0), (600, 6.0)].map(|(second, value)| {
        let (event_id, device_id, at) =
            (second.to_string(), "d".to_owned(), Some(second * 1_000_000));
        let (sensor, value) = ("t".to_owned(), Some(value));
        pb::Row {
            event_id,
            device_id,
            timestamp_us: at,
            arrival_us: at,
            sensor,
            value,
            ..Default::default()
        }
    });
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let client = EngineClient::connect(format!("http://{}", engine.address)).await;
        client.unwrap().send(pb::Rows { envelope: None, rows: rows.into() }).await.unwrap();
    });
    let ask = |status, question: &str| {
        sandbox.exits(status, &format!("query {question} --target grpc://{}", engine.address))
    };
    let lines = |question| -> Vec<_> {
        let printed = ask(0, question).stdout.replace("1970-01-01T00:", "").replace(":00Z", "");
        printed.lines().skip(1).map(|line| line.replace("d,t,", "")).collect()
    };
    let hopping = [
        "1969-12-31T23:58,02,3,4.0,1.0,8.0",
        "00,04,3,4.0,1.0,8.0",
        "02,06,1,4.0,4.0,4.0",
        "04,08,1,4.0,4.0,4.0",
        "08,12,1,6.0,6.0,6.0",
        "10,14,1,6.0,6.0,6.0",
    ];
    assert_eq!(lines("hopping --size 4m --hop 2m"), hopping);
    assert_eq!(lines("hopping --size 4m --hop 2m --window 7m"), hopping[3..]);
    assert_eq!(lines("sessions --gap 2m"), ["00,05,4,4.0,1.0,8.0", "10,11,1,6.0,6.0,6.0"]);
    assert_eq!(lines("sessions --gap 119s").len(), 3);
    ask(2, "hopping --hop 90s").complains(&["windows.hop must be a multiple of the bin"]);
    ask(2, "hopping --hop 1m --size 30d").complains(&["at most 10,000 hops"]);
}

#[test]
fn a_run_checks_the_windows_and_their_tiles() {
    let viewers = "[dashboard]\nviewers = 2\nrefresh = '40ms'\ntiles = ['hopping', 'sessions']\n";
    let sandbox = Sandbox::with("s.toml", format!("{PLANT}{viewers}"));
    let result = sandbox.result(0, "run s.toml");
    let agents = [Engine::agent(&sandbox, ""), Engine::agent(&sandbox, "")];
    let agents = crate::servers::addresses(&agents);
    let shared = sandbox.result(0, &format!("run s.toml --shards 3 --agents {agents}"));
    for name in ["hopping", "sessions"] {
        assert_eq!(named(&result["layers"], name)["verdict"], "pass");
        assert!(
            result["digests"][name].is_string()
                && result["digests"][name] == shared["digests"][name]
        );
        let tile = named(&result["dashboard"]["tiles"], name);
        assert!(tile["check"]["rows"].as_u64() > Some(0), "{tile}");
    }

    let engine = Engine::start(&sandbox);
    let target = engine.behind_proxy(|bytes| {
        while let Some(at) = crate::servers::find(bytes, b"temperature") {
            bytes[at] = b'T';
        }
        true
    });
    let wrong = sandbox.result(1, &format!("run s.toml --target {target}"));
    for name in ["hopping", "sessions"] {
        assert_eq!(named(&wrong["layers"], name)["verdict"], "fail");
    }
    sandbox.write("s.toml", viewers);
    sandbox.exits(2, "run s.toml").complains(&["add the table [pipeline.windows]"]);
}
