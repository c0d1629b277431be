//! The `ft` binary, driven by stock git and ssh.

mod access;
mod accounts;
mod bad_input;
mod code;
mod commands;
mod connecting;
mod dashboard;
mod fetching;
mod formats;
mod hosting;
mod lineage;
mod manual;
mod mcp;
mod models;
mod partial_history;
mod pushing;
mod routes;
mod running;
mod storage;
mod tools;
mod why;
