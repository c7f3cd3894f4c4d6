//! The owner's own rules: an expression that gives points to the work it matches, or refuses it.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use minijinja::{Environment, Expression, UndefinedBehavior, Value, context};

use crate::{Candidate, Snapshot};

/// Enough for any expression that a person would write, and over in well under a millisecond.
const FUEL: u64 = 2_000;
const MAX_LENGTH: usize = 2_000;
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
        // `gates['pr-queue']` is an index, which the list of variables does not show.
        for indexed in when.split("gates[").skip(1).map(str::trim_start) {
            let gate = indexed.strip_prefix(['\'', '"']).and_then(|rest| rest.split(['\'', '"']).next());
            if let Some(gate) = gate.filter(|gate| !gates.contains(gate)) {
                return Err(format!("there is no `[gate.{gate}]`"));
            }
        }
        Ok(Self { name: name.to_owned(), when: when.to_owned(), effect, expression: Arc::new(expression) })
    }

    /// `Err` is a rule that could not be worked out, as when it reads a gate that is unknown.
    pub(crate) fn matches(&self, scope: &Value) -> Result<bool, String> {
        self.expression.eval(scope).map(|value| value.is_true()).map_err(|error| cause(&error))
    }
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
