//! Durations and sizes that are written with their unit, such as `1.5s` or `12 KiB`.

use nigh_arrow::quantities::{DURATIONS, SIZES, Units, factor};
use nigh_arrow::spellings;

use crate::message::quoted;
use crate::number::{self, Decimal};

/// The unit that numbers are converted to.
#[derive(Clone, Copy)]
pub(crate) struct Unit {
    family: Units,
    factor: f64,
}

impl Unit {
    pub(crate) fn named(name: &str) -> Result<Self, &'static str> {
        let of = |family| Some(Self { family, factor: factor(family, name)? });
        let unit = of(DURATIONS).or(of(SIZES));
        unit.ok_or("expected ns, us, ms, s, m, h or d, or B, kB, MB, GB, TB, KiB, MiB, GiB or TiB")
    }

    /// What a column of durations is converted to.
    pub(crate) fn of_durations(self) -> Option<nigh_arrow::Unit> {
        (self.family == DURATIONS).then(|| nigh_arrow::Unit::of_nanoseconds(self.factor as u64))
    }

    /// A number without a unit is taken to be in this one. `1m30s` is a sum.
    pub(crate) fn read(self, text: &[u8], decimal: Option<Decimal>) -> Result<f64, String> {
        let spelled_out = || Some(self.of_durations()?.count(spellings::duration(text)?));
        if text.last().is_none_or(|last| !last.is_ascii_alphabetic()) {
            return number::real(text, decimal).or_else(|cause| spelled_out().ok_or(cause));
        }
        if let Some(count) =
            (text.ends_with(b"day") || text.ends_with(b"days")).then(spelled_out).flatten()
        {
            return Ok(count);
        }
        let unknown = || {
            let names = Vec::from_iter(self.family.iter().map(|(name, _)| *name)).join(", ");
            format!("{} is not a number with one of the units {names}", quoted(text))
        };
        let whole = str::from_utf8(text).map_err(|_| unknown())?.trim();
        let (sign, mut rest) = whole.strip_prefix('-').map_or((1.0, whole), |rest| (-1.0, rest));
        let mut sum = 0.0;
        while !rest.is_empty() {
            let starts_unit = |(at, c): &(usize, char)| {
                let is_exponent =
                    matches!(c, 'e' | 'E') && !rest[at + 1..].starts_with(char::is_alphabetic);
                c.is_alphabetic() && !is_exponent
            };
            let (at, _) = rest.char_indices().find(starts_unit).ok_or_else(unknown)?;
            let (digits, after) = rest.split_at(at);
            let (name, after) =
                after.split_at(after.find(|c: char| !c.is_alphabetic()).unwrap_or(after.len()));
            let factor = factor(self.family, name).ok_or_else(unknown)?;
            let number = number::real(digits.trim().as_bytes(), decimal)?;
            // The quotient that is a whole number is exact.
            sum += match factor >= self.factor {
                true => number * (factor / self.factor),
                false => number / (self.factor / factor),
            };
            rest = after;
        }
        Some(sign * sum).filter(|sum| sum.is_finite()).ok_or_else(unknown)
    }
}

/// The flag that would read `text`, if it has a unit.
pub(crate) fn advice(text: &[u8]) -> &'static str {
    let reads = |name| Unit::named(name).is_ok_and(|unit| unit.read(text, None).is_ok());
    match () {
        () if reads("ms") => ": --unit ms reads durations",
        () if reads("B") => ": --unit B reads sizes",
        () => "",
    }
}
