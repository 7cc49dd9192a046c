//! The flags that choose a sketch. [`Spec`](nigh::Spec) has their defaults.

use clap::builder::{PossibleValuesParser, RangedI64ValueParser, TypedValueParser};
use nigh::{ErrorDetail, ItemRule, Kind, Layout, ValueType, sizing};

use crate::message::note;

pub(crate) fn kind() -> impl TypedValueParser<Value = Kind> {
    // The first is another kind with --window, and the second summarizes no input.
    let kinds = Kind::ALL.iter().filter(|kind| ![Kind::Windowed, Kind::RateLimiter].contains(kind));
    PossibleValuesParser::new(kinds.map(|kind| kind.name())).try_map(|name| name.parse())
}

pub(crate) fn layout() -> impl TypedValueParser<Value = Layout> {
    PossibleValuesParser::new(Layout::ALL.iter().map(|it| it.name())).try_map(|name| name.parse())
}

/// One flag serves the sketch that a command builds and the DataSketches images that it reads.
#[derive(clap::Args, Clone, Copy, Default)]
pub(crate) struct ItemsFlag {
    /// What the items of a Theta sketch or a DataSketches HyperLogLog are; `integers` hashes them as
    /// Spark does a column of integers [default: text for a new sketch]
    #[arg(long = "items", id = "item_rule", value_name = "RULE", ignore_case = true)]
    #[arg(value_parser = item_rule())]
    pub(crate) rule: Option<ItemRule>,
}

fn item_rule() -> impl TypedValueParser<Value = ItemRule> {
    PossibleValuesParser::new(ItemRule::CHOICES.iter().map(|it| it.name()))
        .try_map(|name| name.parse())
}

pub(crate) fn value_type() -> impl TypedValueParser<Value = ValueType> {
    PossibleValuesParser::new(ValueType::ALL.iter().map(|it| it.name()))
        .try_map(|name| name.parse())
}

pub(crate) fn list_length() -> RangedI64ValueParser<u32> {
    clap::value_parser!(u32).range(1..=1_000_000)
}

/// An error of the library, in terms of the flags.
pub(crate) fn advised(error: nigh::Error) -> anyhow::Error {
    anyhow::Error::msg(match error.detail() {
        Some(ErrorDetail::Setting("layout")) => format!("{error}: leave out --layout"),
        Some(ErrorDetail::Setting("window")) => {
            format!("--{error}, which cannot have a window: for a filter, build a recent-filter")
        }
        Some(ErrorDetail::Setting("k")) => format!("-{error}"),
        Some(ErrorDetail::Setting(_)) => format!("--{error}"),
        Some(ErrorDetail::Groups(_)) => format!("{error}: check --by, or raise --max-groups"),
        Some(ErrorDetail::RefusedItems(_)) => format!(
            "{error}: raise --capacity, pass --once to store no repeats, or leave --capacity out to fit the input"
        ),
        _ => return error.into(),
    })
}

/// The error that a filter of `items` has when it is asked for `error`, with a note if that is more.
pub(crate) fn note_reachable_error(items: u64, error: f64) -> f64 {
    let least = sizing::least_filter_error(items);
    // Less would not show in the digits that are printed.
    if least <= error / 100.0 {
        return error;
    }
    let reached = error + least;
    note(format!(
        "{items} items share 64-bit hashes with others, so the error is up to {reached:.2e} and not {error:e}"
    ));
    reached
}
