//! A command that prints a pipeline's results.

use std::path::PathBuf;
use std::process::Stdio;

use bytes::Bytes;
use dwellbench_target::{Error, Result, TargetError, async_trait};
use tokio::io::AsyncReadExt;

use super::pattern;
use super::source::{Asked, Fetch, MAX_ANSWER_BYTES};
use super::spec::{Command, Side};

/// They would reach the program as arguments, and not do what they do in a shell.
const SHELL_WORDS: [&str; 6] = ["|", "||", "&&", ";", ">", "<"];

/// No shell runs it, so a value in a word stays in that word.
pub struct Program {
    words: Vec<String>,
    folder: PathBuf,
}

impl Command {
    pub fn words(&self) -> Result<Vec<String>, &'static str> {
        let words = match self {
            Self::Words(words) => words.clone(),
            Self::Line(line) => {
                let words = shlex::split(line).ok_or("a quote in the command is not closed")?;
                if words.iter().any(|word| SHELL_WORDS.contains(&word.as_str())) {
                    return Err(
                        "no shell runs the command; for one, write [\"sh\", \"-c\", \"...\"]",
                    );
                }
                words
            }
        };
        if words.is_empty() { Err("the command is empty") } else { Ok(words) }
    }
}

impl Program {
    pub fn new(command: &Command, side: &Side) -> Result<Self> {
        let Side::Caller(folder) = side else {
            return Err(Error::input("an agent runs no command"));
        };
        Ok(Self { words: command.words().map_err(Error::input)?, folder: folder.clone() })
    }
}

#[async_trait]
impl Fetch for Program {
    async fn fetch(&self, asked: &Asked) -> Result<Bytes, TargetError> {
        let name = &self.words[0];
        let failed = |cause: String| TargetError::NoAnswer(format!("the command {name:?} {cause}"));
        let arguments =
            self.words[1..].iter().map(|word| pattern::filled(word, |name| asked.text_of(name)));
        let mut command = tokio::process::Command::new(name);
        command.args(arguments).current_dir(&self.folder).kill_on_drop(true);
        let child =
            command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child = child.map_err(|cause| failed(format!("cannot be run: {cause}")))?;
        let mut output = child.stdout.take().expect("it is piped").take(MAX_ANSWER_BYTES as u64);
        let printed = async move {
            let mut printed = Vec::new();
            output.read_to_end(&mut printed).await.map(|_| printed)
        };
        let done = futures::future::try_join(printed, child.wait_with_output()).await;
        let (printed, done) = done.map_err(|cause| failed(format!("cannot be read: {cause}")))?;
        if printed.len() == MAX_ANSWER_BYTES {
            return Err(failed("printed more than 1 GiB".to_owned()));
        }
        if !done.status.success() {
            let said = String::from_utf8_lossy(&done.stderr);
            let last =
                said.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("it gave no reason");
            return Err(failed(format!("failed ({}): {last}", done.status)));
        }
        Ok(printed.into())
    }
}
