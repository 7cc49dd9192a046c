//! The options that give a new key a window.

use nigh::{Clock, Layout, RecentFilter, Window, Windowed};

use super::adapters::{Overlay, run_aside};
use crate::{Args, Context, Failure, Outcome, Run, args};

pub(crate) const NEEDS_NATIVE: Failure = Failure::fixed("ERR WINDOW needs the native layout");
pub(crate) const NO_SUCH_WINDOW: Failure =
    Failure::fixed("ERR this kind of filter cannot have a window: use BF.RESERVE with WINDOW");

/// `WINDOW span [PANES n] [CLOCK SERVER|EVENT] [NOREFRESH]`, in any order.
#[derive(Clone, Copy, Default)]
pub(crate) struct Options {
    span: Option<std::time::Duration>,
    panes: Option<u32>,
    clock: Option<Clock>,
    pub(crate) no_refresh: bool,
}

impl Options {
    /// Tells whether `option` is one of them, and if so takes its value from `next`.
    pub(crate) fn read<'a>(
        &mut self,
        context: &Context<'_>,
        option: &[u8],
        next: impl FnOnce() -> Outcome<&'a [u8]>,
    ) -> Outcome<bool> {
        match () {
            () if args::is(option, "WINDOW") => {
                self.span = Some(args::span(next()?, context.replaying)?)
            }
            () if args::is(option, "NOREFRESH") => self.no_refresh = true,
            () if args::is(option, "PANES") => {
                let panes = args::integer(next()?).and_then(|panes| panes.try_into().ok());
                self.panes = Some(panes.ok_or("ERR a window has from 2 to 1000 panes")?);
            }
            () if args::is(option, "CLOCK") => {
                let (word, clocks) = (next()?, [Clock::Server, Clock::Event]);
                let clock = clocks.into_iter().find(|clock| args::is(word, clock.name()));
                self.clock = Some(clock.ok_or("ERR the clock must be SERVER or EVENT")?);
            }
            () => return Ok(false),
        }
        Ok(true)
    }

    /// Takes them from the words after the first `fixed`, and gives all other words too.
    pub(crate) fn split<'a>(
        context: &Context<'_>,
        args: Args<'a>,
        fixed: usize,
    ) -> Outcome<(Vec<&'a [u8]>, Self)> {
        let (mut others, mut options) = (args[..fixed].to_vec(), Self::default());
        let mut words = args[fixed..].iter().copied();
        while let Some(word) = words.next() {
            if !options.read(context, word, || words.next().ok_or(Failure::ARITY))? {
                others.push(word);
            }
        }
        Ok((others, options))
    }

    /// Refuses them unless a filter that exists has all that they state.
    pub(crate) fn require_met_by(self, filter: &RecentFilter) -> Outcome {
        let window = filter.window();
        let is_met = self.span.is_none_or(|span| span == window.span())
            && self.panes.is_none_or(|panes| panes == window.panes())
            && self.clock.is_none_or(|clock| clock == window.clock())
            && !(self.no_refresh && filter.refreshes());
        let complaint = || format!("ERR the key has another window: {}", words_of(filter));
        is_met.then_some(()).ok_or_else(|| complaint().into())
    }

    pub(crate) fn window(self) -> Outcome<Option<Window>> {
        let window = match (self.span, self.panes) {
            (Some(span), Some(panes)) => Window::with_panes(span, panes)?,
            (Some(span), None) => Window::new(span)?,
            (None, None) if self.clock.is_none() && !self.no_refresh => return Ok(None),
            _ => return Err("ERR PANES, CLOCK and NOREFRESH need WINDOW".into()),
        };
        Ok(Some(window.with_clock(self.clock.unwrap_or_default())))
    }
}

/// The options that make a filter with this one's window.
pub(crate) fn words_of(filter: &RecentFilter) -> String {
    let (window, refresh) = (filter.window(), if filter.refreshes() { "" } else { " NOREFRESH" });
    let (span, panes, clock) = (window.span().as_millis(), window.panes(), window.clock().name());
    format!("WINDOW {span}ms PANES {panes} CLOCK {clock}{refresh}")
}

/// Runs a command that creates a sketch, and makes that a window's pane if the words after the first
/// `fixed` ask for one.
pub(crate) fn create(
    context: &mut Context<'_>,
    args: Args<'_>,
    fixed: usize,
    plain: Run,
) -> Outcome {
    let (others, options) = Options::split(context, args, fixed)?;
    let Some(window) = options.window()? else { return plain(context, args) };
    if options.no_refresh {
        return Err("ERR NOREFRESH is only for BF.RESERVE and BF.INSERT".into());
    }
    let mut keys = Overlay::new(context.keys, []);
    run_aside(context, &mut keys, |context| plain(context, &others))?;
    let empty = keys.put.filter(|empty| empty.layout() != Layout::Redis).ok_or(NEEDS_NATIVE)?;
    let ring = Windowed::new(empty, window)?;
    crate::require_room(ring.full_bytes())?;
    context.keys.put(args[1], ring.into())?;
    context.journal.verbatim();
    context.reply.ok();
    Ok(())
}
