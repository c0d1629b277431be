//! What lands, what waits and what goes back.

mod bases;
mod field;
mod merges;
mod reads;
mod renames;
mod review;
