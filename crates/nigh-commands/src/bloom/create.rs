//! The parameters of a new filter, and BF.RESERVE.

use std::cell::Cell;
use std::ops::RangeInclusive;

use nigh::{ErrorKind, Layout, RecentFilter, ScalableBloom, Sketch, Window, redis};

use super::find_any;
use crate::recording::layout_words;
use crate::settings::{MAX_BLOOM_ERROR, MAX_CAPACITY, MAX_EXPANSION};
use crate::window::creation::{NEEDS_NATIVE, Options, words_of};
use crate::{Args, Context, Failure, Found, Outcome, args, double};

pub(super) const UNKNOWN_OPTION: Failure = Failure::fixed("Unknown argument received");
pub(super) const EXISTS: Failure = Failure::fixed("ERR item exists");

const CAPACITIES: RangeInclusive<i64> = 1..=MAX_CAPACITY;
const EXPANSIONS: RangeInclusive<i64> = 0..=MAX_EXPANSION;

#[derive(Clone, Copy)]
pub(super) struct Recipe {
    pub(super) error: f64,
    pub(super) capacity: u64,
    pub(super) expansion: u32,
    /// Apart from `expansion`, since Redis's layout stores that even in a non-scaling filter.
    pub(super) non_scaling: bool,
    /// `None` is for whichever meets the error.
    pub(super) layout: Option<Layout>,
}

impl Recipe {
    pub(super) fn new(context: &Context<'_>) -> Self {
        let settings = context.settings;
        Self {
            error: settings.bf_error_rate,
            capacity: settings.bf_initial_size,
            expansion: settings.bf_expansion_factor.into(),
            non_scaling: false,
            layout: context.default_layout(),
        }
    }

    pub(super) fn build(self) -> Outcome<Sketch> {
        let Self { capacity, expansion, .. } = self;
        let (error, scales) = (self.error.min(MAX_BLOOM_ERROR), !self.non_scaling && expansion > 0);
        let growth = if scales { expansion } else { 0 };
        let layout = self.layout.unwrap_or_else(|| layout_that_meets(capacity, error, growth));
        let built = if layout == Layout::Redis {
            redis::Bloom::with_options(capacity, error, expansion, scales).map(Sketch::from)
        } else {
            ScalableBloom::with_expansion(capacity, error, growth).map(Sketch::from)
        };
        built.map_err(|error| match error.kind() {
            ErrorKind::OutOfMemory => error.into(),
            _ => "ERR could not create filter".into(),
        })
    }

    /// Puts a filter with a window at `key`, and journals that so that no setting matters on replay.
    pub(super) fn create_recent(
        self,
        context: &mut Context<'_>,
        key: &[u8],
        window: Window,
        options: Options,
    ) -> Outcome {
        if self.non_scaling {
            return Err("ERR a filter with a window sizes itself, and cannot be NONSCALING".into());
        }
        let error = self.error.min(MAX_BLOOM_ERROR);
        let filter = RecentFilter::new(self.capacity, error, window)?;
        crate::require_room(nigh::sizing::recent_filter_bytes(self.capacity, error, window)?)?;
        let filter = if options.no_refresh { filter.without_refresh() } else { filter };
        let rest = format!("{} {} {}", double::format(error), self.capacity, words_of(&filter));
        context.keys.put(key, filter.into())?;
        let rest = rest.split_whitespace().map(str::as_bytes);
        context.journal.command(&Vec::from_iter([b"BF.RESERVE", key].into_iter().chain(rest)));
        Ok(())
    }

    /// Journals the creation so that no setting matters on replay: as BF.INSERT if there are
    /// `items`, and otherwise as BF.RESERVE.
    pub(super) fn journal(
        self,
        context: &mut Context<'_>,
        key: &[u8],
        layout: Layout,
        items: Args<'_>,
    ) {
        // RedisBloom's BF.RESERVE cannot be told the expansion that a non-scaling filter stores.
        if self.non_scaling
            && items.is_empty()
            && let Found::Sketch(Sketch::RedisBloom(filter)) = context.keys.get(key)
            && !context.journal.takes_effects()
        {
            return context.journal.command(&[b"BF.LOADCHUNK", key, b"1", &filter.dump_header()]);
        }
        let (error, capacity) = (double::format(self.error), self.capacity.to_string());
        let (error, capacity, expansion) =
            (error.as_bytes(), capacity.as_bytes(), self.expansion.to_string());
        let mut words: Vec<&[u8]> = match items {
            [] => vec![b"BF.RESERVE", key, error, capacity],
            _ => vec![b"BF.INSERT", key, b"ERROR", error, b"CAPACITY", capacity],
        };
        words.extend([b"EXPANSION", expansion.as_bytes()]);
        if self.non_scaling {
            words.push(b"NONSCALING");
        }
        words.extend(layout_words(layout));
        if !items.is_empty() {
            words.push(b"ITEMS");
            words.extend_from_slice(items);
        }
        context.journal.command(&words);
    }
}

