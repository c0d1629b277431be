//! The `ft` binary, driven by stock git and ssh.

mod access;
mod bad_input;
mod code;
mod commands;
mod connecting;
mod fetching;
mod hosting;
mod lineage;
mod mcp;
mod models;
mod partial_history;
mod pushing;
mod running;
mod storage;
mod tools;
mod why;
