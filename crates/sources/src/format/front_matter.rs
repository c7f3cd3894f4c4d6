//! A Markdown file with YAML front matter: taking it apart, and changing one field of it.

use std::borrow::Cow;
use std::ops::Range;

use super::value::Value;
use super::yaml::Mapping;
use super::{decode, without_bom};
use crate::error::Fault;

const YAML_LIMIT: usize = 256 * 1024;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Dialect {
    Plain,
    /// The closing rule may run into the body, and a person may be written `@name` without quotes.
    Backlog,
}

pub(crate) struct Page<'a> {
    yaml: Cow<'a, str>,
    /// Where `yaml` starts in the file's text.
    offset: usize,
    pub body: &'a str,
}

impl<'a> Page<'a> {
    pub fn split(text: &'a str, dialect: Dialect) -> Result<Self, Fault> {
        let mut lines = text.split_inclusive('\n');
        let offset = match lines.next() {
            Some(line) if line.trim_end() == "---" => line.len(),
            _ if text.trim().is_empty() => return Err(Fault::new("is empty, so it is not a task")),
            _ => return Err(Fault::new("has no front matter: a task's first line is `---`").on(1)),
        };
        let mut end = offset;
        for line in lines {
            if line.starts_with("---") && (dialect == Dialect::Backlog || line.trim_end() == "---") {
                let yaml = &text[offset..end];
                if yaml.len() > YAML_LIMIT {
                    let limit = YAML_LIMIT / 1024;
                    return Err(Fault::new(format!("its front matter is over the limit of {limit} KiB")));
                }
                let yaml = if dialect == Dialect::Backlog { blank_at_signs(yaml) } else { yaml.into() };
                return Ok(Self { yaml, offset, body: text[end..].trim_start_matches('-') });
            }
            end += line.len();
        }
        Err(Fault::new("its front matter has no closing `---` line").on(1))
    }

    pub fn mapping(&self) -> Result<Mapping<'_>, Fault> {
        Mapping::parse(&self.yaml, 2)
    }
}

/// YAML reserves a leading `@`. A space in its place leaves the name, and moves no other byte.
fn blank_at_signs(yaml: &str) -> Cow<'_, str> {
    if !yaml.contains('@') {
        return yaml.into();
    }
    let mut blanked = String::with_capacity(yaml.len());
    let mut names_people = false;
    for line in yaml.split_inclusive('\n') {
        if line.starts_with(char::is_alphabetic) {
            names_people = line.starts_with("assignee:") || line.starts_with("reporter:");
        }
        for letter in line.chars() {
            let leads_name = names_people && letter == '@' && blanked.ends_with([' ', '[', ',', ':']);
            blanked.push(if leads_name { ' ' } else { letter });
        }
    }
    blanked.into()
}

/// The file with `key` set to `value`, and every other byte as it was. A missing key is added.
pub(crate) fn set(file: &[u8], dialect: Dialect, key: &str, value: &str) -> Result<Vec<u8>, Fault> {
    let bytes = without_bom(file);
    let text = decode(bytes)?;
    if text.as_bytes() != bytes {
        return Err(Fault::new("can only be edited if it is saved as UTF-8"));
    }
    let page = Page::split(&text, dialect)?;
    let before = page.mapping()?;
    if before.fields.get(key).text() == Some(value) {
        return Ok(file.to_vec());
    }
    let newline = if text[..page.offset].ends_with("\r\n") { "\r\n" } else { "\n" };
    let (range, written) = replacement(&page.yaml, &before, key, value, newline);
    let edited = [&text[..page.offset + range.start], &written, &text[page.offset + range.end..]].concat();

    // YAML has many ways to write a field. Reading the result back covers those that are not foreseen here.
    let is_right = |after: Mapping| {
        after.fields.get(key).text() == Some(value) && others(&after, key).eq(others(&before, key))
    };
    // A comment can stand within a value's span, as in `state: | # why`.
    let old = before.fields.get(key).written().unwrap_or_default();
    let drops_comment = page.yaml[range].matches('#').count() > old.matches('#').count();
    if drops_comment || !Page::split(&edited, dialect).is_ok_and(|page| page.mapping().is_ok_and(is_right)) {
        let message = format!("`{key}` cannot be changed by itself; write it as a plain `{key}: value` line");
        return Err(Fault::new(message).on(before.line(key)));
    }
    Ok([&file[..file.len() - bytes.len()], edited.as_bytes()].concat())
}

fn replacement(
    yaml: &str,
    mapping: &Mapping,
    key: &str,
    value: &str,
    newline: &str,
) -> (Range<usize>, String) {
    let Some(spot) = mapping.spot(key) else {
        let first = yaml.lines().find(|line| line.trim_start().starts_with(|letter| letter != '#'));
        let indent = first.map_or("", |line| &line[..line.len() - line.trim_start().len()]);
        return (yaml.len()..yaml.len(), format!("{indent}{key}: {}{newline}", scalar(value, "")));
    };
    let old = &yaml[spot.value.clone()];
    if old.is_empty() || old == ":" {
        let after_colon = yaml[spot.key.end..].find(':').map_or(spot.key.end, |at| spot.key.end + at + 1);
        return (after_colon..after_colon, format!(" {}", scalar(value, "")));
    }
    (spot.value.start..spot.value.start + old.trim_end().len(), scalar(value, old))
}

/// `value` as YAML, in the quotes of the `old` one.
fn scalar(value: &str, old: &str) -> String {
    let is_word = value.starts_with(char::is_alphanumeric)
        && value.chars().all(|letter| letter.is_alphanumeric() || "-_.:+ ".contains(letter))
        && !(value.contains(':') && value.contains(' '));
    if old.starts_with('"') {
        serde_json::Value::from(value).to_string()
    } else if old.starts_with('\'') || !is_word {
        format!("'{}'", value.replace('\'', "''"))
    } else {
        value.to_owned()
    }
}

fn others<'m, 'a>(
    mapping: &'m Mapping<'a>,
    key: &'m str,
) -> impl Iterator<Item = &'m (Cow<'a, str>, Value<'a>)> {
    mapping.fields.fields().iter().filter(move |(name, _)| !name.eq_ignore_ascii_case(key))
}

#[cfg(test)]
mod tests;
