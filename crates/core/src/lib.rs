//! The rules of weir: vocabulary, admission, scoring, pacing, diagnosis and statistics.
//!
//! Nothing here touches a file, a clock, a process, a database or a global source of randomness.

mod outcome;
mod reading;
mod supply;
mod task;
pub mod time;
mod words;
mod work;

pub use outcome::{Grade, Limit, NotAGrade, Outcome, PastSession, Usage};
pub use reading::{Reading, Window};
pub use supply::{Item, Supply};
pub use task::{Link, Listing, Place, Problem, Task, TaskState};
pub use words::UnknownWord;
pub use work::{Kind, Priority, Revision, Work, WorkId};
