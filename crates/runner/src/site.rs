//! The place where a session's programs run: one folder, one environment, one time limit, one [`Control`].

use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use weir_core::Work;

use crate::environment::{self, Environment};
use crate::harness::{Answer, Ending, Permissions, Request, shell_line};
use crate::output::{Lines, Tail};
use crate::process::{Process, Stream};
use crate::worktree::Worktree;
use crate::{Agent, Control, Error, Runner};

#[derive(Clone, Copy)]
pub(crate) struct Site<'a> {
    pub runner: &'a Runner,
    /// `None` is the workspace itself.
    pub worktree: Option<&'a Worktree<'a>>,
    pub work: &'a Work,
    pub session: Option<u64>,
    /// Whose `pass_env` and `env` apply.
    pub agent: Option<&'a Agent>,
    pub timeout: SignedDuration,
    pub control: &'a Control,
}

/// What an agent is asked, and what it may do about it.
pub(crate) struct Prompt<'a> {
    pub text: &'a str,
    pub permissions: Permissions,
    pub check: Option<&'a [String]>,
    pub budget_usd: Option<f64>,
}

/// A command's standard output if it exited 0, or else a sentence and the end of all it printed.
pub(crate) type Verdict = Result<String, String>;

impl Site<'_> {
    /// The workspace's folder, or its counterpart in the worktree.
    pub(crate) fn dir(&self) -> PathBuf {
        self.worktree.map_or_else(|| self.runner.workspace.clone(), Worktree::workspace)
    }

    /// Runs `agent` to its end. `print` gets its output as it comes.
    pub(crate) fn ask(
        &self,
        agent: &Agent,
        prompt: &Prompt,
        mut print: impl FnMut(&[u8]),
    ) -> Result<(Answer, Ending), Error> {
        let site = Site { agent: Some(agent), timeout: agent.timeout, ..*self };
        let mut env = site.environment(agent.program.login_variables());
        let mut launch = agent.program.launch(&Request {
            dir: &self.dir(),
            model: agent.model.as_deref(),
            permissions: prompt.permissions,
            check: prompt.check,
            budget_usd: prompt.budget_usd,
            env: &env,
        });
        env.extend(launch.env.into_iter().map(|(name, value)| (name.into(), value.into())));

        let (reader, mut out, mut err) = (&mut launch.reader, Lines::default(), Lines::default());
        let ending = site.run(&launch.argv, &env, prompt.text, |stream, chunk| {
            print(chunk);
            match stream {
                Stream::Out => out.push(chunk, |line| reader.stdout_line(line)),
                Stream::Err => err.push(chunk, |line| reader.stderr_line(line)),
            }
        })?;
        out.finish(|line| reader.stdout_line(line));
        err.finish(|line| reader.stderr_line(line));
        Ok((launch.reader.finish(ending, Timestamp::now()), ending))
    }

    /// Runs the command that the config calls `role`. It gets no agent's login.
    pub(crate) fn command(&self, role: &str, argv: &[String], input: &str) -> Result<Verdict, Error> {
        let (mut out, mut all) = (Tail::default(), Tail::default());
        let ending = self.run(argv, &self.environment(&[]), input, |stream, chunk| {
            all.push(chunk);
            if stream == Stream::Out {
                out.push(chunk);
            }
        })?;
        let how = match ending {
            Ending::Exited(0) => return Ok(Ok(out.text())),
            Ending::Stopped => return Err(Error::Stopped),
            Ending::Exited(code) => format!("failed with exit code {code}"),
            Ending::Signalled(signal) => format!("was ended by signal {signal}"),
            Ending::TimedOut => format!("timed out after {}", weir_core::time::short(self.timeout)),
        };
        Ok(Err(format!("the {role} `{}` {how}\n{}", shell_line(argv), all.text()).trim_end().to_owned()))
    }

    fn run(
        &self,
        argv: &[String],
        env: &Environment,
        input: &str,
        print: impl FnMut(Stream, &[u8]),
    ) -> Result<Ending, Error> {
        let empty = || Error::Start { program: String::new(), why: "the command is empty".into() };
        let (program, args) = argv.split_first().ok_or_else(empty)?;
        let dir = self.dir();
        let process = Process {
            guard: &self.runner.guard,
            program: &self.locate(program, &dir),
            args,
            dir: &dir,
            env,
            input,
            timeout: Duration::try_from(self.timeout).unwrap_or_default(),
            hold: self.worktree.map(Worktree::record_path),
        };
        process.run(self.control, print)
    }

    /// A script that git does not track is only in the workspace. A tracked one must be the worktree's,
    /// since scripts often work on the folder that they are in.
    fn locate(&self, program: &str, dir: &Path) -> PathBuf {
        let untracked = self.runner.workspace.join(program);
        if program.contains('/') && !dir.join(program).exists() && untracked.exists() {
            untracked
        } else {
            program.into()
        }
    }

    fn environment(&self, also: &[&str]) -> Environment {
        let mut env = environment::allowed(std::env::vars_os(), self.agent, also);
        env.insert("PWD".into(), self.dir().into());
        env.insert("WEIR_WORKSPACE".into(), self.runner.workspace.clone().into());
        env.insert("WEIR_WORK".into(), self.work.key().as_str().replace('\0', "\u{fffd}").into());
        env.extend(self.session.map(|session| ("WEIR_SESSION".into(), session.to_string().into())));
        env.extend(self.agent.map(|agent| ("WEIR_AGENT".into(), agent.name.clone().into())));
        // Should the worktree lose its `.git`, git must not look upward and find the user's checkout.
        let ceiling = self.worktree.and_then(|worktree| worktree.root().parent());
        env.extend(ceiling.map(|folder| ("GIT_CEILING_DIRECTORIES".into(), folder.into())));
        env
    }
}
