use super::*;
use crate::hash::mix;

fn scribble(cells: &mut Cells<u32>, seeds: Range<u64>) {
    let mut edit = cells.edit();
    for seed in seeds {
        let index = mix(seed) as usize % (edit.len() - 100);
        match seed % 1000 {
            0 => edit.range(index..index + 100).fill(seed as u32),
            1..100 => edit.range(index..index + 16).fill(seed as u32),
            _ => *edit.at(index) = seed as u32,
        }
    }
}

#[test]
fn a_frozen_array_reads_as_it_was_while_another_thread_writes() {
    let mut cells = Cells::<u32>::zeroed(300_001).unwrap();
    scribble(&mut cells, 0..100_000);
    let expected = cells.as_bytes().to_vec();
    let mut frozen = cells.freeze().unwrap();
    scribble(&mut cells, 1..900);

    let mut seen = Vec::new();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            (0..300).for_each(|round| scribble(&mut cells, round * 999..round * 999 + 999))
        });
        while seen.len() < expected.len() {
            frozen.read(seen.len()..expected.len().min(seen.len() + 50_001), &mut seen);
        }
    });
    assert!(seen == expected);
}

#[test]
fn views_taken_at_different_times_each_keep_their_own() {
    let mut cells = Cells::<u32>::zeroed(50_000).unwrap();
    let mut views = Vec::new();
    for round in 0..3 {
        views.push((cells.freeze().unwrap(), cells.as_bytes().to_vec()));
        scribble(&mut cells, round * 50 + 1..round * 50 + 50);
    }
    cells.edit().all().fill(7);
    for (mut frozen, expected) in views {
        let mut seen = Vec::new();
        frozen.read(0..expected.len(), &mut seen);
        assert!(seen == expected);
    }
    assert!(cells.edit().unless_frozen().is_some());
}

#[test]
fn a_frozen_array_is_free_to_write_once_its_view_has_a_whole_copy() {
    let mut cells = Cells::<u32>::zeroed(40_000).unwrap();
    let mut frozen = cells.freeze().unwrap();
    let mut seen = Vec::new();
    frozen.read(0..CHUNK, &mut seen);
    cells.edit().range(CHUNK / 4..CHUNK / 2).fill(1);
    assert!(cells.edit().unless_frozen().is_none());
    (0..20_000).for_each(|round| *cells.edit().at(39_999) = round);
    cells.edit().unless_frozen().unwrap().fill(2);
    frozen.read(CHUNK..160_000, &mut seen);
    assert!(seen == [0; 160_000]);
}

#[test]
fn large_arrays_start_on_a_cache_line_and_impossible_ones_are_refused() {
    assert_eq!(Cells::<u8>::zeroed(1 << 20).unwrap().as_ptr().addr() % 64, 0);
    for len in [1 << 58, u64::MAX] {
        assert_eq!(Cells::<u64>::zeroed(len).unwrap_err().kind(), crate::ErrorKind::OutOfMemory);
    }
}
