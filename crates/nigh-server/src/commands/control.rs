//! The commands that the session runs itself.

use super::Command;

#[derive(Clone, Copy)]
pub(crate) enum Control {
    Multi,
    Exec,
    Discard,
    Watch,
    Unwatch,
    Reset,
}

pub(super) const COMMANDS: &[Command<Control>] = nigh_commands::rows!(Command:
    Transaction {
        "MULTI", 1, Read, None, Control::Multi, "Starts queueing commands.";
        "EXEC", 1, Read, None, Control::Exec, "Runs the queue as one, or replies null if a watched key has changed.";
        "DISCARD", 1, Read, None, Control::Discard, "Drops the queue.";
        "WATCH key [key ...]", -2, Read, All, Control::Watch, "Makes the next EXEC depend on these keys not changing.";
        "UNWATCH", 1, Read, None, Control::Unwatch, "Forgets the watched keys.";
    }
    Connection {
        "RESET", 1, Read, None, Control::Reset, "Makes the connection as new.";
    }
);
