//! One tree for YAML and JSON, in which every scalar is text.
//!
//! People write `id: 1.10`, `tags: infra` and `"priority": "2"`. The type that a notation would give such a
//! value matters less than the field that it is in.

use std::borrow::Cow;
use std::cell::Cell;
use std::fmt;

use serde::de::{Deserialize, DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};

/// In one record. Each takes 32 bytes of memory, and can be written in two.
const MOST_VALUES: usize = 100_000;

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) enum Value<'a> {
    #[default]
    Null,
    Text(Cow<'a, str>),
    List(Vec<Value<'a>>),
    Map(Vec<(Cow<'a, str>, Value<'a>)>),
}

impl<'a> Value<'a> {
    /// The value under `key`, in any letter case, or null. Of repeated keys the last wins.
    pub fn get(&self, key: &str) -> &Self {
        let found = self.fields().iter().rfind(|(name, _)| name.eq_ignore_ascii_case(key));
        found.map_or(&Value::Null, |(_, value)| value)
    }

    pub fn fields(&self) -> &[(Cow<'a, str>, Self)] {
        match self {
            Self::Map(fields) => fields,
            Self::Null | Self::Text(_) | Self::List(_) => &[],
        }
    }

    /// A scalar that is not blank, without the space around it.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text.trim()).filter(|text| !text.is_empty()),
            Self::Null | Self::List(_) | Self::Map(_) => None,
        }
    }

    pub fn string(&self) -> Option<String> {
        self.text().map(str::to_owned)
    }

    pub fn number(&self) -> Option<f64> {
        super::parse_number(self.text()?)
    }

    pub fn is(&self, word: &str) -> bool {
        self.text().is_some_and(|text| text.eq_ignore_ascii_case(word))
    }

    /// A list's members. Any other value but null is a list of one.
    pub fn items(&self) -> &[Self] {
        match self {
            Self::Null => &[],
            Self::List(items) => items,
            Self::Text(_) | Self::Map(_) => std::slice::from_ref(self),
        }
    }

    /// Any value that is not blank as text, so that one of the wrong shape is not mistaken for none.
    pub fn written(&self) -> Option<Cow<'_, str>> {
        let parts: Vec<_> = match self {
            Self::Null | Self::Text(_) => return self.text().map(Cow::Borrowed),
            Self::List(items) => items.iter().filter_map(Self::written).collect(),
            // `[needs: gpu]` is a mapping to YAML, and the label `needs:gpu` to its writer.
            Self::Map(fields) => fields
                .iter()
                .map(|(key, value)| format!("{key}:{}", value.written().unwrap_or_default()).into())
                .collect(),
        };
        (!parts.is_empty()).then(|| parts.join(", ").into())
    }

    /// The members of a list, or one name by itself.
    pub fn names(&self) -> impl Iterator<Item = String> {
        self.items().iter().filter_map(Self::written).map(Cow::into_owned)
    }

    /// Like `names`, for names that hold no comma: `a, b` is two of them.
    pub fn words(&self) -> Vec<String> {
        match self {
            Self::Text(text) => text
                .splitn(MOST_VALUES, ',')
                .map(str::trim)
                .filter(|word| !word.is_empty())
                .map(str::to_owned)
                .collect(),
            Self::Null | Self::List(_) | Self::Map(_) => self.names().collect(),
        }
    }

    pub fn into_text(self) -> Option<Cow<'a, str>> {
        match self {
            Self::Text(text) => Some(text),
            Self::Null | Self::List(_) | Self::Map(_) => self.written().map(|text| text.into_owned().into()),
        }
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Value<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        AnyValue(&Cell::new(0)).deserialize(deserializer)
    }
}

/// With the count of the values that have been read so far.
#[derive(Clone, Copy)]
struct AnyValue<'c>(&'c Cell<usize>);

impl<'de> DeserializeSeed<'de> for AnyValue<'_> {
    type Value = Value<'de>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        if self.0.replace(self.0.get() + 1) >= MOST_VALUES {
            return Err(D::Error::custom(format_args!("more than the limit of {MOST_VALUES} values")));
        }
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for AnyValue<'_> {
    type Value = Value<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Self::Value, E> {
        Ok(Value::Text(if value { "true" } else { "false" }.into()))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Self::Value, E> {
        Ok(Value::Text(value.to_string().into()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Self::Value, E> {
        Ok(Value::Text(value.to_string().into()))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Self::Value, E> {
        Ok(Value::Text(value.to_string().into()))
    }

    fn visit_borrowed_str<E>(self, value: &'de str) -> Result<Self::Value, E> {
        Ok(Value::Text(value.into()))
    }

    fn visit_str<E>(self, value: &str) -> Result<Self::Value, E> {
        Ok(Value::Text(value.to_owned().into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| list.next_element_seed(self).transpose())
            .collect::<Result<_, _>>()
            .map(Value::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut fields = Vec::new();
        while let Some((key, value)) = map.next_entry_seed(self, self)? {
            fields.push((key.into_text().unwrap_or_default(), value));
        }
        Ok(Value::Map(fields))
    }
}
