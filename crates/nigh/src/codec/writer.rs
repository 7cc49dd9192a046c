use bytemuck::Pod;

use super::image::{Image, Piece};
use super::rice::{self, Coding};
use super::{ARRAY_CLEAR_BITS, ARRAY_RAW, ARRAY_SET_BITS};
use crate::cells::Cells;

/// The fields that a Rice-coded array has beyond its stream: count, shift and stream length.
const PACKED_OVERHEAD: u64 = 8 + 1 + 8;
/// A stream is handed this much at a time, or an array at once.
const BUFFER: usize = 64 << 10;
/// Most sketches of a cube fit in this, and so take one allocation.
const SMALL_FILE: usize = 256;

/// Takes a sketch's fields, little-endian.
pub(crate) struct Writer<'a> {
    bytes: Vec<u8>,
    target: Target<'a>,
    /// How each array is compressed, and to what length. A stream is measured before it is written,
    /// and this spares working it out twice.
    plans: Vec<Option<(Coding, u64)>>,
    arrays: usize,
}

enum Target<'a> {
    Memory,
    /// Everything before `bytes`. Time counts here, so large arrays are frozen and none compressed.
    Image(Vec<Piece>),
    /// The length of everything before `bytes`.
    Measure(u64),
    Stream(&'a mut dyn FnMut(&[u8])),
}

impl<'a> Writer<'a> {
    fn new(header: &[u8], target: Target<'a>) -> Self {
        Self { bytes: header.to_vec(), target, plans: Vec::new(), arrays: 0 }
    }

    /// The `header`, and then all that `write` gives.
    pub(super) fn to_bytes(header: &[u8], write: impl FnOnce(&mut Self)) -> Vec<u8> {
        let mut writer = Self::new(&[], Target::Memory);
        writer.bytes.reserve(SMALL_FILE);
        writer.put(header);
        write(&mut writer);
        writer.bytes
    }

    pub(super) fn to_image(header: &[u8], write: impl FnOnce(&mut Self)) -> Image {
        let mut writer = Self::new(header, Target::Image(Vec::new()));
        write(&mut writer);
        let Target::Image(mut pieces) = writer.target else { unreachable!("the target stays") };
        pieces.push(Piece::Bytes(writer.bytes));
        Image::new(pieces)
    }

    /// Hands `sink` the header for the length of all that `write` gives, and then that.
    pub(super) fn stream<const N: usize>(
        header: impl FnOnce(u64) -> [u8; N],
        write: impl Fn(&mut Self),
        sink: &'a mut dyn FnMut(&[u8]),
    ) {
        let mut measuring = Self::new(&[], Target::Measure(0));
        write(&mut measuring);
        measuring.flush();
        let Target::Measure(len) = measuring.target else { unreachable!("the target stays") };
        let mut writer =
            Self { plans: measuring.plans, ..Self::new(&header(len), Target::Stream(sink)) };
        write(&mut writer);
        writer.flush();
    }

    /// Whether to spend time on making the result small.
    pub(crate) fn compresses(&self) -> bool {
        !matches!(self.target, Target::Image(_))
    }

    #[inline]
    fn put(&mut self, bytes: &[u8]) {
        if self.bytes.len() + bytes.len() <= BUFFER
            || matches!(self.target, Target::Memory | Target::Image(_))
        {
            return self.bytes.extend_from_slice(bytes);
        }
        self.flush();
        self.target.pass_on(bytes);
    }

    fn flush(&mut self) {
        self.target.pass_on(&self.bytes);
        self.bytes.clear();
    }

    pub(crate) fn u8(&mut self, value: u8) {
        self.put(&[value]);
    }

    pub(crate) fn u32(&mut self, value: u32) {
        self.put(&value.to_le_bytes());
    }

    pub(crate) fn u64(&mut self, value: u64) {
        self.put(&value.to_le_bytes());
    }

    pub(crate) fn f64(&mut self, value: f64) {
        self.u64(value.to_bits());
    }

    /// A u64 length, then the bytes.
    pub(crate) fn bytes(&mut self, bytes: &[u8]) {
        self.u64(bytes.len() as u64);
        self.put(bytes);
    }

    /// An array, without its length, which the reader must know from earlier fields.
    pub(crate) fn cells<T: Pod>(&mut self, cells: &Cells<T>) {
        let raw = cells.as_bytes();
        if let Some((coding, len)) = self.plan(raw) {
            self.u8(if coding.inverted { ARRAY_CLEAR_BITS } else { ARRAY_SET_BITS });
            self.u64(coding.count);
            self.u8(coding.shift);
            self.u64(len);
            return match &mut self.target {
                Target::Measure(total) => *total += len,
                _ => rice::pack(coding, raw, |part| self.put(part)),
            };
        }
        self.u8(ARRAY_RAW);
        if let Target::Image(pieces) = &mut self.target
            && let Some(frozen) = cells.freeze()
        {
            pieces.extend([Piece::Bytes(std::mem::take(&mut self.bytes)), Piece::Frozen(frozen)]);
        } else {
            self.put(raw);
        }
    }

    fn plan(&mut self, raw: &[u8]) -> Option<(Coding, u64)> {
        if !self.compresses() {
            return None;
        }
        if self.arrays == self.plans.len() {
            let plan = Coding::for_array(raw).map(|coding| (coding, rice::packed_len(coding, raw)));
            self.plans.push(plan.filter(|(_, len)| len + PACKED_OVERHEAD < raw.len() as u64));
        }
        self.arrays += 1;
        self.plans[self.arrays - 1]
    }
}

impl Target<'_> {
    fn pass_on(&mut self, bytes: &[u8]) {
        match self {
            Self::Measure(len) => *len += bytes.len() as u64,
            Self::Stream(sink) => sink(bytes),
            Self::Memory | Self::Image(_) => unreachable!("these keep their bytes"),
        }
    }
}
