//! Values on their way to PostgreSQL and back.

use std::borrow::Cow;

use bytes::BytesMut;
use tokio_postgres::types::{FromSql, IsNull, ToSql, Type, to_sql_checked};

use crate::driver::{Row, Value};
use crate::{Error, Result};

type Failure = Box<dyn std::error::Error + Sync + Send>;

/// PostgreSQL's text cannot hold NUL, which a title or a note can. This noncharacter escapes it.
const ESCAPE: char = '\u{fdd0}';
const ESCAPED_NUL: &str = "\u{fdd0}0";
const ESCAPED_ESCAPE: &str = "\u{fdd0}1";

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Argument {
    Null,
    Integer(i64),
    Real(f64),
    Text(String),
    Blob(Vec<u8>),
    Keys(Vec<String>),
}

impl Argument {
    pub(super) fn keys(keys: &[&str]) -> Self {
        Self::Keys(keys.iter().map(|key| escape(key)).collect())
    }

    pub(super) fn kind(&self) -> Type {
        match self {
            Self::Null => Type::UNKNOWN,
            Self::Integer(_) => Type::INT8,
            Self::Real(_) => Type::FLOAT8,
            Self::Text(_) => Type::TEXT,
            Self::Blob(_) => Type::BYTEA,
            Self::Keys(_) => Type::TEXT_ARRAY,
        }
    }
}

impl From<&Value<'_>> for Argument {
    fn from(value: &Value<'_>) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Integer(number) => Self::Integer(*number),
            Value::Real(number) => Self::Real(*number),
            Value::Text(text) => Self::Text(escape(text)),
            Value::Blob(bytes) => Self::Blob(bytes.to_vec()),
        }
    }
}

impl ToSql for Argument {
    fn to_sql(&self, kind: &Type, out: &mut BytesMut) -> Result<IsNull, Failure> {
        match self {
            Self::Null => Ok(IsNull::Yes),
            Self::Integer(number) => number.to_sql(kind, out),
            Self::Real(number) => number.to_sql(kind, out),
            Self::Text(text) => text.to_sql(kind, out),
            Self::Blob(bytes) => bytes.to_sql(kind, out),
            Self::Keys(keys) => keys.to_sql(kind, out),
        }
    }

    /// Each statement is declared with the kinds of its arguments.
    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

impl<'a> FromSql<'a> for Value<'a> {
    fn from_sql(kind: &Type, raw: &'a [u8]) -> Result<Self, Failure> {
        Ok(match *kind {
            Type::INT8 => Self::Integer(i64::from_sql(kind, raw)?),
            Type::FLOAT8 => Self::Real(f64::from_sql(kind, raw)?),
            Type::TEXT => Self::Text(unescape(str::from_utf8(raw)?)),
            _ => Self::Blob(raw.into()),
        })
    }

    fn from_sql_null(_: &Type) -> Result<Self, Failure> {
        Ok(Self::Null)
    }

    fn accepts(kind: &Type) -> bool {
        matches!(*kind, Type::INT8 | Type::FLOAT8 | Type::TEXT | Type::BYTEA)
    }
}

impl Row for tokio_postgres::Row {
    fn value(&self, column: usize) -> Result<Value<'_>> {
        self.try_get(column).map_err(|error| Error::Damaged(error.to_string()))
    }
}

fn escape(text: &str) -> String {
    text.replace(ESCAPE, ESCAPED_ESCAPE).replace('\0', ESCAPED_NUL)
}

fn unescape(text: &str) -> Cow<'_, str> {
    if text.contains(ESCAPE) {
        text.replace(ESCAPED_NUL, "\0").replace(ESCAPED_ESCAPE, ESCAPE.encode_utf8(&mut [0; 4])).into()
    } else {
        text.into()
    }
}
