//! One value of the config replaced from outside it: `--set KEY=VALUE`, or an experiment's treatment.

use std::str::FromStr;

use toml::{Table, Value};

#[derive(Debug, Clone, PartialEq)]
pub struct Setting {
    keys: Vec<String>,
    value: Value,
}

impl Setting {
    /// The settings in a table, whose keys may be nested or dotted.
    pub(super) fn all_in(table: &Table) -> Vec<Self> {
        let settings = table.iter().flat_map(|(key, value)| {
            let keys: Vec<String> = key.split('.').map(|key| key.trim().to_owned()).collect();
            let Value::Table(inner) = value else { return vec![Self { keys, value: value.clone() }] };
            let within = |setting: Self| Self { keys: [keys.clone(), setting.keys].concat(), ..setting };
            Self::all_in(inner).into_iter().map(within).collect()
        });
        settings.collect()
    }

    pub fn key(&self) -> String {
        self.keys.join(".")
    }

    /// It cannot change what is admitted.
    pub(super) fn only_scores(&self) -> bool {
        let keys: Vec<&str> = self.keys.iter().map(String::as_str).collect();
        matches!(
            keys[..],
            ["terms", _] | ["lane", _, "base"] | ["category", _, "target_share"] | ["rule", _, "points"]
        )
    }

    /// It acts while trackers and feeds are read, and so before the facts that are stored with a claim.
    pub fn shapes_the_facts(&self) -> bool {
        let keys: Vec<&str> = self.keys.iter().map(String::as_str).collect();
        match keys[..] {
            ["lane", _, key, ..] => !["base", "rest", "max_per_day", "family"].contains(&key),
            ["source", ..]
            | ["gate", _, "value", ..]
            | ["pool", _, "usage", ..]
            | ["agent", _, "history", ..] => true,
            _ => false,
        }
    }

    /// The pool whose key it sets.
    pub(super) fn pool(&self) -> Option<&String> {
        self.keys.get(1).filter(|_| self.keys[0] == "pool")
    }

    pub(super) fn apply(&self, root: &mut Table) -> Result<(), String> {
        let missing = |what: &str, name: &str| format!("{}: there is no {what} `{name}`", self.key());
        let (last, path) = self.keys.split_last().expect("splitting text gives at least one part");
        let (mut table, mut path) = (root, path);
        match path {
            // Rules are a list, in which a setting finds one by its name.
            [rule, name, rest @ ..] if rule == "rule" => {
                let rules = table.get_mut(rule).and_then(Value::as_array_mut).into_iter().flatten();
                let mut rules = rules.filter_map(Value::as_table_mut);
                let found = rules.find(|rule| rule.get("name").and_then(Value::as_str) == Some(name));
                (table, path) = (found.ok_or_else(|| missing("rule", name))?, rest);
            }
            [what, name, ..] if what == "agent" || (what == "lane" && last != "prompt") => {
                table.get(what).and_then(|all| all.get(name)).ok_or_else(|| missing(what, name))?;
            }
            _ => {}
        }
        for key in path {
            let inner = table.entry(key).or_insert_with(|| Table::new().into());
            table = inner.as_table_mut().ok_or_else(|| format!("{}: `{key}` has no keys", self.key()))?;
        }
        table.insert(last.clone(), self.value.clone());
        Ok(())
    }
}

impl FromStr for Setting {
    type Err = &'static str;

    /// A value that is not TOML is text, so `lane.news.rest=2h` needs no quotes.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (key, value) = text.split_once('=').ok_or("write KEY=VALUE, such as terms.quality_drag=0")?;
        Ok(Self {
            keys: key.split('.').map(|key| key.trim().to_owned()).collect(),
            value: value.trim().parse().unwrap_or_else(|_| value.trim().into()),
        })
    }
}
