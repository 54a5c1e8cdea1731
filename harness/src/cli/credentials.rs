//! The flags that give the process its token, and the certificates that it trusts.

use std::env;
use std::path::{Path, PathBuf};

use dwellbench_engine::Token;
use dwellbench_engine::client;
use dwellbench_files::read_text;
use dwellbench_targets::TOKEN_VARIABLE;

use crate::error::{Error, Result};

/// Headers much longer than this are refused by HTTP/2 servers.
const MAX_TOKEN_BYTES: usize = 8192;

/// A secret is never an argument, since other users can list those.
#[derive(Debug, clap::Args)]
pub struct CredentialArgs {
    #[arg(help = "The token that servers ask for and clients send [default: in DWELLBENCH_TOKEN]")]
    #[arg(long, value_name = "FILE", global = true, help_heading = "Access")]
    token_file: Option<PathBuf>,
    /// The certificates, in PEM, to trust for grpcs://, kusto:// and the servers of a target file
    #[arg(long, value_name = "FILE", global = true, help_heading = "Access")]
    tls_ca: Option<PathBuf>,
}

impl CredentialArgs {
    /// Reads them for the whole process.
    pub fn install(&self) -> Result<()> {
        let trusted = self.tls_ca.as_deref().map(|path| read_pem(path, "CERTIFICATE"));
        let trusted = trusted.transpose()?;
        client::install(self.token()?, trusted);
        Ok(())
    }

    fn token(&self) -> Result<Option<Token>> {
        let (secret, source) = match (&self.token_file, env::var_os(TOKEN_VARIABLE)) {
            (Some(path), _) => {
                let text = read_text(path, 1).map_err(|cause| Error::file("read", path, cause))?;
                (text, path.display().to_string())
            }
            (None, Some(secret)) if !secret.is_empty() => {
                (secret.to_string_lossy().into_owned(), TOKEN_VARIABLE.to_owned())
            }
            (None, _) => return Ok(None),
        };
        let secret = secret.trim();
        Token::new(secret).filter(|_| secret.len() <= MAX_TOKEN_BYTES).map(Some).ok_or_else(|| {
            Error::Input(format!(
                "{source} must hold a token: one word of at most {MAX_TOKEN_BYTES} printable ASCII \
                 characters, such as `openssl rand -hex 32` prints"
            ))
        })
    }
}

/// Returns the text of a PEM file that has a section whose label ends in `label`.
pub fn read_pem(path: &Path, label: &str) -> Result<String> {
    let text = read_text(path, 16).map_err(|cause| Error::file("read", path, cause))?;
    let lacking = || Error::file("read", path, format_args!("it has no {label} in PEM form"));
    text.contains(&format!("{label}-----")).then_some(text).ok_or_else(lacking)
}
