//! Stand-ins for the host, through which a plain command runs on the panes of a window.

use nigh::Sketch;

use crate::effect::{Action, Effect};
use crate::{Args, Context, Failure, Found, FoundMut, Journal, Keyspace, Outcome, Reply};

/// Shows one pane, whatever key is asked for.
pub(super) struct OnePane<'a>(pub(super) &'a mut Sketch);

impl Keyspace for OnePane<'_> {
    fn get(&self, _: &[u8]) -> Found<'_> {
        Found::Sketch(self.0)
    }

    fn get_mut(&mut self, _: &[u8]) -> FoundMut<'_> {
        FoundMut::Sketch(self.0)
    }

    fn put(&mut self, _: &[u8], _: Sketch) -> Outcome {
        Err(Failure::WRONG_TYPE)
    }
}

/// Shows sketches in the place of some of the host's keys, and keeps what is put.
pub(super) struct Overlay<'a> {
    host: &'a dyn Keyspace,
    shown: Vec<(&'a [u8], &'a Sketch)>,
    /// What any other key that holds a ring is shown as.
    ring: Option<&'a Sketch>,
    pub(super) put: Option<Sketch>,
}

impl<'a> Overlay<'a> {
    pub(super) fn new(
        host: &'a dyn Keyspace,
        shown: impl IntoIterator<Item = (&'a [u8], &'a Sketch)>,
    ) -> Self {
        let mut shown = Vec::from_iter(shown);
        shown.sort_by_key(|(key, _)| *key);
        Self { host, shown, ring: None, put: None }
    }

    pub(super) fn with_rings_as(self, pane: &'a Sketch) -> Self {
        Self { ring: Some(pane), ..self }
    }
}

impl Keyspace for Overlay<'_> {
    fn get(&self, key: &[u8]) -> Found<'_> {
        match self.shown.binary_search_by_key(&key, |(key, _)| key) {
            Ok(place) => Found::Sketch(self.shown[place].1),
            Err(_) => match (self.host.get(key), self.ring) {
                (Found::Sketch(Sketch::Windowed(_)), Some(pane)) => Found::Sketch(pane),
                (found, _) => found,
            },
        }
    }

    fn get_mut(&mut self, _: &[u8]) -> FoundMut<'_> {
        FoundMut::Other
    }

    fn put(&mut self, _: &[u8], sketch: Sketch) -> Outcome {
        self.put = Some(sketch);
        Ok(())
    }
}

/// Runs a command that replies to nobody, and whose changes are not journaled.
pub(super) fn run_aside(
    context: &Context<'_>,
    keys: &mut dyn Keyspace,
    run: impl FnOnce(&mut Context<'_>) -> Outcome,
) -> Outcome {
    // A window implies the native layout.
    let settings =
        &crate::Settings { default_layout: Some(nigh::Layout::Native), ..*context.settings };
    let (reply, journal) = (&mut PaneReply::Hidden, &mut Unrecorded);
    run(&mut Context {
        keys,
        reply,
        journal,
        settings,
        now: context.now,
        replaying: context.replaying,
    })
}

pub(crate) struct Unrecorded;

impl Journal for Unrecorded {
    fn verbatim(&mut self) {}

    fn command(&mut self, _: Args<'_>) {}

    fn read_mutated(&mut self) {}

    fn read_may_mutate(&self) -> bool {
        false
    }
}

/// The WINDOW.WRITE that runs a plain write at `time`.
pub(super) fn timed_write<'a>(time: &'a [u8], write: Args<'a>) -> Vec<&'a [u8]> {
    [&[b"WINDOW.WRITE", write[1], b"AT", time, write[0]], &write[2..]].concat()
}

/// Gives the time of a WINDOW.WRITE to all that its command journals.
pub(super) struct Timed<'a> {
    host: &'a mut dyn Journal,
    time: u64,
    /// The events are too old for the window, so nothing of them is kept.
    is_dropped: bool,
    /// The plain write, if the WINDOW.WRITE named another time, and so cannot be repeated as it came.
    retimed: Option<Args<'a>>,
    pub(super) is_recorded: bool,
}

impl<'a> Timed<'a> {
    pub(super) fn new(
        host: &'a mut dyn Journal,
        time: u64,
        is_dropped: bool,
        retimed: Option<Args<'a>>,
    ) -> Self {
        Self { host, time, is_dropped, retimed, is_recorded: false }
    }

    fn record(&mut self, entry: impl FnOnce(&mut dyn Journal, u64)) {
        if !self.is_dropped {
            self.is_recorded = true;
            entry(self.host, self.time);
        }
    }
}

impl Journal for Timed<'_> {
    fn verbatim(&mut self) {
        match self.retimed {
            Some(args) => self.command(args),
            None => self.record(|host, _| host.verbatim()),
        }
    }

    fn command(&mut self, args: Args<'_>) {
        self.record(|host, time| host.command(&timed_write(time.to_string().as_bytes(), args)));
    }

    fn read_mutated(&mut self) {}

    fn read_may_mutate(&self) -> bool {
        false
    }

    fn takes_effects(&self) -> bool {
        self.host.takes_effects()
    }

    fn effect(&mut self, effect: Effect<'_>) {
        self.record(|host, time| {
            let payload =
                &[&time.to_le_bytes(), &[effect.action as u8][..], effect.payload].concat();
            host.effect(Effect { action: Action::Timed, payload, ..effect });
        });
    }
}

/// What an add to one pane replies, less what would not be true of the window.
pub(super) enum PaneReply<'a> {
    Hidden,
    /// No item is named as pushed off a list, and a dropped event is not said to have changed it.
    Shown {
        host: &'a mut dyn Reply,
        is_dropped: bool,
    },
}

macro_rules! passed_on {
    ($($method:ident($($name:ident: $type:ty)?))+) => {$(
        fn $method(&mut self, $($name: $type)?) {
            if let Self::Shown { host, .. } = self {
                host.$method($($name)?);
            }
        }
    )+};
}

impl Reply for PaneReply<'_> {
    passed_on! {
        status(text: &str) error(text: &str) failure(failure: &Failure) boolean(value: bool)
        double(value: f64) null() nulls(count: usize) array(len: usize) map(pairs: usize)
    }

    fn is_resp3(&self) -> bool {
        matches!(self, Self::Shown { host, .. } if host.is_resp3())
    }

    fn integer(&mut self, value: i64) {
        if let Self::Shown { host, is_dropped } = self {
            host.integer(if *is_dropped { 0 } else { value });
        }
    }

    fn bulk(&mut self, _: &[u8]) {
        self.null();
    }
}
