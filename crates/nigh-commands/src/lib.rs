//! What each sketch command means, written once for the server and the module.
//!
//! Internal to nigh: nothing here is a stable API.

pub mod args;
pub mod double;
pub mod dump;
pub mod effect;
mod failure;
pub mod fusion;
mod host;
mod module_type;
pub mod settings;
mod table;
pub mod upload;

mod bloom;
mod bloomier;
mod count_min;
mod cuckoo;
mod hyperloglog;
mod sketch;
mod t_digest;
mod top_k;

pub use failure::{Failure, Outcome};
pub use host::{Context, Found, FoundMut, Journal, Keyspace, Reply};
pub use module_type::{ModuleType, ModuleValue};
pub use settings::Settings;
pub use table::{Access, Group, Keys, Spec};
pub use upload::Upload;

/// A command's name and arguments, borrowed from the host.
pub type Args<'a> = &'a [&'a [u8]];

/// One answer for each item of a command. Batches of a usual size stay on the stack.
type Answers = smallvec::SmallVec<[bool; 1024]>;

/// Makes them `len` copies of `answer`. `resize` would push one at a time, and a new value would be
/// moved whole.
#[inline]
fn fill_answers(answers: &mut Answers, len: usize, answer: bool) {
    answers.clear();
    answers.extend(std::iter::repeat_n(answer, len));
}

/// One row of the command table.
pub struct Command {
    pub spec: Spec,
    /// Called with the arity checked. It either replies once or returns a failure, never both.
    pub run: fn(&mut Context<'_>, Args<'_>) -> Outcome,
}

/// For a sketch that starts small: refuses now one whose full size would not fit.
fn require_room(full_bytes: u64) -> nigh::Result<()> {
    nigh::host::charge(usize::try_from(full_bytes).unwrap_or(usize::MAX))
}

/// Every sketch command.
pub fn commands() -> impl Iterator<Item = &'static Command> {
    [
        hyperloglog::COMMANDS,
        bloom::COMMANDS,
        bloomier::COMMANDS,
        cuckoo::COMMANDS,
        count_min::COMMANDS,
        top_k::COMMANDS,
        t_digest::COMMANDS,
        sketch::COMMANDS,
    ]
    .into_iter()
    .flatten()
}
