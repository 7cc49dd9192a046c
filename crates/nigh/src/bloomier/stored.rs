//! The filter as a sketch file.

use super::Bloomier;
use super::cell::{CellFormat, MAX_FINGERPRINT_BITS};
use super::geometry::{Geometry, MAX_SEGMENT_BITS};
use crate::codec::Body;
use crate::codec::{Reader, Writer};
use crate::error::require_valid;
use crate::state::State;
use crate::{Parameter, Result};

impl Body for Bloomier {
    fn write_body(&self, out: &mut Writer<'_>) {
        out.u64(self.seed);
        out.u64(self.len);
        out.u8(self.format.fingerprint_bits as u8);
        out.u8(self.format.value_bits as u8);
        out.u8(self.geometry.segment_bits as u8);
        out.u32(self.geometry.segments);
        out.u32(self.geometry.attempt);
        out.cells(&self.table);
    }

    fn read_body(input: &mut Reader<'_>) -> Result<Self> {
        let (seed, len) = (input.u64()?, input.u64()?);
        let format =
            CellFormat { fingerprint_bits: input.u8()?.into(), value_bits: input.u8()?.into() };
        let geometry = Geometry {
            segment_bits: input.u8()?.into(),
            segments: input.u32()?,
            attempt: input.u32()?,
        };
        require_valid(
            (1..=MAX_FINGERPRINT_BITS).contains(&format.fingerprint_bits)
                && format.value_bits <= u64::BITS
                && geometry.segment_bits <= MAX_SEGMENT_BITS
                && geometry.segments > 0
                && (len..=u32::MAX.into()).contains(&geometry.cells()),
            "a Bloomier filter has an impossible shape",
        )?;
        let table = input.large_cells(format.table_bytes(geometry.cells()))?;
        Ok(Self { table, geometry, format, len, seed })
    }

    fn heap_bytes(&self) -> usize {
        self.table.len()
    }

    fn state(&self) -> State {
        State {
            items: Some(self.len),
            fill: None,
            error: Some(self.false_positive_rate()),
            parameters: vec![
                ("fingerprint-bits", Parameter::Integer(self.format.fingerprint_bits.into())),
                ("value-bits", Parameter::Integer(self.format.value_bits.into())),
                ("seed", Parameter::Integer(self.seed)),
            ],
        }
    }
}
