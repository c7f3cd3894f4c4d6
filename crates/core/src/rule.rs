//! The owner's own rules: an expression that gives points to the work it matches, or refuses it.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use minijinja::{Environment, Expression, UndefinedBehavior, Value, context};

use crate::{Candidate, Snapshot};

/// Enough for any expression that a person would write, and over in well under a millisecond.
const FUEL: u64 = 2_000;
const MAX_LENGTH: usize = 2_000;
const QUOTES: [char; 2] = ['\'', '"'];
const VARIABLES: [&str; 4] = ["work", "agent", "gates", "now"];
const WORK_FIELDS: [&str; 8] = ["source", "id", "kind", "title", "tier", "category", "priority", "labels"];
const NOW_FIELDS: [&str; 4] = ["date", "weekday", "hour", "minute"];

static LANGUAGE: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut language = Environment::new();
    language.set_undefined_behavior(UndefinedBehavior::Strict);
    language.set_fuel(Some(FUEL));
    // `range` would let one instruction's fuel buy a list of any length.
    language.remove_global("range");
    language
});

#[derive(Debug, Clone)]
pub struct Rule {
    pub name: String,
    pub when: String,
    pub effect: Effect,
    expression: Arc<Expression<'static, 'static>>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Effect {
    Points(f64),
    Refuse,
}

impl Rule {
    /// Compiles `when`, and refuses a name in it that refers to nothing.
    pub fn new(name: &str, when: &str, effect: Effect, gates: &[&str]) -> Result<Self, String> {
        if when.len() > MAX_LENGTH {
            return Err(format!("an expression is at most {MAX_LENGTH} bytes long"));
        }
        let expression = LANGUAGE.compile_expression_owned(when.to_owned()).map_err(|error| cause(&error))?;
        let mut paths: Vec<String> = expression.undeclared_variables(true).into_iter().collect();
        paths.sort();
        for path in &paths {
            let mut parts = path.split('.');
            let (word, known): (_, &[&str]) = match (parts.next().unwrap_or_default(), parts.next()) {
                ("work", Some(field)) => (field, &WORK_FIELDS),
                ("now", Some(field)) => (field, &NOW_FIELDS),
                ("gates", Some(gate)) => (gate, gates),
                ("agent", Some(_)) => return Err(format!("`{path}`: `agent` is the agent's name")),
                (variable, _) => (variable, &VARIABLES),
            };
            if !known.contains(&word) {
                return Err(format!(
                    "`{path}` refers to nothing; `{word}` is not one of: {}",
                    known.join(", ")
                ));
            }
        }
        check_late_names(when, gates)?;
        Ok(Self { name: name.to_owned(), when: when.to_owned(), effect, expression: Arc::new(expression) })
    }

    /// `Err` is a rule that could not be worked out, as when it reads a gate that is unknown.
    pub(crate) fn matches(&self, scope: &Value) -> Result<bool, String> {
        self.expression.eval(scope).map(|value| value.is_true()).map_err(|error| cause(&error))
    }
}

/// MiniJinja looks up filters, tests, methods and indexes only when it reaches them, so a typo in one
/// would make a rule that silently never gives points, or refuses everything.
fn check_late_names(when: &str, gates: &[&str]) -> Result<(), String> {
    let exists = |name: &str, kind: &str| {
        let question = LANGUAGE.compile_expression_owned(format!("name is {kind}"));
        question.and_then(|it| it.eval(context! { name => name })).is_ok_and(|answer| answer.is_true())
    };
    let tokens = tokens(when);
    (0..tokens.len()).try_for_each(|from| match tokens[from..] {
        ["|", name, ..] if !exists(name, "filter") => Err(format!("there is no filter `{name}`")),
        ["is", "not", name, ..] | ["is", name, ..] if name != "not" && !exists(name, "test") => {
            Err(format!("there is no test `{name}`"))
        }
        [".", name, "(", ..] => Err(format!(
            "there is no method `{name}`: write a filter or a test, as in `work.title|lower is startingwith('fix')`"
        )),
        [of, "[", index, "]", ..] if index.starts_with(QUOTES) => match (of, index.trim_matches(QUOTES)) {
            ("gates", gate) if !gates.contains(&gate) => Err(format!("there is no `[gate.{gate}]`")),
            ("work", field) if !WORK_FIELDS.contains(&field) => Err(format!("`work` has no {index}")),
            ("now", field) if !NOW_FIELDS.contains(&field) => Err(format!("`now` has no {index}")),
            _ => Ok(()),
        },
        _ => Ok(()),
    })
}

/// The words, quoted strings and single signs of an expression.
fn tokens(mut text: &str) -> Vec<&str> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let mut tokens = Vec::new();
    while let Some(first) = text.chars().next() {
        let mut escaped = true;
        let end = if QUOTES.contains(&first) {
            let closes = |c| {
                let was_escaped = escaped;
                escaped = !was_escaped && c == '\\';
                !was_escaped && c == first
            };
            text.find(closes).map(|quote| quote + 1)
        } else if is_word(first) {
            text.find(|c| !is_word(c))
        } else {
            Some(first.len_utf8())
        };
        let (token, rest) = text.split_at(end.unwrap_or(text.len()));
        tokens.extend((!first.is_whitespace()).then_some(token));
        text = rest;
    }
    tokens
}

fn cause(error: &minijinja::Error) -> String {
    error.detail().map_or_else(|| error.kind().to_string(), |detail| format!("{}: {detail}", error.kind()))
}

/// The variables that are the same for every candidate of a snapshot.
pub(crate) struct Scope {
    gates: Value,
    now: Value,
}

impl Scope {
    pub(crate) fn new(snapshot: &Snapshot) -> Self {
        let known =
            snapshot.gates.iter().filter_map(|(name, value)| Some((name.clone(), *value.as_ref().ok()?)));
        let now = snapshot.local_time();
        Self {
            gates: Value::from(known.collect::<BTreeMap<_, _>>()),
            now: context! {
                date => now.date().to_string(),
                weekday => now.strftime("%a").to_string().to_lowercase(),
                hour => now.hour(),
                minute => now.minute(),
            },
        }
    }

    pub(crate) fn of(&self, candidate: &Candidate, agent: Option<&str>) -> Value {
        let work = &candidate.work;
        context! {
            work => context! {
                source => work.source.as_str(),
                id => work.id.as_deref(),
                kind => work.kind.as_str(),
                title => work.title.as_str(),
                tier => work.tier,
                category => work.category.as_str(),
                priority => work.priority.as_str(),
                labels => candidate.labels.clone(),
            },
            agent => agent,
            gates => self.gates.clone(),
            now => self.now.clone(),
        }
    }
}
