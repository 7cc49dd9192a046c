//! Ctrl-C while the input is read ends the input, so that the answer so far can be printed.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, LazyLock};

use nix::poll::{PollFd, PollFlags, poll};
use signal_hook::consts::SIGINT;
use signal_hook::flag;

pub(crate) const EXIT_CODE: u8 = 130;
const POLL_MILLISECONDS: u8 = 100;

static SIGNALLED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
static STOPPED: AtomicBool = AtomicBool::new(false);

/// Until it is dropped, the first Ctrl-C does not end the process.
pub(crate) struct Caught {
    is_fatal: Arc<AtomicBool>,
}

pub(crate) fn catch() -> io::Result<Caught> {
    let is_fatal = Arc::<AtomicBool>::default();
    flag::register_conditional_default(SIGINT, Arc::clone(&is_fatal))?;
    flag::register(SIGINT, Arc::clone(&is_fatal))?;
    flag::register(SIGINT, Arc::clone(&SIGNALLED))?;
    Ok(Caught { is_fatal })
}

impl Drop for Caught {
    fn drop(&mut self) {
        self.is_fatal.store(true, SeqCst);
    }
}

/// Whether Ctrl-C has cut the input short.
pub(crate) fn has_happened() -> bool {
    SIGNALLED.load(SeqCst)
}

/// Ends the input for another thread, which has failed.
pub(crate) fn stop_reading() {
    STOPPED.store(true, SeqCst);
}

pub(crate) fn must_stop() -> bool {
    has_happened() || STOPPED.load(SeqCst)
}

/// A file whose reads fail once reading [`must_stop`], also while they wait on a quiet pipe.
pub(crate) struct Interruptible {
    pub(crate) file: File,
    pub(crate) may_block: bool,
}

impl Read for Interruptible {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !must_stop() {
            let waited_for = &mut [PollFd::new(self.file.as_fd(), PollFlags::POLLIN)];
            if !self.may_block || poll(waited_for, POLL_MILLISECONDS).is_ok_and(|ready| ready > 0) {
                return self.file.read(buffer);
            }
        }
        Err(io::Error::other("interrupted"))
    }
}
