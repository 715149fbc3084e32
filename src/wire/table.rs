//! Field tables, with the value types that RabbitMQ and its clients use.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::reader::{Field, Reader, WireError, write_sized};

/// How deep tables and arrays may nest.
pub const MAX_NESTING: usize = 128;

/// A table value. Its wire type is kept, so it is written as it was read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Value {
    Bool(bool),
    I8(i8),
    U8(u8),
    I16(i16),
    U16(u16),
    I32(i32),
    U32(u32),
    I64(i64),
    F32(f32),
    F64(f64),
    Decimal {
        scale: u8,
        digits: u32,
    },
    /// A long string: usually UTF-8, but clients may send anything.
    Text(Vec<u8>),
    Bytes(Vec<u8>),
    Array(Vec<Value>),
    Timestamp(u64),
    Table(Table),
    Void,
}

impl Value {
    /// The number, whichever integer type carries it.
    pub fn as_integer(&self) -> Option<i64> {
        Some(match *self {
            Self::I8(number) => number.into(),
            Self::U8(number) => number.into(),
            Self::I16(number) => number.into(),
            Self::U16(number) => number.into(),
            Self::I32(number) => number.into(),
            Self::U32(number) => number.into(),
            Self::I64(number) => number,
            _ => return None,
        })
    }

    pub fn as_bytes(&self) -> Option<&[u8]> {
        match self {
            Self::Text(bytes) => Some(bytes),
            _ => None,
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        str::from_utf8(self.as_bytes()?).ok()
    }

    /// The type's name as RabbitMQ's reply texts spell it.
    pub(crate) fn type_name(&self) -> &'static str {
        self.tag_and_name().1
    }

    fn tag_and_name(&self) -> (u8, &'static str) {
        match self {
            Self::Bool(_) => (b't', "bool"),
            Self::I8(_) => (b'b', "byte"),
            Self::U8(_) => (b'B', "unsignedbyte"),
            Self::I16(_) => (b's', "short"),
            Self::U16(_) => (b'u', "unsignedshort"),
            Self::I32(_) => (b'I', "signedint"),
            Self::U32(_) => (b'i', "unsignedint"),
            Self::I64(_) => (b'l', "long"),
            Self::F32(_) => (b'f', "float"),
            Self::F64(_) => (b'd', "double"),
            Self::Decimal { .. } => (b'D', "decimal"),
            Self::Text(_) => (b'S', "longstr"),
            Self::Bytes(_) => (b'x', "binary"),
            Self::Array(_) => (b'A', "array"),
            Self::Timestamp(_) => (b'T', "timestamp"),
            Self::Table(_) => (b'F', "table"),
            Self::Void => (b'V', "void"),
        }
    }

    fn read(reader: &mut Reader<'_>, depth: usize) -> Result<Self, WireError> {
        Ok(match reader.read::<u8>()? {
            b't' => Self::Bool(reader.read::<u8>()? != 0),
            b'b' => Self::I8(reader.read()?),
            b'B' => Self::U8(reader.read()?),
            b's' => Self::I16(reader.read()?),
            b'u' => Self::U16(reader.read()?),
            b'I' => Self::I32(reader.read()?),
            b'i' => Self::U32(reader.read()?),
            b'l' | b'L' => Self::I64(reader.read()?),
            b'f' => Self::F32(reader.read()?),
            b'd' => Self::F64(reader.read()?),
            b'D' => Self::Decimal {
                scale: reader.read()?,
                digits: reader.read()?,
            },
            b'S' => Self::Text(reader.read()?),
            b'x' => Self::Bytes(reader.read()?),
            b'T' => Self::Timestamp(reader.read()?),
            b'V' => Self::Void,
            b'A' | b'F' if depth >= MAX_NESTING => return Err(WireError::TooDeep),
            b'F' => Self::Table(Table::read_entries(reader.long_bytes()?, depth + 1)?),
            b'A' => {
                let mut inner = Reader(reader.long_bytes()?);
                let mut items = Vec::new();
                while !inner.0.is_empty() {
                    items.push(Self::read(&mut inner, depth + 1)?);
                }
                Self::Array(items)
            }
            other => return Err(WireError::UnknownFieldType(other)),
        })
    }

