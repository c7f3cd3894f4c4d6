//! How to launch each agent program, and how to read what it prints. Nothing here starts a process.

mod claim;
mod claude;
mod codex;
mod command;
mod event;
mod gemini;
mod gptme;
mod opencode;
mod reader;
mod report;
#[cfg(test)]
mod tests;
mod text;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

pub use event::readable;
pub use reader::{Answer, Ending, MAX_LINE, Reader};

weir_core::words! {
    /// An agent CLI whose options and events weir knows.
    pub enum Harness {
        Claude = "claude",
        Codex = "codex",
        Gemini = "gemini",
        Opencode = "opencode",
        Gptme = "gptme",
    }
}

impl Harness {
    pub fn executable(self) -> &'static str {
        self.as_str()
    }
}

weir_core::words! {
    pub enum Permissions {
        /// For an agent that acts as a judge.
        Read = "read",
        /// Edit files and run the `check` command.
        Edit = "edit",
        Full = "full",
    }
}

/// What an agent is run with. Each kind takes its brief on stdin.
#[derive(Debug, Clone, PartialEq)]
pub enum Program {
    Harness(Harness),
    Command(Vec<String>),
}

#[derive(Debug, Clone, Copy)]
pub struct Request<'a> {
    /// Where the agent starts, as an absolute path.
    pub dir: &'a Path,
    pub model: Option<&'a str>,
    pub permissions: Permissions,
    pub check: Option<&'a [String]>,
    /// What the session may spend, for a CLI that can enforce it.
    pub budget_usd: Option<f64>,
    /// The agent's environment.
    pub env: &'a BTreeMap<OsString, OsString>,
}

pub struct Launch {
    pub argv: Vec<String>,
    /// To be set on top of the agent's environment.
    pub env: Vec<(String, String)>,
    pub reader: Reader,
}

impl Program {
    pub fn launch(&self, request: &Request) -> Launch {
        let harness = match self {
            Self::Command(argv) => return command::launch(argv),
            Self::Harness(harness) => harness,
        };
        let mut launch = match harness {
            Harness::Claude => claude::launch(request),
            Harness::Codex => codex::launch(request),
            Harness::Gemini => gemini::launch(request),
            Harness::Opencode => opencode::launch(request),
            Harness::Gptme => gptme::launch(request),
        };
        launch.argv.insert(0, harness.executable().into());
        // One word, so that a name that starts with a dash is still a name.
        launch.argv.extend(request.model.map(|model| format!("--model={model}")));
        launch
    }

    /// The variables by which the CLI finds its subscription login. API keys are left out, since
    /// one that happens to be set would move the agent to metered billing without a word.
    pub fn login_variables(&self) -> &'static [&'static str] {
        match self {
            Self::Harness(Harness::Claude) => claude::LOGIN_VARIABLES,
            Self::Harness(Harness::Codex) => codex::LOGIN_VARIABLES,
            Self::Harness(Harness::Gemini) => gemini::LOGIN_VARIABLES,
            Self::Harness(Harness::Opencode) => opencode::LOGIN_VARIABLES,
            Self::Harness(Harness::Gptme) => gptme::LOGIN_VARIABLES,
            Self::Command(_) => &[],
        }
    }
}

impl Launch {
    fn new(arguments: &[&str], dialect: impl reader::Dialect + 'static) -> Self {
        let argv = arguments.iter().map(|&argument| argument.into()).collect();
        Self { argv, env: Vec::new(), reader: Reader::of_events(Box::new(dialect)) }
    }
}

impl Request<'_> {
    /// The `check` command as the text of a permission rule. `None` if it has a character that the
    /// CLIs' rules read as a wildcard or as the rule's end, which would allow other commands too.
    fn check_rule(&self) -> Option<String> {
        let line = shell_line(self.check?);
        let widens = |c: char| c.is_control() || "*?(){}\\".contains(c);
        (!line.is_empty() && !line.contains(widens)).then_some(line)
    }
}

/// `argv` as one types it in a shell. A brief must spell the `check` command this way, as that is the
/// spelling that an agent is allowed to run.
pub fn shell_line(argv: &[String]) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./:=@%+,".contains(c);
    let quoted = argv.iter().map(|word| match !word.is_empty() && word.chars().all(is_plain) {
        true => word.clone(),
        false => format!("'{}'", word.replace('\'', r#"'"'"'"#)),
    });
    quoted.collect::<Vec<_>>().join(" ")
}
