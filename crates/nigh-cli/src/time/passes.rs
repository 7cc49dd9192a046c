//! Tells by the order of the rows which pass through a repeated hour a time is in.

use nigh_arrow::shown_at;

use super::{DAY, MINUTE, Refusal};

/// How far a row may be before the one above it, in a log that is in order.
const JITTER: i64 = MINUTE;

/// Rows in order go through a repeated hour, step back, and go through it again. Without that step,
/// nothing tells the two passes apart.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Passes {
    last: Option<i64>,
    stage: Stage,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Stage {
    #[default]
    Outside,
    /// The rows since this local time were taken for the first pass.
    First(i64),
    /// They have stepped back, and come to this one.
    Second(i64),
}

impl Passes {
    /// Picks one of the instants at which the clocks showed `local`.
    pub(super) fn pick(&mut self, local: i64, [first, second]: [i64; 2]) -> Result<i64, Refusal> {
        let last = self.last.unwrap_or(first);
        let (time, stage) = match self.stage {
            Stage::First(_) if first == second && (first - last).abs() <= JITTER => {
                (first, self.stage)
            }
            Stage::First(since) if first == second || (local - since).abs() > DAY => {
                return Err(doubt(since));
            }
            Stage::Second(since) if first == second && first < last - JITTER => {
                return Err(doubt(since));
            }
            _ if first == second => (first, Stage::Outside),
            _ if second < last - JITTER => return Err(doubt(local)),
            _ if first < last - JITTER => (second, Stage::Second(local)),
            Stage::First(_) => (first, self.stage),
            Stage::Second(_) if first <= last + JITTER => (first, self.stage),
            Stage::Second(_) | Stage::Outside => (first, Stage::First(local)),
        };
        *self = Self { last: Some(time), stage };
        Ok(time)
    }

    pub(super) fn finish(self) -> Result<(), Refusal> {
        if let Stage::First(since) = self.stage { Err(doubt(since)) } else { Ok(()) }
    }
}

fn doubt(local: i64) -> Refusal {
    let shown = shown_at(local).unwrap_or_default();
    Refusal::of_column(format!(
        "the zone's clocks showed {shown} twice, and the order of the rows does not tell which is meant: \
         give the times with their offsets, or leave out --timezone to count them as they read"
    ))
}
