//! A YAML mapping as a [`Value`], with the place of each top-level field.
//!
//! This builds on the parser's events, since a typed loader would reject a repeated key, turn `1.10` into a
//! number and forget where a value stands.

use std::borrow::Cow;
use std::ops::Range;

use granit_parser::{Event, Parser, ScalarStyle, Span, StrInput};

use super::value::Value;
use crate::error::Fault;

const MOST_DEPTH: usize = 32;

/// How much aliases may add, in nodes and bytes of text. A few lines of them can stand for gigabytes.
const ALIAS_BUDGET: usize = 16 * 1024;

pub(crate) struct Mapping<'a> {
    pub fields: Value<'a>,
    /// One for each of `fields`, in the same order.
    spots: Vec<Spot>,
}

/// Where a top-level field is written.
pub(crate) struct Spot {
    pub line: u32,
    pub key: Range<usize>,
    /// Of a scalar or alias, with any quotes.
    pub value: Range<usize>,
}

impl<'a> Mapping<'a> {
    /// Parses `text`, which starts on line `first_line` of its file.
    pub fn parse(text: &'a str, first_line: u32) -> Result<Self, Fault> {
        let mut loader = Loader {
            parser: Parser::new_from_str(text),
            first_line,
            anchors: Vec::new(),
            budget: ALIAS_BUDGET,
            spots: Vec::new(),
        };
        let mut fields = Value::Null;
        loop {
            match loader.next()? {
                (Event::StreamEnd { .. }, _) => break,
                (event, span) if event.is_node() && fields == Value::Null => {
                    fields = loader.node(event, span, 0)?;
                }
                (event, span) if event.is_node() => return Err(loader.fault("a second document", span)),
                _ => {}
            }
        }
        match fields {
            Value::Map(_) => Ok(Self { fields, spots: loader.spots }),
            _ => Err(Fault::new("expected `key: value` lines").on(first_line)),
        }
    }

    /// The field that [`Value::get`] finds.
    pub fn spot(&self, key: &str) -> Option<&Spot> {
        self.spots.get(self.fields.fields().iter().rposition(|(name, _)| name.eq_ignore_ascii_case(key))?)
    }

    pub fn line(&self, key: &str) -> Option<u32> {
        self.spot(key).map(|spot| spot.line)
    }
}

struct Loader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    first_line: u32,
    anchors: Vec<(usize, Value<'a>)>,
    budget: usize,
    spots: Vec<Spot>,
}

impl<'a> Loader<'a> {
    fn next(&mut self) -> Result<(Event<'a>, Span), Fault> {
        match self.parser.next_event() {
            Some(Ok(next)) => Ok(next),
            Some(Err(error)) => Err(self.fault(&error.info(), Span::empty(*error.marker()))),
            None => Err(Fault::new("invalid YAML: it ends too early")),
        }
    }

    fn node(&mut self, event: Event<'a>, span: Span, depth: usize) -> Result<Value<'a>, Fault> {
        if depth > MOST_DEPTH {
            return Err(self.fault(&format!("nested deeper than {MOST_DEPTH} levels"), span));
        }
        let (value, anchor) = match event {
            Event::Scalar { value, style, anchor_id, .. } => (scalar(value, style), anchor_id),
            Event::SequenceStart { anchor_id, .. } => (self.list(depth)?, anchor_id),
            Event::MappingStart { anchor_id, .. } => (self.map(depth)?, anchor_id),
            Event::Alias { anchor_id, .. } => return self.alias(anchor_id, span),
            _ => return Err(self.fault("expected a value", span)),
        };
        if anchor != 0 {
            self.anchors.push((anchor, value.clone()));
        }
        Ok(value)
    }

    fn list(&mut self, depth: usize) -> Result<Value<'a>, Fault> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd { .. }, _) => return Ok(Value::List(items)),
                (event, span) => items.push(self.node(event, span, depth + 1)?),
            }
        }
    }

    fn map(&mut self, depth: usize) -> Result<Value<'a>, Fault> {
        let mut fields = Vec::new();
        loop {
            let (event, key_span) = self.next()?;
            if matches!(event, Event::MappingEnd { .. }) {
                return Ok(Value::Map(fields));
            }
            let key = self.node(event, key_span, depth + 1)?.into_text().unwrap_or_default();
            let (event, span) = self.next()?;
            fields.push((key, self.node(event, span, depth + 1)?));
            if depth == 0 {
                let [key, value] = [key_span, span].map(|span| span.byte_range().unwrap_or_default());
                self.spots.push(Spot { line: self.line(key_span), key, value });
            }
        }
    }

    fn alias(&mut self, anchor: usize, span: Span) -> Result<Value<'a>, Fault> {
        let Some((_, value)) = self.anchors.iter().rfind(|(id, _)| *id == anchor) else {
            return Err(self.fault("an alias inside the value that it names", span));
        };
        let left = self.budget.checked_sub(weight(value));
        self.budget = left.ok_or_else(|| self.fault("its aliases stand for too much text", span))?;
        Ok(value.clone())
    }

    fn line(&self, span: Span) -> u32 {
        self.first_line + span.start.line().saturating_sub(1) as u32
    }

    fn fault(&self, cause: &str, span: Span) -> Fault {
        Fault::new(format!("invalid YAML: {cause}")).on(self.line(span))
    }
}

fn scalar(text: Cow<'_, str>, style: ScalarStyle) -> Value<'_> {
    match (style, &*text) {
        (ScalarStyle::Plain { .. }, "" | "~" | "null" | "Null" | "NULL") => Value::Null,
        _ => Value::Text(text),
    }
}

fn weight(value: &Value) -> usize {
    1 + match value {
        Value::Null => 0,
        Value::Text(text) => text.len(),
        Value::List(items) => items.iter().map(weight).sum(),
        Value::Map(fields) => fields.iter().map(|(key, value)| key.len() + weight(value)).sum(),
    }
}