    /// Checks and steps over one value without allocating.
    fn skip(reader: &mut Reader<'_>, depth: usize) -> Result<(), WireError> {
        match reader.0.first() {
            Some(b'A' | b'F') if depth >= MAX_NESTING => Err(WireError::TooDeep),
            Some(&tag @ (b'S' | b'x' | b'A' | b'F')) => {
                reader.take(1)?;
                let mut inner = Reader(reader.long_bytes()?);
                while matches!(tag, b'A' | b'F') && !inner.0.is_empty() {
                    if tag == b'F' {
                        inner.read::<&[u8]>()?;
                    }
                    Self::skip(&mut inner, depth + 1)?;
                }
                Ok(())
            }
            _ => Self::read(reader, depth).map(drop),
        }
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.push(self.tag_and_name().0);
        match self {
            Self::Bool(flag) => out.push(u8::from(*flag)),
            Self::I8(number) => number.write(out),
            Self::U8(number) => number.write(out),
            Self::I16(number) => number.write(out),
            Self::U16(number) => number.write(out),
            Self::I32(number) => number.write(out),
            Self::U32(number) => number.write(out),
            Self::I64(number) => number.write(out),
            Self::F32(number) => number.write(out),
            Self::F64(number) => number.write(out),
            Self::Timestamp(seconds) => seconds.write(out),
            Self::Decimal { scale, digits } => {
                scale.write(out);
                digits.write(out);
            }
            Self::Text(bytes) | Self::Bytes(bytes) => bytes.write(out),
            Self::Array(items) => {
                write_sized(out, |out| items.iter().for_each(|item| item.write(out)));
            }
            Self::Table(table) => table.write(out),
            Self::Void => {}
        }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Self::I64(number)
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Self::Bool(flag)
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(flag) => flag.fmt(f),
            Self::F32(number) => write!(f, "{number:?}"),
            Self::F64(number) => write!(f, "{number:?}"),
            Self::Decimal { scale, digits } => write!(f, "{digits}e-{scale}"),
            Self::Text(bytes) | Self::Bytes(bytes) => String::from_utf8_lossy(bytes).fmt(f),
            Self::Timestamp(seconds) => seconds.fmt(f),
            Self::Array(items) => {
                let items: Vec<String> = items.iter().map(Self::to_string).collect();
                write!(f, "[{}]", items.join(", "))
            }
            Self::Table(table) => table.fmt(f),
            Self::Void => f.write_str("void"),
            integer => integer.as_integer().unwrap_or_default().fmt(f),
        }
    }
}

/// A decoded table, in wire order. Of two entries with one name, the first counts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Table(pub Vec<(String, Value)>);

impl Table {
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.iter()
            .find(|(key, _)| *key == name)
            .map(|(_, value)| value)
    }

    /// Replaces the entry of that name, or adds one.
    pub fn set(&mut self, name: &str, value: impl Into<Value>) {
        match self.0.iter_mut().find(|(key, _)| key == name) {
            Some((_, old)) => *old = value.into(),
            None => self.0.push((name.into(), value.into())),
        }
    }

    pub fn remove(&mut self, name: &str) -> Option<Value> {
        let index = self.0.iter().position(|(key, _)| key == name)?;
        Some(self.0.remove(index).1)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The entries as they travel, without the length in front; see [`RawTable::parse`].
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.write_entries(&mut bytes);
        bytes
    }

    fn write_entries(&self, out: &mut Vec<u8>) {
        for (name, value) in self.iter() {
            name.write(out);
            value.write(out);
        }
    }

    fn read_entries(bytes: &[u8], depth: usize) -> Result<Self, WireError> {
        let mut reader = Reader(bytes);
        let mut entries = Vec::new();
        while !reader.0.is_empty() {
            let name = String::from_utf8_lossy(reader.read()?).into_owned();
            entries.push((name, Value::read(&mut reader, depth)?));
        }
        Ok(Self(entries))
    }
}

