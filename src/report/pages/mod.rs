//! One module for each page, and what they share.
//!
//! Must not know: HTML or Markdown. A page only builds a document.

mod applications;
mod chart;
pub mod contacts;
pub mod hardware;
mod history;
pub mod index;
mod page;
pub mod statement;
pub mod summary;
mod sums;
pub mod sustainability;
mod timeline;
mod words;

pub use self::chart::Columns;
pub use self::page::Page;
use self::sums::sums;
pub use crate::query::History;
