//! The keys of the running command.
//!
//! Each is opened once however often it is named, so no handle goes stale behind another. Only the
//! first key of a write can be created, replaced or removed.

#![allow(unsafe_code)]

use std::ffi::c_int;
use std::{ptr, slice};

use nigh::Sketch;
use nigh_commands::{Args, Found, FoundMut, Keys, Keyspace, ModuleValue, Outcome, Spec, Upload};
use smallvec::SmallVec;
use valkey_module::raw;

use crate::host::{Host, OK, OwnedWord, Word, api};
use crate::{options, types};

const READ: c_int = raw::REDISMODULE_READ as c_int;
const WRITE: c_int = raw::REDISMODULE_WRITE as c_int;

/// Where the command's keys are among `args`.
#[inline]
pub(crate) fn positions<'a>(spec: &Spec, args: Args<'a>) -> impl Iterator<Item = usize> + use<'a> {
    let mut rest = 1..args.len();
    spec.keys.of(args).filter_map(move |key| rest.find(|position| ptr::eq(args[*position], key)))
}

/// A write's reply tells of the key's contents, so it needs the permission to read as well.
pub(crate) fn key_flags(written: bool) -> u32 {
    let changes = raw::REDISMODULE_CMD_KEY_RW | raw::REDISMODULE_CMD_KEY_UPDATE;
    raw::REDISMODULE_CMD_KEY_ACCESS | if written { changes } else { raw::REDISMODULE_CMD_KEY_RO }
}

#[derive(Default)]
pub(crate) struct OpenKeys<'a> {
    /// Sorted by name.
    keys: SmallVec<[Key<'a>; 1]>,
}

struct Key<'a> {
    name: &'a [u8],
    /// Null for a missing key that is only read, which every host function used here accepts.
    handle: *mut raw::RedisModuleKey,
    /// Removal waits for the new value, so that a refused one leaves the old.
    removed: bool,
}

impl<'a> OpenKeys<'a> {
    /// It fills `self` in place, since moving the result costs a short command dearly.
    #[inline]
    pub(crate) fn open(&mut self, host: Host, spec: &Spec, args: Args<'a>, words: &[Word]) {
        let mut open = |position: usize| {
            let mode = if position == 1 && spec.access.writes() { READ | WRITE } else { READ };
            // SAFETY: the context and the name are the running command's.
            let handle =
                unsafe { api!(RedisModule_OpenKey)(host.raw(), words[position].raw(), mode) };
            self.keys.push(Key { name: args[position], handle, removed: false });
        };
        if spec.keys == Keys::First {
            return open(1);
        }
        let mut positions: SmallVec<[usize; 4]> = positions(spec, args).collect();
        positions.sort_unstable_by_key(|position| (args[*position], *position));
        positions.dedup_by_key(|position| args[*position]);
        positions.into_iter().for_each(open);
    }

    /// For a command that ran to its end.
    #[inline]
    pub(crate) fn finish_removals(&mut self) {
        self.keys.iter_mut().for_each(Key::finish_removal);
    }

    #[inline]
    fn index(&self, name: &[u8]) -> usize {
        match &self.keys[..] {
            [only] if ptr::eq(only.name, name) => 0,
            keys => {
                let found = keys.binary_search_by_key(&name, |key| key.name);
                found.expect("the command's row declares this key")
            }
        }
    }

    #[inline]
    fn key_mut(&mut self, name: &[u8]) -> &mut Key<'a> {
        let index = self.index(name);
        &mut self.keys[index]
    }
}

