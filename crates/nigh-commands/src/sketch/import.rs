//! SKETCH.IMPORT: a sketch file or an image becomes a key, or is merged into one.

use nigh::host::{Timeline, require_near_clock};
use nigh::{Kind, Layout, Sketch, TDigest};

use super::format::{Format, Reading, value_type};
use crate::window::{self, Moment, Role};
use crate::{Args, Context, Failure, Found, FoundMut, Outcome, args, chunks, top_k};

#[derive(Default)]
struct Options {
    reading: Reading,
    replaces: bool,
    keeps_expiry: bool,
    merges: bool,
    at: Option<Moment>,
}

impl Options {
    fn parse(words: Args<'_>) -> Outcome<Self> {
        let (mut options, mut words) = (Self::default(), words.iter().copied());
        while let Some(word) = words.next() {
            let mut value = || words.next().ok_or(Failure::SYNTAX);
            match () {
                () if args::is(word, "FORMAT") => options.reading.format = Format::named(value()?)?,
                () if args::is(word, "ITEMS") => {
                    options.reading.items = Some(args::item_rule(value()?)?)
                }
                () if args::is(word, "VALUES") => {
                    options.reading.values = Some(value_type(value()?)?)
                }
                () if args::is(word, "AT") => options.at = Some(Moment::at(value()?)?),
                () if args::is(word, "REPLACE") => options.replaces = true,
                () if args::is(word, "KEEPTTL") => options.keeps_expiry = true,
                () if args::is(word, "MERGE") => options.merges = true,
                () => return Err(Failure::SYNTAX),
            }
        }
        match options {
            Self { replaces: true, merges: true, .. } => {
                Err("ERR give REPLACE or MERGE, and not both".into())
            }
            Self { merges: false, at: Some(_), .. } => Err("ERR AT needs MERGE".into()),
            Self { replaces: false, keeps_expiry: true, .. } => {
                Err("ERR KEEPTTL needs REPLACE".into())
            }
            Self { reading: Reading { format: Format::Nigh, values: Some(_), .. }, .. } => {
                Err("ERR VALUES needs FORMAT DATASKETCHES".into())
            }
            _ => Ok(options),
        }
    }

    /// Journals an image as the file that it became, so that no replay depends on a conversion.
    fn journal(&self, context: &mut Context<'_>, args: Args<'_>, file: &[u8]) {
        if self.reading.is_verbatim() {
            return context.journal.verbatim();
        }
        let flags: [(bool, &[u8]); 3] =
            [(self.replaces, b"REPLACE"), (self.keeps_expiry, b"KEEPTTL"), (self.merges, b"MERGE")];
        let flags = flags.into_iter().filter_map(|(is_given, word)| is_given.then_some(word));
        context.journal.command(&Vec::from_iter([args[0], args[1], file].into_iter().chain(flags)));
    }
}

pub(super) fn import(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let (key, options) = (args[1], Options::parse(&args[3..])?);
    match context.keys.get(key) {
        Found::Sketch(Sketch::Windowed(_)) if options.merges => {
            merge_into_window(context, args, options)
        }
        Found::Missing if options.at.is_some() => {
            Err("ERR not found: AT is for a key that has a window".into())
        }
        Found::Missing => create(context, args, options),
        _ if options.replaces => create(context, args, options),
        _ if options.merges => merge(context, args, options),
        _ => Err(Failure::BUSY_KEY),
    }
    .map(|()| context.reply.ok())
}

/// The same, inside a WINDOW.WRITE.
pub(super) fn timed(
    _: &Role,
    context: &mut Context<'_>,
    args: Args<'_>,
    moment: Moment,
) -> Outcome {
    let options = Options::parse(&args[3..])?;
    if !options.merges || options.at.is_some() || !moment.has_time() {
        return Err(Failure::SYNTAX);
    }
    merge_into_window(context, args, Options { at: Some(moment), ..options })
        .map(|()| context.reply.ok())
}

fn create(context: &mut Context<'_>, args: Args<'_>, options: Options) -> Outcome {
    let (key, (mut sketch, file)) = (args[1], options.reading.decode(context, args[2])?);
    let behind = |it: Timeline| window::host_time(context, &it).filter(|now| it.is_ahead_of(*now));
    let Some((time, now)) = sketch.time().zip(sketch.timeline().and_then(behind)) else {
        chunks::store(context, key, sketch)?;
        if !options.keeps_expiry {
            context.keys.persist(key);
        }
        options.journal(context, args, &file);
        return Ok(());
    };
    require_near_clock(time, now)?;
    sketch.rewind(now)?;
    chunks::put_as_file(context, key, sketch, options.keeps_expiry)
}

fn merge(context: &mut Context<'_>, args: Args<'_>, options: Options) -> Outcome {
    let (key, old) = (args[1], super::find(context.keys, args[1])?);
    if options.at.is_some() && old.window().is_none() {
        return Err("ERR the key has no window, and so takes no AT".into());
    }
    let mut merged = old.try_clone()?;
    let (theirs, file) = options.reading.decode(context, args[2])?;
    if let (Sketch::RedisTopK(_), Kind::TopK) = (&merged, theirs.kind()) {
        return Err(top_k::DOES_NOT_MERGE);
    }
    let theirs = digest_in(merged.layout(), theirs)?;
    merged.merge(&theirs)?;
    chunks::store(context, key, merged)?;
    options.journal(context, args, &file);
    Ok(())
}

fn merge_into_window(context: &mut Context<'_>, args: Args<'_>, options: Options) -> Outcome {
    let (key, (theirs, file)) = (args[1], options.reading.decode(context, args[2])?);
    if let Sketch::Windowed(theirs) = &theirs {
        if options.at.is_some() {
            return Err(
                "ERR the file has a window, whose events have their own times: leave out AT".into(),
            );
        }
        return window::merge_file(context, key, theirs);
    }
    let theirs = digest_in(Layout::Native, theirs)?;
    let words = [args[0], key, &file, b"MERGE"];
    options.at.unwrap_or_default().write(context, &words, |context, time| {
        let FoundMut::Sketch(Sketch::Windowed(ring)) = context.keys.get_mut(key) else {
            return Err(Failure::WRONG_TYPE);
        };
        ring.merge_into_pane(time, &theirs)?;
        context.journal.command(&words);
        Ok(())
    })
}

/// Converts a t-digest, the only kind that merges across layouts. Any other sketch stays as it is.
fn digest_in(layout: Layout, sketch: Sketch) -> nigh::Result<Sketch> {
    Ok(match (sketch, layout) {
        (Sketch::TDigest(digest), Layout::Redis) => digest.to_redis()?.into(),
        (Sketch::RedisTDigest(digest), Layout::Native) => TDigest::from_redis(&digest)?.into(),
        (sketch, _) => sketch,
    })
}
