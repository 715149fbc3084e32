//! The primitive fields that everything on the wire is made of.

use std::fmt;

/// Why some bytes are not valid AMQP.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WireError {
    Truncated,
    TrailingBytes,
    NotUtf8,
    TooDeep,
    UnknownFieldType(u8),
    UnknownMethod { class_id: u16, method_id: u16 },
    UnknownFrameType(u8),
    BadFrameEnd(u8),
    FrameTooLarge { size: usize, max: usize },
}

impl fmt::Display for WireError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Truncated => f.write_str("a field runs past the end of its frame"),
            Self::TrailingBytes => f.write_str("bytes follow the last field"),
            Self::NotUtf8 => f.write_str("Malformed UTF-8 in shortstr"),
            Self::TooDeep => write!(f, "tables nest deeper than {}", super::MAX_NESTING),
            Self::UnknownFieldType(tag) => write!(f, "unknown field type {tag}"),
            Self::UnknownMethod {
                class_id,
                method_id,
            } => {
                write!(f, "unknown method {class_id}/{method_id}")
            }
            Self::UnknownFrameType(kind) => write!(f, "unknown frame type {kind}"),
            Self::BadFrameEnd(marker) => write!(f, "invalid frame end marker {marker}"),
            Self::FrameTooLarge { size, max } => write!(f, "{{frame_too_large,{size},{max}}}"),
        }
    }
}

impl std::error::Error for WireError {}

pub(super) struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    #[inline]
    pub fn take(&mut self, count: usize) -> Result<&'a [u8], WireError> {
        self.0.split_off(..count).ok_or(WireError::Truncated)
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], WireError> {
        let (taken, rest) = self.0.split_first_chunk().ok_or(WireError::Truncated)?;
        self.0 = rest;
        Ok(*taken)
    }

    #[inline]
    pub fn read<T: Field<'a>>(&mut self) -> Result<T, WireError> {
        T::read(self)
    }

    #[inline]
    pub fn long_bytes(&mut self) -> Result<&'a [u8], WireError> {
        let length: u32 = self.read()?;
        self.take(length as usize)
    }

    #[inline]
    pub fn finish(&self) -> Result<(), WireError> {
        if self.0.is_empty() {
            Ok(())
        } else {
            Err(WireError::TrailingBytes)
        }
    }
}

pub(super) trait Field<'a>: Sized {
    fn read(reader: &mut Reader<'a>) -> Result<Self, WireError>;
    fn write(&self, out: &mut Vec<u8>);
}

macro_rules! number_fields {
    ($($number:ty)*) => {$(
        impl Field<'_> for $number {
            #[inline]
            fn read(reader: &mut Reader<'_>) -> Result<Self, WireError> {
                reader.array().map(Self::from_be_bytes)
            }

            #[inline]
            fn write(&self, out: &mut Vec<u8>) {
                out.extend_from_slice(&self.to_be_bytes());
            }
        }
    )*};
}
number_fields!(u8 i8 u16 i16 u32 i32 u64 i64 f32 f64);

/// A short string that need not be text. It holds 255 bytes; more are cut off.
impl<'a> Field<'a> for &'a [u8] {
    #[inline]
    fn read(reader: &mut Reader<'a>) -> Result<Self, WireError> {
        let length: u8 = reader.read()?;
        reader.take(length.into())
    }

    #[inline]
    fn write(&self, out: &mut Vec<u8>) {
        let length = self.len().min(255);
        out.push(length as u8);
        out.extend_from_slice(&self[..length]);
    }
}

impl<'a> Field<'a> for &'a str {
    fn read(reader: &mut Reader<'a>) -> Result<Self, WireError> {
        str::from_utf8(reader.read()?).map_err(|_| WireError::NotUtf8)
    }

    fn write(&self, out: &mut Vec<u8>) {
        (&self.as_bytes()[..self.floor_char_boundary(255)]).write(out);
    }
}

/// A long string.
impl Field<'_> for Vec<u8> {
    fn read(reader: &mut Reader<'_>) -> Result<Self, WireError> {
        reader.long_bytes().map(Vec::from)
    }

    fn write(&self, out: &mut Vec<u8>) {
        write_sized(out, |out| out.extend_from_slice(self));
    }
}

/// Writes whatever `fill` writes, after its length as four bytes.
#[inline(always)]
pub(super) fn write_sized(out: &mut Vec<u8>, fill: impl FnOnce(&mut Vec<u8>)) {
    out.extend_from_slice(&[0; 4]);
    let start = out.len();
    fill(out);
    let length = (out.len() - start) as u32;
    out[start - 4..start].copy_from_slice(&length.to_be_bytes());
}