impl Key<'_> {
    /// A `REDISMODULE_KEYTYPE_*`.
    #[inline]
    fn host_type(&self) -> isize {
        if self.removed {
            return raw::REDISMODULE_KEYTYPE_EMPTY;
        }
        // SAFETY: the handle is open.
        unsafe { api!(RedisModule_KeyType)(self.handle) as isize }
    }

    /// Null unless the key is of one of our types. The host keeps it in place while we run.
    #[inline]
    fn value(&self) -> *mut ModuleValue {
        // SAFETY: the handle is open.
        unsafe {
            let ours =
                !self.removed && types::is_ours(api!(RedisModule_ModuleTypeGetType)(self.handle));
            if ours {
                api!(RedisModule_ModuleTypeGetValue)(self.handle).cast()
            } else {
                ptr::null_mut()
            }
        }
    }

    fn string(&self) -> &[u8] {
        let mut len = 0;
        // SAFETY: the key holds a string, whose bytes stay in place until `&mut self` replaces it.
        unsafe {
            let start = api!(RedisModule_StringDMA)(self.handle, &mut len, READ);
            slice::from_raw_parts(start.cast(), len)
        }
    }

    #[inline]
    fn finish_removal(&mut self) {
        if self.removed {
            self.removed = false;
            // SAFETY: the handle is open, and `&mut self` shows that its value is not borrowed.
            unsafe { api!(RedisModule_UnlinkKey)(self.handle) };
        }
    }

    /// The host's setters drop the expiry, so this puts it back.
    fn replace(&mut self, set: impl FnOnce(*mut raw::RedisModuleKey) -> c_int) {
        self.finish_removal();
        let exists = self.host_type() != raw::REDISMODULE_KEYTYPE_EMPTY;
        // SAFETY: the handle is open, and has a value: Redis crashes here on one that has none.
        let expiry = exists.then(|| unsafe { api!(RedisModule_GetAbsExpire)(self.handle) });
        assert_eq!(set(self.handle), OK, "only the first key of a write is replaced");
        if let Some(expiry) = expiry.filter(|at| *at != raw::REDISMODULE_NO_EXPIRE.into()) {
            // SAFETY: as above.
            unsafe { api!(RedisModule_SetAbsExpire)(self.handle, expiry) };
        }
    }

    fn put(&mut self, value: ModuleValue) -> Outcome {
        let Some(host_type) = types::registered(value.module_type()) else {
            // A sketch file can hold any kind.
            let family = options::family_of(value.module_type()).name();
            return Err(format!("ERR the module was loaded without the {family} family").into());
        };
        let value = types::into_raw(value);
        // SAFETY: the handle is open, and the host takes over a value of that type.
        self.replace(|handle| unsafe {
            api!(RedisModule_ModuleTypeSetValue)(handle, host_type, value)
        });
        Ok(())
    }
}

impl Drop for Key<'_> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the handle is open, and is not used again.
        unsafe { api!(RedisModule_CloseKey)(self.handle) }
    }
}

impl Keyspace for OpenKeys<'_> {
    fn get(&self, name: &[u8]) -> Found<'_> {
        let key = &self.keys[self.index(name)];
        // SAFETY: the value is live, and changing it needs `&mut self`.
        match unsafe { key.value().as_ref() } {
            Some(ModuleValue::Sketch(sketch)) => Found::Sketch(sketch),
            Some(ModuleValue::Upload(upload)) => Found::Upload(upload),
            None => match key.host_type() {
                raw::REDISMODULE_KEYTYPE_EMPTY => Found::Missing,
                raw::REDISMODULE_KEYTYPE_STRING => Found::String(key.string()),
                _ => Found::Other,
            },
        }
    }

    fn get_mut(&mut self, name: &[u8]) -> FoundMut<'_> {
        let key = self.key_mut(name);
        // SAFETY: the value is live, and every other borrow of it would hold `self`.
        match unsafe { key.value().as_mut() } {
            Some(ModuleValue::Sketch(sketch)) => FoundMut::Sketch(sketch),
            Some(ModuleValue::Upload(upload)) => FoundMut::Upload(upload),
            None if key.host_type() == raw::REDISMODULE_KEYTYPE_EMPTY => FoundMut::Missing,
            None => FoundMut::Other,
        }
    }

    fn put(&mut self, name: &[u8], sketch: Sketch) -> Outcome {
        self.key_mut(name).put(ModuleValue::Sketch(sketch))
    }

    fn put_string(&mut self, name: &[u8], bytes: Vec<u8>) -> Outcome {
        let string = OwnedWord::new(&bytes);
        // SAFETY: the handle is open, and the host takes its own reference to the string.
        let set = |handle| unsafe { api!(RedisModule_StringSet)(handle, string.raw()) };
        self.key_mut(name).replace(set);
        Ok(())
    }

    fn put_upload(&mut self, name: &[u8], upload: Upload) -> Outcome {
        self.key_mut(name).put(ModuleValue::Upload(Box::new(upload)))
    }

    fn remove(&mut self, name: &[u8]) {
        self.key_mut(name).removed = true;
    }
}
