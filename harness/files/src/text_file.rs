//! Reads a small text file, such as a scenario or a certificate.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytes;

/// Returns the text without its byte order mark. An error gives the cause, but not the path.
pub fn read_text(path: &Path, max_mib: u64) -> io::Result<String> {
    let mut limited = File::open(path)?.take((max_mib << 20) + 1);
    let text = io::read_to_string(DecodeReaderBytes::new(&mut limited));
    match text {
        _ if limited.limit() == 0 => {
            Err(io::Error::other(format!("it is larger than {max_mib} MiB")))
        }
        Err(cause) if cause.kind() == ErrorKind::InvalidData => {
            Err(io::Error::other("it is not UTF-8 text; save it as UTF-8"))
        }
        text => Ok(text?.trim_start_matches('\u{feff}').to_owned()),
    }
}
