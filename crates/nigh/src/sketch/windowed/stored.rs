//! A ring in a sketch file, and its summary.

use std::time::Duration;

use super::super::stored::{EXTENDED, Tagged};
use super::super::{Sketch, Summary, WINDOWED_TAG};
use super::{Pane, Ring, Windowed, panes};
use crate::codec::{Body, Reader, Writer};
use crate::error::require_valid;
use crate::state::State;
use crate::window::Timeline;
use crate::{Kind, Layout, Parameter, Result, budget};

/// The bit of a pane's age which says that it is extended and the empty pane is not, or the reverse.
const OTHER_TAG: u32 = 1 << 31;

impl<S: Pane> Body for Windowed<S> {
    fn write_body(&self, out: &mut Writer<'_>) {
        let Ring { timeline, empty, panes, .. } = &self.ring;
        timeline.write(out);
        out.u8(empty.tag());
        empty.write(out);
        out.u32(panes.len() as u32);
        for (pane, sketch) in panes {
            let age = (timeline.pane() - pane) as u32;
            out.u32(if sketch.tag() == empty.tag() { age } else { age | OTHER_TAG });
            sketch.write(out);
        }
    }

    fn read_body(input: &mut Reader<'_>) -> Result<Self> {
        const IMPOSSIBLE: &str = "a window has an impossible pane";
        let (timeline, tag) = (Timeline::read(input)?, input.u8()?);
        require_valid(tag & !EXTENDED != WINDOWED_TAG, IMPOSSIBLE)?;
        let empty = Sketch::read_body(tag, input)?;
        require_valid(panes::is_empty(&empty), IMPOSSIBLE)?;
        let (mut panes, mut earliest) = (Vec::new(), timeline.oldest_stored_pane());
        for _ in 0..input.u32()? {
            let age = input.u32()?;
            let tag = if age & OTHER_TAG == 0 { tag } else { tag ^ EXTENDED };
            let pane = timeline.pane().checked_sub((age & !OTHER_TAG).into());
            require_valid(pane >= Some(earliest), IMPOSSIBLE)?;
            let (pane, sketch) = (pane.unwrap_or_default(), Sketch::read_body(tag, input)?);
            let fits = panes::require_alike(&empty, &sketch).is_ok() && !panes::is_empty(&sketch);
            require_valid(fits, IMPOSSIBLE)?;
            budget::reserve(&mut panes, 1)?;
            panes.push((pane, sketch));
            earliest = pane + 1;
        }
        panes.retain(|(pane, _)| *pane >= timeline.oldest_pane());
        Ok(Self::over(Ring::new(timeline, empty, panes)))
    }

    fn heap_bytes(&self) -> usize {
        self.ring.heap_bytes()
    }

    fn state(&self) -> State {
        self.state_at(self.time())
    }
}

impl<S: Pane> Windowed<S> {
    /// Its size, and the items, error and parameters of the window that ends at its own time.
    pub fn summary(&self) -> Summary {
        self.state().into_summary(Kind::Windowed, Layout::Native, self.memory_bytes())
    }

    /// The total that a merge of the panes would have.
    #[doc(hidden)]
    pub fn weight_within(&self, time: u64, last: Option<Duration>) -> Result<u64> {
        let weights = self.ring.live(time, last)?.iter().map(|(_, pane)| panes::weight(pane));
        Ok(weights.fold(0, u64::saturating_add))
    }

    pub(in crate::sketch) fn state_at(&self, now: u64) -> State {
        let (ring, time) = (&self.ring, now.max(self.time()));
        let Summary { items, error, parameters: own, .. } = match ring.empty {
            // A view does not load a Count-Min's counters, and its summary needs none.
            Sketch::CountMin(_) => {
                Summary { items: self.weight_within(time, None).ok(), ..ring.empty.summary() }
            }
            _ => ring.merged(time, None).map_or_else(
                |_| Summary { items: None, error: None, ..ring.empty.summary() },
                |merged| merged.summary(),
            ),
        };
        let kind = ("pane-kind", Parameter::Word(self.pane_kind().name()));
        let layout = Some(ring.empty.layout()).filter(|layout| *layout != Layout::Native);
        let layout = layout.map(|layout| ("pane-layout", Parameter::Word(layout.name())));
        let parameters = [kind]
            .into_iter()
            .chain(layout)
            .chain(own)
            .chain(ring.timeline.parameters(time))
            .collect();
        State { items, fill: None, error, parameters }
    }
}
