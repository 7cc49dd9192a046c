//! The real binary's commands on files, run by bash as a user would run them.

#[path = "../../../nigh-server/tests/support/mod.rs"]
mod support;

mod dedup;
mod drift;
mod folders;
mod groups;
mod large;
mod logs;
mod misreads;
mod output;
mod overlaps;
mod plan;
mod profile;
mod replacing;
mod rotation;
mod shell;
mod sketches;
mod streams;
mod summaries;
mod tables;
mod text;
mod times;
mod visits;
mod windows;
