//! What can be learned about an agent's CLI without asking its model anything.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::environment::{self, Environment};
use crate::harness::{Ending, Harness};
use crate::output::Tail;
use crate::process::Process;
use crate::{Agent, Control, Error, Runner};

/// The slowest of the CLIs takes two seconds to start on an idle machine.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Examination {
    /// Or why `--version` gave none.
    pub version: Result<String, String>,
    pub login: Login,
    /// Variables that the agent gets, and that make its sessions billed by the token.
    pub billed_by: Vec<&'static str>,
    /// Such variables that are set here, and that the agent does not get.
    pub withheld: Vec<&'static str>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Login {
    Found,
    Missing,
    /// Only a request would tell.
    Unknown,
}

/// What a person needs to know to set a CLI up.
#[derive(Debug, Clone, Copy)]
pub struct Manual {
    pub tested_version: &'static str,
    pub install: &'static str,
    pub log_in: &'static str,
    billing_variables: &'static [&'static str],
}

impl Harness {
    pub fn manual(self) -> Manual {
        match self {
            Self::Claude => Manual {
                tested_version: "2.1.358",
                install: "npm install --global @anthropic-ai/claude-code",
                log_in: "claude auth login",
                billing_variables: &[
                    "ANTHROPIC_API_KEY",
                    "ANTHROPIC_AUTH_TOKEN",
                    "CLAUDE_CODE_USE_BEDROCK",
                    "CLAUDE_CODE_USE_VERTEX",
                    "CLAUDE_CODE_USE_FOUNDRY",
                ],
            },
            Self::Codex => Manual {
                tested_version: "0.177.4",
                install: "npm install --global @openai/codex",
                log_in: "codex login",
                billing_variables: &["CODEX_API_KEY"],
            },
            Self::Gemini => Manual {
                tested_version: "0.72.0",
                install: "npm install --global @google/gemini-cli",
                log_in: "gemini",
                billing_variables: &["GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENAI_USE_VERTEXAI"],
            },
            Self::Opencode => Manual {
                tested_version: "1.19.5",
                install: "npm install --global opencode-ai",
                log_in: "opencode auth login",
                billing_variables: PROVIDER_KEYS,
            },
            Self::Gptme => Manual {
                tested_version: "0.35.1",
                install: "pipx install gptme",
                log_in: "gptme",
                billing_variables: PROVIDER_KEYS,
            },
        }
    }
}

const PROVIDER_KEYS: &[&str] = &[
    "ANTHROPIC_API_KEY",
    "OPENAI_API_KEY",
    "OPENROUTER_API_KEY",
    "GEMINI_API_KEY",
    "GROQ_API_KEY",
    "XAI_API_KEY",
    "DEEPSEEK_API_KEY",
    "MOONSHOT_API_KEY",
];

impl Runner {
    /// Runs the CLI in the environment that the agent's sessions get.
    pub fn examine(&self, agent: &Agent, harness: Harness) -> Result<Examination, Error> {
        let env = environment::allowed(std::env::vars_os(), Some(agent), agent.program.login_variables());
        let cli = Cli { runner: self, harness, env };
        let variables = harness.manual().billing_variables.iter().copied();
        let (billed_by, mut withheld): (Vec<_>, Vec<_>) = variables.partition(|name| cli.var(name).is_some());
        withheld.retain(|name| std::env::var_os(name).is_some_and(|value| !value.is_empty()));
        let (_, printed) = cli.ask(&["--version"])?;
        let is_version = |word: &&str| word.contains('.') && word.starts_with(|c: char| c.is_ascii_digit());
        let version = printed.split_whitespace().find(is_version).map(str::to_owned);
        Ok(Examination {
            version: version.ok_or_else(|| printed.trim().to_owned()),
            login: cli.login(!billed_by.is_empty())?,
            billed_by,
            withheld,
        })
    }
}

struct Cli<'a> {
    runner: &'a Runner,
    harness: Harness,
    env: Environment,
}

impl Cli<'_> {
    fn login(&self, has_key: bool) -> Result<Login, Error> {
        let mentions =
            |file: PathBuf, word| std::fs::read_to_string(file).is_ok_and(|text| text.contains(word));
        Ok(match self.harness {
            _ if has_key => Login::Found,
            Harness::Claude if self.ask(&["auth", "status"])?.0 => Login::Found,
            Harness::Codex if self.ask(&["login", "status"])?.0 => Login::Found,
            // Another provider needs no login of Codex's own.
            Harness::Codex
                if mentions(self.folder("CODEX_HOME", ".codex").join("config.toml"), "model_provider") =>
            {
                Login::Unknown
            }
            Harness::Gemini
                if mentions(
                    self.folder("GEMINI_CLI_HOME", "").join(".gemini/settings.json"),
                    "selectedType",
                ) =>
            {
                Login::Unknown
            }
            Harness::Gptme if self.folder("XDG_CONFIG_HOME", ".config").join("gptme").is_dir() => {
                Login::Unknown
            }
            // Some of its models need no login.
            Harness::Opencode => Login::Unknown,
            Harness::Claude | Harness::Codex | Harness::Gemini | Harness::Gptme => Login::Missing,
        })
    }

    /// Whether it succeeded, and what it printed.
    fn ask(&self, args: &[&str]) -> Result<(bool, String), Error> {
        let process = Process {
            guard: &self.runner.guard,
            program: Path::new(self.harness.executable()),
            args: &args.iter().map(|&arg| arg.to_owned()).collect::<Vec<_>>(),
            dir: &self.runner.workspace,
            env: &self.env,
            input: "",
            timeout: PATIENCE,
            hold: None,
        };
        let mut printed = Tail::default();
        let ending = process.run(&Control::new(), |_, chunk| printed.push(chunk))?;
        Ok((ending == Ending::Exited(0), printed.text()))
    }

    fn var(&self, name: &str) -> Option<&Path> {
        self.env.get(std::ffi::OsStr::new(name)).filter(|value| !value.is_empty()).map(Path::new)
    }

    /// The folder that `variable` names, or else the usual one in the home folder.
    fn folder(&self, variable: &str, usual: &str) -> PathBuf {
        self.var(variable)
            .map_or_else(|| self.var("HOME").unwrap_or(Path::new("/")).join(usual), Path::to_owned)
    }
}
