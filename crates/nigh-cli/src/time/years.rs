//! Gives a year to times that have none, by the order of the rows.

use jiff::civil::DateTime;
use nigh_arrow::local_time;

use super::{DAY, Refusal};

/// How far apart two rows may be around New Year, or out of order, if they have no year.
const NEAR: i64 = 62 * DAY;
/// How closely a row must follow the last to be in the year before, or as a file's first in the next.
const LEAP: i64 = 7 * DAY;

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Years {
    last: Option<DateTime>,
    starts_file: bool,
}

impl Years {
    pub(super) fn start_file(&mut self) {
        self.starts_file = self.last.is_some();
    }

    /// Puts a time in `year` if it is the first, and otherwise near the last, or later in the same year.
    pub(super) fn date(
        &mut self,
        in_year: impl Fn(i16) -> Option<DateTime>,
        year: i16,
    ) -> Result<DateTime, Refusal> {
        let year = self.last.map_or(year, DateTime::year);
        let same = || in_year(year).ok_or_else(|| format!("is no time in {year}"));
        let shown = match self.last {
            None => same()?,
            Some(last) => {
                let gap = |it: DateTime| (local_time(it) - local_time(last)).abs();
                let mut years = [year, year + 1, year - 1].into_iter().filter_map(&in_year);
                let leaps = |it: DateTime| it.year() != year && gap(it) > LEAP;
                let leaps_back = |it: DateTime| leaps(it) && it < last;
                let near =
                    years.find(|it| gap(*it) <= NEAR && !(self.starts_file && leaps_back(*it)));
                let shown = near.map_or_else(same, Ok)?;
                let is_in_doubt = leaps_back(shown) || self.starts_file && leaps(shown);
                if is_in_doubt || near.is_none() && shown < last {
                    return Err(Refusal::of_column(format!(
                        "has no clear year after {last}: sort the rows by time and join the files \
                         with cat, or read each year on its own"
                    )));
                }
                shown
            }
        };
        *self = Self { last: Some(shown), starts_file: false };
        Ok(shown)
    }
}
