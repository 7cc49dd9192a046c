//! The settings, as configs of the host named `nigh.*`.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::{c_char, c_int, c_uint, c_void};
use std::ptr::{from_ref, null_mut};

use nigh_commands::settings::{SETTINGS, Setting};
use nigh_commands::{Group, Settings};
use valkey_module::raw::RedisModuleString;

use crate::host::{ERR, Host, Line, OK, OwnedWord, Word, api, find_function, guarded};
use crate::options::Options;

/// A flag of Redis 8, which takes `name|alias` and prefixes neither with the module's name.
const UNPREFIXED: c_uint = 1 << 9;

/// A mutex here would be a third of the adapter's time in a command with one item.
struct UnderHostLock<T>(Cell<T>);

// SAFETY: commands, config callbacks and the loading of values all run under the host's global lock.
unsafe impl<T> Sync for UnderHostLock<T> {}

static CURRENT: UnderHostLock<Settings> = UnderHostLock(Cell::new(Settings::DEFAULT));
/// The host borrows the value that it asked for, and copies it before it asks again.
static LAST_SHOWN: UnderHostLock<Option<OwnedWord>> = UnderHostLock(Cell::new(None));

#[inline]
pub(crate) fn current() -> Settings {
    CURRENT.0.get()
}

pub(crate) fn register(host: Host, options: &Options) -> Result<(), String> {
    // The flag came with this function. Valkey has neither.
    let takes_bare_names = find_function(c"RedisModule_LoadDefaultConfigs").is_some();
    // One setting's range can depend on another.
    CURRENT.0.set(options.defaults);
    for setting in SETTINGS {
        let family = match setting.name.split_once('-') {
            Some(("bf", _)) => Some(Group::Bloom),
            Some(("cf", _)) => Some(Group::Cuckoo),
            Some(("hll", _)) => Some(Group::HyperLogLog),
            _ => None,
        };
        if family.is_none_or(|family| options.has(family)) {
            // With RedisBloom's names as well, an existing redis.conf goes on working.
            register_one(host, setting, &options.defaults, takes_bare_names && family.is_some())?;
        }
    }
    // SAFETY: the context is that of the loading.
    match unsafe { api!(RedisModule_LoadConfigs)(host.raw()) } {
        OK => Ok(()),
        _ => Err("a setting has a bad value".into()),
    }
}

fn register_one(
    host: Host,
    setting: &'static Setting,
    defaults: &Settings,
    also_bare: bool,
) -> Result<(), String> {
    let name = setting.name;
    let names = Line::new(if also_bare { format!("{name}|nigh.{name}") } else { name.into() });
    let default = Line::new((setting.get)(defaults));
    // SAFETY: the host copies both strings, and hands the static setting to `get` and `set`.
    let status = unsafe {
        api!(RedisModule_RegisterStringConfig)(
            host.raw(),
            names.as_ptr(),
            default.as_ptr(),
            if also_bare { UNPREFIXED } else { 0 },
            Some(get),
            Some(set),
            None,
            from_ref(setting).cast_mut().cast(),
        )
    };
    if status == OK { Ok(()) } else { Err(format!("the host refused the setting {name}")) }
}

/// The host's `disable-thp`, which cannot change while it runs. It is on unless the host says no.
pub(crate) fn host_disables_huge_pages(host: Host) -> bool {
    let (command, words) = (c"CONFIG".as_ptr(), [c"GET", c"disable-thp"].map(|word| word.as_ptr()));
    // SAFETY: the format takes two C strings. The reply may be null, and is freed after its last use.
    unsafe {
        let reply = api!(RedisModule_Call)(host.raw(), command, c"cc".as_ptr(), words[0], words[1]);
        if reply.is_null() {
            return true;
        }
        let (value, mut len) = (api!(RedisModule_CallReplyArrayElement)(reply, 1), 0);
        let text =
            (!value.is_null()).then(|| api!(RedisModule_CallReplyStringPtr)(value, &mut len));
        let allows = text.is_some_and(|text| len == 2 && text.cast::<[u8; 2]>().read() == *b"no");
        api!(RedisModule_FreeCallReply)(reply);
        !allows
    }
}

unsafe extern "C" fn get(_: *const c_char, setting: *mut c_void) -> *mut RedisModuleString {
    // SAFETY: it is what `register_one` passed.
    let setting = unsafe { &*setting.cast::<Setting>() };
    let show = || {
        let value = OwnedWord::new((setting.get)(&current()).as_bytes());
        let lent = value.raw();
        LAST_SHOWN.0.set(Some(value));
        lent
    };
    guarded("CONFIG GET", show).unwrap_or(null_mut())
}

unsafe extern "C" fn set(
    _: *const c_char,
    value: *mut RedisModuleString,
    setting: *mut c_void,
    complaint: *mut *mut RedisModuleString,
) -> c_int {
    // SAFETY: the setting is what `register_one` passed, and the value is lent for this call.
    let (setting, value) = unsafe { (&*setting.cast::<Setting>(), Word::lent(value)) };
    let bytes = value.as_ref().map_or(&[][..], Word::bytes);
    let mut settings = current();
    match guarded("CONFIG SET", || (setting.set)(&mut settings, bytes)) {
        Some(Ok(())) => {
            CURRENT.0.set(settings);
            OK
        }
        Some(Err(reason)) => {
            // SAFETY: the host gave this place for a string, which it then frees.
            unsafe { complaint.write(OwnedWord::new(reason.as_bytes()).into_raw()) };
            ERR
        }
        None => ERR,
    }
}
