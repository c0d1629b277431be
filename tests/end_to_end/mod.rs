//! The `ft` binary, driven by stock git and ssh.

mod access;
mod bad_input;
mod code;
mod commands;
mod fetching;
mod hosting;
mod lineage;
mod mcp;
mod models;
mod partial_history;
mod pushing;
mod storage;
mod tools;
mod why;
