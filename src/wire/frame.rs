//! Frames: the envelope around methods and content.

use super::reader::{Reader, WireError, write_sized};

/// What a client sends first.
pub const PROTOCOL_HEADER: &[u8; 8] = b"AMQP\0\0\x09\x01";
/// The bytes of a frame that are not its payload.
pub const FRAME_OVERHEAD: usize = 8;
/// The largest frame that a connection may agree on, as in RabbitMQ.
pub(crate) const FRAME_MAX: u32 = 131_072;
/// A header frame cannot be split, and has twelve bytes before the properties.
pub(crate) const MAX_PROPERTIES_BYTES: usize = FRAME_MAX as usize - FRAME_OVERHEAD - 12;
/// The only class whose methods carry content.
pub(crate) const BASIC_CLASS: u16 = 60;
const FRAME_END: u8 = 0xCE;

/// The first byte of a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameKind {
    Method = 1,
    Header = 2,
    Body = 3,
    Heartbeat = 8,
}

/// A frame, borrowed from the bytes that carry it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame<'a> {
    pub kind: FrameKind,
    pub channel: u16,
    pub payload: &'a [u8],
}

impl<'a> Frame<'a> {
    /// The frame at the start of `bytes`, or `None` while it is incomplete.
    #[inline(always)]
    pub fn parse(bytes: &'a [u8], max_payload: usize) -> Result<Option<Self>, WireError> {
        let Some((&[kind, c0, c1, s0, s1, s2, s3], rest)) = bytes.split_first_chunk() else {
            return Ok(None);
        };
        let size = u32::from_be_bytes([s0, s1, s2, s3]) as usize;
        if size > max_payload {
            return Err(WireError::FrameTooLarge {
                size,
                max: max_payload,
            });
        }
        match rest.get(size) {
            None => return Ok(None),
            Some(&FRAME_END) => {}
            Some(&marker) => return Err(WireError::BadFrameEnd(marker)),
        }
        let kind = match kind {
            1 => FrameKind::Method,
            2 => FrameKind::Header,
            3 => FrameKind::Body,
            8 => FrameKind::Heartbeat,
            other => return Err(WireError::UnknownFrameType(other)),
        };
        Ok(Some(Self {
            kind,
            channel: u16::from_be_bytes([c0, c1]),
            payload: &rest[..size],
        }))
    }

    /// How long the frame that `bytes` starts with says it is, once that much has arrived.
    pub(crate) fn wire_len_of(bytes: &[u8]) -> Option<usize> {
        let size = u32::from_be_bytes(*bytes.get(3..)?.first_chunk()?);
        Some((size as usize).saturating_add(FRAME_OVERHEAD))
    }

    /// How many bytes the frame takes on the wire.
    #[inline]
    pub fn wire_len(&self) -> usize {
        self.payload.len() + FRAME_OVERHEAD
    }
}

/// The payload of a header frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ContentHeader<'a> {
    pub class_id: u16,
    pub body_size: u64,
    /// Not yet checked: see [`super::Properties::decode`].
    pub properties: &'a [u8],
}

impl<'a> ContentHeader<'a> {
    #[inline]
    pub fn decode(payload: &'a [u8]) -> Result<Self, WireError> {
        let mut reader = Reader(payload);
        let class_id = reader.read()?;
        let _weight: u16 = reader.read()?;
        Ok(Self {
            class_id,
            body_size: reader.read()?,
            properties: reader.0,
        })
    }
}

#[inline(always)]
pub(super) fn write_frame(
    out: &mut Vec<u8>,
    kind: FrameKind,
    channel: u16,
    fill: impl FnOnce(&mut Vec<u8>),
) {
    let [high, low] = channel.to_be_bytes();
    out.extend_from_slice(&[kind as u8, high, low]);
    write_sized(out, fill);
    out.push(FRAME_END);
}

/// Writes a header frame, and the body in frames of at most `frame_max` bytes.
#[cfg_attr(not(target_arch = "wasm32"), inline(always))]
pub fn write_content(
    out: &mut Vec<u8>,
    channel: u16,
    properties: &[u8],
    body: &[u8],
    frame_max: usize,
) {
    write_frame(out, FrameKind::Header, channel, |out| {
        out.extend_from_slice(&[0, BASIC_CLASS as u8, 0, 0]);
        out.extend_from_slice(&(body.len() as u64).to_be_bytes());
        out.extend_from_slice(properties);
    });
    for piece in body.chunks(frame_max - FRAME_OVERHEAD) {
        write_frame(out, FrameKind::Body, channel, |out| {
            out.extend_from_slice(piece)
        });
    }
}

pub(crate) fn write_heartbeat(out: &mut Vec<u8>) {
    write_frame(out, FrameKind::Heartbeat, 0, |_| {});
}
