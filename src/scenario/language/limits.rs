//! What a scenario may ask for. A link is a stranger's input, so everything has a bound.

/// Bytes in a scenario's text.
pub const TEXT_BYTES: usize = 8 << 20;
/// Bytes in a name, a key or a text property: AMQP's own limit.
pub const NAME_BYTES: usize = 255;
/// Lists and tables inside one another.
pub const NESTING: usize = 8;
/// Messages that one `publish` or `get` line may ask for with `times=`.
pub const TIMES: u64 = 100_000;
/// Bytes that `size=` may pad a body to.
pub const BODY_BYTES: u64 = 32 << 20;
/// The latest moment, and the longest duration, in milliseconds: a hundred years.
pub const TIME_MS: u64 = 100 * 365 * 86_400_000;
/// Mistakes reported for one text.
pub const MISTAKES: usize = 50;
