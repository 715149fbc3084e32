//! The animated picture of a broker, for any source of events: a simulation or a real server.
//!
//! A `stage` turns events into a `scene` and dots, `layout` places the scene, and the `canvas`
//! draws both. Only the canvas, `draw`, `handle` and `svg` know of the browser.

mod camera;
mod canvas;
mod draw;
mod drawing;
mod geometry;
mod handle;
mod ids;
mod layout;
mod pins;
pub mod scene;
mod stage;
pub mod svg;
pub mod text;
mod verdict;

pub use canvas::Canvas;
pub use handle::{FrameLoop, Listeners, StageHandle, Subscription, use_frames};
pub use ids::{Kind, Mark, NodeId, Probe, Selection, Tone};
pub use layout::EdgeKind;
pub use pins::Pins;
pub use stage::{Journey, Notice, Sample, Show, Stage, Tally};
