//! How weir's types go into columns and come out of them.

use std::borrow::Cow;
use std::str::FromStr;

use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;
use weir_core::{Grade, SessionId, WorkId};

use crate::{Error, Result};

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Value<'a> {
    Null,
    Integer(i64),
    Real(f64),
    Text(Cow<'a, str>),
    Blob(Cow<'a, [u8]>),
}

/// A value that is kept as JSON text.
pub(crate) struct Json<T>(pub T);

/// An enum that is kept as its word.
pub(crate) struct Word<T>(pub T);

pub(crate) trait Row {
    fn value(&self, column: usize) -> Result<Value<'_>>;
}

impl dyn Row + '_ {
    pub(crate) fn get<'a, T: Column<'a>>(&'a self, column: usize) -> Result<T> {
        T::read(self.value(column)?)
    }

    pub(crate) fn json<T: DeserializeOwned>(&self, column: usize) -> Result<T> {
        Ok(self.get::<Json<T>>(column)?.0)
    }

    pub(crate) fn word<T: FromStr>(&self, column: usize) -> Result<Option<T>> {
        Ok(self.get::<Option<Word<T>>>(column)?.map(|word| word.0))
    }
}

pub(crate) trait Param {
    fn value(&self) -> Value<'_>;
}

pub(crate) trait Column<'a>: Sized {
    fn read(value: Value<'a>) -> Result<Self>;
}

macro_rules! params {
    ($($type:ty: $it:ident => $value:expr;)+) => {$(
        impl Param for $type {
            fn value(&self) -> Value<'_> {
                let $it = self;
                $value
            }
        }
    )+};
}

params! {
    str: text => Value::Text(Cow::Borrowed(text));
    String: text => text.as_str().value();
    WorkId: key => key.as_str().value();
    Vec<u8>: bytes => Value::Blob(Cow::Borrowed(bytes));
    u64: number => Value::Integer(i64::try_from(*number).unwrap_or(i64::MAX));
    SessionId: id => id.0.value();
    Timestamp: time => Value::Integer(time.as_millisecond());
    f64: number => Value::Real(*number);
    Grade: grade => Value::Real(grade.get());
}

impl<T: Param + ?Sized> Param for &T {
    fn value(&self) -> Value<'_> {
        (**self).value()
    }
}

impl<T: Param> Param for Option<T> {
    fn value(&self) -> Value<'_> {
        self.as_ref().map_or(Value::Null, Param::value)
    }
}

impl<T: Serialize> Param for Json<T> {
    fn value(&self) -> Value<'_> {
        Value::Text(serde_json::to_string(&self.0).expect("weir's records have only text for keys").into())
    }
}

macro_rules! columns {
    ($($type:ty: $pattern:pat => $value:expr;)+) => {$(
        impl<'a> Column<'a> for $type {
            fn read(value: Value<'a>) -> Result<Self> {
                let read = match value {
                    $pattern => $value,
                    _ => None,
                };
                read.ok_or_else(|| Error::Damaged(format!("a column holds no valid {}", stringify!($type))))
            }
        }
    )+};
}

columns! {
    Cow<'a, str>: Value::Text(text) => Some(text);
    Cow<'a, [u8]>: Value::Blob(bytes) => Some(bytes);
    String: Value::Text(text) => Some(text.into_owned());
    WorkId: Value::Text(text) => Some(text.as_ref().into());
    u64: Value::Integer(number) => number.try_into().ok();
    u32: Value::Integer(number) => number.try_into().ok();
    u8: Value::Integer(number) => number.try_into().ok();
    SessionId: Value::Integer(number) => number.try_into().ok().map(SessionId);
    Timestamp: Value::Integer(number) => Timestamp::from_millisecond(number).ok();
    f64: Value::Real(number) => Some(number);
    Grade: Value::Real(number) => number.try_into().ok();
}

impl<'a, T: Column<'a>> Column<'a> for Option<T> {
    fn read(value: Value<'a>) -> Result<Self> {
        if value == Value::Null { Ok(None) } else { T::read(value).map(Some) }
    }
}

impl<'a, T: DeserializeOwned> Column<'a> for Json<T> {
    fn read(value: Value<'a>) -> Result<Self> {
        Ok(Self(serde_json::from_str(&<Cow<'a, str>>::read(value)?)?))
    }
}

impl<'a, T: FromStr> Column<'a> for Word<T> {
    fn read(value: Value<'a>) -> Result<Self> {
        let word = <Cow<'a, str>>::read(value)?;
        word.parse().map(Self).map_err(|_| Error::Damaged(format!("`{word}` is not a known word")))
    }
}
