//! Tells the host's replicas, AOF, WATCH and keyspace notifications of a change.

#![allow(unsafe_code)]

use std::ffi::CStr;

use nigh_commands::{Args, Journal};
use valkey_module::raw;

use crate::host::{Host, Line, OK, OwnedWord, Word, api};
use crate::keys::OpenKeys;

pub(crate) struct Changes {
    host: Host,
    pub(crate) any: bool,
    /// Whether to replicate nothing until [`replicate_result`](Self::replicate_result).
    pub(crate) is_deferred: bool,
}

impl Changes {
    #[inline]
    pub(crate) fn new(host: Host, is_deferred: bool) -> Self {
        Self { host, any: false, is_deferred }
    }

    /// For a command that RedisBloom lacks. A key that it could hold is replicated as its value.
    #[cold]
    pub(crate) fn replicate_result(&mut self, key: &[u8], keys: &OpenKeys<'_>) {
        self.is_deferred = false;
        let Some((payload, expiry)) = keys.redis_layout_dump(key) else { return self.verbatim() };
        let expiry = expiry.to_string();
        self.command(&[b"RESTORE", key, expiry.as_bytes(), &payload, b"REPLACE", b"ABSTTL"]);
    }

    /// The key must be closed first, since other modules that listen may change it.
    #[inline]
    pub(crate) fn announce(&self, event: &CStr, key: Word) {
        let (context, class) = (self.host.raw(), raw::REDISMODULE_NOTIFY_MODULE);
        // SAFETY: the context and the key's name are the running command's.
        unsafe {
            api!(RedisModule_SignalModifiedKey)(context, key.raw());
            api!(RedisModule_NotifyKeyspaceEvent)(context, class, event.as_ptr(), key.raw());
        }
    }
}

impl Journal for Changes {
    fn verbatim(&mut self) {
        self.any = true;
        if !self.is_deferred {
            // SAFETY: the context is the running command's.
            unsafe { api!(RedisModule_ReplicateVerbatim)(self.host.raw()) };
        }
    }

    fn command(&mut self, args: Args<'_>) {
        self.any = true;
        let name = Line::new(args[0]);
        let words: Vec<_> = args[1..].iter().map(|word| OwnedWord::new(word)).collect();
        let (context, format) = (self.host.raw(), c"v".as_ptr());
        // SAFETY: `v` takes an array of strings and its length. The host takes its own references.
        let status = unsafe {
            api!(RedisModule_Replicate)(context, name.as_ptr(), format, words.as_ptr(), words.len())
        };
        assert_eq!(status, OK, "the host has the command that is journaled");
    }

    /// A read-only command may not replicate, and the digest holds the same observations.
    fn read_mutated(&mut self) {}

    fn read_may_mutate(&self) -> bool {
        true
    }
}
