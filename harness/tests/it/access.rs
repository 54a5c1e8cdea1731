//! Tokens and TLS, as the command line sets them up.

use std::fs;

use crate::servers::Engine;
use crate::support::{Finished, Sandbox};

const RUN: &str = "run factory --devices 5 --duration 1h --out r";
const SECRET: &str = "s3cret-0f-the-test";

/// Has two certificates with their keys, `ours` and `other`, and this text in `token`.
fn with_credentials(token: &str) -> Sandbox {
    let sandbox = Sandbox::with("token", token);
    for name in ["ours", "other"] {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        sandbox.write(&format!("{name}.pem"), made.cert.pem());
        sandbox.write(&format!("{name}.key"), made.signing_key.serialize_pem());
    }
    sandbox
}

#[test]
fn a_run_over_tls_needs_the_token_and_the_certificate_and_shows_neither() {
    let sandbox = with_credentials(&format!("\u{feff}{SECRET}\r\n"));
    let serving = "--listen 0 --token-file token --tls-cert ours.pem --tls-key ours.key";
    let engine = Engine::with(&sandbox, serving);
    let run = format!("{RUN} --timeout 500ms --target grpcs://{}", engine.address);

    sandbox.exits(2, &run).complains(&["needs --tls-ca"]);
    sandbox.exits(3, &format!("{run} --tls-ca ours.pem")).complains(&["token is missing or wrong"]);
    let distrusted = sandbox.exits(3, &format!("{run} --tls-ca other.pem --token-file token"));
    distrusted.complains(&["certificate"]);
    let plain = run.replace("grpcs:", "grpc:");
    sandbox.exits(3, &format!("{plain} --token-file token")).complains(&["without TLS?"]);

    let mut command =
        sandbox.command(&format!("{} --tls-ca ours.pem", run.replace("500ms", "30s")));
    let passed = Finished::of(command.env("DWELLBENCH_TOKEN", SECRET)).with(0);
    let saved = fs::read_dir(sandbox.path("r")).unwrap();
    let saved = saved.map(|file| fs::read_to_string(file.unwrap().path()).unwrap());
    assert!(saved.chain([passed.stdout, passed.stderr]).all(|text| !text.contains(SECRET)));
}

#[test]
fn listening_beyond_loopback_needs_a_token_or_a_flag() {
    let refused = Sandbox::new().exits(2, "engine --listen 0.0.0.0:0");
    refused.complains(&["other machines", "--token-file", "--allow-anyone"]);
}

#[test]
fn unusable_credentials_are_named_before_the_server_is_ready() {
    let sandbox = with_credentials("two words");
    for (flags, cause) in [
        ("--token-file token", "token must hold a token"),
        ("--token-file absent", "cannot read absent"),
        ("--tls-cert ours.key --tls-key ours.pem", "ours.key: it has no CERTIFICATE"),
        ("--tls-cert ours.pem --tls-key other.key", "--tls-cert and --tls-key: "),
    ] {
        let refused = sandbox.exits(2, &format!("engine --listen 0 {flags}"));
        refused.complains(&[cause]);
        assert!(refused.stdout.is_empty() && !refused.stderr.contains("two words"), "{refused:?}");
    }
}

#[test]
fn a_token_in_the_environment_does_not_hinder_a_run_of_its_own() {
    Finished::of(Sandbox::new().command(RUN).env("DWELLBENCH_TOKEN", SECRET)).with(0);
}
