//! What lands, what waits and what goes back.

mod architecture;
mod bases;
mod code_merges;
mod contests;
mod field;
mod guards;
mod lessons;
mod merges;
mod modules;
mod reads;
mod recipes;
mod renames;
mod resolver;
mod review;
mod screening;
mod testing;