impl<N: Into<String>> FromIterator<(N, Value)> for Table {
    fn from_iter<I: IntoIterator<Item = (N, Value)>>(entries: I) -> Self {
        Self(
            entries
                .into_iter()
                .map(|(name, value)| (name.into(), value))
                .collect(),
        )
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let entries: Vec<String> = self
            .iter()
            .map(|(name, value)| format!("{name}: {value}"))
            .collect();
        write!(f, "{{{}}}", entries.join(", "))
    }
}

impl Field<'_> for Table {
    fn read(reader: &mut Reader<'_>) -> Result<Self, WireError> {
        Self::read_entries(reader.long_bytes()?, 1)
    }

    fn write(&self, out: &mut Vec<u8>) {
        write_sized(out, |out| self.write_entries(out));
    }
}

/// A table that has been checked but left as bytes, so that passing it on costs nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RawTable<'a>(&'a [u8]);

const CHECKED: &str = "a raw table is checked when it is made";

impl<'a> RawTable<'a> {
    /// Checks a table's entries, given without the length in front.
    pub fn parse(entries: &'a [u8]) -> Result<Self, WireError> {
        let mut reader = Reader(entries);
        while !reader.0.is_empty() {
            reader.read::<&[u8]>()?;
            Value::skip(&mut reader, 1)?;
        }
        Ok(Self(entries))
    }

    /// Each name with its entry's bytes, name included.
    pub fn entries(self) -> impl Iterator<Item = (&'a [u8], RawTable<'a>)> {
        let mut reader = Reader(self.0);
        std::iter::from_fn(move || {
            let start = reader.0;
            let name = reader.read().ok()?;
            Value::skip(&mut reader, 1).expect(CHECKED);
            Some((name, Self(&start[..start.len() - reader.0.len()])))
        })
    }

    /// Decodes one value and none of the others.
    pub fn get(self, name: &str) -> Option<Value> {
        let (key, entry) = self.entries().find(|(key, _)| *key == name.as_bytes())?;
        Some(Value::read(&mut Reader(&entry.0[1 + key.len()..]), 1).expect(CHECKED))
    }

    pub fn to_table(self) -> Table {
        Table::read_entries(self.0, 1).expect(CHECKED)
    }

    pub fn as_bytes(self) -> &'a [u8] {
        self.0
    }
}

impl<'a> Field<'a> for RawTable<'a> {
    fn read(reader: &mut Reader<'a>) -> Result<Self, WireError> {
        Self::parse(reader.long_bytes()?)
    }

    fn write(&self, out: &mut Vec<u8>) {
        write_sized(out, |out| out.extend_from_slice(self.0));
    }
}

/// Writes a table without building it first. In a table each value follows a [`Self::name`]; in
/// an array none does.
pub(crate) struct TableWriter<'a>(&'a mut Vec<u8>);

impl<'a> TableWriter<'a> {
    pub fn new(buffer: &'a mut Vec<u8>) -> Self {
        buffer.clear();
        Self(buffer)
    }

    #[inline]
    pub fn name(&mut self, name: &str) -> &mut Self {
        name.as_bytes().write(self.0);
        self
    }

    #[inline]
    pub fn value(&mut self, value: &Value) {
        value.write(self.0);
    }

    #[inline]
    fn sized(&mut self, tag: u8, fill: impl FnOnce(&mut TableWriter<'_>)) {
        self.0.push(tag);
        write_sized(self.0, |out| fill(&mut TableWriter(out)));
    }

    #[inline]
    pub fn text(&mut self, text: &[u8]) {
        self.sized(b'S', |inner| inner.0.extend_from_slice(text));
    }

    pub fn array(&mut self, fill: impl FnOnce(&mut TableWriter<'_>)) {
        self.sized(b'A', fill);
    }

    pub fn table(&mut self, fill: impl FnOnce(&mut TableWriter<'_>)) {
        self.sized(b'F', fill);
    }

    pub fn copy(&mut self, entries: RawTable<'_>) {
        self.0.extend_from_slice(entries.0);
    }

    pub fn finish(self) -> RawTable<'a> {
        RawTable(self.0)
    }
}
