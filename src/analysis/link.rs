//! Packs a text into the fragment of a URL, so that a link needs no server.
//!
//! The packed form is a format version, a dot, and the text as zlib in URL-safe base64. zlib's
//! checksum is what tells a link that was cut short or mistyped from a different text.

use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use miniz_oxide::deflate::compress_to_vec_zlib;
use miniz_oxide::inflate::{TINFLStatus, decompress_to_vec_zlib_with_limit};

const VERSION: u32 = 1;
const BEST_COMPRESSION: u8 = 9;

/// The longest text that a link may hold, in bytes.
pub const MAX_TEXT_BYTES: usize = 4 << 20;
/// The longest packed form. Browsers stop following URLs not far above it.
pub const MAX_PACKED_BYTES: usize = 1_000_000;

/// Why a link could not be made or opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LinkError {
    /// The link is in a format that this Warren does not know.
    UnknownVersion(u32),
    /// The link was cut short or changed on its way.
    Damaged,
    /// The text is past [`MAX_TEXT_BYTES`], or its packed form past [`MAX_PACKED_BYTES`].
    TooLarge,
}

impl fmt::Display for LinkError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnknownVersion(version) => write!(
                f,
                "This link has format version {version}, and this Warren reads version {VERSION}. \
                 Open it with a newer Warren."
            ),
            Self::Damaged => f.write_str(
                "This link is incomplete or damaged. Chat and mail programs sometimes cut long \
                 links: copy the whole of it, or ask for a file instead.",
            ),
            Self::TooLarge => write!(
                f,
                "This is too large for a link, which holds up to {} MiB of text in {} characters. \
                 Share it as a file instead.",
                MAX_TEXT_BYTES >> 20,
                MAX_PACKED_BYTES
            ),
        }
    }
}

impl std::error::Error for LinkError {}

/// Packs `text` into characters that need no escaping in a URL.
pub fn encode(text: &str) -> Result<String, LinkError> {
    if text.len() > MAX_TEXT_BYTES {
        return Err(LinkError::TooLarge);
    }
    let compressed = compress_to_vec_zlib(text.as_bytes(), BEST_COMPRESSION);
    let packed = format!("{VERSION}.{}", URL_SAFE_NO_PAD.encode(compressed));
    if packed.len() > MAX_PACKED_BYTES {
        return Err(LinkError::TooLarge);
    }
    Ok(packed)
}

/// Unpacks what [`encode`] made. Line breaks that a mail program put in are ignored.
pub fn decode(packed: &str) -> Result<String, LinkError> {
    let packed: String = packed.split_whitespace().collect();
    if packed.len() > MAX_PACKED_BYTES {
        return Err(LinkError::TooLarge);
    }
    let (version, payload) = packed.split_once('.').ok_or(LinkError::Damaged)?;
    match version.parse() {
        Ok(VERSION) => {}
        Ok(other) => return Err(LinkError::UnknownVersion(other)),
        Err(_) => return Err(LinkError::Damaged),
    }
    let compressed = URL_SAFE_NO_PAD
        .decode(payload)
        .map_err(|_| LinkError::Damaged)?;
    let bytes = decompress_to_vec_zlib_with_limit(&compressed, MAX_TEXT_BYTES).map_err(
        |error| match error.status {
            TINFLStatus::HasMoreOutput => LinkError::TooLarge,
            _ => LinkError::Damaged,
        },
    )?;
    String::from_utf8(bytes).map_err(|_| LinkError::Damaged)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const TEXT: &str = "queue 订单\npublish \"\" 订单 \"hello\"\n";

    #[test]
    fn a_version_1_link_still_opens() {
        assert_eq!(
            decode("1.eNorLE0tTVV4sW7R096pXAWlSTmZxRkKSkpQEQWljNScnHwlLgBnYhDL").as_deref(),
            Ok(TEXT)
        );
    }

    #[test]
    fn a_link_wrapped_by_a_mail_program_opens() {
        let mut packed = encode(TEXT).unwrap();
        packed.insert_str(20, "\r\n ");
        assert_eq!(decode(&packed).as_deref(), Ok(TEXT));
    }

    #[test]
    fn a_link_cut_anywhere_is_called_damaged() {
        let packed = encode(TEXT).unwrap();
        for length in 0..packed.len() {
            assert_eq!(decode(&packed[..length]), Err(LinkError::Damaged));
        }
    }

    #[test]
    fn a_newer_version_is_named() {
        assert_eq!(decode("2.abcd"), Err(LinkError::UnknownVersion(2)));
    }

    #[test]
    fn the_text_limit_is_exact_in_both_directions() {
        let packed = |length| {
            let compressed = compress_to_vec_zlib(&vec![b'a'; length], 1);
            format!("1.{}", URL_SAFE_NO_PAD.encode(compressed))
        };
        assert!(decode(&packed(MAX_TEXT_BYTES)).is_ok());
        assert_eq!(
            decode(&packed(MAX_TEXT_BYTES + 1)),
            Err(LinkError::TooLarge)
        );
        assert_eq!(
            encode(&"a".repeat(MAX_TEXT_BYTES + 1)),
            Err(LinkError::TooLarge)
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_text_comes_back(text: String) {
            prop_assert_eq!(decode(&encode(&text).unwrap()), Ok(text));
        }

        #[test]
        fn a_changed_link_never_gives_a_different_text(
            changes in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..4),
        ) {
            let mut bytes = encode(TEXT).unwrap().into_bytes();
            for (at, byte) in changes {
                *at.get_mut(&mut bytes) = byte & 0x7f;
            }
            if let Ok(text) = decode(std::str::from_utf8(&bytes).unwrap()) {
                prop_assert_eq!(text, TEXT);
            }
        }
    }
}
