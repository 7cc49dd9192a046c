//! Writes replies straight to the client's output.

#![allow(unsafe_code)]

use std::ffi::c_long;

use nigh_commands::Reply;
use valkey_module::raw;

use crate::host::{Host, Line, api, start};

pub(crate) struct Output {
    host: Host,
    /// Values that the client still waits for.
    owed: usize,
}

/// Writes one value, or the header of one.
macro_rules! write_value {
    ($output:ident, $function:ident($($argument:expr),*)) => {{
        $output.owed = $output.owed.saturating_sub(1);
        // SAFETY: the context is the running command's, and the host copies what it is pointed to.
        unsafe { api!($function)($output.host.raw(), $($argument),*) };
    }};
}

impl Output {
    #[inline]
    pub(crate) fn new(host: Host) -> Self {
        Self { host, owed: 1 }
    }

    /// Gives the error for whatever is unwritten, so that the client stays in step even if a panic
    /// cut an array short.
    pub(crate) fn fail(&mut self, text: &str) {
        (0..self.owed).for_each(|_| self.error(text));
    }
}

impl Reply for Output {
    fn is_resp3(&self) -> bool {
        self.host.flags() & raw::REDISMODULE_CTX_FLAGS_RESP3 != 0
    }

    fn status(&mut self, text: &str) {
        let line = Line::new(text);
        write_value!(self, RedisModule_ReplyWithSimpleString(line.as_ptr()));
    }

    fn error(&mut self, text: &str) {
        let line = Line::new(text);
        write_value!(self, RedisModule_ReplyWithError(line.as_ptr()));
    }

    fn integer(&mut self, value: i64) {
        write_value!(self, RedisModule_ReplyWithLongLong(value));
    }

    fn boolean(&mut self, value: bool) {
        write_value!(self, RedisModule_ReplyWithBool(value.into()));
    }

    fn double(&mut self, value: f64) {
        write_value!(self, RedisModule_ReplyWithDouble(value));
    }

    fn bulk(&mut self, bytes: &[u8]) {
        write_value!(self, RedisModule_ReplyWithStringBuffer(start(bytes), bytes.len()));
    }

    fn null(&mut self) {
        write_value!(self, RedisModule_ReplyWithNull());
    }

    fn array(&mut self, len: usize) {
        write_value!(self, RedisModule_ReplyWithArray(len as c_long));
        self.owed += len;
    }

    fn map(&mut self, pairs: usize) {
        write_value!(self, RedisModule_ReplyWithMap(pairs as c_long));
        self.owed += 2 * pairs;
    }
}
