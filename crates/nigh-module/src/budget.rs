//! How much one command may allocate.
//!
//! The host checks `maxmemory` only before a command, and its allocator would grant a terabyte of
//! zeros that nobody has touched yet. So every command gets a budget, also with `maxmemory 0`.

#![allow(unsafe_code)]

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use valkey_module::raw;

use crate::allocator::held_bytes;
use crate::host::{Host, OK, api};

pub(crate) const UNLIMITED: usize = usize::MAX;

/// Only INFO tells it, which is too slow to ask in every command.
static MAXMEMORY: AtomicUsize = AtomicUsize::new(0);
/// Or the container's, if that is less.
static MACHINE_MEMORY: AtomicUsize = AtomicUsize::new(0);

/// Reads the limits now, and `maxmemory` again after each CONFIG SET.
pub(crate) fn follow_limits(host: Host) -> Result<(), String> {
    extern "C" fn changed(
        context: *mut raw::RedisModuleCtx,
        _: raw::RedisModuleEvent,
        _: u64,
        _: *mut c_void,
    ) {
        read_maxmemory(context);
    }

    MACHINE_MEMORY.store(nigh_commands::machine::memory().unwrap_or(UNLIMITED), Relaxed);
    read_maxmemory(host.raw());
    let event = raw::RedisModuleEvent { id: raw::REDISMODULE_EVENT_CONFIG, dataver: 1 };
    // SAFETY: the context is live, and the callback has the signature of every event.
    match unsafe { api!(RedisModule_SubscribeToServerEvent)(host.raw(), event, Some(changed)) } {
        OK => Ok(()),
        _ => Err("the host does not report changes of its configuration".into()),
    }
}

fn read_maxmemory(context: *mut raw::RedisModuleCtx) {
    let (section, field) = (c"memory".as_ptr(), c"maxmemory".as_ptr());
    // SAFETY: the context is the running callback's, and the report is freed after its last use.
    unsafe {
        let report = api!(RedisModule_GetServerInfo)(context, section);
        let bytes = api!(RedisModule_ServerInfoGetFieldUnsigned)(report, field, null_mut());
        api!(RedisModule_FreeServerInfo)(context, report);
        MAXMEMORY.store(usize::try_from(bytes).unwrap_or(UNLIMITED), Relaxed);
    }
}

/// What the machine could still give us. A read's scratch space is bound by this alone, so that
/// reads go on when `maxmemory` is reached.
#[inline]
pub(crate) fn for_read() -> usize {
    MACHINE_MEMORY.load(Relaxed).saturating_sub(held_bytes())
}

#[inline]
pub(crate) fn for_write(flags: u32) -> usize {
    let limit = MAXMEMORY.load(Relaxed);
    let allowed = match limit {
        0 => UNLIMITED,
        // The host has admitted a transaction or script as a whole, and lets it run to its end.
        _ if flags & (raw::REDISMODULE_CTX_FLAGS_MULTI | raw::REDISMODULE_CTX_FLAGS_LUA) != 0 => {
            UNLIMITED
        }
        // A host that evicts is always nearly full, and makes the room afterwards.
        _ if flags & raw::REDISMODULE_CTX_FLAGS_EVICT != 0 => limit,
        _ => {
            // SAFETY: it takes nothing, and only reads the host's counters.
            let used_share = unsafe { api!(RedisModule_GetUsedMemoryRatio)() };
            (limit as f64 * (1.0 - f64::from(used_share))) as usize
        }
    };
    allowed.min(for_read())
}

/// For RESTORE, COPY and the loading of a file, where the host does not say who is asking.
pub(crate) fn for_whole_value() -> usize {
    const REPLAYING: u32 = raw::REDISMODULE_CTX_FLAGS_LOADING
        | raw::REDISMODULE_CTX_FLAGS_ASYNC_LOADING
        | raw::REDISMODULE_CTX_FLAGS_SLAVE;
    let flags = Host::NONE.flags();
    match flags {
        _ if flags & REPLAYING != 0 => UNLIMITED,
        // It may be a slot import, whose source deletes its copy even if we refuse.
        _ if flags & raw::REDISMODULE_CTX_FLAGS_CLUSTER != 0 => for_read(),
        _ => for_write(flags),
    }
}
