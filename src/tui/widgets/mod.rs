//! The pieces that screens are made of. None of them knows which screen it is on.
//!
//! | Module | Job |
//! |---|---|
//! | `canvas`, `viewport` | Drawing into the frame, and which rows of something long are in sight |
//! | `text`, `number`, `diff`, `hints` | Text that fits its room |
//! | `table`, `gauge`, `chart` | Figures |
//! | `search_box`, `line_input`, `text_area` | Typed text |
//! | `labels`, `shares`, `steps` | The parts of a release that several screens show |

mod canvas;
pub(crate) mod chart;
mod diff;
pub(crate) mod gauge;
pub(crate) mod hints;
pub(crate) mod labels;
mod line_input;
pub(crate) mod number;
mod search_box;
pub(crate) mod shares;
pub(crate) mod steps;
pub(crate) mod table;
mod text;
pub(crate) mod text_area;
mod viewport;

pub(crate) use self::canvas::{Canvas, ClickTarget};
pub(crate) use self::chart::ChartSeries;
pub(crate) use self::diff::diff_lines;
pub(crate) use self::gauge::gauge;
pub(crate) use self::line_input::LineInput;
pub(crate) use self::search_box::SearchBox;
pub(crate) use self::shares::ShareRow;
pub(crate) use self::table::{Column, table};
pub(crate) use self::text::{cells, clip, gap, hanging, icon, note, spaced, wrap};
pub(crate) use self::viewport::Viewport;
