//! Answers tables of queries. Rows that agree in all but their sizes share one prepared query.
//!
//! An [`Answerer`] takes [`QueryRows`] a block at a time. It finds each row's [`Route`], and then answers
//! the rows of each route as a batch.

mod answerer;
mod columns;
mod description;
mod keywords;
mod overrides;
mod partial;
mod records;
mod remarks;
mod route;
mod router;
mod rows;
mod summary;
mod zero_shot;

pub use answerer::{Answerer, Replies, check_distance};
pub use columns::AnswerColumns;
pub use description::{Description, Descriptions};
pub use keywords::{SizeValue, step_of};
pub use partial::{MixedBatch, PartialQuery};
pub use records::Records;
pub use remarks::Remarks;
pub use route::{Reply, Route};
pub use router::QueryOptions;
pub use rows::{NamedRow, QueryRows};
pub use summary::{NoteCount, Summary};
