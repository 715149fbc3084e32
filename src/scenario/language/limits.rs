//! What a scenario may ask for. A link is a stranger's input, so everything has a bound.

/// Bytes in a scenario's text.
pub const TEXT_BYTES: usize = 8 << 20;
/// Statements in a scenario.
pub const STATEMENTS: usize = 100_000;
/// Words, values and `name=value` pairs on one line, those inside brackets too.
pub const LINE_ITEMS: usize = 10_000;
/// Bytes in a name, a key or a text property: AMQP's own limit.
pub const NAME_BYTES: usize = 255;
/// Lists and tables inside one another.
pub const NESTING: usize = 8;
/// Messages that one `publish` or `get` line may ask for with `times=`.
pub const TIMES: u64 = 100_000;
/// Bytes of a body that is written out.
pub const WRITTEN_BODY_BYTES: usize = 64 << 10;
/// Bytes that `size=` may pad a body to.
pub const BODY_BYTES: u64 = 32 << 20;
/// The latest moment, and the longest duration, in milliseconds: a hundred years.
pub const TIME_MS: u64 = 100 * 365 * 86_400_000;
/// Mistakes reported for one text.
pub const MISTAKES: usize = 50;
/// Bodies that one expectation lists.
pub const LISTED_BODIES: usize = 1000;
/// Clients in one run, and likewise consumers and producers.
pub const CLIENTS: usize = 2000;
/// Channels of one client: more than any broker allows by default, so that its refusal can be seen.
pub const CHANNELS: usize = 4096;
/// Different bodies that `lost` and `repeated` can account for.
pub const ACCOUNTED_BODIES: usize = 10_000;
/// Messages that may be waiting anywhere in a simulation.
pub const HELD_MESSAGES: u64 = 250_000;
/// Bytes of those messages, and of what the clients remember for expectations.
pub const HELD_BYTES: u64 = 128 << 20;
/// Times that one message may leave one queue and come back while no time passes.
pub const LAPS: u32 = 1000;
/// Steps that one line or one moment may set off.
pub const STEPS_AT_ONCE: u64 = 5_000_000;
/// Steps in a scenario that is played to its end in one go.
pub const STEPS_IN_A_RUN: u64 = 20_000_000;
