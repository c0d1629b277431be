//! What lands, what waits and what goes back.

mod architecture;
mod bases;
mod code_merges;
mod field;
mod guards;
mod merges;
mod modules;
mod reads;
mod recipes;
mod renames;
mod review;
mod screening;
mod testing;
