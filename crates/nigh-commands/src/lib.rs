//! What each sketch command means, written once for the server and the module.
//!
//! Internal to nigh: nothing here is a stable API.

pub mod args;
mod chunks;
pub mod double;
pub mod dump;
pub mod effect;
mod failure;
pub mod fusion;
pub mod glob;
mod host;
pub mod machine;
mod module_type;
mod recording;
mod replay;
pub mod settings;
mod table;
pub mod template;
mod trouble;
pub mod upload;

mod bloom;
mod bloomier;
mod count_min;
mod cuckoo;
mod hyperloglog;
mod rate;
mod sketch;
mod t_digest;
mod theta;
mod top_k;
mod window;

pub use failure::{Failure, FailureKind, Outcome};
pub use host::{Context, Found, FoundMut, Journal, Keyspace, Life, Reply, Unheard};
pub use module_type::{ModuleType, ModuleValue};
pub use replay::replay;
pub use settings::Settings;
pub use table::{Access, Keys, Spec};
pub use trouble::Trouble;
pub use upload::Upload;
pub use window::{as_timed_write, due_time, follow_clock, may_merge_panes, wrapped_command};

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
    pub run: Run,
}

type Run = fn(&mut Context<'_>, Args<'_>) -> Outcome;

impl Command {
    /// Runs it on keys with a window or without. Plain keys pay nothing for that.
    #[inline]
    pub fn call(&self, context: &mut Context<'_>, args: Args<'_>) -> Outcome {
        match (self.run)(context, args) {
            Err(failure) if failure.kind() == FailureKind::WrongType => {
                window::run(&self.spec, context, args)
            }
            outcome => outcome,
        }
    }
}

/// For a sketch that starts small: refuses now one whose full size would not fit.
fn require_room(full_bytes: u64) -> nigh::Result<()> {
    nigh::host::charge(usize::try_from(full_bytes).unwrap_or(usize::MAX))
}

/// All that the hosts need of the commands on some kinds of sketch.
struct Family {
    kinds: &'static [nigh::Kind],
    commands: &'static [Command],
    fusions: &'static [fusion::Fusion],
    /// `None` if the family journals only commands.
    replay: Option<Replay>,
}

/// Repeats an effect on a sketch of the family, and tells whether it fits.
type Replay = fn(effect::Effect<'_>, &mut nigh::Sketch) -> nigh::Result<bool>;

const FAMILIES: &[Family] = &[
    hyperloglog::FAMILY,
    theta::FAMILY,
    bloom::FAMILY,
    bloomier::FAMILY,
    cuckoo::FAMILY,
    count_min::FAMILY,
    top_k::FAMILY,
    t_digest::FAMILY,
    rate::FAMILY,
    window::FAMILY,
    sketch::FAMILY,
];

/// Repeats an effect on a sketch of any kind, and tells whether it fits.
fn replay_on(effect: effect::Effect<'_>, sketch: &mut nigh::Sketch) -> nigh::Result<bool> {
    let family = FAMILIES.iter().find(|family| family.kinds.contains(&sketch.kind()));
    family.and_then(|family| family.replay).map_or(Ok(false), |replay| replay(effect, sketch))
}

/// Every sketch command.
pub fn commands() -> impl Iterator<Item = &'static Command> {
    FAMILIES.iter().flat_map(|family| family.commands)
}

/// How many those are.
pub const COMMAND_COUNT: usize = {
    let (mut count, mut families) = (0, FAMILIES);
    while let [family, rest @ ..] = families {
        (count, families) = (count + family.commands.len(), rest);
    }
    count
};

/// Every command that works on a key with a window.
fn windowed() -> impl Iterator<Item = &'static window::RoleRow> {
    [window::ON_RINGS, bloom::WINDOWED, count_min::WINDOWED, sketch::WINDOWED].into_iter().flatten()
}

/// Every command that can be fused.
pub fn fusions() -> impl Iterator<Item = &'static fusion::Fusion> {
    FAMILIES.iter().flat_map(|family| family.fusions)
}

macro_rules! groups {
    ($($group:ident $name:literal $title:literal,)+) => {
        /// Commands that belong together.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Group {
            $($group,)+
        }

        impl Group {
            pub const ALL: &[Self] = &[$(Self::$group),+];

            /// Its ACL category.
            pub fn name(self) -> &'static str {
                match self { $(Self::$group => $name,)+ }
            }

            /// Its heading in the reference.
            pub fn title(self) -> &'static str {
                match self { $(Self::$group => $title,)+ }
            }
        }
    };
}

groups! {
    HyperLogLog "hyperloglog" "HyperLogLog as a Redis string",
    Distinct "distinct" "HyperLogLog at any precision",
    Theta "theta" "Theta sketch",
    Bloom "bloom" "Bloom filter",
    CountingBloom "cbf" "Counting Bloom filter",
    Bloomier "bloomier" "Bloomier filter",
    Cuckoo "cuckoo" "Cuckoo filter",
    CountMin "cms" "Count-Min",
    TopK "topk" "Top-K",
    TDigest "tdigest" "t-digest",
    Rate "rate" "Rate limiter",
    Window "window" "Time windows",
    Sketch "sketch" "Any sketch",
    Keyspace "keyspace" "Keys",
    String "string" "Strings",
    Bitmap "bitmap" "Bitmaps",
    Set "set" "Exact sets",
    Transaction "transaction" "Transactions",
    Connection "connection" "Connections",
    Server "server" "Server",
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_kind_has_one_family_in_lib_rs() {
        for kind in nigh::Kind::ALL {
            let families = super::FAMILIES.iter().filter(|family| family.kinds.contains(kind));
            assert_eq!(families.count(), 1, "{kind}");
        }
    }
}
