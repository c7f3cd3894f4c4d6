//! What a program has told about its session so far, in terms that are the same for every harness.

use jiff::Timestamp;
use weir_core::{Limit, Reading, Usage, Window};

use super::Ending;
use super::text::{Tail, last_words, one_line};

pub(super) const FIVE_HOURS: u32 = 5 * 60;
pub(super) const SEVEN_DAYS: u32 = 7 * 24 * 60;
/// The first few refusals explain a session; an agent that keeps trying adds nothing.
const MAX_DENIED: usize = 10;

#[derive(Debug, Default)]
pub(super) struct Report {
    pub reached_model: bool,
    /// The model's latest answer.
    pub answer: Tail,
    /// What it printed besides its answer and its events.
    pub stderr: Tail,
    /// Why the CLI gave up.
    pub fault: Option<Fault>,
    /// The error that the CLI has been retrying since the model last answered.
    pub retrying: Option<String>,
    pub denied: Vec<String>,
    pub tokens: Option<u64>,
    pub cost_usd: Option<f64>,
    pub model: Option<String>,
    pub windows: Vec<Window>,
    /// Set once the CLI says that the subscription is spent, with the reset that it names.
    pub limit: Option<Limit>,
}

#[derive(Debug)]
pub(super) enum Fault {
    /// A limit, a login or an outage.
    Unavailable(String),
    /// The work does not fit in the model's context. Resting the agent would only bring it back.
    TooLong(String),
    Other(String),
}

impl Fault {
    /// A request that the provider refused. Only a malformed or oversized one can be the work's doing.
    pub(super) fn of_request(status: Option<u64>, message: &str) -> Self {
        match status {
            Some(400 | 413 | 422) => Self::Other(one_line(message)),
            _ => Self::Unavailable(one_line(message)),
        }
    }
}

impl Report {
    pub(super) fn model_answered(&mut self) {
        self.reached_model = true;
        self.retrying = None;
    }

    /// Takes `text` as the final answer, until another comes.
    pub(super) fn say(&mut self, text: &str) {
        self.answer.clear();
        text.lines().for_each(|line| self.answer.push_line(line));
    }

    pub(super) fn deny(&mut self, what: &str) {
        let what = one_line(what);
        if self.denied.len() < MAX_DENIED && !self.denied.contains(&what) {
            self.denied.push(what);
        }
    }

    pub(super) fn add_tokens(&mut self, tokens: Option<u64>) {
        self.tokens = tokens.map(|more| more.saturating_add(self.tokens.unwrap_or(0))).or(self.tokens);
    }

    pub(super) fn add_cost(&mut self, usd: Option<f64>) {
        self.cost_usd = usd.map(|more| more + self.cost_usd.unwrap_or(0.0)).or(self.cost_usd);
    }

    pub(super) fn set_model(&mut self, model: Option<&str>) {
        self.model = model.map(one_line).or(self.model.take());
    }

    pub(super) fn hit_limit(&mut self, message: &str, resets_at: Option<Timestamp>) {
        self.fault = Some(Fault::Unavailable(one_line(message)));
        self.limit = Some(Limit { resets_at });
    }

    /// How it ended, and the last thing that it printed.
    pub(super) fn explained(&self, ending: Ending) -> String {
        let (answer, stderr) = (last_words(self.answer.get()), last_words(self.stderr.get()));
        let when = if self.reached_model { "" } else { " before the model answered" };
        // An error comes just before an exit. At a timeout, stderr ends with some old warning.
        match if ending == Ending::TimedOut { answer } else { stderr.or(answer) } {
            Some(words) => format!("{ending}{when}: {}", words.trim_start()),
            None => format!("{ending}{when}"),
        }
    }

    pub(super) fn usage(&self, now: Timestamp) -> Usage {
        let is_sound = |figure: f64| figure.is_finite() && figure >= 0.0;
        let windows: Vec<Window> = self
            .windows
            .iter()
            .copied()
            .filter(|window| window.minutes > 0 && is_sound(window.used))
            .collect();
        // With two windows spent, work can go on only after the later reset.
        let spent_until =
            windows.iter().filter(|window| window.used >= 1.0).filter_map(|w| w.resets_at).max();
        Usage {
            tokens: self.tokens,
            cost_usd: self.cost_usd.filter(|&usd| is_sound(usd)),
            model: self.model.clone(),
            reading: (!windows.is_empty()).then_some(Reading { observed_at: now, windows }),
            limit: self.limit.map(|limit| Limit { resets_at: limit.resets_at.max(spent_until) }),
        }
    }
}