/// Redis's, unless it would miss the error.
fn layout_that_meets(capacity: u64, error: f64, expansion: u32) -> Layout {
    type Asked = (u64, f64, u32);
    thread_local! {
        /// Working it out takes longer than creating a small filter, and most are created alike.
        static LAST: Cell<Option<(Asked, bool)>> = const { Cell::new(None) };
    }
    let asked = (capacity, error, expansion);
    let meets = match LAST.get() {
        Some((last, meets)) if last == asked => meets,
        _ => redis::Bloom::meets_error(capacity, error, expansion),
    };
    LAST.set(Some((asked, meets)));
    if meets { Layout::Redis } else { Layout::Native }
}

/// The layout of a new filter, given the one that was `asked` for.
fn layout(
    asked: Option<Layout>,
    window: Options,
    context: &Context<'_>,
) -> Outcome<Option<Layout>> {
    match (asked, window.window()?) {
        (Some(Layout::Redis), Some(_)) => Err(NEEDS_NATIVE),
        _ => Ok(asked.or(context.default_layout())),
    }
}

pub(super) fn error_rate(word: &[u8]) -> Outcome<f64> {
    let rate = args::double(word).ok_or("ERR bad error rate")?;
    if rate <= 0.0 || rate >= 1.0 {
        return Err("ERR error rate must be in the range (0.000000, 1.000000)".into());
    }
    Ok(rate)
}

pub(super) fn capacity(word: &[u8]) -> Outcome<u64> {
    within("capacity", word, CAPACITIES).map(|capacity| capacity as u64)
}

fn expansion(word: &[u8]) -> Outcome<u32> {
    within("expansion", word, EXPANSIONS).map(|expansion| expansion as u32)
}

fn within(name: &str, word: &[u8], range: RangeInclusive<i64>) -> Outcome<i64> {
    let value = args::integer(word).ok_or_else(|| format!("ERR bad {name}"))?;
    if !range.contains(&value) {
        let (least, most) = range.into_inner();
        return Err(format!("ERR {name} must be in the range [{least}, {most}]").into());
    }
    Ok(value)
}

pub(super) fn reserve(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let (args, window) = Options::split(context, args, 4)?;
    let (args, asked) = args::split_layout(&args, 4)?;
    let (key, options) = (args[1], &args[4..]);
    if options.len() > 3 {
        return Err(Failure::ARITY);
    }
    let mut recipe = Recipe {
        error: error_rate(args[2])?,
        capacity: capacity(args[3])?,
        layout: layout(asked, window, context)?,
        ..Recipe::new(context)
    };
    let (mut options, mut expands) = (options.iter(), false);
    while let Some(option) = options.next() {
        if args::is(option, "NONSCALING") {
            recipe.non_scaling = true;
        } else if args::is(option, "EXPANSION") {
            recipe.expansion = expansion(options.next().ok_or("ERR no expansion")?)?;
            expands = recipe.expansion > 0;
        } else {
            return Err(UNKNOWN_OPTION);
        }
    }
    // The journal spells out the default expansion that a non-scaling filter stores.
    if recipe.non_scaling && expands && !context.replaying {
        return Err("Nonscaling filters cannot expand".into());
    }
    if find_any(context.keys, key)?.is_some() {
        return Err(EXISTS);
    }
    if let Some(asked) = window.window()? {
        recipe.create_recent(context, key, asked, window)?;
    } else {
        let filter = recipe.build()?;
        let layout = filter.layout();
        context.keys.put(key, filter)?;
        recipe.journal(context, key, layout, &[]);
    }
    context.reply.ok();
    Ok(())
}

/// The options of BF.INSERT.
pub(super) struct Insertion {
    /// `None` with NOCREATE.
    pub(super) recipe: Option<Recipe>,
    pub(super) window: Options,
    /// The place of the first item.
    pub(super) first: usize,
}

pub(super) fn parse_insert(context: &Context<'_>, args: Args<'_>) -> Outcome<Insertion> {
    let (mut recipe, mut creates) = (Recipe::new(context), true);
    let (mut window, mut asked) = (Options::default(), None);
    let mut rest = args[2..].iter();
    let mut next = || rest.next().copied().ok_or(Failure::ARITY);
    loop {
        let option = next()?;
        let is = |keyword| args::is(option, keyword);
        if is("ITEMS") {
            break;
        } else if is("CAPACITY") {
            recipe.capacity = capacity(next()?).map_err(|_| "Bad capacity")?;
        } else if is("ERROR") {
            recipe.error = error_rate(next()?).map_err(|_| "Bad error rate")?;
        } else if is("EXPANSION") {
            recipe.expansion = expansion(next()?).map_err(|_| "Bad expansion")?;
        } else if is("LAYOUT") {
            asked = Some(args::layout(next()?)?);
        } else if is("NONSCALING") {
            recipe.non_scaling = true;
        } else if is("NOCREATE") {
            creates = false;
        } else if !window.read(context, option, &mut next)? {
            return Err(UNKNOWN_OPTION);
        }
    }
    recipe.layout = layout(asked, window, context)?;
    match rest.len() {
        0 => Err(Failure::ARITY),
        items => {
            Ok(Insertion { recipe: creates.then_some(recipe), window, first: args.len() - items })
        }
    }
}
