//! The bearer token, from the environment or from a command that is named there.

use std::env;
use std::process::{Command, Stdio};

use parking_lot::Mutex;

pub const VARIABLE: &str = "DWELLBENCH_KUSTO_TOKEN";
pub const COMMAND_VARIABLE: &str = "DWELLBENCH_KUSTO_TOKEN_COMMAND";

/// It cannot be printed, and no message shows what the command wrote.
pub struct Token {
    command: Option<String>,
    secret: Mutex<String>,
}

impl Token {
    /// None if neither variable is set.
    pub fn from_environment() -> Result<Option<Self>, String> {
        let set = |name| env::var(name).ok().filter(|value| !value.trim().is_empty());
        let (secret, command) = match (set(VARIABLE), set(COMMAND_VARIABLE)) {
            (Some(_), Some(_)) => {
                return Err(format!("set {VARIABLE} or {COMMAND_VARIABLE}, not both"));
            }
            (Some(text), None) => (one_word(&text, VARIABLE)?, None),
            (None, Some(command)) => (printed_by(&command)?, Some(command)),
            (None, None) => return Ok(None),
        };
        Ok(Some(Self { command, secret: Mutex::new(secret) }))
    }

    pub fn secret(&self) -> String {
        self.secret.lock().clone()
    }

    /// Says whether there now is another token than the one that was refused.
    pub fn renew(&self, refused: &str) -> Result<bool, String> {
        let mut secret = self.secret.lock();
        if let Some(command) = self.command.as_ref().filter(|_| *secret == refused) {
            *secret = printed_by(command)?;
        }
        Ok(*secret != refused)
    }
}

fn printed_by(command: &str) -> Result<String, String> {
    let (shell, flag) = if cfg!(windows) { ("cmd", "/C") } else { ("sh", "-c") };
    let done = Command::new(shell).args([flag, command]).stderr(Stdio::inherit()).output();
    let done = done.map_err(|cause| format!("{COMMAND_VARIABLE} cannot be run: {cause}"))?;
    if !done.status.success() {
        return Err(format!("{COMMAND_VARIABLE} failed ({})", done.status));
    }
    one_word(&String::from_utf8_lossy(&done.stdout), COMMAND_VARIABLE)
}

/// The quotes are those of a tool that prints JSON.
fn one_word(text: &str, source: &str) -> Result<String, String> {
    let word = text.trim().trim_matches('"').trim_start_matches("Bearer ");
    let is_sound = !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_graphic());
    is_sound.then(|| word.to_owned()).ok_or_else(|| format!("{source} must give the token alone"))
}
