//! The command line itself.

use crate::support::Sandbox;

#[test]
fn an_unknown_flag_is_bad_usage() {
    Sandbox::new().exits(2, "--frobnicate").complains(&["--frobnicate"]);
}
